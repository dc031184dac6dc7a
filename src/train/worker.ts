import { DOMAINS } from "../agents/domains.js";
import { createNetwork } from "../agents/evaluator.js";
import { createForecast } from "../agents/forecast.js";
import type { RuleParameters } from "../core/decision-process.js";
import { argmin } from "../core/lists.js";
import { Random } from "../core/random.js";
import type { Model } from "../nn/model-file.js";
import type { Heuristic } from "../planners/mcts/contracts.js";
import { getWorkEntries } from "../problems/scenario.js";
import { type EpisodeInput, SteppedEpisode } from "../sim/stepped-episode.js";
import type { TrainingConfig } from "./config.js";
import { ScenarioDataset } from "./dataset.js";
import type { Example } from "./examples.js";
import { mapWithBatchedInference } from "./inference-batcher.js";
import { getDefaultTeachers, TEACHERS_BY_NAME } from "./teachers.js";

/** A task on the scenarios at `indices`. Its result depends only on these fields, so it can run on any thread. */
export interface WorkerRequest {
  readonly config: TrainingConfig;
  /** The key of the cached dataset, which is per run since a file may change between runs. */
  readonly runId: string;
  readonly indices: readonly number[];
}

export interface ScenarioCosts {
  readonly source: string;
  readonly costs: readonly number[];
}

let cachedDataset: { readonly runId: string; readonly dataset: Promise<ScenarioDataset> } | undefined;

function getDataset({ config, runId }: WorkerRequest): Promise<ScenarioDataset> {
  if (cachedDataset?.runId !== runId) cachedDataset = { runId, dataset: ScenarioDataset.open(config) };
  return cachedDataset.dataset;
}

async function mapScenarios<Outcome>(
  request: WorkerRequest & { model: Model },
  evaluate: (dataset: ScenarioDataset, datasetIndex: number, heuristic: Heuristic) => Promise<Outcome>,
) {
  const dataset = await getDataset(request);
  const network = await createNetwork(request.model);
  return mapWithBatchedInference(request.indices, DOMAINS[dataset.kind], network, (datasetIndex, heuristic) =>
    evaluate(dataset, datasetIndex, heuristic),
  ).finally(() => network.dispose());
}

/** Returns the examples of each scenario. The teacher rotates with each cycle through the sources. */
export function collectExamples(request: WorkerRequest & { model: Model; progress: number }): Promise<Example[][]> {
  const { config, model, progress } = request;
  const { seed, futures: futureCount, shaping: usesShaping } = config;
  return mapScenarios(request, (dataset, datasetIndex, heuristic) => {
    const instance = dataset.getInstance(datasetIndex);
    const teachers = config.teachers ?? getDefaultTeachers(instance.scenario);
    const runTeacher = TEACHERS_BY_NAME[teachers[Math.floor(datasetIndex / dataset.sourceCount) % teachers.length]];
    const random = new Random(seed, `lesson ${datasetIndex}`);
    return runTeacher({
      instance,
      domain: DOMAINS[dataset.kind],
      ruleParameters: model.ruleParameters,
      heuristic,
      random,
      progress,
      futureCount,
      usesShaping,
    });
  });
}

async function computeEpisodeCost(
  instance: EpisodeInput,
  ruleParameters: RuleParameters | undefined,
  heuristic?: Heuristic,
): Promise<number> {
  const episode = await SteppedEpisode.start(instance, { ruleParameters });
  while (!episode.isDone)
    await episode.step(heuristic === undefined ? 0 : argmin((await heuristic([episode.decisionProcess]))[0]));
  return episode.cost;
}

/** Returns each scenario's cost under the network's greedy policy. */
export function evaluateModel(request: WorkerRequest & { model: Model }): Promise<ScenarioCosts[]> {
  return mapScenarios(request, async (dataset, datasetIndex, heuristic) => {
    const instance = dataset.getInstance(datasetIndex);
    return {
      source: instance.source,
      costs: [await computeEpisodeCost(instance, request.model.ruleParameters, heuristic)],
    };
  });
}

/** Returns each scenario's cost under the rule with each of `candidates`. An undefined candidate is the plain rule. */
export async function evaluateRules(
  request: WorkerRequest & { candidates: readonly (RuleParameters | undefined)[] },
): Promise<ScenarioCosts[]> {
  const dataset = await getDataset(request);
  return Promise.all(
    request.indices.map(async (datasetIndex) => {
      const instance = dataset.getInstance(datasetIndex);
      return {
        source: instance.source,
        costs: await Promise.all(
          request.candidates.map((ruleParameters) => computeEpisodeCost(instance, ruleParameters)),
        ),
      };
    }),
  );
}

/**
 * Returns the same costs as `evaluateRules`, but from one rollout of the whole scenario, which matches how the rule is
 * used and is many times faster.
 */
export async function evaluateRollouts(
  request: WorkerRequest & { candidates: readonly RuleParameters[] },
): Promise<ScenarioCosts[]> {
  const dataset = await getDataset(request);
  const domain = DOMAINS[dataset.kind];
  return request.indices.map((datasetIndex) => {
    const { scenario, history, source } = dataset.getInstance(datasetIndex);
    const state = domain.createState(scenario);
    // A scenario without a history is used as its own history, since a single rollout cannot update the forecast from
    // arrivals.
    const forecast = createForecast(domain, state, history.length > 0 ? history : [getWorkEntries(scenario)]);
    const futureWorkItems = getWorkEntries(scenario)
      .map((entry) => domain.createWorkItem(state, entry))
      .sort((first, second) => first.release - second.release);
    const firstRelease = futureWorkItems[0]?.release;
    while (futureWorkItems.length > 0 && futureWorkItems[0].release === firstRelease)
      state.apply({
        type: "arrived",
        at: firstRelease,
        workItem: futureWorkItems.shift() as (typeof futureWorkItems)[0],
      });
    const costs = request.candidates.map((ruleParameters) => {
      const decisionProcess = domain.createProcess(state, { ruleParameters });
      decisionProcess.load(state, forecast, futureWorkItems);
      decisionProcess.advanceToDecision(true);
      return decisionProcess.runToEnd();
    });
    return { source, costs };
  });
}
