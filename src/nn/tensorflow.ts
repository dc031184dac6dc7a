import { createRequire } from "node:module";
import util from "node:util";
import * as tf from "@tensorflow/tfjs-core";
import { InputError } from "../core/errors.js";
import { findOptionalPeer } from "./optional-peer.js";

const CPU_PACKAGE = "@tensorflow/tfjs-node";
const GPU_PACKAGE = "@tensorflow/tfjs-node-gpu";

/** npm 12 skips the install script, which downloads libtensorflow and the binding, until it is approved. */
const formatBuildCommand = (packageName: string) =>
  `npm install-scripts approve ${packageName} && npm rebuild ${packageName}`;

/**
 * Registers the TensorFlow.js back end `tensorflow`, from `tfjs-node-gpu` if it is installed, else from `tfjs-node`.
 * @throws InputError with the commands that correct it, if the package or its native binding is missing.
 */
export async function registerTensorflow(): Promise<void> {
  const packageName = [GPU_PACKAGE, CPU_PACKAGE].find(findOptionalPeer);
  if (packageName === undefined)
    throw new InputError(
      `the back end tensorflow needs a package that is not installed. Run \`npm install ${CPU_PACKAGE}@4.22 && ${formatBuildCommand(CPU_PACKAGE)}\`; for CUDA, use ${GPU_PACKAGE} instead`,
    );
  // tfjs-node 4.22 calls both: Node has removed the first, and prints a deprecation warning for the second.
  Object.assign(util, {
    isNullOrUndefined: (value: unknown) => value === null || value === undefined,
    isArray: Array.isArray,
  });
  // Hides libtensorflow's informational messages. Its warnings name any CUDA library that is missing.
  process.env.TF_CPP_MIN_LOG_LEVEL ??= "1";
  try {
    createRequire(import.meta.url)(packageName);
  } catch (error) {
    const { message, code } = error as NodeJS.ErrnoException;
    const isBindingMissing = message.includes("(tfjs_binding.node) can not be found");
    const cause = isBindingMissing ? "its native binding is missing" : `it does not load (${message.split("\n")[0]})`;
    const remedy =
      isBindingMissing || code === "ERR_DLOPEN_FAILED"
        ? `Its install script downloads libtensorflow and the binding from storage.googleapis.com: run \`${formatBuildCommand(packageName)}\``
        : "Reinstall it";
    throw new InputError(`${packageName} is installed, but ${cause}. ${remedy}, or use the back end wasm`);
  }
  const backend = tf.findBackend("tensorflow") as (tf.KernelBackend & { isUsingGpuDevice: boolean }) | null;
  if (!backend) throw new InputError(`${packageName} is installed, but libtensorflow did not start`);
  if (packageName === GPU_PACKAGE && !backend.isUsingGpuDevice)
    process.emitWarning(
      `${GPU_PACKAGE} finds no GPU and runs on the CPU; it needs NVIDIA's driver, CUDA 11.2 and cuDNN 8`,
    );
}
