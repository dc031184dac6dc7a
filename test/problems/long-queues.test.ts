import * as fc from "fast-check";
import { afterEach, describe, expect, test, vi } from "vitest";
import { KdIndex } from "../../src/core/kd-index.js";
import { range } from "../../src/core/lists.js";
import { Random } from "../../src/core/random.js";
import { WorkQueue } from "../../src/core/work-queue.js";
import { check, simulate } from "../../src/index.js";
import { assertProperty, SCENARIO_ARBITRARIES } from "../support/arbitraries.js";
import { buildMachinesScenario, buildOrder, buildRoutingScenario, omitTiming } from "../support/builders.js";

afterEach(() => vi.restoreAllMocks());

/** Extends a small scenario to `itemCount` work items, sampling each group of fields independently from its items. */
function growScenario(scenario, itemCount, seed) {
  const random = new Random(seed);
  const workKey = scenario.kind === "routing" ? "orders" : "jobs";
  const pickEntry = () => random.pick(scenario[workKey]);
  const entries = range(itemCount).map((index) => {
    const entry = {
      ...pickEntry(),
      id: `w${index}`,
      release: random.below(4) ? 0 : random.below(50),
      due: pickEntry().due,
    };
    if (workKey === "jobs") return { ...entry, family: pickEntry().family, weight: pickEntry().weight };
    const addJitter = (value, step) => (value === undefined ? undefined : value + step * random.below(12));
    const [x, y, lat, lon] = [
      addJitter(entry.x, 0.5),
      addJitter(entry.y, 0.5),
      addJitter(entry.lat, 0.01),
      addJitter(entry.lon, 0.01),
    ];
    return { ...entry, x, y, lat, lon, demand: pickEntry().demand, window: pickEntry().window };
  });
  const disruptions = range(30).map((index) => ({ type: "cancel", id: `w${7 * index}`, at: random.below(60) }));
  return JSON.parse(JSON.stringify({ ...scenario, [workKey]: entries, disruptions }));
}

const createLongQueueArbitrary = (kind, itemCount) =>
  fc.noShrink(
    fc
      .tuple(
        SCENARIO_ARBITRARIES[kind]({ hasDisruptions: false }).filter(({ jobs, orders }) => (jobs ?? orders).length > 3),
        fc.nat(),
      )
      .map(([scenario, seed]) => growScenario(scenario, itemCount, seed)),
  );

async function simulateByScan(scenario, policy) {
  const spy = vi.spyOn(WorkQueue.prototype, "getIndex").mockReturnValue(undefined);
  const result = await simulate(scenario, { policy });
  expect(spy).toHaveBeenCalled();
  spy.mockRestore();
  return result;
}

test.each([
  ["machines", "fifo", 8],
  ["machines", "edd", 8],
  ["machines", "wspt", 15],
  ["machines", "atcs", 15],
  ["routing", "nearest", 25],
])("%s: %s makes the same choices with an index as with a scan", (kind, policy, runCount) =>
  assertProperty(createLongQueueArbitrary(kind, 420), runCount, async (scenario) => {
    const result = await simulate(scenario, { policy });
    expect(omitTiming(result)).toEqual(omitTiming(await simulateByScan(scenario, policy)));
  }),
);

test("sweep makes the same choices with an index as with a scan", async () => {
  const random = new Random(1);
  const orders = range(1500).map((index) => ({
    id: `o${index}`,
    x: random.between(-20, 20),
    y: random.between(-20, 20),
    demand: random.between(1, 9),
  }));
  const scenario = buildRoutingScenario({ vehicles: [{ id: "van", count: 5, capacity: 200 }], orders });
  expect((await simulate(scenario, { policy: "sweep" })).trips).toEqual(
    (await simulateByScan(scenario, "sweep")).trips,
  );
});

test.each(["random", "distance", "savings", "sweep"])(
  "%s is valid on long queues, and leaves no vehicle idle",
  (policy) =>
    assertProperty(createLongQueueArbitrary("routing", 1500), 4, async (scenario) => {
      const result = await simulate(scenario, { policy });
      expect(check(scenario, result).violations).toEqual([]);
      expect(result.unassigned.filter(({ code }) => code === "not-dispatched")).toEqual([]);
    }),
);

test("an index samples in proportion to 1 / score", () => {
  const writeFeatures = (item, target, offset) => target.set([item], offset);
  const index = new KdIndex({ count: 1, categoryFeatures: [], splitFeatures: [0], write: writeFeatures });
  for (const item of range(100)) index.add(item + 1, item);
  const query = { getScore: (item) => item, getLowerBound: (minima, offset) => minima[offset] };
  const random = new Random(1);
  const samples = range(20_000).map(() => index.search(query, undefined, random).item);
  const getHarmonicNumber = (count) => range(count).reduce((total, item) => total + 1 / (item + 1), 0);
  for (const limit of [1, 3, 10, 50]) {
    const fraction = samples.filter((item) => item <= limit).length / samples.length;
    expect(Math.abs(fraction - getHarmonicNumber(limit) / getHarmonicNumber(100))).toBeLessThan(0.015);
  }
});

describe("a queue", () => {
  const items = range(1000).map((index) => ({ id: `w${index}` }));
  function createQueue(initialItems) {
    const queue = new WorkQueue();
    queue.allowsIndexing = true;
    for (const item of initialItems) queue.add(item);
    return queue;
  }

  test("keeps its index through a copy of a similar queue, and only then", () => {
    const queue = createQueue(items.slice(0, 900));
    const members = queue.getIndex("members", () => new Set());
    const similarItems = items.filter((_, index) => index % 50 !== 7);
    queue.copyFrom(createQueue(similarItems));
    expect(queue.getIndex("members", () => new Set())).toBe(members);
    expect([[...members], queue.items]).toEqual([similarItems, similarItems]);
    queue.copyFrom(createQueue(items));
    expect([[...queue.getIndex("members", () => new Set())], queue.items]).toEqual([items, items]);
  });

  test("detects a direct mutation of its items array", () => {
    const queue = createQueue(items);
    queue.remove(items[5]);
    queue.items.splice(0, 1);
    expect(["w0", "w5", "w6"].map((id) => queue.findById(id))).toEqual([undefined, undefined, items[6]]);
  });
});

test("a dispatch on a copied state with a long queue updates the waiting array that was read before", async () => {
  const lengths = [];
  const policy = (state) => {
    const copy = state.copy();
    const { waiting } = copy;
    copy.dispatch({ job: waiting[0], machine: copy.machines[0] });
    lengths.push(waiting.length);
  };
  await simulate(buildMachinesScenario({ jobs: range(400).map((index) => ({ id: `j${index}`, duration: 1 })) }), {
    policy,
  });
  expect(lengths).toEqual([399]);
});

// With a linear scan per event, each of these tests would take billions of steps.
describe("the cost of an event does not grow with the input", () => {
  const itemCount = 120_000;

  test("cancellations, and dispatches of the remaining jobs", async () => {
    const jobs = range(itemCount).map((index) => ({ id: `j${index}`, duration: 1 + (index % 7) }));
    const disruptions = jobs.slice(itemCount / 5).map(({ id }) => ({ type: "cancel", id, at: 1 }));
    const { metrics, cancelled } = await simulate(buildMachinesScenario({ jobs, disruptions: disruptions.reverse() }), {
      policy: "wspt",
    });
    expect([metrics.served, cancelled.length]).toEqual([itemCount / 5, itemCount - itemCount / 5]);
  });

  test("windows that close one at a time while a vehicle makes short trips", async () => {
    const orders = range(itemCount).map((index) => buildOrder(`o${index}`, 1, { demand: 1, window: [0, index / 3] }));
    const { metrics } = await simulate(buildRoutingScenario({ vehicles: [{ id: "van", capacity: 1 }], orders }), {
      policy: "nearest",
    });
    expect([metrics.served, metrics.unserved]).toEqual([itemCount / 6, itemCount - itemCount / 6]);
  });

  test("outages in the checker", () => {
    const jobs = range(itemCount).map((index) => ({ id: `j${index}`, duration: 1 }));
    const disruptions = range(itemCount).map((index) => ({
      type: "down",
      id: "m1",
      at: 2 * index,
      until: 2 * index + 1,
    }));
    const schedule = jobs.map(({ id }) => ({ job: id, machine: "m1" }));
    const verdict = check(buildMachinesScenario({ objective: "makespan", jobs, disruptions }), { schedule });
    expect(verdict).toMatchObject({ valid: true, cost: 2 * itemCount });
  });
});
