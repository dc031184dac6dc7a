import { describe, expect, test } from "vitest";
import { DOMAINS } from "../../src/agents/domains.js";
import { minBy } from "../../src/core/lists.js";
import { check, generate, parseScenario, simulate, solve } from "../../src/index.js";
import { createQueueAtcsScore, createWsptScore, findBestPair } from "../../src/problems/machines/priorities.js";
import { buildMachinesScenario } from "../support/builders.js";

async function simulateSchedule(scenario, policy = "fifo") {
  const result = await simulate(scenario, { policy, work: 100 });
  expect(check(scenario, result).violations).toEqual([]);
  return result.schedule.map(({ job, machine, start, setup, end }) => [job, machine, start, setup, end]);
}

describe("setups", () => {
  const simulateSetupTime = async (setups, from = "a", to = "b") =>
    (
      await simulateSchedule(
        buildMachinesScenario({
          machines: [{ id: "m1", family: from }],
          setups,
          jobs: [{ id: "j", family: to, duration: 1 }],
        }),
      )
    )[0][3];

  test("the most specific entry applies, regardless of the order of the entries", async () => {
    const patterns = [
      ["a", "b"],
      ["*", "b"],
      ["a", "*"],
      ["*", "*"],
    ];
    const rankedSetups = [{ machine: "m1" }, {}]
      .flatMap((scope) => patterns.map(([from, to]) => ({ from, to, ...scope })))
      .map((entry, rank) => ({ ...entry, duration: rank + 1 }));
    for (let rank = 0; rank < rankedSetups.length; rank++) {
      expect(await simulateSetupTime(rankedSetups.slice(rank))).toBe(rank + 1);
      expect(await simulateSetupTime(rankedSetups.slice(rank).reverse())).toBe(rank + 1);
    }
    expect(await simulateSetupTime([])).toBe(0);
  });

  test("a wildcard never matches a family with itself, but a named pair does", async () => {
    const wildcardSetup = { from: "*", to: "*", duration: 9 };
    expect(await simulateSetupTime([wildcardSetup], "x", "x")).toBe(0);
    expect(await simulateSetupTime([wildcardSetup], "x", "y")).toBe(9);
    expect(
      await simulateSetupTime(
        [
          { ...wildcardSetup, machine: "m1" },
          { from: "a", to: "a", duration: 2 },
        ],
        "a",
        "a",
      ),
    ).toBe(2);
  });

  test("a machine without a family needs no setup, and a job without a family keeps the machine's family", async () => {
    const jobs = [
      { id: "1", family: "a", duration: 1 },
      { id: "2", duration: 1 },
      { id: "3", family: "b", duration: 1 },
    ];
    const schedule = await simulateSchedule(
      buildMachinesScenario({
        setups: [
          { from: "*", to: "*", duration: 9 },
          { from: "a", to: "b", duration: 4 },
        ],
        jobs,
      }),
    );
    expect(schedule.map((row) => row[3])).toEqual([0, 0, 4]);
  });
});

test("a job is suspended while its machine is unavailable, and no job starts in that interval", async () => {
  const machines = [
    {
      id: "m1",
      unavailable: [
        [20, 30],
        [4, 10],
      ],
    },
  ];
  const jobs = [
    { id: "across", duration: 6 },
    { id: "up-to", duration: 8 },
    { id: "after", duration: 1 },
  ];
  expect(await simulateSchedule(buildMachinesScenario({ machines, jobs }))).toEqual([
    ["across", "m1", 0, 0, 12],
    ["up-to", "m1", 12, 0, 20],
    ["after", "m1", 30, 0, 31],
  ]);
});

describe("rules", () => {
  const jobs = [
    { id: "long", duration: 10, due: 50 },
    { id: "urgent", duration: 8, due: 8 },
    { id: "short", duration: 4, due: 51 },
  ];
  test.each([
    ["fifo", ["long", "urgent", "short"]],
    ["wspt", ["short", "urgent", "long"]],
    ["edd", ["urgent", "long", "short"]],
    ["atcs", ["urgent", "short", "long"]],
  ])("%s starts the jobs in the sequence %j", async (policy, expectedSequence) => {
    expect((await simulateSchedule(buildMachinesScenario({ jobs }), policy)).map(([job]) => job)).toEqual(
      expectedSequence,
    );
  });

  test("wspt breaks ties by arrival and then by machine, and a job of duration 0 frees its machine immediately", async () => {
    const scenario = buildMachinesScenario({
      machines: [{ id: "m1" }, { id: "m2" }],
      jobs: [
        { id: "a", duration: 4, weight: 2 },
        { id: "b", duration: 2 },
        { id: "instant", duration: 0 },
      ],
    });
    expect(await simulateSchedule(scenario, "wspt")).toEqual([
      ["instant", "m1", 0, 0, 0],
      ["a", "m1", 0, 0, 4],
      ["b", "m2", 0, 0, 2],
    ]);
  });
});

test.each([
  ["weighted-flow-time", 2 * 10 + 3 * (14 - 1)],
  ["weighted-tardiness", 3 * (14 - 12)],
  ["makespan", 14],
])("computes the cost and the metrics for %s", async (objective, expectedCost) => {
  const jobs = [
    { id: "a", duration: 10, weight: 2 },
    { id: "b", release: 1, duration: { m1: 4 }, weight: 3, due: 12 },
  ];
  const result = await simulate(buildMachinesScenario({ objective, machines: [{ id: "m1" }, { id: "idle" }], jobs }), {
    policy: "fifo",
  });
  expect(result.cost).toBe(expectedCost);
  expect(result.metrics).toMatchObject({
    served: 2,
    meanFlowTime: 11.5,
    meanWaiting: 4.5,
    late: 1,
    maxLateness: 2,
    makespan: 14,
    utilisation: 0.5,
  });
});

describe("disruptions", () => {
  const jobs = [
    { id: "running", duration: 10 },
    { id: "waiting", duration: 5 },
  ];

  test("a cancellation removes a waiting job, and has no effect on a running job", async () => {
    const disruptions = jobs.map(({ id }) => ({ type: "cancel", id, at: 3 }));
    expect(await simulate(buildMachinesScenario({ jobs, disruptions }), { policy: "fifo" })).toMatchObject({
      cancelled: ["waiting"],
      schedule: [{ job: "running", end: 10 }],
    });
  });

  test("an outage pauses running work, and an actual duration replaces the planned one", async () => {
    const disruptions = [
      { type: "down", id: "m1", at: 4, until: 24 },
      { type: "actual", id: "waiting", duration: 2 },
    ];
    expect(await simulateSchedule(buildMachinesScenario({ jobs, disruptions }))).toEqual([
      ["running", "m1", 0, 0, 30],
      ["waiting", "m1", 30, 0, 32],
    ]);
  });

  test("a permanent outage leaves the jobs unassigned, with the outage in each reason", async () => {
    const { unassigned } = await simulate(
      buildMachinesScenario({ jobs, disruptions: [{ type: "down", id: "m1", at: 4 }] }),
      {
        policy: "fifo",
      },
    );
    expect(unassigned.map(({ id, code }) => [id, code])).toEqual([
      ["running", "stranded"],
      ["waiting", "no-room"],
    ]);
    for (const { reason } of unassigned) expect(reason).toContain('machine "m1" went down at 4 and has not come back');
  });

  test("solve plans with all disruptions known in advance", async () => {
    const disruptions = [
      { type: "actual", id: "running", duration: 1 },
      { type: "down", id: "m1", at: 7 },
    ];
    expect(await solve(buildMachinesScenario({ jobs, disruptions }), { work: 100 })).toMatchObject({
      cost: 1 + 6,
      unassigned: [],
    });
  });
});

test("dates are correct across a daylight saving time transition", async () => {
  const clock = { start: "2027-03-28T01:00:00", timeZone: "Europe/Berlin", unit: "minute" };
  const { schedule } = await simulate(buildMachinesScenario({ clock, jobs: [{ id: "j", duration: 90 }] }), {
    policy: "fifo",
  });
  expect(schedule[0]).toMatchObject({ startDate: "2027-03-28T01:00:00+01:00", endDate: "2027-03-28T03:30:00+02:00" });
});

test.each(["wspt", "atcs"])("in a long queue, %s with pruning finds the same pair as an exhaustive scan", (rule) => {
  const scenario = parseScenario(generate("machines-tardiness-200", 3));
  const state = DOMAINS.machines.createState(scenario);
  for (const entry of scenario.jobs) state.apply({ type: "arrived", at: 0, workItem: state.site.createJob(entry) });
  expect(state.freeMachines().length).toBeGreaterThan(2);
  while (state.needsDecision()) {
    const score = { wspt: createWsptScore, atcs: createQueueAtcsScore }[rule](state);
    const pairs = state.waiting.flatMap((job) =>
      state.freeMachines().flatMap((machine) => (state.workTime(job, machine) < Infinity ? { job, machine } : [])),
    );
    const actualPair = findBestPair(state, score);
    expect(actualPair).toEqual(minBy(pairs, ({ job, machine }) => score(job, state.workTime(job, machine), machine)));
    state.dispatch(actualPair);
  }
});
