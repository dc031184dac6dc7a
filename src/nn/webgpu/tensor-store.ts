import * as tf from "@tensorflow/tfjs-core";
import { sum } from "../../core/lists.js";
import type { ComputeDevice } from "./device.js";
import type { Dispatch } from "./shader.js";

/** Groups the positions of an index vector by value: value v occurs at `positions[offsets[v]]` to `offsets[v + 1]`. */
export interface InvertedIndex {
  readonly offsets: Uint32Array;
  readonly positions: GPUBuffer;
}

interface TensorData {
  readonly length: number;
  readonly dtype: tf.DataType;
  /** Present if the host created the tensor. It is uploaded at its first use. */
  readonly hostValues?: Float32Array | Int32Array;
  buffer?: GPUBuffer;
  /** Holds how many leading rows are valid, if only the device knows that. The tensor does not own it. */
  readonly rowCountBuffer?: GPUBuffer;
  invertedIndex?: InvertedIndex;
  referenceCount: number;
}

/** The TensorFlow.js back end that holds tensors in the buffers of a `ComputeDevice`. */
export class TensorStore extends tf.KernelBackend {
  private readonly dataById = new Map<object, TensorData>();

  constructor(readonly device: ComputeDevice) {
    super();
  }

  /** Returns a tensor with undefined content, for a kernel to write. */
  createTensor<Tensor extends tf.Tensor>(
    shape: number[],
    dtype: "float32" | "int32",
    rowCountBuffer?: GPUBuffer,
  ): Tensor {
    return tf.engine().makeTensorFromTensorInfo(this.createTensorInfo(shape, dtype, rowCountBuffer), this) as Tensor;
  }

  getBuffer(tensor: tf.TensorInfo): GPUBuffer {
    const data = this.getData(tensor.dataId);
    data.buffer ??= this.device.upload(data.hostValues as Float32Array);
    return data.buffer;
  }

  getRowCountBuffer(tensor: tf.Tensor): GPUBuffer | undefined {
    return this.getData(tensor.dataId).rowCountBuffer;
  }

  /** Returns the fields of a `Dispatch` that run `threadsPerRow` threads for each valid row of `tensor`. */
  getThreads(tensor: tf.Tensor, threadsPerRow: number): Pick<Dispatch, "threadCount" | "activeRows"> {
    const countBuffer = this.getRowCountBuffer(tensor);
    return { threadCount: tensor.shape[0] * threadsPerRow, activeRows: countBuffer && { countBuffer, threadsPerRow } };
  }

  /**
   * Inverts `indices`, so that a scatter can run as a gather, with no atomics and in a fixed order of summation.
   * @param indices a vector that the host created, with values below `valueCount`.
   */
  getInvertedIndex(indices: tf.Tensor1D, valueCount: number): InvertedIndex {
    const data = this.getData(indices.dataId);
    if (data.invertedIndex?.offsets.length === valueCount + 1) return data.invertedIndex;
    if (data.invertedIndex) this.device.release(data.invertedIndex.positions);
    const values = data.hostValues as Int32Array;
    const offsets = new Uint32Array(valueCount + 1);
    for (let position = 0; position < values.length; position++) offsets[values[position] + 1]++;
    for (let value = 0; value < valueCount; value++) offsets[value + 1] += offsets[value];
    const [nextOffsets, positions] = [offsets.slice(), new Uint32Array(values.length)];
    for (let position = 0; position < values.length; position++) positions[nextOffsets[values[position]]++] = position;
    data.invertedIndex = { offsets, positions: this.device.upload(positions) };
    return data.invertedIndex;
  }

  /** The kernel of `tf.concat`, for the first axis only. */
  concatRows(tensors: readonly tf.TensorInfo[]): tf.TensorInfo {
    const [{ shape, dtype }] = tensors;
    const result = this.createTensorInfo([sum(tensors, (tensor) => tensor.shape[0]), ...shape.slice(1)], dtype);
    let offset = 0;
    for (const tensor of tensors) {
      const { length } = this.getData(tensor.dataId);
      this.device.copy(this.getBuffer(tensor), this.getBuffer(result), offset, length);
      offset += length;
    }
    return result;
  }

  override write(values: tf.BackendValues, _: number[], dtype: tf.DataType): object {
    return this.addData({ length: values.length, dtype, hostValues: values as Float32Array, referenceCount: 1 });
  }

  override async read(dataId: object): Promise<tf.BackendValues> {
    const { hostValues, buffer, length, dtype } = this.getData(dataId);
    if (hostValues) return hostValues;
    const content = await this.device.read(buffer as GPUBuffer, length);
    return dtype === "int32" ? new Int32Array(content) : new Float32Array(content);
  }

  override disposeData(dataId: object): boolean {
    const data = this.getData(dataId);
    if (--data.referenceCount > 0) return false;
    for (const buffer of [data.buffer, data.invertedIndex?.positions]) if (buffer) this.device.release(buffer);
    return this.dataById.delete(dataId);
  }

  override incRef(dataId: object): void {
    this.getData(dataId).referenceCount++;
  }

  override refCount(dataId: object): number {
    return this.dataById.get(dataId)?.referenceCount ?? 0;
  }

  override numDataIds(): number {
    return this.dataById.size;
  }

  override memory() {
    return { unreliable: false };
  }

  private createTensorInfo(shape: number[], dtype: tf.DataType, rowCountBuffer?: GPUBuffer): tf.TensorInfo {
    const length = tf.util.sizeFromShape(shape);
    const buffer = this.device.allocate(length);
    return { dataId: this.addData({ length, dtype, buffer, rowCountBuffer, referenceCount: 1 }), shape, dtype };
  }

  private addData(data: TensorData): object {
    const dataId = {};
    this.dataById.set(dataId, data);
    return dataId;
  }

  private getData(dataId: object): TensorData {
    return this.dataById.get(dataId) as TensorData;
  }
}
