import * as fc from "fast-check";
import { expect, test } from "vitest";
import { mean, range } from "../../src/core/lists.js";
import { Random } from "../../src/core/random.js";
import { estimateMean, estimateRatio, excludesZero } from "../../src/core/statistics.js";
import { comparePoints, findLevelBreakdowns } from "../../src/experiments/verdict.js";
import { compare, stress } from "../../src/index.js";
import { assertProperty } from "../support/arbitraries.js";
import {
  buildMachinesScenario,
  buildOrder,
  buildRoutingScenario,
  createTempDirectory,
  runCli,
} from "../support/builders.js";

const getTempPath = createTempDirectory();

/** Builds a machines scenario whose due times `atcs` nearly always meets, so that its cost is near 0. */
function buildTardinessScenario(seed) {
  const random = new Random(seed, "tardiness");
  const jobs = range(48).map((index) => {
    const release = 9 * index;
    const family = random.pick(["a", "b", "c"]);
    const [duration, weight] = [random.between(8, 32), random.between(1, 4)];
    return { id: `j${index}`, release, family, duration, weight, due: release + random.between(60, 140) };
  });
  const machines = range(3).map((index) => ({ id: `m${index}` }));
  return buildMachinesScenario({
    objective: "weighted-tardiness",
    machines,
    setups: [{ from: "*", to: "*", duration: 20 }],
    jobs,
  });
}

const runStressCheck = (scenario, policies) =>
  runCli(
    ...["stress", getTempPath("scenario.json", scenario), "--policies", policies, "--no-search"],
    ...["--factors", "cancellations", "--require", "cancellations=0.05"],
  );

test("stress exits with 0 for the cheaper policy and 1 for the costlier, even if the lower cost is near 0", () => {
  const scenario = buildTardinessScenario(4);
  expect(runStressCheck(scenario, "atcs,wspt").status).toBe(0);
  expect(runStressCheck(scenario, "wspt,atcs")).toMatchObject({
    status: 1,
    stdout: expect.stringMatching(/Missed: wspt must hold .* costs [\d.]+, and atcs [\d.]+/),
  });
});

test("a policy that serves one job fails a requirement, with or without a named rival", () => {
  const policy = getTempPath(
    "one-job.mjs",
    "export default (state) => state.now > 0 ? undefined : { job: state.waiting[0], machine: state.machines[0] };",
  );
  for (const policies of [policy, `${policy},${policy}`, `${policy},wspt`])
    expect(runStressCheck(buildTardinessScenario(2), policies)).toMatchObject({
      status: 1,
      stdout: expect.stringContaining("breaks down at 0: 98% unserved"),
    });
});

test("stress rejects a required factor that cannot affect the scenario", () =>
  expect(
    stress(buildMachinesScenario({ jobs: [{ id: "a", duration: 1 }] }), { require: { bursts: 0.1 } }),
  ).rejects.toThrow("bursts cannot be required"));

test("a policy breaks down at every level where a higher-ranked policy does", () => {
  const shareArbitrary = fc.constantFrom(0, 0, 0.02, 0.04, 0.3);
  const pointArbitrary = fc.record({
    unservedWeightShare: shareArbitrary,
    unservedShare: shareArbitrary,
    missedWindowShare: shareArbitrary,
    costEach: fc.record({ mean: fc.constantFrom(0, 0.01, 1, 3, 50) }),
  });
  return assertProperty(
    fc.tuple(fc.array(pointArbitrary, { minLength: 2, maxLength: 5 }), pointArbitrary),
    500,
    async ([pointFields, baseline]) => {
      const points = pointFields.map((fields, index) => ({ ...fields, policy: `p${index}` }));
      const criteria = {
        serviceBaseline: baseline,
        costBaseline: baseline.costEach.mean,
        latenessUnit: 2,
        breaksAt: 2,
      };
      const reasons = findLevelBreakdowns(points, criteria);
      for (const brokenPoint of points.filter(({ policy }) => reasons.has(policy)))
        for (const otherPoint of points)
          if (comparePoints(brokenPoint, otherPoint) <= 0) expect(reasons.has(otherPoint.policy)).toBe(true);
    },
  );
});

test("compare and stress rank by unserved weight before unserved count", async () => {
  const writePolicy = (name, filter) =>
    getTempPath(
      `${name}.mjs`,
      `export default ({ waiting, vehicles }) => ({ vehicle: vehicles[0], orders: waiting.filter(${filter}), thenReturn: true });`,
    );
  const [lightPolicy, heavyPolicy] = [
    writePolicy("light", "(order) => order.weight === 1"),
    writePolicy("heavy", "(order) => order.weight > 1"),
  ];
  const scenarios = [30, 31, 32].map((weight) =>
    buildRoutingScenario({
      vehicles: [{ id: "van", capacity: 6, maxTrips: 1 }],
      orders: [
        buildOrder("a", 1, { demand: 3 }),
        buildOrder("b", 2, { demand: 3 }),
        buildOrder("c", 9, { demand: 5, weight }),
      ],
    }),
  );
  const { ranking, pairs, policies } = await compare(scenarios, { policies: [lightPolicy, heavyPolicy], threads: 1 });
  expect(ranking).toEqual([heavyPolicy, lightPolicy]);
  expect(pairs[0]).toMatchObject({ verdict: "better", sentence: expect.stringContaining("29 less") });
  expect(policies.map(({ regret }) => regret?.mean)).toEqual([undefined, 0]);
  const options = { policies: [heavyPolicy, lightPolicy], factors: ["noise"], search: false, repeats: 1, threads: 1 };
  const [{ curves }] = (await stress(scenarios[0], options)).sweeps;
  expect(curves.map(({ breaks }) => breaks?.reason)).toEqual([undefined, "94% of the weight unserved"]);
});

test("the interval of a cost reduction does not exceed 100%", async () => {
  const scenarios = range(12).map((seed) => buildTardinessScenario(10 + seed));
  const [{ cost, costPercent, verdict }] = (await compare(scenarios, { policies: ["edd", "atcs"], hindsightDays: 0 }))
    .pairs;
  // The interval of the difference, divided by the baseline's mean, would exceed 100% here.
  expect((cost.low / cost.mean) * costPercent.mean).toBeLessThan(-100);
  expect([verdict, costPercent.low >= -100, costPercent.high < 0]).toEqual(["better", true, true]);
});

test("the interval of a ratio covers the true ratio about 95% of the time, and agrees with the paired test", () => {
  const random = new Random(1, "ratio");
  const coverage = mean(range(2000), () => {
    const denominators = range(15).map(() => 10 + 2 * random.normal());
    const numerators = denominators.map((value) => 0.9 * value + 1.5 * random.normal());
    const { low, high } = estimateRatio(numerators, denominators);
    expect(low > 1 || high < 1).toBe(
      excludesZero(estimateMean(numerators.map((value, index) => value - denominators[index]))),
    );
    return Number(low <= 0.9 && 0.9 <= high);
  });
  expect(coverage).toBeGreaterThan(0.935);
  expect(coverage).toBeLessThan(0.965);
  expect(estimateRatio([1, 1, 1], [0, 0, 9])).toMatchObject({ low: null, high: null });
});
