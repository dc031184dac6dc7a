import { DOMAINS } from "../../src/agents/domains.js";
import { getBundledModelPath } from "../../src/agents/evaluator.js";
import { range } from "../../src/core/lists.js";
import { Random } from "../../src/core/random.js";
import { type Graph, WAIT_ACTION } from "../../src/graph/graph.js";
import { startBackend } from "../../src/nn/backend.js";
import { batchGraphs } from "../../src/nn/graph-batch.js";
import { type Model, readModel } from "../../src/nn/model-file.js";
import { getQNetworkSlots } from "../../src/nn/q-architecture.js";
import { generate } from "../../src/problems/generate.js";
import { parseOnlineScenario } from "../../src/problems/scenario.js";
import { SteppedEpisode } from "../../src/sim/stepped-episode.js";
import { Learner } from "../../src/train/learner.js";
import { TRAIN_DEFAULTS } from "../../src/train/options.js";
import { runPeerScript, writeTempFile } from "../subprocesses.js";
import type { Suite } from "../suite.js";

const STEP_COUNT = 400;

async function collectGraphs({ ruleParameters }: Model): Promise<Graph[]> {
  const episode = await SteppedEpisode.start(
    { scenario: parseOnlineScenario(generate("machines-online-3")), history: [] },
    { ruleParameters },
  );
  const graphs: Graph[] = [];
  for (; graphs.length < TRAIN_DEFAULTS.batch; await episode.step(0))
    graphs.push(DOMAINS.machines.encoder.encode(episode.decisionProcess));
  return graphs;
}

/** Serializes the model and the batch as the input of peers/q_network.py. */
function serializePeerInput({ architecture, weights }: Model, graphs: readonly Graph[]): string {
  const { actions, ...tensors } = batchGraphs(graphs, architecture.layout);
  const actionGraphIndices = actions.flatMap((graphActions, graphIndex) => [...graphActions].map(() => graphIndex));
  const batch = {
    ...Object.fromEntries(Object.entries(tensors).map(([name, tensor]) => [name, tensor.arraySync()])),
    actionGraphIndices,
    actionRowIndices: actions.flatMap((graphActions, graphIndex) =>
      [...graphActions].map((edgeIndex) =>
        edgeIndex === WAIT_ACTION ? tensors.edges.shape[0] + graphIndex : edgeIndex,
      ),
    ),
    actionWeights: actionGraphIndices.map((graphIndex) => 1 / actions[graphIndex].length),
    firstActionIndices: graphs.map((_, graphIndex) => actionGraphIndices.indexOf(graphIndex)),
  };
  const matrices = getQNetworkSlots(architecture).map(({ name, from: offset, shape: [rowCount, columnCount] }) => [
    name,
    range(rowCount).map((rowIndex) => [
      ...weights.subarray(offset + rowIndex * columnCount, offset + (rowIndex + 1) * columnCount),
    ]),
  ]);
  return JSON.stringify({
    stepCount: STEP_COUNT,
    passCount: architecture.passCount,
    batch,
    weights: Object.fromEntries(matrices),
  });
}

/** Measures a training step on one core, with the same network and graphs. Only Sortie's time includes batching. */
export const learning: Suite = async () => {
  const { model } = await readModel(getBundledModelPath("machines"), DOMAINS.machines);
  const graphs = await collectGraphs(model);
  const learner = new Learner(await startBackend(), model, { ...TRAIN_DEFAULTS, rate: 1e-4, double: true });
  const torchResult = JSON.parse(
    await runPeerScript("q_network.py", writeTempFile(".json", serializePeerInput(model, graphs))),
  );
  for (const graph of graphs)
    learner.replayBuffer.add({ graph, action: 0, cost: 0, nextGraph: undefined, scaleRatio: 1 });
  learner.replayBuffer.sample = () => graphs.map((_, slot) => ({ slot, weight: 1 }));

  const stepTimesMs = [];
  for (const step of range(STEP_COUNT)) {
    const startMs = performance.now();
    const loss = await learner.step(new Random(step));
    stepTimesMs.push(performance.now() - startMs);
    if (step === 0 && Math.abs(loss / torchResult.loss - 1) > 1e-3)
      throw new Error(`the networks differ: Sortie's loss is ${loss}, and PyTorch's ${torchResult.loss}`);
  }
  const medianMs = stepTimesMs.sort((first, second) => first - second)[STEP_COUNT / 2];
  return [
    { name: "PyTorch, ms per training step", value: torchResult.medianMs },
    { name: "Sortie, ms per training step", value: medianMs, maxValue: 2.5 * torchResult.medianMs },
  ];
};
