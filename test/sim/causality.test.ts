import * as fc from "fast-check";
import { lastValueFrom, takeWhile, toArray } from "rxjs";
import { describe, expect, test } from "vitest";
import { observe, POLICY_NAMES } from "../../src/index.js";
import { assertProperty, SCENARIO_ARBITRARIES } from "../support/arbitraries.js";

const getTraceUntil = (time, scenario, options) =>
  lastValueFrom(
    observe(scenario, options).trace.pipe(
      takeWhile(({ at: eventTime }) => eventTime <= time),
      toArray(),
    ),
  );

/** Returns a scenario that is identical up to `time`, with one late arrival and no new disruptions after it. */
function replaceFuture(scenario, time, startedIds) {
  const key = scenario.kind === "machines" ? "jobs" : "orders";
  const pastItems = scenario[key].filter(({ release = 0 }) => release <= time);
  const lateItems = scenario[key]
    .slice(0, 1)
    .map((workItem) => ({ ...workItem, id: "late", release: 50, weight: 1000 }));
  const disruptions = scenario.disruptions.flatMap((disruption) => {
    const { type, id, at: eventTime, until } = disruption;
    if (type === "down") return eventTime > time ? [] : { ...disruption, until: until <= time ? until : time + 500 };
    if (!pastItems.some((workItem) => workItem.id === id)) return [];
    return (type === "cancel" ? eventTime <= time : startedIds.has(id)) ? disruption : [];
  });
  return { ...scenario, [key]: [...pastItems, ...lateItems], disruptions };
}

describe.each(["machines", "routing"])("%s", (kind) => {
  test.each(POLICY_NAMES[kind])("%s makes identical decisions while two scenarios are identical", (policy) =>
    assertProperty(
      fc.tuple(SCENARIO_ARBITRARIES[kind](), fc.integer({ min: 0, max: 45 }), fc.boolean()),
      60,
      async ([scenario, time, hasHistory]) => {
        const options = {
          policy,
          work: 80,
          history: hasHistory ? [{ jobs: scenario.jobs, orders: scenario.orders }] : [],
        };
        const trace = await getTraceUntil(time, scenario, options);
        // The actual duration of started work may already be observable.
        const startedIds = new Set(
          trace.flatMap((event) => (event.type === "dispatched" ? (event.orders ?? event.job) : [])),
        );
        const otherTrace = await getTraceUntil(time, replaceFuture(scenario, time, startedIds), options);
        // Excludes returns to the depot, which the simulator adds at the end of a run without querying the policy.
        const getDecisions = (events) =>
          events
            .filter(({ type, orders }) => type === "dispatched" && orders?.length !== 0)
            .map(({ sequence, ...rest }) => rest);
        expect(getDecisions(otherTrace)).toEqual(getDecisions(trace));
      },
    ),
  );
});
