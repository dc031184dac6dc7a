// Prints, as JSON, what the device's rollouts and kernels compute beside the host's. Run it with lavapipe.
import * as tf from "@tensorflow/tfjs-core";
import { toRoutingProblem } from "../../src/agents/fleet.js";
import { range } from "../../src/core/lists.js";
import { Random } from "../../src/core/random.js";
import { generate, parseScenario, solveBatch } from "../../src/index.js";
import { startBackend } from "../../src/nn/backend.js";
import { getPlannerSlots } from "../../src/nn/planning/architecture.js";
import { AttentionNetwork } from "../../src/nn/planning/attention-network.js";
import { initializeWeights } from "../../src/nn/slots.js";
import { createSampler, Decoder, selectGreedyOption } from "../../src/planners/neural/decoding/decoder.js";
import { DeviceDecoder } from "../../src/planners/neural/decoding/device-rollouts.js";
import { LAYOUTS, NetworkSet } from "../../src/planners/neural/models.js";
import { TourInstance } from "../../src/planners/neural/tours/instance.js";
import { ProblemData } from "../../src/planners/neural/tours/problem-data.js";

const [wasmBackend, gpuBackend] = [await startBackend("wasm"), await startBackend("webgpu")];
const { deviceStore } = gpuBackend;
const { device } = deviceStore;
const networks = await NetworkSet.load(["tsp", "cvrp"], {});
const createProblem = (preset, index) => toRoutingProblem(parseScenario(generate(preset, 9, index)));
const setDemands = (problem, capacity, demands) => ({
  ...problem,
  pools: [{ ...problem.pools[0], capacity }],
  orders: problem.orders.map((order, index) => ({ ...order, demand: demands[index % demands.length] })),
});
function addEnRouteVehicles(problem) {
  const [pool] = problem.pools;
  const createPool = (share, location) => ({
    ...pool,
    count: 1,
    activeTrip: { location, load: share * pool.capacity },
  });
  return { ...problem, pools: [pool, createPool(0.9, { x: 0.2, y: 0.7 }), createPool(0.3, { x: 0.8, y: 0.1 })] };
}

const cvrpProblems = [
  createProblem("cvrp-40", 0),
  createProblem("cvrp-7", 1),
  addEnRouteVehicles(createProblem("cvrp-15", 2)),
  // 0.1 + 0.2 fits 0.3 exactly, and two halves exceed a capacity by one part in 10^9.
  setDemands(createProblem("cvrp-9", 3), 0.3, [0.1, 0.2]),
  setDemands(createProblem("cvrp-9", 4), 1e9, [5e8, 5e8 + 1]),
];
const pomoArchitecture = {
  design: "pomo",
  layout: LAYOUTS.cvrp.pomo,
  width: 16,
  headCount: 4,
  layerCount: 1,
  hiddenWidth: 16,
};
const untrainedModel = {
  architecture: pomoArchitecture,
  weights: initializeWeights(getPlannerSlots(pomoArchitecture), new Random(1)),
};

function createDecoders({ architecture, weights }, problems, isCycle) {
  const augmentations = problems.map((problem, index) =>
    new TourInstance(new ProblemData(problem), isCycle, architecture.design === "local").createAugmentation(index),
  );
  const [hostDecoder, decoder] = [wasmBackend, gpuBackend].map(
    (backend) => new Decoder(new AttentionNetwork(backend, architecture, weights), augmentations),
  );
  const environment = augmentations[0].createDeviceEnvironment(deviceStore, augmentations);
  return { hostDecoder, environment, deviceDecoder: new DeviceDecoder(deviceStore, decoder, environment) };
}

/** Each rollout is a group of its own, so that every rollout is compared and not only the best. */
async function compareRollouts(
  model,
  problems,
  isCycle,
  { maxBufferBytes = device.maxBufferBytes, typicalStepCount } = {},
) {
  const { hostDecoder, environment, deviceDecoder } = createDecoders(model, problems, isCycle);
  const starts = problems.flatMap((_, batchIndex) => range(7).map((index) => ({ batchIndex, start: index - 1 })));
  const expected = starts.map(({ batchIndex, start }) => hostDecoder.batch.createSolution(batchIndex, start));
  await hostDecoder.completeSolutions(expected, selectGreedyOption);
  const [initialCounts, initialMaxBufferBytes] = [{ ...device.counts }, device.maxBufferBytes];
  device.maxBufferBytes = maxBufferBytes;
  environment.typicalStepCount = typicalStepCount ?? environment.maxStepCount;
  const actual = await deviceDecoder.findBestSolutions(starts.map((start) => ({ starts: [start] })));
  device.maxBufferBytes = initialMaxBufferBytes;
  return {
    expected: expected.map(({ actions }) => actions),
    actual: actual.map(({ actions }) => actions),
    readBackCount: device.counts.readBacks - initialCounts.readBacks,
    dispatchCount: device.counts.dispatches - initialCounts.dispatches,
  };
}

/** Returns the frequency of each first action among sampled rollouts. */
async function compareSampling() {
  const { hostDecoder, deviceDecoder } = createDecoders(cvrpModel, [createProblem("cvrp-5", 0)], false);
  const [random, sampleCount] = [new Random(3), 3000];
  const expected = range(sampleCount).map(() => hostDecoder.batch.createSolution(0, -1));
  await hostDecoder.completeSolutions(
    expected,
    createSampler(() => random),
  );
  const groups = range(sampleCount).map(() => ({ starts: [{ batchIndex: 0, start: -1 }], seed: random.bits() }));
  const countFirstActions = (solutions) =>
    range(6).map((node) => solutions.filter(({ actions }) => actions[0] === node).length / sampleCount);
  return {
    expected: countFirstActions(expected),
    actual: countFirstActions(await deviceDecoder.findBestSolutions(groups)),
  };
}

/** A deep transposed product and a long segment each take the path that sums in two stages. */
async function computeLongSums(backend) {
  const random = new Random(2);
  const createMatrix = (...shape) =>
    tf.tensor2d(
      Float32Array.from(range(shape[0] * shape[1]), () => random.real() - 0.5),
      shape,
    );
  const tensors = backend.run(() => {
    const targets = tf.tensor1d(
      Int32Array.from(range(1500), (index) => (index % 9 === 0 ? 3 : 0)),
      "int32",
    );
    const terms = range(20).map(() => ({ values: createMatrix(5, 6) }));
    return [
      backend.kernels.multiplyMatrices(createMatrix(1500, 5), createMatrix(1500, 8), true, false),
      backend.kernels.sumRows([{ values: createMatrix(1500, 6), targets }, ...terms], 5, true),
    ];
  });
  return (await Promise.all(tensors.map((tensor) => tensor.data()))).flatMap((values) => [...values]);
}

async function countReadBacks(decode, instanceCount) {
  const { readBacks } = device.counts;
  const scenarios = range(instanceCount).map((index) => generate("cvrp-12", 2, index));
  await solveBatch(scenarios, { planner: "attention", decode, work: 97, backend: "webgpu" });
  return device.counts.readBacks - readBacks;
}

const cvrpModel = networks.get("cvrp");
const outputs = {
  rollouts: {
    cvrp: await compareRollouts(cvrpModel, cvrpProblems, false),
    tsp: await compareRollouts(networks.get("tsp"), [createProblem("tsp-35", 0), createProblem("tsp-8", 1)], true),
    dense: await compareRollouts(untrainedModel, cvrpProblems, false),
    split: await compareRollouts(cvrpModel, cvrpProblems, false, { maxBufferBytes: 2 ** 15 }),
    long: await compareRollouts(cvrpModel, cvrpProblems, false, { typicalStepCount: 5 }),
  },
  sampling: await compareSampling(),
  longSums: { expected: await computeLongSums(wasmBackend), actual: await computeLongSums(gpuBackend) },
  readBackCounts: {},
};
for (const decode of ["greedy", "sample", "pomo"])
  outputs.readBackCounts[decode] = [await countReadBacks(decode, 1), await countReadBacks(decode, 5)];
device.device.destroy();
outputs.lostDeviceMessage = await countReadBacks("greedy", 1).catch((error) => `${error.name}: ${error.message}`);
console.log(JSON.stringify(outputs));
