import "@tensorflow/tfjs-backend-cpu";
import * as tf from "@tensorflow/tfjs-core";
import { describe, expect, test } from "vitest";
import { Backend, startBackend } from "../../src/nn/backend.js";
import { portableKernels } from "../../src/nn/kernels.js";
import { expectGradientMatchesFiniteDifferences } from "../support/finite-differences.js";
import { createPlannerFixture, PLANNER_DESIGNS } from "../support/networks.js";

await tf.setBackend("cpu");
const [referenceBackend, wasmBackend] = [new Backend("cpu", portableKernels), await startBackend()];

describe.each(PLANNER_DESIGNS)("the design %s", async (design) => {
  const { slots, weights, computeGradient } = await createPlannerFixture(design);

  test("matches the loss and gradient of the reference cpu back end, and leaks no tensors", async () => {
    const { numTensors: tensorCount } = tf.memory();
    const [actual, expected] = [await computeGradient(wasmBackend), await computeGradient(referenceBackend)];
    expect(tf.memory().numTensors).toBe(tensorCount);
    expect(actual.loss).toBeCloseTo(expected.loss, 3);
    const errorNorm = Math.hypot(...actual.gradient.map((value, index) => value - expected.gradient[index]));
    expect(errorNorm).toBeLessThan(1e-3 * Math.hypot(...expected.gradient));
  });

  test("computes gradients that match finite differences", () =>
    expectGradientMatchesFiniteDifferences(
      { slots, weights, computeGradient: (shiftedWeights) => computeGradient(wasmBackend, shiftedWeights) },
      { stepSize: 0.002, relativeTolerance: 0.08, absoluteTolerance: 5e-3 },
    ));
});
