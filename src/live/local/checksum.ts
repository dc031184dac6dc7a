import { crc32 } from "node:zlib";

export const CHECKSUM_LENGTH = 8;

/** `toString(16)` of a 32-bit number takes longer than the CRC of a typical record. */
const HEX_BYTES = Array.from({ length: 256 }, (_, byte) => byte.toString(16).padStart(2, "0"));

function computeChecksum(key: string, text: string): string {
  const crc = crc32(text, crc32(key));
  return HEX_BYTES[crc >>> 24] + HEX_BYTES[(crc >>> 16) & 255] + HEX_BYTES[(crc >>> 8) & 255] + HEX_BYTES[crc & 255];
}

/** Prefixes `text` with the CRC-32 of `key` and `text`, so that a value stored under another key fails verification. */
export function addChecksum(key: string, text: string): string {
  return computeChecksum(key, text) + text;
}

/** Returns the text of `record`, or undefined if it is absent or its checksum does not match. */
export function verifyChecksum(key: string, record: string | undefined): string | undefined {
  const text = record?.slice(CHECKSUM_LENGTH);
  return text !== undefined && record?.startsWith(computeChecksum(key, text)) ? text : undefined;
}
