import { InputError, quoteValue } from "../../core/errors.js";
import type { Backend, MessageExchange, StoredMessage } from "../backend.js";
import { type Cursor, computeMessageChecksum, formatCursor, isLater } from "../protocol/cursor.js";
import { formatMessageId, type MessagePosition } from "../protocol/outgoing.js";
import { HttpError } from "./access-control.js";

/**
 * Verifies that the site has sent the message at `cursor`. Otherwise the reader would skip new messages up to that
 * position.
 * @throws HttpError 409 with the cause.
 */
export function validateCursor(backend: Backend, exchange: MessageExchange, site: string, cursor: Cursor): void {
  const { position, checksum } = cursor;
  if (!isLater(position, [0, 0])) return;
  const text = exchange.getMessageText(site, position);
  if (text !== undefined && (checksum === undefined || checksum === computeMessageChecksum(text))) return;
  const lastSequence = backend.getSiteRunner(site)?.site.progress.sequence;
  const after = position[1] === 0 && checksum === undefined ? position[0] : formatCursor(cursor);
  let cause = `its last sequence is ${lastSequence}, and it has not sent ${formatMessageId(position)} at that position`;
  if (lastSequence === undefined) cause = "it is not open";
  else if (position[0] > lastSequence) cause = `its last sequence is ${lastSequence}`;
  else if (text !== undefined) cause = `its ${formatMessageId(position)} differs from the one that the reader received`;
  throw new HttpError(
    409,
    `after=${after} is ahead of site ${quoteValue(site)}: ${cause}. Its journal may have been restored from a backup or replaced; compare your system's state with GET /sites/NAME, and resume with an earlier after`,
  );
}

/**
 * Returns up to `limit` stored messages after `after`.
 * @throws HttpError 500 if the next one is corrupt.
 */
export function readMessagePage(
  exchange: MessageExchange,
  site: string,
  after: MessagePosition,
  limit: number,
): StoredMessage[] {
  try {
    return exchange.readMessagesAfter(site, after, limit);
  } catch (error) {
    throw error instanceof InputError ? new HttpError(500, error.message) : error;
  }
}
