import type { Random } from "../core/random.js";
import { generateUniformFlowshop, generateVariedFlowshop } from "./flowshop/generator.js";
import { generateOfflineMachines, generateOnlineMachines, generateVariedMachines } from "./machines/generator.js";
import {
  generateOnlineRouting,
  generateUniformCvrp,
  generateUniformTsp,
  generateVariedRouting,
} from "./routing/generator.js";
import type { ScenarioInput } from "./scenario.js";

/**
 * `siteRandom` samples the fields that all days of a site share (setups, the depot), and `workRandom` the jobs or
 * orders. `size` is the number that replaces a final N in the preset's name.
 */
type ScenarioGenerator = (size: number, siteRandom: Random, workRandom: Random) => ScenarioInput;

export const PRESETS: Readonly<Record<string, { readonly description: string; readonly generate: ScenarioGenerator }>> =
  {
    "machines-offline-N": {
      description: "N jobs at time 0, 3 machines, 5 families (SOLO: 20, 80)",
      generate: generateOfflineMachines,
    },
    "machines-online-3": {
      description: "3 machines, about 80 jobs in 16 batches",
      generate: (_, siteRandom, workRandom) =>
        generateOnlineMachines(
          { machineCount: 3, expectedJobCount: 80, intervalCount: 16, intervalLength: 130 },
          siteRandom,
          workRandom,
        ),
    },
    "machines-online-N": {
      description: "N machines, about 8 N jobs in 60 batches (SOLO: 10)",
      generate: (size, siteRandom, workRandom) =>
        generateOnlineMachines(
          { machineCount: size, expectedJobCount: 8 * size, intervalCount: 60, intervalLength: 10 },
          siteRandom,
          workRandom,
        ),
    },
    "machines-varied-N": {
      description: "N jobs, random machine count and load, with pauses and unrelated machines",
      generate: (size, siteRandom, workRandom) =>
        generateVariedMachines(size, "weighted-flow-time", siteRandom, workRandom),
    },
    "machines-tardiness-N": {
      description: "like machines-varied-N, for weighted tardiness",
      generate: (size, siteRandom, workRandom) =>
        generateVariedMachines(size, "weighted-tardiness", siteRandom, workRandom),
    },
    "machines-makespan-N": {
      description: "like machines-varied-N, for makespan",
      generate: (size, siteRandom, workRandom) => generateVariedMachines(size, "makespan", siteRandom, workRandom),
    },
    "routing-offline-N": {
      description: "N uniform orders at time 0, one bulk vehicle (SOLO: 20, 50, 100)",
      generate: (size, siteRandom, workRandom) => ({
        ...generateUniformCvrp(size, siteRandom, workRandom),
        loading: "bulk",
      }),
    },
    "routing-online-N": {
      description: "N clustered orders in three peaks, one bulk vehicle (SOLO: 20, 50, 100)",
      generate: (size, siteRandom, workRandom) => generateOnlineRouting(size, 0, siteRandom, workRandom),
    },
    "routing-online-waiting-N": {
      description: "like routing-online-N, with costs.waiting 0.01",
      generate: (size, siteRandom, workRandom) => generateOnlineRouting(size, 0.01, siteRandom, workRandom),
    },
    "routing-varied-N": {
      description: "N orders for a mixed fleet, with windows, due times and skills",
      generate: generateVariedRouting,
    },
    "cvrp-N": {
      description: "N uniform orders, one parcel vehicle making any number of trips",
      generate: generateUniformCvrp,
    },
    "tsp-N": { description: "N uniform points, of which one is the depot", generate: generateUniformTsp },
    "flowshop-N": {
      description: "N jobs, 3 stages of 4 unrelated machines (MatNet: 20, 50, 100)",
      generate: generateUniformFlowshop,
    },
    "flowshop-varied-N": { description: "N jobs, 2 to 5 stages of 1 to 5 machines", generate: generateVariedFlowshop },
  };
