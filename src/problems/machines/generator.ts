import { range, sum } from "../../core/lists.js";
import type { Random } from "../../core/random.js";
import type { JobInput, MachinesScenarioInput, Objective } from "./schema.js";

// The distributions are those of SOLO's experiments (Oren et al. 2021).
const FAMILIES = range(5);

const formatFamilyName = (family: number) => `f${family + 1}`;

function generateScenario(
  machineCount: number,
  closes: number,
  jobs: JobInput[],
  random: Random,
): MachinesScenarioInput {
  const setups = FAMILIES.flatMap((from) =>
    FAMILIES.filter((to) => to !== from).map((to) => ({
      from: formatFamilyName(from),
      to: formatFamilyName(to),
      duration: random.between(1, 50),
    })),
  );
  return {
    format: 1,
    kind: "machines",
    closes,
    machines: range(machineCount).map((index) => ({ id: `m${index + 1}` })),
    setups,
    jobs,
  };
}

function generateJob(index: number, release: number, family: number, random: Random): JobInput {
  return {
    id: `j${index + 1}`,
    release,
    family: formatFamilyName(family),
    weight: random.between(1, 10),
    duration: random.between(1, 100),
  };
}

export function generateOfflineMachines(size: number, siteRandom: Random, workRandom: Random): MachinesScenarioInput {
  return generateScenario(
    3,
    0,
    range(size).map((index) => generateJob(index, 0, workRandom.pick(FAMILIES), workRandom)),
    siteRandom,
  );
}

interface OnlineMachinesParameters {
  readonly machineCount: number;
  readonly expectedJobCount: number;
  readonly intervalCount: number;
  readonly intervalLength: number;
}

/**
 * Generates a Poisson batch of jobs at the start of each interval. The arrival rate of family i is proportional to 1 /
 * i.
 */
export function generateOnlineMachines(
  { machineCount, expectedJobCount, intervalCount, intervalLength }: OnlineMachinesParameters,
  siteRandom: Random,
  workRandom: Random,
): MachinesScenarioInput {
  const firstRate = expectedJobCount / intervalCount / sum(FAMILIES, (family) => 1 / (family + 1));
  const jobs: JobInput[] = [];
  for (const interval of range(intervalCount)) {
    for (const family of FAMILIES) {
      for (let count = workRandom.poisson(firstRate / (family + 1)); count > 0; count--)
        jobs.push(generateJob(jobs.length, interval * intervalLength, family, workRandom));
    }
  }
  return generateScenario(machineCount, (intervalCount - 1) * intervalLength, jobs, siteRandom);
}

/** Generates a site of random size, load and dispersion, with due times, pauses and possibly unrelated machines. */
export function generateVariedMachines(
  size: number,
  objective: Objective,
  siteRandom: Random,
  workRandom: Random,
): MachinesScenarioInput {
  const machineIds = range(siteRandom.between(1, 8)).map((index) => `m${index + 1}`);
  const families = range(siteRandom.between(1, 8)).map(formatFamilyName);
  const maxSetup = siteRandom.pick([5, 30, 60, 120]);
  const maxWeight = siteRandom.pick([1, 3, 10]);
  const hasUnrelatedMachines = siteRandom.real() < 0.5;
  const backlogFraction = siteRandom.pick([0, 0.2, 1]);
  const horizon = Math.round((size * (55 + maxSetup / 4)) / machineIds.length);
  const closes = backlogFraction === 1 ? 0 : Math.round(horizon * (0.6 + 0.5 * siteRandom.real()));
  const machines = machineIds.map((id) => {
    const from = siteRandom.below(horizon);
    return {
      id,
      family: siteRandom.pick(families),
      unavailable: siteRandom.real() < 0.3 ? [[from, from + siteRandom.between(20, 120)] as [number, number]] : [],
    };
  });
  const setups = families.flatMap((from) =>
    families.filter((to) => to !== from).map((to) => ({ from, to, duration: siteRandom.between(1, maxSetup) })),
  );

  const releases = range(size).map(() => (workRandom.real() < backlogFraction ? 0 : workRandom.between(0, closes)));
  const jobs = releases
    .sort((first, second) => first - second)
    .map((release, index) => {
      const duration = workRandom.between(10, 100);
      const requiredMachine = workRandom.pick(machineIds);
      const eligibleMachines = machineIds.filter(
        (machineId) => machineId === requiredMachine || workRandom.real() < 0.7,
      );
      return {
        id: `j${index + 1}`,
        release,
        family: workRandom.pick(families),
        weight: workRandom.between(1, maxWeight),
        duration: hasUnrelatedMachines
          ? Object.fromEntries(
              eligibleMachines.map((machineId) => [machineId, Math.round(duration * (0.8 + 0.8 * workRandom.real()))]),
            )
          : duration,
        due: release + duration + workRandom.below(release === 0 ? backlogFraction * horizon + 200 : 300),
      };
    });
  return { format: 1, kind: "machines", objective, closes, machines, setups, jobs };
}
