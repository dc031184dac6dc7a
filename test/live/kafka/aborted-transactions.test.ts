import * as fc from "fast-check";
import { expect, test } from "vitest";
import { findAbortedRecords } from "../../../src/live/kafka/client/aborted-transactions.js";

const MARKER_KEYS = { abort: Buffer.from([0, 0, 0, 0]), commit: Buffer.from([0, 0, 0, 1]) };

/** Builds a log from the producers' actions, and lists its aborted transactions in marker order, as a broker does. */
function buildLog(actions) {
  const records = [];
  const transactions = [];
  const openRecordsByProducer = new Map();
  for (const [producerId, action] of actions) {
    const isControlRecord = action in MARKER_KEYS;
    if (isControlRecord && !openRecordsByProducer.has(producerId)) continue;
    const record = {
      offset: String(records.length),
      // Each data record has the key of an abort marker, which must not end its transaction.
      key: MARKER_KEYS[action] ?? MARKER_KEYS.abort,
      isControlRecord,
      batchContext: { producerId, inTransaction: action !== "plain" },
    };
    records.push(record);
    if (action === "send") openRecordsByProducer.getOrInsert(producerId, []).push(record);
    if (action === "abort") {
      const members = openRecordsByProducer.get(producerId);
      transactions.push({ producerId, firstOffset: members[0].offset, lastOffset: record.offset, members });
    }
    if (isControlRecord) openRecordsByProducer.delete(producerId);
  }
  return { records, transactions };
}

test("findAbortedRecords returns exactly the aborted records, for any fetch range", () => {
  const actionArbitrary = fc.tuple(
    fc.constantFrom("1", "2", "3"),
    fc.constantFrom("send", "send", "plain", "abort", "commit"),
  );
  fc.assert(
    fc.property(
      fc.array(actionArbitrary, { minLength: 30, maxLength: 60 }),
      fc.nat(20),
      fc.nat(30),
      (actions, startIndex, recordCount) => {
        const { records, transactions } = buildLog(actions);
        const fetchedRecords = records.slice(startIndex, startIndex + recordCount);
        const listedTransactions = transactions.filter(({ lastOffset }) => Number(lastOffset) >= startIndex);
        const expectedRecords = fetchedRecords.filter((record) =>
          transactions.some(({ members }) => members.includes(record)),
        );
        expect([...findAbortedRecords(fetchedRecords, listedTransactions)]).toEqual(expectedRecords);
      },
    ),
    { seed: 1, numRuns: 500 },
  );
});
