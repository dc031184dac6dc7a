import { crc32 } from "node:zlib";
import { InputError, quoteValue } from "../../core/errors.js";
import type { MessagePosition } from "./outgoing.js";

/** The last dispatch or notice that a reader has processed. */
export interface Cursor {
  readonly position: MessagePosition;
  /** The CRC-32 of that message's text. It detects a restored journal that has since reached the same position. */
  readonly checksum?: string;
}

/** The WebSocket close code for a corrupt stored message. Clients must not reconnect. */
export const DAMAGED_MESSAGE_CLOSE_CODE = 4500;

export function isLater(position: MessagePosition, reference: MessagePosition): boolean {
  return (position[0] - reference[0] || position[1] - reference[1]) > 0;
}

export function computeMessageChecksum(text: string | Uint8Array): string {
  return crc32(text).toString(16).padStart(8, "0");
}

/**
 * Parses `SEQUENCE`, `SEQUENCE-NOTICE` or `SEQUENCE-NOTICE-CHECKSUM`.
 * @throws InputError for any other text.
 */
export function parseCursor(text: string): Cursor {
  const [, sequence, noticeNumber = 0, checksum] = /^(\d{1,15})(?:-(\d{1,15})(?:-([\da-f]{8}))?)?$/.exec(text) ?? [];
  if (sequence === undefined)
    throw new InputError(`after must be a sequence number, or a cursor such as "7-3", not ${quoteValue(text)}`);
  return { position: [Number(sequence), Number(noticeNumber)], checksum };
}

export function formatCursor({ position, checksum }: Cursor): string {
  return [...position, ...(checksum === undefined ? [] : [checksum])].join("-");
}
