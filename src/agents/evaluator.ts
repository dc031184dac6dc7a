import { fileURLToPath } from "node:url";
import type { RuleParameters } from "../core/decision-process.js";
import type { Graph } from "../graph/graph.js";
import type { BackendName, ModelSettings } from "../nn/backend-names.js";
import type { Model } from "../nn/model-file.js";
import type { QNetwork } from "../nn/q-network.js";
import type { Heuristic } from "../planners/mcts/contracts.js";
import type { AnyDomain } from "./domains.js";

const MAX_CACHE_ENTRIES = 1024;

/** A loaded model: its Q-network as a search heuristic, and its fitted rule parameters. */
export interface Evaluator {
  readonly heuristic: Heuristic;
  readonly ruleParameters: RuleParameters;
  release(): void;
}

export const getBundledModelPath = (kind: string) =>
  fileURLToPath(new URL(`../../models/${kind}.safetensors`, import.meta.url));

/** Imports TensorFlow.js lazily, on the first call. */
export async function createNetwork({ architecture, weights }: Model, backend?: BackendName): Promise<QNetwork> {
  const [{ startBackend }, { QNetwork }] = await Promise.all([
    import("../nn/backend.js"),
    import("../nn/q-network.js"),
  ]);
  return new QNetwork(await startBackend(backend), architecture, weights);
}

async function loadModel(domain: AnyDomain, { model: path, backend }: ModelSettings) {
  const { readModel } = await import("../nn/model-file.js");
  const { model } = await readModel(path ?? getBundledModelPath(domain.kind), domain);
  return { ruleParameters: model.ruleParameters, network: await createNetwork(model, backend) };
}

/** Bundled models by kind and backend. They are loaded once and never disposed. */
const bundledModels = new Map<string, ReturnType<typeof loadModel>>();

export async function loadEvaluator(domain: AnyDomain, settings: ModelSettings): Promise<Evaluator> {
  const key = `${domain.kind}/${settings.backend ?? "wasm"}`;
  const isBundled = settings.model === undefined;
  const modelPromise = (isBundled && bundledModels.get(key)) || loadModel(domain, settings);
  if (isBundled) bundledModels.set(key, modelPromise);
  const { ruleParameters, network } = await modelPromise;
  const evaluate = memoizeEvaluator((graphs) => network.evaluate(graphs));
  return {
    ruleParameters,
    heuristic: (decisionProcesses) =>
      evaluate(decisionProcesses.map((decisionProcess) => domain.encoder.encode(decisionProcess))),
    release: () => isBundled || network.dispose(),
  };
}

type EvaluateGraphs = (graphs: readonly Graph[]) => Promise<Float32Array[]>;

/** Caches values by graph. Machines that become free at the same time reach one state by several action orders. */
export function memoizeEvaluator(evaluate: EvaluateGraphs): EvaluateGraphs {
  const cache = new Map<number, { graph: Graph; values: Float32Array }>();
  return async (graphs) => {
    const keys = graphs.map(hashGraph);
    const cachedValues = graphs.map((graph, index) => {
      const entry = cache.get(keys[index]);
      return entry?.graph.length === graph.length && entry.graph.every((value, index) => value === graph[index])
        ? entry.values
        : undefined;
    });
    const uncachedGraphs = graphs.filter((_, index) => cachedValues[index] === undefined);
    const computedValues = (uncachedGraphs.length > 0 ? await evaluate(uncachedGraphs) : []).values();
    if (cache.size >= MAX_CACHE_ENTRIES) cache.clear();
    return graphs.map((graph, index) => {
      const values = cachedValues[index] ?? (computedValues.next().value as Float32Array);
      cache.set(keys[index], { graph, values });
      return values;
    });
  };
}

function hashGraph(graph: Graph): number {
  let total = 0;
  for (let index = 0; index < graph.length; index++) total += graph[index] * (1 + index);
  return total;
}
