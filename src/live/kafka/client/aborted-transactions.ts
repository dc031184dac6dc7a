/** A record as kafkajs decodes it. Offsets and producer ids are decimal strings. */
export interface RawRecord {
  readonly offset: string;
  readonly key: Buffer | null;
  readonly isControlRecord: boolean;
  readonly batchContext: { readonly producerId: string; readonly inTransaction: boolean };
}

/** An entry of the `abortedTransactions` list in a fetch response. */
export interface AbortedTransaction {
  readonly producerId: string;
  readonly firstOffset: string;
}

/** A control record's key is an int16 version followed by an int16 type. This is the type of an abort marker. */
const ABORT_MARKER_TYPE = 0;

/**
 * Returns the records of one fetch that belong to aborted transactions.
 * @param transactions in any order, including those that began before the first of `records`.
 */
export function findAbortedRecords(
  records: readonly RawRecord[],
  transactions: readonly AbortedTransaction[],
): Set<RawRecord> {
  const sortedTransactions = transactions.toSorted(
    (first, second) => Number(first.firstOffset) - Number(second.firstOffset),
  );
  const abortedProducerIds = new Set<string>();
  const abortedRecords = new Set<RawRecord>();
  let nextIndex = 0;
  for (const record of records) {
    while (
      nextIndex < sortedTransactions.length &&
      Number(sortedTransactions[nextIndex].firstOffset) <= Number(record.offset)
    )
      abortedProducerIds.add(sortedTransactions[nextIndex++].producerId);
    const { producerId, inTransaction } = record.batchContext;
    if (record.isControlRecord) {
      if (record.key?.readInt16BE(2) === ABORT_MARKER_TYPE) abortedProducerIds.delete(producerId);
    } else if (inTransaction && abortedProducerIds.has(producerId)) abortedRecords.add(record);
  }
  return abortedRecords;
}
