import { createHash } from "node:crypto";
import type { z } from "zod";
import { InputError, quoteValue } from "../core/errors.js";
import { readBytes, replaceFile } from "../core/files.js";
import { decodeSafetensors, encodeSafetensors, type StoredTensor, type WeightFile } from "./safetensors.js";
import { countWeights, type WeightSlot } from "./slots.js";

const FORMAT_VERSION = "1";

function computeChecksum(tensors: WeightFile["tensors"]): string {
  const hash = createHash("sha256");
  for (const name of [...tensors.keys()].sort()) hash.update(tensors.get(name)?.values as Float32Array);
  return hash.digest("hex");
}

export function toNamedTensors(slots: readonly WeightSlot[], weights: Float32Array): [string, StoredTensor][] {
  return slots.map(({ name, shape, from, to }) => [name, { shape, values: weights.subarray(from, to) }]);
}

/** Writes a safetensors file, and adds the format version and a SHA-256 checksum of the tensors to its metadata. */
export function writeWeightFile(path: string, { metadata, tensors }: WeightFile, templatePath?: string): Promise<void> {
  const fullMetadata = { ...metadata, sortie: FORMAT_VERSION, sha256: computeChecksum(tensors) };
  return replaceFile(path, encodeSafetensors({ metadata: fullMetadata, tensors }), templatePath);
}

/**
 * A parsed weights file, with the validation common to all networks. A failed check throws an InputError with the path.
 */
export class WeightFileReader implements WeightFile {
  readonly metadata: WeightFile["metadata"];
  readonly tensors: WeightFile["tensors"];

  private constructor(
    private readonly path: string,
    bytes: Buffer,
  ) {
    ({ metadata: this.metadata, tensors: this.tensors } = decodeSafetensors(bytes, path));
  }

  static async read(path: string): Promise<WeightFileReader> {
    return new WeightFileReader(path, await readBytes(path));
  }

  createError(cause: string): InputError {
    return new InputError(cause, this.path);
  }

  checkFormat(): void {
    const { sortie: formatVersion = "none" } = this.metadata;
    if (formatVersion !== FORMAT_VERSION)
      throw this.createError(
        `has format ${quoteValue(formatVersion)}, but this release of Sortie reads format ${FORMAT_VERSION}`,
      );
  }

  checkFeatures(expectedVersion: number): void {
    const { features: featureVersion = "none" } = this.metadata;
    if (featureVersion !== String(expectedVersion))
      throw this.createError(
        `was trained on features of version ${quoteValue(featureVersion)}, but this release has version ${expectedVersion}`,
      );
  }

  verifyChecksum(): void {
    if (this.metadata.sha256 !== computeChecksum(this.tensors))
      throw this.createError("is corrupt: its weights do not match their checksum");
  }

  parseMetadata<Schema extends z.ZodType>(schema: Schema): z.output<Schema> {
    const parseResult = schema.safeParse(this.metadata);
    if (!parseResult.success) {
      const key = String(parseResult.error.issues[0].path[0]);
      const value = this.metadata[key];
      throw this.createError(
        `is corrupt: metadata "${key}" ${value === undefined ? "is missing" : `has the invalid value ${quoteValue(value)}`}`,
      );
    }
    return parseResult.data;
  }

  getTensor(name: string, shape: readonly number[]): Float32Array {
    const tensor = this.tensors.get(name);
    if (tensor === undefined) throw this.createError(`tensor ${quoteValue(name)} is missing`);
    if (String(tensor.shape) !== String(shape))
      throw this.createError(
        `tensor ${quoteValue(name)} has shape [${tensor.shape.join(", ")}]; expected [${shape.join(", ")}]`,
      );
    return tensor.values;
  }

  /** Returns the tensors of `slots` as one flat weight array. */
  readWeights(slots: readonly WeightSlot[]): Float32Array {
    const slotValues = slots.map(({ name, shape }) => this.getTensor(name, shape));
    const weights = new Float32Array(countWeights(slots));
    for (const [index, { from }] of slots.entries()) weights.set(slotValues[index], from);
    return weights;
  }
}
