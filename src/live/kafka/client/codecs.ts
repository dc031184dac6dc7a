import { promisify } from "node:util";
import { gunzip, zstdDecompress } from "node:zlib";
import lz4 from "lz4js";
import snappy from "snappyjs";

/** Java's clients use xerial framing for snappy: this magic number, two int32 versions, then length-prefixed blocks. */
const XERIAL_MAGIC = Buffer.from("\x82SNAPPY\0", "latin1");
const XERIAL_HEADER_BYTES = 16;

function decompressSnappy(bytes: Buffer, maxBytes: number): Buffer {
  if (!bytes.subarray(0, XERIAL_MAGIC.length).equals(XERIAL_MAGIC)) return snappy.uncompress(bytes, maxBytes);
  const blocks: Buffer[] = [];
  let remainingBytes = maxBytes;
  for (let offset = XERIAL_HEADER_BYTES; offset < bytes.length; offset += 4 + bytes.readUInt32BE(offset)) {
    const block = snappy.uncompress(
      bytes.subarray(offset + 4, offset + 4 + bytes.readUInt32BE(offset)),
      remainingBytes,
    );
    remainingBytes -= block.length;
    blocks.push(block);
  }
  return Buffer.concat(blocks);
}

function decompressLz4(bytes: Buffer, maxBytes: number): Buffer {
  // @types/lz4js declares the bound as void.
  const output = Buffer.alloc(Math.min(Number(lz4.decompressBound(bytes)), maxBytes));
  // Writes past the end of `output` are discarded, but counted.
  const length = lz4.decompressFrame(bytes, output);
  if (length > output.length) throw new RangeError(`the output exceeds ${output.length} bytes`);
  return output.subarray(0, length);
}

/** Indexed by Kafka's codec id. Each throws if the input is corrupt or the output would exceed `maxBytes`. */
export const DECOMPRESSORS: Readonly<Record<number, (bytes: Buffer, maxBytes: number) => Buffer | Promise<Buffer>>> = {
  1: (bytes, maxOutputLength) => promisify(gunzip)(bytes, { maxOutputLength }),
  2: decompressSnappy,
  3: decompressLz4,
  4: (bytes, maxOutputLength) => promisify(zstdDecompress)(bytes, { maxOutputLength }),
};
