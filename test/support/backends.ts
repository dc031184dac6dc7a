import { execFile } from "node:child_process";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { ROOT } from "./builders.js";

/** The directory that `.ci/install-backends` fills. */
const PREFIX = join(ROOT, ".toolchain/backends");

/** The tests of `tensorflow` and `webgpu` are skipped until `.ci/install-backends` has run, unless CI is set. */
export const canRunOptionalBackends = existsSync(join(PREFIX, "installed")) || process.env.CI !== undefined;

/**
 * Returns the environment of a child process that uses the back end `name`. A process that loads both libtensorflow
 * and lavapipe crashes, so the test process loads neither.
 */
export function getBackendEnvironment(name) {
  if (name === "wasm") return process.env;
  if (!existsSync(join(PREFIX, "installed"))) throw new Error(`the back end ${name} needs .ci/install-backends`);
  const libraryDirectory = join(PREFIX, name, "lib");
  return {
    ...process.env,
    LD_LIBRARY_PATH: libraryDirectory,
    // conda-forge's libraries need a newer libstdc++ than Node may be linked to.
    LD_PRELOAD: join(libraryDirectory, "libstdc++.so.6"),
    ...(name === "tensorflow"
      ? { NODE_PATH: join(PREFIX, "tfjs-node/node_modules") }
      : { VK_DRIVER_FILES: join(PREFIX, "webgpu/share/vulkan/icd.d") }),
  };
}

/**
 * Runs the TypeScript file `path` in a child process with the environment of the back end `name`, and with `name` and
 * `args` as its arguments. Returns the JSON that it prints, and rejects with its stderr if it fails.
 */
export async function runOnBackend(name, path, ...args) {
  const { stdout } = await promisify(execFile)(process.execPath, ["--import", "tsx", path, name, ...args], {
    cwd: ROOT,
    env: getBackendEnvironment(name),
    maxBuffer: 2 ** 28,
    timeout: 110_000,
  });
  return JSON.parse(stdout);
}
