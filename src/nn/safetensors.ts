import { z } from "zod";
import { InputError, quoteValue } from "../core/errors.js";

export interface StoredTensor {
  readonly shape: readonly number[];
  readonly values: Float32Array;
}

export interface WeightFile {
  readonly metadata: Readonly<Record<string, string>>;
  readonly tensors: ReadonlyMap<string, StoredTensor>;
}

// File layout: the header length as a little-endian uint64, the JSON header, then the tensor data.
const LENGTH_BYTES = 8;
const FLOAT_BYTES = 4;

const sizeSchema = z.int().min(0);
const headerSchema = z
  .object({ __metadata__: z.record(z.string(), z.string()).default({}) })
  .catchall(
    z.object({ dtype: z.string(), shape: z.array(sizeSchema), data_offsets: z.tuple([sizeSchema, sizeSchema]) }),
  );

export function encodeSafetensors({ metadata, tensors }: WeightFile): Buffer {
  const header: Record<string, unknown> = { __metadata__: metadata };
  let offset = 0;
  const tensorBuffers = [...tensors].map(([name, { shape, values }]) => {
    header[name] = { dtype: "F32", shape, data_offsets: [offset, offset + values.byteLength] };
    offset += values.byteLength;
    return new Uint8Array(values.buffer, values.byteOffset, values.byteLength);
  });
  const headerJson = Buffer.from(JSON.stringify(header));
  const headerBuffer = Buffer.alloc(LENGTH_BYTES + Math.ceil(headerJson.length / 8) * 8, " ");
  headerBuffer.writeBigUInt64LE(BigInt(headerBuffer.length - LENGTH_BYTES));
  headerJson.copy(headerBuffer, LENGTH_BYTES);
  return Buffer.concat([headerBuffer, ...tensorBuffers]);
}

/**
 * Parses a safetensors file.
 * @param source the file name for error messages.
 * @throws InputError if the header is invalid, or a tensor is not F32, is truncated or has a non-finite value.
 */
export function decodeSafetensors(bytes: Buffer, source: string): WeightFile {
  let bodyStart: number;
  let header: z.output<typeof headerSchema>;
  try {
    bodyStart = LENGTH_BYTES + Number(bytes.readBigUInt64LE());
    header = headerSchema.parse(JSON.parse(bytes.toString("utf8", LENGTH_BYTES, bodyStart)));
  } catch {
    throw new InputError("is not a safetensors file: its header cannot be read", source);
  }
  const { __metadata__: metadata, ...entries } = header;
  const tensors = new Map<string, StoredTensor>();
  for (const [
    name,
    {
      dtype,
      shape,
      data_offsets: [from, to],
    },
  ] of Object.entries(entries)) {
    if (dtype !== "F32")
      throw new InputError(`tensor ${quoteValue(name)} has dtype ${quoteValue(dtype)}; expected "F32"`, source);
    const expectedByteCount = shape.reduce((byteCount, dimension) => byteCount * dimension, FLOAT_BYTES);
    if (to - from !== expectedByteCount)
      throw new InputError(
        `is corrupt: tensor ${quoteValue(name)} has ${to - from} bytes; expected ${expectedByteCount}`,
        source,
      );
    if (bodyStart + to > bytes.length)
      throw new InputError(
        `is truncated: tensor ${quoteValue(name)} ends at byte ${bodyStart + to}, but the file has ${bytes.length} bytes`,
        source,
      );
    const values = new Float32Array(new Uint8Array(bytes.subarray(bodyStart + from, bodyStart + to)).buffer);
    if (!values.every(Number.isFinite))
      throw new InputError(`is corrupt: tensor ${quoteValue(name)} has values that are not finite`, source);
    tensors.set(name, { shape, values });
  }
  return { metadata, tensors };
}
