import { Budget } from "../../../core/budget.js";
import type { PlannerNetwork } from "../../../nn/planning/network.js";
import type { Solution } from "../contracts.js";
import type { DecodeName } from "../names.js";
import { createActiveSearch } from "./active-search.js";
import {
  createFullAdaptation,
  createKeyAdaptation,
  createLayerAdaptation,
  createTableAdaptation,
} from "./adaptations.js";
import { runBeamSearch, runGuidedBeamSearch } from "./beam-search.js";
import { DecodingRun, type InstanceSearch } from "./decoding-run.js";
import { runPomo, runSampling } from "./rollouts.js";

/** Runs Active Search on each instance in sequence, with equal shares of the time: each needs a copy of all weights. */
async function runFullActiveSearch({ network, searches, signal }: DecodingRun): Promise<void> {
  for (const [index, search] of searches.entries()) {
    const { budget } = search;
    const isolatedSearch = {
      ...search,
      budget: budget.counted ? budget : new Budget(budget.work, budget.share(1 / (searches.length - index)).deadlineMs),
    };
    const networkCopy = network.clone();
    const run = new DecodingRun(networkCopy, [isolatedSearch], signal);
    if (!run.isFinished) await createActiveSearch(createFullAdaptation)(run);
    run.dispose();
    networkCopy.parameters.dispose();
    search.bestSolution = isolatedSearch.bestSolution;
  }
}

const DECODERS: Readonly<Record<DecodeName, (run: DecodingRun) => Promise<void>>> = {
  greedy: async () => {},
  sample: runSampling,
  pomo: runPomo,
  beam: runBeamSearch,
  sgbs: (run) => runGuidedBeamSearch(run, run.encodeBatch()),
  "active-search": runFullActiveSearch,
  "eas-lay": createActiveSearch(createLayerAdaptation),
  "eas-emb": createActiveSearch(createKeyAdaptation),
  "eas-tab": createActiveSearch(createTableAdaptation),
  "sgbs-eas": createActiveSearch(createKeyAdaptation, true),
};

/**
 * Returns the best solution of each instance. Every decoding method starts with the greedy solution as its incumbent.
 */
export async function decodeInstances(
  name: DecodeName,
  network: PlannerNetwork,
  searches: readonly InstanceSearch[],
  signal?: AbortSignal,
): Promise<Solution[]> {
  const run = new DecodingRun(network, searches, signal);
  try {
    await run.runGreedy();
    if (!run.isFinished) await DECODERS[name](run);
  } finally {
    run.dispose();
  }
  return searches.map(({ bestSolution }) => bestSolution as Solution);
}
