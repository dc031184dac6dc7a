import { gzipSync, zstdCompressSync } from "node:zlib";
import lz4 from "lz4js";
import snappy from "snappyjs";
import { expect, test } from "vitest";
import { DECOMPRESSORS } from "../../../src/live/kafka/client/codecs.js";

/** Compresses with snappy in two blocks, using the xerial framing of Java's clients. */
function compressXerial(bytes) {
  const blocks = [bytes.subarray(0, 70_000), bytes.subarray(70_000)].map((block) => snappy.compress(block));
  const encodeLength = ({ length }) => Buffer.from(length.toString(16).padStart(8, "0"), "hex");
  const header = Buffer.from("\x82SNAPPY\0\0\0\0\x01\0\0\0\x01", "latin1");
  return Buffer.concat([header, ...blocks.flatMap((block) => [encodeLength(block), block])]);
}

test.each([
  ["gzip", 1, gzipSync],
  ["snappy", 2, snappy.compress],
  ["framed snappy", 2, compressXerial],
  ["lz4", 3, lz4.compress],
  ["zstd", 4, zstdCompressSync],
])("%s is decompressed up to maxBytes, and rejected above it", async (_name, codecId, compress) => {
  const bytes = Buffer.alloc(140_000, "sortie");
  const decompress = async (maxBytes) => DECOMPRESSORS[codecId](Buffer.from(compress(bytes)), maxBytes);
  expect((await decompress(bytes.length)).equals(bytes)).toBe(true);
  await expect(decompress(bytes.length - 1)).rejects.toThrow(/larger than|too big|exceeds/);
});
