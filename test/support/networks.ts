import { DOMAINS } from "../../src/agents/domains.js";
import { sum } from "../../src/core/lists.js";
import { Random } from "../../src/core/random.js";
import { generate, parseScenario } from "../../src/index.js";
import { getPlannerSlots } from "../../src/nn/planning/architecture.js";
import { AttentionNetwork } from "../../src/nn/planning/attention-network.js";
import { RepairNetwork } from "../../src/nn/planning/repair-network.js";
import { getQNetworkSlots } from "../../src/nn/q-architecture.js";
import { QNetwork } from "../../src/nn/q-network.js";
import { initializeWeights } from "../../src/nn/slots.js";
import { computeNetworkGradient } from "../../src/planners/neural/decoding/gradient.js";
import { LAYOUTS } from "../../src/planners/neural/models.js";
import { SteppedEpisode } from "../../src/sim/stepped-episode.js";
import { Dataset } from "../../src/train/planners/dataset.js";

const Q_NETWORK_CASES = {
  machines: { preset: "machines-online-10", isDueling: true },
  routing: { preset: "routing-online-waiting-20", isDueling: false },
};
export const Q_NETWORK_KINDS = Object.keys(Q_NETWORK_CASES);

/** Creates a small Q-network with random weights, three graphs, and a squared-error loss on their action values. */
export async function createQNetworkFixture(kind) {
  const { preset, isDueling } = Q_NETWORK_CASES[kind];
  const { encoder, ruleParameters } = DOMAINS[kind];
  const episode = await SteppedEpisode.start(
    { scenario: parseScenario(generate(preset)), history: [] },
    { ruleParameters },
  );
  const graphs = [];
  for (let step = 0; step < 18; step++) {
    if (step % 6 === 5) graphs.push(encoder.encode(episode.decisionProcess));
    await episode.step(0);
  }
  const architecture = { layout: encoder.layout, width: 12, passCount: 2, isDueling };
  const slots = getQNetworkSlots(architecture);
  const weights = initializeWeights(slots, new Random(1));
  const computeGradient = async (backend, networkWeights = weights) => {
    const network = new QNetwork(backend, architecture, networkWeights);
    let loss = 0;
    const gradient = await network.computeGradient(graphs, (values) => {
      const errors = values.map((actionValues) => actionValues.map((value, action) => value - Math.sin(action)));
      loss = sum(errors, (graphErrors) => sum([...graphErrors], (error) => error ** 2 / 2));
      return errors;
    });
    network.dispose();
    return { loss, gradient };
  };
  return { architecture, slots, weights, graphs, computeGradient };
}

const PLANNER_CASES = {
  local: { preset: "cvrp-9", headCount: 4 },
  am: { preset: "tsp-7", headCount: 8 },
  pomo: { preset: "cvrp-9", headCount: 4 },
  matnet: { preset: "flowshop-4", headCount: 4 },
  repair: { preset: "cvrp-12", headCount: 4 },
};
export const PLANNER_DESIGNS = Object.keys(PLANNER_CASES);

/** Creates a small planner network with random weights, and an imitation loss on two instances. */
export async function createPlannerFixture(design) {
  const { preset, headCount } = PLANNER_CASES[design];
  const dataset = await Dataset.open({ days: [preset], planner: design === "repair" ? "nlns" : "attention", seed: 1 });
  const architecture = {
    design,
    layout: LAYOUTS[dataset.problemType][design],
    width: 4 * headCount,
    headCount,
    layerCount: 2,
    hiddenWidth: 12,
  };
  const slots = getPlannerSlots(architecture);
  const weights = initializeWeights(slots, new Random(1));
  const trajectories = [];
  for (const batchIndex of [0, 1]) {
    const label = await dataset.computeLabel(batchIndex);
    const instance = dataset.createInstance(batchIndex, design, label);
    const { start, actions } = instance.createDemonstration(label, 3, new Random(batchIndex));
    trajectories.push({
      augmentation: instance.createAugmentation(3),
      batchIndex,
      start,
      actions,
      weight: 1 / actions.length,
    });
  }
  const computeGradient = async (backend, networkWeights = weights) => {
    const network = new (design === "repair" ? RepairNetwork : AttentionNetwork)(backend, architecture, networkWeights);
    const augmentations = trajectories.map(({ augmentation }) => augmentation);
    return computeNetworkGradient(network, augmentations, trajectories, new Map()).finally(() =>
      network.parameters.dispose(),
    );
  };
  return { slots, weights, computeGradient };
}
