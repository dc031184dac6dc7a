import * as tf from "@tensorflow/tfjs-core";
import { InputError } from "../../core/errors.js";
import { importOptionalPeer } from "../optional-peer.js";
import { ComputeDevice } from "./device.js";
import { TensorStore } from "./tensor-store.js";

/** Dawn ends its devices when this object is garbage-collected. */
let gpu: GPU | undefined;

/**
 * Opens the GPU through Dawn, and registers it as the TensorFlow.js back end `name`.
 * @throws InputError if the package `webgpu` or a driver is missing.
 */
export async function registerWebgpu(name: string): Promise<{ store: TensorStore; adapterInfo: GPUAdapterInfo }> {
  const dawn = await importOptionalPeer("webgpu");
  if (dawn === undefined)
    throw new InputError("the back end webgpu needs a package that is not installed. Run `npm install webgpu`");
  gpu = dawn.create([]) as GPU;
  const adapter = await gpu.requestAdapter({ powerPreference: "high-performance" });
  if (!adapter)
    throw new InputError(
      "the back end webgpu finds no GPU; check that its Vulkan, Metal or Direct3D driver is installed",
    );
  const { maxBufferSize, maxStorageBufferBindingSize, maxStorageBuffersPerShaderStage } = adapter.limits;
  const requiredLimits = { maxBufferSize, maxStorageBufferBindingSize, maxStorageBuffersPerShaderStage };
  const store = new TensorStore(new ComputeDevice(await adapter.requestDevice({ requiredLimits })));
  tf.registerBackend(name, () => store, 0);
  tf.registerKernel({
    kernelName: tf.Concat,
    backendName: name,
    kernelFunc: ({ inputs }) => store.concatRows(Object.values(inputs) as tf.TensorInfo[]),
  });
  await tf.setBackend(name);
  return { store, adapterInfo: adapter.info };
}
