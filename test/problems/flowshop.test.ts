import * as fc from "fast-check";
import { expect, test } from "vitest";
import { range } from "../../src/core/lists.js";
import { check, generate, parseScenario, simulate, solve } from "../../src/index.js";
import { assertProperty } from "../support/arbitraries.js";
import { omitTiming } from "../support/builders.js";

const TWO_JOBS = {
  format: 1,
  kind: "flowshop",
  stages: [{ machines: ["a1", "a2"] }, { machines: ["b1"] }],
  jobs: [
    { id: "j1", duration: { a1: 3, a2: 5, b1: 2 } },
    { id: "j2", duration: { a1: 1, b1: 4 } },
  ],
};

const createFlowshopArbitrary = (maxJobs, maxStages) =>
  fc.array(fc.integer({ min: 1, max: 2 }), { minLength: 1, maxLength: maxStages }).chain((machineCounts) => {
    const stages = machineCounts.map((machineCount, stage) => ({
      machines: range(machineCount).map((machine) => `m${stage}${machine}`),
    }));
    const durationArbitrary = fc.constantFrom(0, 0.5, 1, 2, 3, 7);
    const durationEntries = stages.flatMap(({ machines }) =>
      machines.map((name, index) => [name, index === 0 ? durationArbitrary : fc.option(durationArbitrary)]),
    );
    return fc
      .array(fc.record(Object.fromEntries(durationEntries)), { maxLength: maxJobs, size: "max" })
      .map((jobs) => ({
        format: 1,
        kind: "flowshop",
        stages,
        jobs: jobs.map((durations, index) => ({
          id: `j${index}`,
          duration: Object.fromEntries(Object.entries(durations).filter(([, duration]) => duration !== null)),
        })),
      }));
  });

/** Enumerates every job sequence of each stage, with every machine assignment. */
function computeOptimalMakespan(
  { stages, jobs },
  stage = 0,
  remainingJobs = range(jobs.length),
  jobEndTimes = jobs.map(() => 0),
  machineEndTimes = {},
) {
  if (remainingJobs.length === 0)
    return stage + 1 < stages.length
      ? computeOptimalMakespan({ stages, jobs }, stage + 1, range(jobs.length), jobEndTimes)
      : Math.max(0, ...jobEndTimes);
  return Math.min(
    ...remainingJobs.flatMap((job) =>
      stages[stage].machines.flatMap((machine) => {
        const end = Math.max(jobEndTimes[job], machineEndTimes[machine] ?? 0) + jobs[job].duration[machine];
        return Number.isNaN(end)
          ? []
          : computeOptimalMakespan(
              { stages, jobs },
              stage,
              remainingJobs.filter((otherJob) => otherJob !== job),
              jobEndTimes.with(job, end),
              { ...machineEndTimes, [machine]: end },
            );
      }),
    ),
  );
}

test.each(["search", "attention", "fifo", "slope", "wspt"])(
  "%s returns a valid, complete schedule for random flow shops",
  (planner) =>
    assertProperty(createFlowshopArbitrary(9, 4), 100, async (scenario) => {
      expect(check(scenario, await solve(scenario, { planner, work: 100 }))).toMatchObject({
        violations: [],
        served: scenario.jobs.length,
      });
    }),
);

test("search finds the optimum of small flow shops", () =>
  assertProperty(createFlowshopArbitrary(3, 3), 80, async (scenario) => {
    expect((await solve(scenario, { work: 30_000 })).cost).toBeCloseTo(computeOptimalMakespan(scenario), 9);
  }));

test("a search with a work budget is independent of the thread count, and costs less than the rules", async () => {
  const scenario = generate("flowshop-20");
  const result = await solve(scenario, { work: 100_000, threads: 1 });
  expect(omitTiming(await solve(scenario, { work: 100_000, threads: 3 }))).toEqual(omitTiming(result));
  for (const planner of ["fifo", "slope", "wspt"])
    expect(result.cost).toBeLessThan((await solve(scenario, { planner })).cost);
});

const VALID_SCHEDULE = [
  { job: "j2", machine: "a1", start: 0, end: 1 },
  { job: "j1", machine: "a1", start: 1, end: 4 },
  { job: "j2", machine: "b1", start: 1, end: 5 },
  { job: "j1", machine: "b1", start: 5, end: 7 },
];

test.each([
  [[], VALID_SCHEDULE],
  [["overlap"], VALID_SCHEDULE.with(3, { ...VALID_SCHEDULE[3], start: 4, end: 6 })],
  [["stage-order"], VALID_SCHEDULE.with(2, { ...VALID_SCHEDULE[2], start: 0, end: 4 })],
  [["end"], VALID_SCHEDULE.with(3, { ...VALID_SCHEDULE[3], end: 6 })],
  [["eligibility"], VALID_SCHEDULE.with(0, { ...VALID_SCHEDULE[0], machine: "a2" })],
  [["missing"], VALID_SCHEDULE.slice(1)],
  [["duplicate"], [...VALID_SCHEDULE, { job: "j1", machine: "a2", start: 9, end: 14 }]],
  [["release"], VALID_SCHEDULE.with(0, { ...VALID_SCHEDULE[0], start: -1, end: 0 })],
])("the checker reports the violations %j", (expectedRules, schedule) => {
  expect(check(TWO_JOBS, { schedule }).violations.map(({ rule }) => rule)).toEqual(expectedRules);
});

test("issues are reported with their paths, and simulate and nlns reject a flow shop", async () => {
  const invalidScenario = {
    ...TWO_JOBS,
    stages: [...TWO_JOBS.stages, { machines: ["a1"] }],
    jobs: [{ id: "j1", duration: { a1: 1, b2: 2 } }],
  };
  expect(() => parseScenario(invalidScenario)).toThrow(
    /stages\[2\].machines\[0\]: repeated id "a1".*jobs\[0\].duration.b2: unknown machine "b2".*names no machine of stages\[1\]/s,
  );
  await expect(simulate(TWO_JOBS)).rejects.toThrow('a "flowshop" is planned offline; use solve');
  await expect(solve(TWO_JOBS, { planner: "nlns" })).rejects.toThrow('planner "nlns" is not for flowshop');
});
