import { readFileSync } from "node:fs";
import * as fc from "fast-check";
import { expect, test } from "vitest";
import { mean, range, sum } from "../../src/core/lists.js";
import { STRESS_FACTORS } from "../../src/experiments/factors.js";
import { computeTimeScale, perturbScenario } from "../../src/experiments/perturbation.js";
import { check, generate, parseScenario, simulate, stress } from "../../src/index.js";
import { assertProperty, SCENARIO_ARBITRARIES } from "../support/arbitraries.js";
import { buildMachinesScenario, createTempDirectory, runCli } from "../support/builders.js";

const getTempPath = createTempDirectory();
const SCENARIO = generate("machines-online-3", 5);
const applyPerturbation = (perturbation, drawIndex = 0) =>
  perturbScenario({ scenario: parseScenario(SCENARIO), history: [] }, perturbation, 1, `${drawIndex}`);
const perturbationArbitrary = fc.record(
  Object.fromEntries(Object.entries(STRESS_FACTORS).map(([name, { levels }]) => [name, fc.constantFrom(...levels)])),
);

test.each([
  ["machines", "wspt"],
  ["machines", "reopt"],
  ["routing", "nearest"],
  ["routing", "lookahead"],
])("a perturbed %s scenario is valid, and %s gives a valid plan at any decision delay", (kind, policy) =>
  assertProperty(fc.tuple(SCENARIO_ARBITRARIES[kind](), perturbationArbitrary), 100, async ([input, perturbation]) => {
    const { scenario, delay } = perturbScenario({ scenario: parseScenario(input), history: [] }, perturbation, 1, "0");
    const result = await simulate(JSON.parse(JSON.stringify(scenario)), { policy, work: 40, delay });
    expect(check(scenario, result).violations).toEqual([]);
    if (kind === "machines") expect(result.unassigned.filter(({ code }) => code === "not-dispatched")).toEqual([]);
  }),
);

test("each factor perturbs the scenario by the amount of its level", () => {
  const computeMean = (perturbation, getMeasure) =>
    mean(range(200), (drawIndex) => getMeasure(applyPerturbation(perturbation, drawIndex)));
  const { length: jobCount } = SCENARIO.jobs;
  expect(applyPerturbation({ load: 2 }).scenario.jobs).toHaveLength(2 * jobCount);
  expect(
    new Set(applyPerturbation({ bursts: 0.25 }).scenario.jobs.map(({ release }) => release)).size,
  ).toBeLessThanOrEqual(5);
  expect(computeMean({ cancellations: 0.2 }, ({ scenario }) => scenario.disruptions.length / jobCount)).toBeCloseTo(
    0.2,
    1.7,
  );
  const computeDowntimeShare = ({ scenario }) =>
    sum(
      scenario.disruptions,
      ({ at: startTime, until: endTime }) => Math.min(endTime, 3000) - Math.min(startTime, 3000),
    ) / 9000;
  expect(computeMean({ breakdowns: 0.2 }, computeDowntimeShare)).toBeCloseTo(0.2, 1.5);
  const sumDurations = (entries) => sum(entries, ({ duration }) => duration);
  expect(
    computeMean({ noise: 0.5 }, ({ scenario }) => sumDurations(scenario.disruptions) / sumDurations(SCENARIO.jobs)),
  ).toBeCloseTo(1, 1.5);
  expect(applyPerturbation({ forecast: 1 }).history[0]).toHaveLength(2 * jobCount);
  expect(applyPerturbation({ delay: 0.5 }).delay).toBe(computeTimeScale(parseScenario(SCENARIO)) / 2);
});

test("a delayed decision uses the state at its start time", async () => {
  const jobs = [
    { id: "light", duration: 10 },
    { id: "heavy", release: 1, duration: 10, weight: 9 },
  ];
  const { schedule } = await simulate(buildMachinesScenario({ jobs }), { policy: "wspt", delay: 2 });
  expect(schedule.map(({ job, start }) => [job, start])).toEqual([
    ["light", 2],
    ["heavy", 14],
  ]);
});

const STARVATION_POLICY = getTempPath(
  "starvation.mjs",
  `export default (state) => {
     const shortJobs = state.waiting.filter((job) => job.duration < 70);
     const pairs = (shortJobs.length > 0 ? shortJobs : state.waiting).flatMap((job) => state.freeMachines().map((machine) => ({ job, machine })));
     const computeScore = ({ job, machine }) => state.workTime(job, machine) / job.weight;
     return pairs.reduce((bestPair, pair) => (computeScore(pair) < computeScore(bestPair) ? pair : bestPair));
   };`,
);

test("stress detects starvation of long jobs, and saves a scenario of at most 10 jobs that reproduces it", async () => {
  const run = runCli(
    "stress",
    getTempPath("day.json", SCENARIO),
    "--policies",
    `${STARVATION_POLICY},wspt`,
    "--factors",
    "load",
    "--cases",
    getTempPath("cases"),
    "--max-ratio",
    "1.2",
    "--json",
  );
  const [{ weaknesses, missed }] = run.json();
  expect([run.status, missed]).toEqual([1, [expect.stringContaining("may cost 1.2 times as much as wspt")]]);
  const savedScenario = JSON.parse(
    readFileSync(
      weaknesses.find(({ policy, measure }) => policy === STARVATION_POLICY && measure === "cost").file,
      "utf8",
    ),
  );
  expect(savedScenario.jobs.length).toBeLessThanOrEqual(10);
  const [policyResult, rivalResult] = [
    await simulate(savedScenario, { policy: STARVATION_POLICY }),
    await simulate(savedScenario, { policy: "wspt" }),
  ];
  expect(policyResult.cost).toBeGreaterThan(1.25 * rivalResult.cost);
  const sumLongJobStarts = ({ schedule }) =>
    sum(schedule, ({ job, start }) => (savedScenario.jobs.find(({ id }) => id === job).duration >= 70 ? start : 0));
  expect(sumLongJobStarts(policyResult)).toBeGreaterThan(sumLongJobStarts(rivalResult));
});

test("stress runs with defaults, is deterministic, and finds no weakness of a policy against itself", async () => {
  const smallScenario = generate("routing-varied-12", 3);
  const serializeWithoutTiming = (report) =>
    JSON.stringify(report, (key, value) => (key === "timing" ? undefined : value));
  const options = { policies: ["savings", "savings"], repeats: 2 };
  const report = await stress(smallScenario, options);
  expect(report.weaknesses).toEqual([]);
  expect(serializeWithoutTiming(await stress(smallScenario, { ...options, threads: 1 }))).toBe(
    serializeWithoutTiming(report),
  );
  const { policies, sweeps } = await stress({ ...SCENARIO, jobs: SCENARIO.jobs.slice(0, 8) }, { search: false });
  expect([policies, sweeps.map(({ factor }) => factor)]).toEqual([["lookahead", "wspt"], Object.keys(STRESS_FACTORS)]);
});

test("a required level sets the exit code", () => {
  const runStressCheck = (level) =>
    runCli(
      "stress",
      getTempPath("day.json", SCENARIO),
      "--policies",
      "wspt",
      "--no-search",
      "--factors",
      "noise",
      "--require",
      `load=${level}`,
    );
  expect(runStressCheck(1.05).status).toBe(0);
  expect(runStressCheck(2.5)).toMatchObject({
    status: 1,
    stdout: expect.stringContaining("Missed: wspt must hold at load 2.5, but breaks down at"),
  });
});
