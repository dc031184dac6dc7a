import type { BackendWasm } from "@tensorflow/tfjs-backend-wasm";
import * as tf from "@tensorflow/tfjs-core";
import type { BackendName } from "./backend-names.js";
import { type Kernels, portableKernels } from "./kernels.js";
import { createSimdKernels } from "./simd-kernels.js";
import { registerTensorflow } from "./tensorflow.js";
import { createWgslKernels } from "./webgpu/kernels.js";
import { registerWebgpu } from "./webgpu/start.js";
import type { TensorStore } from "./webgpu/tensor-store.js";

export interface BatchSizes {
  /** Attention pairs in one pass of an encoder. */
  readonly pairCount: number;
  /** Options in one pass of a decoder. */
  readonly optionCount: number;
  /** Rollouts that the host advances in step. */
  readonly rolloutCount: number;
  /** Rollouts that together take no longer than one. */
  readonly parallelRolloutCount: number;
}

/** A pass fits in the CPU cache. */
const CPU_BATCH_SIZES: BatchSizes = { pairCount: 4000, optionCount: 4096, rolloutCount: 200, parallelRolloutCount: 1 };
/** A pass fills the GPU, and its tensors fit in the 128 MiB that every WebGPU device allows. */
const GPU_BATCH_SIZES: BatchSizes = {
  pairCount: 200_000,
  optionCount: 200_000,
  rolloutCount: 8192,
  parallelRolloutCount: 2048,
};

/** An initialized TensorFlow.js back end. One thread can use several. */
export class Backend {
  constructor(
    readonly name: string,
    readonly kernels: Kernels,
    readonly batchSizes = CPU_BATCH_SIZES,
    /** Present on a GPU, where whole rollouts can run without the host. */
    readonly deviceStore?: TensorStore,
  ) {}

  /** Runs `callback` on this back end, and disposes of each tensor that it creates and does not return. */
  run<Result extends tf.TensorContainer>(callback: () => Result): Result {
    // Switching to an initialized back end takes effect synchronously.
    if (tf.getBackend() !== this.name) void tf.setBackend(this.name);
    return tf.tidy(callback);
  }
}

async function startWasm(): Promise<Backend> {
  await import("@tensorflow/tfjs-backend-wasm");
  // The loader adds process-wide handlers that rethrow, which would override those of the host program.
  const emitter: NodeJS.EventEmitter = process;
  const previousListeners = ["uncaughtException", "unhandledRejection"].map(
    (event) => [event, emitter.listeners(event)] as const,
  );
  if (!(await tf.setBackend("wasm"))) throw new Error("the WebAssembly back end of TensorFlow.js did not start");
  for (const [event, listeners] of previousListeners) {
    for (const listener of emitter.listeners(event))
      if (!listeners.includes(listener)) emitter.off(event, listener as () => void);
  }
  return new Backend("wasm", await createSimdKernels(tf.findBackend("wasm") as BackendWasm));
}

async function startTensorflow(): Promise<Backend> {
  await registerTensorflow();
  return new Backend("tensorflow", portableKernels);
}

async function startWebgpu(): Promise<Backend> {
  const { store, adapterInfo } = await registerWebgpu("webgpu");
  const parallelRolloutCount = adapterInfo.isFallbackAdapter ? 1 : GPU_BATCH_SIZES.parallelRolloutCount;
  return new Backend("webgpu", createWgslKernels(store), { ...GPU_BATCH_SIZES, parallelRolloutCount }, store);
}

const BACKEND_FACTORIES = { wasm: startWasm, tensorflow: startTensorflow, webgpu: startWebgpu };
const backendsByName = new Map<BackendName, Promise<Backend>>();

/**
 * Returns the back end `name`, which is initialized once per thread.
 * @throws InputError with the install command, if an optional back end's package is missing.
 */
export function startBackend(name: BackendName = "wasm"): Promise<Backend> {
  const backend = backendsByName.get(name) ?? BACKEND_FACTORIES[name]();
  backendsByName.set(name, backend);
  return backend;
}
