/// <reference types="@webgpu/types" />
import { InputError } from "../../core/errors.js";
import { createShaderSource, type Dispatch, WORKGROUP_SIZE } from "./shader.js";

/** `GPUBufferUsage` flags, which Dawn does not define as a global. */
const USAGE = { MAP_READ: 1, COPY_SRC: 4, COPY_DST: 8, UNIFORM: 64, STORAGE: 128 };
const MAP_MODE_READ = 1;
/** The offset alignment that WebGPU requires of uniform bindings. */
const PARAMETER_SLOT_BYTES = 256;
/** Commands are submitted in groups of this size, so that the GPU works while the host encodes the next group. */
const MAX_DISPATCHES_PER_SUBMIT = 256;
/** A larger dispatch strides over its indices. This bounds the cost of one whose active row count is small. */
const MAX_WORKGROUPS = 8192;
/** Released buffers beyond this total are destroyed at the next read-back. */
const MAX_POOLED_BYTES = 2 ** 32;

/** Rounds up to one of four sizes per power of two, so that similar sizes share a pool and waste at most 25%. */
function getSizeClass(byteLength: number): number {
  const step = 2 ** Math.max(8, Math.floor(Math.log2(byteLength)) - 2);
  return Math.ceil(Math.max(1, byteLength) / step) * step;
}

/** A WebGPU device with pooled storage buffers, cached pipelines and batched submission. */
export class ComputeDevice {
  /** Totals since the device started. */
  readonly counts = { dispatches: 0, readBacks: 0 };
  readonly maxBufferBytes: number;
  readonly maxBindingCount: number;
  /** Why the device can no longer be used, once it is lost or has rejected a command. */
  private failure: string | undefined;
  private readonly pipelinesBySource = new Map<string, { pipeline: GPUComputePipeline; layout: GPUBindGroupLayout }>();
  private readonly freeBuffersBySize = new Map<number, GPUBuffer[]>();
  /** Free buffers that unsubmitted commands may still read. `writeBuffer` would overtake those commands. */
  private readonly recentlyReleasedBuffers = new Set<GPUBuffer>();
  private pooledBytes = 0;
  private readonly parameterBuffer: GPUBuffer;
  private readonly parameterValues = new DataView(new ArrayBuffer(PARAMETER_SLOT_BYTES * MAX_DISPATCHES_PER_SUBMIT));
  private encoder: GPUCommandEncoder | undefined;
  private pass: GPUComputePassEncoder | undefined;
  private pendingDispatchCount = 0;

  constructor(readonly device: GPUDevice) {
    const { limits } = device;
    this.maxBufferBytes =
      2 ** Math.floor(Math.log2(Math.min(limits.maxStorageBufferBindingSize, limits.maxBufferSize)));
    this.maxBindingCount = limits.maxStorageBuffersPerShaderStage;
    const size = this.parameterValues.byteLength;
    this.parameterBuffer = device.createBuffer({ size, usage: USAGE.UNIFORM | USAGE.COPY_DST });
    device.onuncapturederror = ({ error }) => {
      this.failure ??= `the GPU rejected a command: ${error.message.trim()}`;
    };
    void device.lost.then(({ message }) => {
      this.failure = `the GPU device was lost: ${message.trim()}`;
    });
  }

  /** Returns a storage buffer of at least `wordCount` 32-bit words, with undefined content. */
  allocate(wordCount: number): GPUBuffer {
    const size = getSizeClass(4 * wordCount);
    if (size > this.maxBufferBytes)
      throw new InputError(
        `the back end webgpu needs a buffer of ${Math.ceil(size / 2 ** 20)} MiB, and this GPU allows ${this.maxBufferBytes / 2 ** 20} MiB; lower --batch, or use --backend wasm`,
      );
    const buffer = this.freeBuffersBySize.get(size)?.pop();
    if (buffer === undefined)
      return this.device.createBuffer({ size, usage: USAGE.STORAGE | USAGE.COPY_SRC | USAGE.COPY_DST });
    this.pooledBytes -= size;
    return buffer;
  }

  release(buffer: GPUBuffer): void {
    this.freeBuffersBySize.getOrInsert(buffer.size, []).push(buffer);
    this.pooledBytes += buffer.size;
    this.recentlyReleasedBuffers.add(buffer);
  }

  upload(values: Float32Array | Int32Array | Uint32Array): GPUBuffer {
    const buffer = this.allocate(values.length);
    if (this.recentlyReleasedBuffers.has(buffer)) this.submit();
    this.device.queue.writeBuffer(buffer, 0, values.buffer, values.byteOffset, values.byteLength);
    return buffer;
  }

  dispatch(dispatch: Dispatch): void {
    const { inputs = {}, outputs, integers = {}, floats = {}, threadCount, activeRows } = dispatch;
    if (threadCount === 0) return;
    const { pipeline, layout } = this.pipelinesBySource.getOrInsertComputed(createShaderSource(dispatch), (code) => {
      const module = this.device.createShaderModule({ code });
      const newPipeline = this.device.createComputePipeline({ layout: "auto", compute: { module } });
      return { pipeline: newPipeline, layout: newPipeline.getBindGroupLayout(0) };
    });

    // The order of parameters and of bindings is that of `createShaderSource`.
    const slotOffset = PARAMETER_SLOT_BYTES * this.pendingDispatchCount;
    const integerValues = [threadCount, activeRows?.threadsPerRow ?? 0, ...Object.values(integers)];
    for (const [index, value] of integerValues.entries())
      this.parameterValues.setUint32(slotOffset + 4 * index, value, true);
    for (const [index, value] of Object.values(floats).entries())
      this.parameterValues.setFloat32(slotOffset + 4 * (integerValues.length + index), value, true);
    const resources = [
      { buffer: this.parameterBuffer, offset: slotOffset, size: PARAMETER_SLOT_BYTES },
      ...[...Object.values(inputs), ...Object.values(outputs)].map(([, buffer]) => ({ buffer })),
      ...(activeRows ? [{ buffer: activeRows.countBuffer }] : []),
    ];

    this.pass ??= this.getEncoder().beginComputePass();
    this.pass.setPipeline(pipeline);
    const entries = resources.map((resource, binding) => ({ binding, resource }));
    this.pass.setBindGroup(0, this.device.createBindGroup({ layout, entries }));
    this.pass.dispatchWorkgroups(Math.min(MAX_WORKGROUPS, Math.ceil(threadCount / WORKGROUP_SIZE)));
    this.counts.dispatches++;
    if (++this.pendingDispatchCount === MAX_DISPATCHES_PER_SUBMIT) this.submit();
  }

  /** Copies the first `wordCount` words of `source` to `target`, starting at the word `targetOffset`. */
  copy(source: GPUBuffer, target: GPUBuffer, targetOffset: number, wordCount: number): void {
    this.endPass();
    this.getEncoder().copyBufferToBuffer(source, 0, target, 4 * targetOffset, 4 * wordCount);
  }

  /**
   * Waits for all earlier commands, and returns the first `wordCount` words of `buffer`.
   * @throws InputError if the device is lost, or has rejected a command.
   */
  async read(buffer: GPUBuffer, wordCount: number): Promise<ArrayBuffer> {
    const stagingBuffer = this.device.createBuffer({ size: 4 * wordCount, usage: USAGE.MAP_READ | USAGE.COPY_DST });
    this.copy(buffer, stagingBuffer, 0, wordCount);
    this.submit();
    this.trimPool();
    this.counts.readBacks++;
    await stagingBuffer.mapAsync(MAP_MODE_READ).catch((error: Error) => {
      this.failure ??= `the GPU device was lost: ${error.message.trim()}`;
    });
    if (this.failure !== undefined) throw new InputError(this.failure, "the back end webgpu");
    const content = stagingBuffer.getMappedRange().slice(0);
    stagingBuffer.destroy();
    return content;
  }

  private getEncoder(): GPUCommandEncoder {
    this.encoder ??= this.device.createCommandEncoder();
    return this.encoder;
  }

  private endPass(): void {
    this.pass?.end();
    this.pass = undefined;
  }

  private submit(): void {
    this.recentlyReleasedBuffers.clear();
    if (this.encoder === undefined) return;
    this.endPass();
    const { queue } = this.device;
    const parameterBytes = PARAMETER_SLOT_BYTES * this.pendingDispatchCount;
    queue.writeBuffer(this.parameterBuffer, 0, this.parameterValues.buffer, 0, parameterBytes);
    queue.submit([this.encoder.finish()]);
    this.encoder = undefined;
    this.pendingDispatchCount = 0;
  }

  private trimPool(): void {
    if (this.pooledBytes <= MAX_POOLED_BYTES) return;
    for (const buffer of [...this.freeBuffersBySize.values()].flat()) buffer.destroy();
    this.freeBuffersBySize.clear();
    this.pooledBytes = 0;
  }
}
