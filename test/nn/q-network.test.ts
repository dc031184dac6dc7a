import "@tensorflow/tfjs-backend-cpu";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import * as tf from "@tensorflow/tfjs-core";
import * as fc from "fast-check";
import { describe, expect, test } from "vitest";
import { DOMAINS } from "../../src/agents/domains.js";
import { Random } from "../../src/core/random.js";
import { generate, simulate } from "../../src/index.js";
import { Backend, startBackend } from "../../src/nn/backend.js";
import { portableKernels } from "../../src/nn/kernels.js";
import { readModel } from "../../src/nn/model-file.js";
import { QNetwork } from "../../src/nn/q-network.js";
import { assertProperty } from "../support/arbitraries.js";
import { createTempDirectory, ROOT } from "../support/builders.js";
import { expectGradientMatchesFiniteDifferences } from "../support/finite-differences.js";
import { createQNetworkFixture, Q_NETWORK_KINDS } from "../support/networks.js";

const createTempFile = createTempDirectory();
const expectClose = (actual, expected, digitCount = 4) =>
  expect([...actual]).toEqual([...expected].map((value) => expect.closeTo(value, digitCount)));
await tf.setBackend("cpu");
const [referenceBackend, wasmBackend] = [new Backend("cpu", portableKernels), await startBackend()];

test("the SIMD kernels match the reference cpu back end for arbitrary matrix sizes", () => {
  const sizeArbitrary = fc.integer({ min: 1, max: 21 });
  return assertProperty(
    fc.tuple(sizeArbitrary, fc.oneof(sizeArbitrary, fc.constant(300)), sizeArbitrary, fc.boolean(), fc.boolean()),
    60,
    async ([rowCount, depth, columnCount, transposeLeft, transposeRight]) => {
      const [actual, expected] = [wasmBackend, referenceBackend].map((backend) =>
        backend.run(() => {
          const random = new Random(1);
          const createMatrix = (...shape) =>
            tf.tensor2d(
              Float32Array.from({ length: shape[0] * shape[1] }, () => random.real() - 0.5),
              shape,
            );
          const createIndices = (upperBound) =>
            tf.tensor1d(
              Int32Array.from({ length: depth }, () => random.below(upperBound)),
              "int32",
            );
          const { multiplyMatrices, sumRows, applyReluMask } = backend.kernels;
          const product = multiplyMatrices(
            transposeLeft ? createMatrix(depth, rowCount) : createMatrix(rowCount, depth),
            transposeRight ? createMatrix(columnCount, depth) : createMatrix(depth, columnCount),
            transposeLeft,
            transposeRight,
          );
          const scatterTerm = {
            values: createMatrix(3, columnCount),
            sources: createIndices(3),
            targets: createIndices(rowCount),
            factors: tf.reshape(createMatrix(depth, 1), [depth]),
          };
          return [
            product,
            sumRows([{ values: product }, scatterTerm], rowCount, transposeLeft),
            applyReluMask(product, createMatrix(rowCount, columnCount)),
          ].flatMap((tensor) => [...tensor.dataSync()]);
        }),
      );
      expectClose(actual, expected);
    },
  );
});

describe.each(Q_NETWORK_KINDS)("the %s network", async (kind) => {
  const { architecture, slots, weights, graphs, computeGradient } = await createQNetworkFixture(kind);

  test("returns the same values for a graph alone and in a batch, and leaks no tensors", async () => {
    const tensorCount = tf.memory().numTensors;
    const network = new QNetwork(wasmBackend, architecture, weights);
    for (const [index, values] of (await network.evaluate(graphs)).entries())
      expect((await network.evaluate([graphs[index]]))[0]).toEqual(values);
    network.dispose();
    await computeGradient(wasmBackend);
    expect(tf.memory().numTensors).toBe(tensorCount);
  });

  test("matches the loss and gradient of the reference cpu back end", async () => {
    const [actual, expected] = [await computeGradient(wasmBackend), await computeGradient(referenceBackend)];
    expectClose([actual.loss, ...actual.gradient], [expected.loss, ...expected.gradient], 3);
  });

  test("computes gradients that match finite differences", () =>
    expectGradientMatchesFiniteDifferences(
      { slots, weights, computeGradient: (shiftedWeights) => computeGradient(wasmBackend, shiftedWeights) },
      { stepSize: 0.005, relativeTolerance: 0.05, absoluteTolerance: 1e-3 },
    ));
});

test("the network's decisions are invariant to the units of time, weight and distance", async () => {
  const machinesScenario = generate("machines-online-3", 4);
  const scaledScenario = {
    ...machinesScenario,
    closes: machinesScenario.closes * 64,
    setups: machinesScenario.setups.map((setup) => ({ ...setup, duration: setup.duration * 64 })),
    jobs: machinesScenario.jobs.map((job) => ({
      ...job,
      release: job.release * 64,
      duration: job.duration * 64,
      weight: job.weight / 8,
    })),
  };
  const simulateCost = async (scenario) => (await simulate(scenario, { policy: "qnet" })).cost;
  expect(await simulateCost(scaledScenario)).toBe(8 * (await simulateCost(machinesScenario)));

  const routingScenario = generate("cvrp-40", 4);
  const rotateAndScale = (point) => ({ ...point, x: -1024 * point.y, y: 1024 * point.x });
  expect(
    await simulateCost({
      ...routingScenario,
      depot: rotateAndScale(routingScenario.depot),
      orders: routingScenario.orders.map(rotateAndScale),
    }),
  ).toBeCloseTo(1024 * (await simulateCost(routingScenario)), 6);
});

test("an incompatible or corrupt weights file is rejected with the cause", async () => {
  const bytes = readFileSync(join(ROOT, "models/machines.safetensors"));
  const loadModel = (content, kind = "machines") =>
    readModel(createTempFile("weights.safetensors", content), DOMAINS[kind]);
  const replaceBytes = (pattern, replacement) =>
    Buffer.from(bytes.toString("latin1").replace(pattern, replacement), "latin1");
  const corruptedBytes = Buffer.from(bytes);
  corruptedBytes[bytes.length - 4] ^= 1;
  await expect(loadModel(bytes, "routing")).rejects.toThrow(
    'weights.safetensors: is a network for "machines", but the scenario has kind "routing"',
  );
  await expect(loadModel(replaceBytes(/"features":"\d"/, '"features":"0"'))).rejects.toThrow(
    'was trained on features of version "0"',
  );
  await expect(loadModel(replaceBytes(/"width":"\d\d"/, '"width":"11"'))).rejects.toThrow(
    /tensor "embed.node" has shape \[\d+, \d\d\]; expected \[\d+, 11\]/,
  );
  await expect(loadModel(bytes.subarray(0, -9))).rejects.toThrow("is truncated");
  await expect(loadModel(corruptedBytes)).rejects.toThrow("do not match their checksum");
  await expect(loadModel("hello")).rejects.toThrow("is not a safetensors file");
});
