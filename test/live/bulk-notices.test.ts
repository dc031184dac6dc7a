import { expect, onTestFinished, test } from "vitest";
import { range } from "../../src/core/lists.js";
import { JournalFile } from "../../src/live/local/journal-file.js";
import { createTempDirectory } from "../support/builders.js";
import { startLocalService } from "../support/local-service.js";
import { buildEvent } from "../support/service.js";

const getTempPath = createTempDirectory();
const ORDER_COUNT = 7000;

test("notices that share records are read from any position, and a missing record is detected", async () => {
  const { post, close } = await startLocalService(getTempPath("state"));
  const site = { format: 1, kind: "routing", depot: { x: 0, y: 0 }, vehicles: [{ id: "van", capacity: 1 }] };
  const orders = range(ORDER_COUNT).map((index) => ({ id: `o${index}`, x: 1, y: 1, demand: 2 }));
  await post("a", buildEvent("site.opened", { site }));
  const { body } = await post("a", buildEvent("work.arrived", { orders: [...orders, { id: "small", x: 1, y: 1 }] }));
  await close();
  const sentMessages = body.filter(({ type }) => type === "sortie.work.unassigned" || type === "sortie.dispatch");
  expect(sentMessages).toHaveLength(ORDER_COUNT + 1);

  const journalFile = new JournalFile(getTempPath("state"), false);
  onTestFinished(() => journalFile.root.close());
  const keys = [...journalFile.messages.getKeys()];
  expect(keys.length).toBeLessThan(ORDER_COUNT / 3);
  for (const noticeNumber of [...range(10), ...range(10).map((offset) => ORDER_COUNT - offset)]) {
    const page = journalFile.readMessages("a", [0, noticeNumber], 6);
    expect(page.map(({ text }) => JSON.parse(text))).toEqual(sentMessages.slice(noticeNumber, noticeNumber + 6));
    expect(journalFile.getMessageText("a", page[0].position)).toBe(page[0].text);
  }
  expect(journalFile.getMessageText("a", [0, ORDER_COUNT + 1])).toBeUndefined();

  journalFile.messages.removeSync(keys[1]);
  const lastIntactNotice = keys[0][2];
  expect(journalFile.readMessages("a", [0, 1], 100)).toHaveLength(lastIntactNotice - 1);
  expect(() => journalFile.readMessages("a", [0, lastIntactNotice], 100)).toThrow(/is missing/);
});
