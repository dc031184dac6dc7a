import { spawnSync } from "node:child_process";
import { cpSync } from "node:fs";
import { delimiter, join } from "node:path";
import { beforeAll, describe, expect, test } from "vitest";
import { findOptionalPeer } from "../../src/nn/optional-peer.js";
import { canRunOptionalBackends, getBackendEnvironment, runOnBackend } from "../support/backends.js";
import { createTempDirectory, omitTiming, ROOT } from "../support/builders.js";
import { PLANNER_DESIGNS, Q_NETWORK_KINDS } from "../support/networks.js";

const createTempFile = createTempDirectory();
const computeOutputs = (name) => runOnBackend(name, "test/support/backend-outputs.ts", createTempFile(""));
const computeDistance = (first, second) => Math.hypot(...first.map((value, index) => value - second[index]));

describe.runIf(canRunOptionalBackends)("compared with wasm,", () => {
  let expected;
  beforeAll(async () => {
    expected = await computeOutputs("wasm");
  }, 120_000);

  describe.each(["tensorflow", "webgpu"])("the back end %s", (name) => {
    let actual;
    beforeAll(async () => {
      actual = await computeOutputs(name);
      expect(actual.backendName).toBe(name);
    }, 120_000);

    test.each(Q_NETWORK_KINDS)("computes the same action values with the %s network", (kind) => {
      expect(actual.values[kind]).toEqual(expected.values[kind].map((value) => expect.closeTo(value, 4)));
    });

    test.each([...Q_NETWORK_KINDS, ...PLANNER_DESIGNS])("computes the same loss and gradient for %s", (network) => {
      const { loss, bySlot } = expected.gradients[network];
      expect(actual.gradients[network].loss).toBeCloseTo(loss, 3);
      // A bias before a normalisation has a gradient of zero, for which only an absolute tolerance applies.
      for (const [slot, gradient] of Object.entries(bySlot))
        expect(computeDistance(actual.gradients[network].bySlot[slot], gradient), slot).toBeLessThan(
          1e-3 * Math.hypot(...gradient) + 1e-5,
        );
    });

    test("finds the same plans with attention, nlns and qnet", () => {
      for (const [run, results] of Object.entries(expected.results))
        expect.soft(actual.results[run].map(omitTiming), run).toEqual(results.map(omitTiming));
    });

    test.each(["qnet", "attention"])("trains %s to the same loss, and reduces its held-out cost", (policy) => {
      const curve = actual.curves[policy];
      expect(curve.at(-1).loss / expected.curves[policy].at(-1).loss).toBeCloseTo(1, 1);
      expect(curve.at(-1).heldOut).toBeLessThan(0.95 * curve[0].heldOut);
    });
  });
});

describe("--backend tensorflow", () => {
  const runCommand = (env, ...args) =>
    spawnSync(process.execPath, ["dist/cli/main.js", ...args, "scenarios/press-shop.json", "--backend", "tensorflow"], {
      cwd: ROOT,
      env,
      encoding: "utf8",
    });
  const simulateQnet = (env) => runCommand(env, "simulate", "--policy", "qnet");

  /** Returns an environment in which `packageName` is installed: tfjs-node-gpu is tfjs-node under another name. */
  function installPackage(packageName, { hasBinding }) {
    const env = getBackendEnvironment("tensorflow");
    const directory = createTempFile(`${packageName}-${hasBinding}`);
    for (const entry of ["package.json", "dist", ...(hasBinding ? ["lib"] : [])])
      cpSync(join(env.NODE_PATH, "@tensorflow/tfjs-node", entry), join(directory, packageName, entry), {
        recursive: true,
      });
    return { ...env, NODE_PATH: [directory, env.NODE_PATH, join(ROOT, "node_modules")].join(delimiter) };
  }

  test.skipIf(["@tensorflow/tfjs-node", "@tensorflow/tfjs-node-gpu"].some(findOptionalPeer))(
    "reports the install command if its package is missing",
    () => {
      expect(simulateQnet(process.env)).toMatchObject({
        status: 2,
        stderr: expect.stringContaining("npm install @tensorflow/tfjs-node@4.22"),
      });
    },
  );

  describe.runIf(canRunOptionalBackends)("with its package installed", () => {
    test.each(["@tensorflow/tfjs-node", "@tensorflow/tfjs-node-gpu"])(
      "reports the build command if the install script of %s has not run",
      (packageName) => {
        const { status, stderr } = simulateQnet(installPackage(packageName, { hasBinding: false }));
        expect(status).toBe(2);
        expect(stderr).toContain(`${packageName} is installed, but its native binding is missing`);
        expect(stderr).toContain(`\`npm install-scripts approve ${packageName} && npm rebuild ${packageName}\``);
      },
    );

    test("names the library that the binding does not find", () => {
      const { status, stderr } = simulateQnet({ ...getBackendEnvironment("tensorflow"), LD_LIBRARY_PATH: "" });
      expect(status).toBe(2);
      expect(stderr).toMatch(/does not load \(libtensorflow.*npm rebuild/);
    });

    test("prefers tfjs-node-gpu, and warns if it finds no GPU", () => {
      expect(simulateQnet(installPackage("@tensorflow/tfjs-node-gpu", { hasBinding: true }))).toMatchObject({
        status: 0,
        stderr: expect.stringContaining("@tensorflow/tfjs-node-gpu finds no GPU and runs on the CPU"),
      });
    });

    test("runs in several worker threads, and prints no warning", () => {
      const args = ["--policies", "qnet,fifo", "--repeats", "4", "--hindsight-days", "0", "--threads", "2"];
      expect(runCommand(getBackendEnvironment("tensorflow"), "compare", ...args, "--no-resume")).toMatchObject({
        status: 0,
        stderr: "",
      });
    });
  });
});
