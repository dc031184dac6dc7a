import { AsyncLocalStorage } from "node:async_hooks";
import { createRequire } from "node:module";
import kafkajs from "kafkajs";
import { range } from "../../../core/lists.js";
import { type AbortedTransaction, findAbortedRecords, type RawRecord } from "./aborted-transactions.js";
import { DECOMPRESSORS } from "./codecs.js";

// Patches to kafkajs 2.2.4. Each has a test in test/live/kafka/ that fails without it.

/** Fetches behave differently only for this client id, since the host program may use kafkajs too. */
export const CLIENT_ID = "sortie";
/** Maximum decompressed size of a record batch: twice the maximum message size of the service. */
export const MAX_BATCH_BYTES = 64 * 2 ** 20;
/** Marks the placeholders for the records of a batch that could not be decompressed. Its value is the cause. */
export const DECODE_ERROR_HEADER = "sortie-decode-error";

interface Broker {
  readonly connectionPool: { readonly clientId: string };
}

interface Codec {
  compress(encoder: unknown): Promise<Buffer>;
  decompress(bytes: Buffer): Promise<Buffer>;
}

interface FetchResponse {
  responses: { partitions: { messages: RawRecord[]; abortedTransactions: AbortedTransaction[] }[] }[];
}

const requireInternal = (path: string) => createRequire(import.meta.url)(`kafkajs/src/${path}`);
const currentFetch = new AsyncLocalStorage<{ decompressedBytes: number }>();

/** kafkajs polls each empty request queue every millisecond, with a negative delay that makes Node print a warning. */
function patchRequestQueue(): void {
  const { prototype } = requireInternal("network/requestQueue");
  const { scheduleCheckPendingRequests } = prototype;
  prototype.scheduleCheckPendingRequests = function (this: { pending: unknown[] }) {
    if (this.pending.length > 0) scheduleCheckPendingRequests.call(this);
  };
}

/**
 * Replaces the filter for aborted transactions, which assumes a sorted list, starts at most one transaction per record,
 * and treats any key of four zero bytes as an abort marker. Aborted and control records get `isSkipped` and are still
 * delivered, so that the consumer sees every offset and can detect a gap.
 */
function patchFetch(): void {
  const { prototype } = requireInternal("broker");
  const { fetch } = prototype;
  prototype.fetch = async function (this: Broker, request: unknown) {
    if (this.connectionPool.clientId !== CLIENT_ID) return fetch.call(this, request);
    const response: FetchResponse = await currentFetch.run({ decompressedBytes: 0 }, () => fetch.call(this, request));
    for (const partition of response.responses.flatMap(({ partitions }) => partitions)) {
      const abortedRecords = findAbortedRecords(partition.messages, partition.abortedTransactions);
      partition.abortedTransactions = [];
      for (const record of partition.messages) {
        const isSkipped = record.isControlRecord || abortedRecords.has(record);
        Object.assign(record, { isSkipped, isControlRecord: false });
      }
    }
    return response;
  };
}

/**
 * When a fetch offset is out of range, kafkajs overwrites the group's offset and continues at the log start. This
 * emits a FETCH event with `outOfRangePartition` instead, since consumers can subscribe only to existing event names.
 */
function patchOffsetReset(): void {
  const { prototype } = requireInternal("consumer/offsetManager");
  const { events } = requireInternal("consumer/instrumentationEvents");
  const { setDefaultOffset } = prototype;
  prototype.setDefaultOffset = async function (
    this: { coordinator: Broker; instrumentationEmitter: { emit(name: string, payload: object): void } },
    target: { partition: number },
  ) {
    if (this.coordinator.connectionPool.clientId !== CLIENT_ID) return setDefaultOffset.call(this, target);
    this.instrumentationEmitter.emit(events.FETCH, { outOfRangePartition: target.partition });
  };
}

/** Encodes one placeholder for each record of a compressed batch. */
function encodePlaceholders(compressedBytes: Buffer, cause: string): Buffer {
  const encodeRecord = requireInternal("protocol/recordBatch/record/v0");
  // `compressedBytes` is a view of the response buffer, in which the batch's int32 record count precedes it.
  const recordCount = new DataView(compressedBytes.buffer).getInt32(compressedBytes.byteOffset - 4);
  const headers = { [DECODE_ERROR_HEADER]: cause };
  return Buffer.concat(
    range(recordCount).map((offsetDelta) => encodeRecord({ offsetDelta, key: null, value: null, headers }).buffer),
  );
}

/**
 * Adds the missing codecs and limits the output of all four to `MAX_BATCH_BYTES`. Errors become placeholders, since an
 * exception from a codec would fail the fetch of every partition.
 */
function patchCodecs(): void {
  const { KafkaJSPartialMessageError } = requireInternal("errors");
  const codecs = kafkajs.CompressionCodecs as Record<string, () => Codec>;
  for (const [codecId, decompress] of Object.entries(DECOMPRESSORS)) {
    const getOriginalCodec = codecs[codecId];
    const decompressBatch = async (bytes: Buffer) => {
      const fetchState = currentFetch.getStore();
      if (fetchState === undefined) return getOriginalCodec().decompress(bytes);
      // kafkajs treats this error as the end of the partition's data, and fetches the remaining batches again.
      if (fetchState.decompressedBytes >= MAX_BATCH_BYTES)
        throw new KafkaJSPartialMessageError(`the fetch has decompressed the maximum of ${MAX_BATCH_BYTES} bytes`);
      try {
        const output = await decompress(bytes, MAX_BATCH_BYTES);
        fetchState.decompressedBytes += output.length;
        return output;
      } catch (error) {
        fetchState.decompressedBytes += MAX_BATCH_BYTES;
        return encodePlaceholders(bytes, (error as Error).message);
      }
    };
    codecs[codecId] = () => ({
      compress: (encoder) => getOriginalCodec().compress(encoder),
      decompress: decompressBatch,
    });
  }
}

patchRequestQueue();
patchFetch();
patchOffsetReset();
patchCodecs();
