import { spawnSync } from "node:child_process";
import { beforeAll, describe, expect, test } from "vitest";
import { canRunOptionalBackends, runOnBackend } from "../support/backends.js";
import { ROOT } from "../support/builders.js";

describe.runIf(canRunOptionalBackends)("on the device,", () => {
  let outputs;
  beforeAll(async () => {
    outputs = await runOnBackend("webgpu", "test/support/device-decoding.ts");
  }, 120_000);

  test.each(["cvrp", "tsp", "dense"])(
    "each %s rollout takes the host's actions, with one read-back for all",
    (name) => {
      const { actual, expected, readBackCount } = outputs.rollouts[name];
      expect([actual, readBackCount]).toEqual([expected, 1]);
    },
  );

  test("a batch that exceeds the buffer limit runs in several passes, with the same actions", () => {
    const { split, cvrp } = outputs.rollouts;
    expect([split.actual, split.readBackCount]).toEqual([split.expected, 1]);
    expect(split.dispatchCount).toBeGreaterThan(2 * cvrp.dispatchCount);
  });

  test("rollouts that exceed the typical step count are completed after a second read-back", () => {
    const { actual, expected, readBackCount } = outputs.rollouts.long;
    expect([actual, readBackCount]).toEqual([expected, 2]);
  });

  test("sampled actions have the host's distribution", () => {
    const { actual, expected } = outputs.sampling;
    // Neither uniform nor greedy selection would give this distribution.
    expect([Math.max(...expected) > 0.3, Math.max(...expected) < 0.9]).toEqual([true, true]);
    // 0.04 is three standard errors of the difference between two frequencies of 3,000 samples.
    for (const [node, frequency] of expected.entries()) expect(Math.abs(actual[node] - frequency)).toBeLessThan(0.04);
  });

  test("the number of read-backs does not depend on the batch size", () => {
    expect(outputs.readBackCounts).toEqual({ greedy: [1, 1], sample: [2, 2], pomo: [2, 2] });
  });

  test("sums in two stages equal wasm's", () => {
    expect(outputs.longSums.actual).toEqual(outputs.longSums.expected.map((value) => expect.closeTo(value, 3)));
  });

  test("a lost device is reported as such", () => {
    expect(outputs.lostDeviceMessage).toMatch(/^InputError: the back end webgpu: the GPU device was lost/);
  });
});

test.runIf(process.platform === "linux")("a missing driver is reported with exit code 2", () => {
  const args = ["dist/cli/main.js", "simulate", "scenarios/press-shop.json", "--policy", "qnet", "--backend", "webgpu"];
  const env = { ...process.env, VK_DRIVER_FILES: "/dev/null" };
  expect(spawnSync(process.execPath, args, { cwd: ROOT, env, encoding: "utf8" })).toMatchObject({
    status: 2,
    stderr: expect.stringContaining("the back end webgpu finds no GPU"),
  });
});
