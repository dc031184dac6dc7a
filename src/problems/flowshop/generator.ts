import { range } from "../../core/lists.js";
import type { Random } from "../../core/random.js";
import type { FlowshopScenarioInput } from "./schema.js";

function buildScenario(
  size: number,
  machineCounts: readonly number[],
  getDuration: (stage: number, job: number) => number,
): FlowshopScenarioInput {
  const stages = machineCounts.map((machineCount, stage) => ({
    machines: range(machineCount).map((machine) => `${"abcde"[stage]}${machine + 1}`),
  }));
  const jobs = range(size).map((job) => ({
    id: `j${job + 1}`,
    duration: Object.fromEntries(
      stages.flatMap(({ machines }, stage) => machines.map((name) => [name, getDuration(stage, job)])),
    ),
  }));
  return { format: 1, kind: "flowshop", stages, jobs };
}

/** Generates an instance from the distribution of MatNet (Kwon et al. 2021). */
export function generateUniformFlowshop(size: number, _: Random, workRandom: Random): FlowshopScenarioInput {
  return buildScenario(size, [4, 4, 4], () => workRandom.between(2, 9));
}

export function generateVariedFlowshop(size: number, siteRandom: Random, workRandom: Random): FlowshopScenarioInput {
  const machineCounts = range(siteRandom.between(2, 5)).map(() => siteRandom.between(1, 5));
  const dispersion = siteRandom.real();
  const baseDurations = machineCounts.map(() => range(size).map(() => workRandom.between(5, 50)));
  return buildScenario(size, machineCounts, (stage, job) =>
    Math.ceil(baseDurations[stage][job] * Math.exp(0.5 * dispersion * workRandom.normal())),
  );
}
