import * as fc from "fast-check";
import { describe, expect, test } from "vitest";
import { range } from "../../src/core/lists.js";
import { check, simulate } from "../../src/index.js";
import { assertProperty } from "../support/arbitraries.js";
import { buildMachinesScenario, buildOrder, buildRoutingScenario } from "../support/builders.js";

const getUnservedIds = ({ unassigned }) => unassigned.map(({ id }) => id);

describe.each(["reopt", "lookahead", "mcts", "qnet", "solo"])("%s", (policy) => {
  const runSimulation = (scenario, options = {}) => simulate(scenario, { policy, work: 300, threads: 1, ...options });

  test.each(["parcel", "bulk"])(
    "with %s loading, dispatches the idle vehicle before a window closes while another is overdue",
    async (loading) => {
      const result = await runSimulation(
        buildRoutingScenario({
          loading,
          costs: { waiting: 0.02 },
          vehicles: [{ id: "van", count: 2, fixedCost: 500, shift: [0, 900] }],
          orders: [
            buildOrder("blocked", 12, { service: 4 }),
            buildOrder("deadline", 13, { release: 3, window: [0, 70] }),
          ],
          disruptions: [{ type: "actual", id: "blocked", service: 300 }],
        }),
      );
      expect(getUnservedIds(result)).toEqual([]);
    },
  );

  test("bounds the waiting time of an order without a deadline while a vehicle overruns", async () => {
    const { metrics } = await runSimulation(
      buildRoutingScenario({
        vehicles: [{ id: "van", count: 2, fixedCost: 500 }],
        orders: [buildOrder("blocked", 10), buildOrder("next", -10, { release: 1 })],
        disruptions: [{ type: "actual", id: "blocked", service: 1e6 }],
        closes: 1,
        costs: { waiting: 1e-9 },
        loading: "bulk",
      }),
    );
    expect(metrics.served).toBe(2);
    expect(metrics.maxWaiting).toBeLessThan(1000);
  });

  test.each(["weighted-flow-time", "weighted-tardiness", "makespan"])(
    "for %s, starts a job on the slower idle machine while the faster one overruns",
    async (objective) => {
      const { schedule } = await runSimulation(
        buildMachinesScenario({
          objective,
          machines: [{ id: "fast" }, { id: "slow" }],
          jobs: [
            { id: "blocked", duration: { fast: 10 } },
            { id: "next", release: 1, due: 30, duration: { fast: 5, slow: 40 } },
          ],
          disruptions: [{ type: "actual", id: "blocked", duration: 5000 }],
        }),
      );
      expect(schedule.find(({ job }) => job === "next").start).toBeLessThan(200);
    },
  );

  const runCount = ["reopt", "lookahead"].includes(policy) ? 60 : 25;
  const outageArbitrary = fc.option(
    fc.tuple(fc.integer({ min: 1, max: 40 }), fc.option(fc.integer({ min: 1, max: 300 }), { nil: undefined })),
  );
  const createOutages = (id, times) =>
    times === null ? [] : [{ type: "down", id, at: times[0], until: times[1] && times[0] + times[1] }];

  test("with a spare vehicle per order, serves all later orders despite an overrun or outage of the first vehicle", () =>
    assertProperty(
      fc.record({
        rows: fc.array(fc.tuple(fc.integer({ min: -20, max: 20 }), fc.integer({ min: 1, max: 60 }), fc.nat(90)), {
          minLength: 1,
          maxLength: 4,
        }),
        service: fc.integer({ min: 300, max: 900 }),
        waiting: fc.constantFrom(0, 0.01, 1),
        times: outageArbitrary,
        workUnits: fc.constantFrom(200, 4000),
      }),
      runCount,
      async ({ rows, service, waiting, times, workUnits }) => {
        const laterOrders = rows.map(([x, release, slack], index) =>
          buildOrder(`o${index}`, x, { release, window: [0, release + Math.abs(x) + slack] }),
        );
        const scenario = buildRoutingScenario({
          costs: { waiting },
          vehicles: [
            { id: "first", skills: ["crane"] },
            { id: "spare", count: 4, fixedCost: 300 },
          ],
          orders: [buildOrder("blocked", 8, { service: 3, skills: ["crane"], window: [0, 8] }), ...laterOrders],
          disruptions: [{ type: "actual", id: "blocked", service }, ...createOutages("first", times)],
        });
        const result = await runSimulation(scenario, { work: policy === "lookahead" ? workUnits : 100 });
        expect(getUnservedIds(result).filter((id) => id !== "blocked")).toEqual([]);
        expect(check(scenario, result).violations).toEqual([]);
      },
    ));

  test("despite an overrun or outage, serves the jobs that an idle machine can finish while it is available", () =>
    assertProperty(
      fc.record({
        jobCount: fc.integer({ min: 1, max: 4 }),
        slack: fc.nat(60),
        objective: fc.constantFrom("weighted-flow-time", "weighted-tardiness", "makespan"),
        times: outageArbitrary,
      }),
      runCount,
      async ({ jobCount, slack, objective, times }) => {
        const jobs = range(jobCount).map((index) => ({ id: `j${index}`, release: 1, duration: { fast: 1, slow: 30 } }));
        const result = await runSimulation(
          buildMachinesScenario({
            objective,
            machines: [
              { id: "fast", unavailable: [[400, null]] },
              { id: "slow", unavailable: [[10 + 30 * jobCount + slack, null]] },
            ],
            jobs: [{ id: "blocked", duration: { fast: 10 } }, ...jobs],
            disruptions: [{ type: "actual", id: "blocked", duration: 900 }, ...createOutages("fast", times)],
          }),
        );
        expect(getUnservedIds(result)).toEqual(["blocked"]);
      },
    ));
});

test.each(["reopt", "lookahead"])("%s does not use a second vehicle for a short overrun", async (policy) => {
  const scenario = buildRoutingScenario({
    costs: { waiting: 0.02 },
    vehicles: [{ id: "van", count: 2, fixedCost: 500 }],
    orders: [buildOrder("delayed", 12, { service: 4 }), buildOrder("deadline", -9, { release: 3, window: [0, 120] })],
    disruptions: [{ type: "actual", id: "delayed", service: 20 }],
  });
  expect((await simulate(scenario, { policy, work: 300 })).metrics).toMatchObject({ served: 2, vehiclesUsed: 1 });
});
