import { strFromU8, strToU8, unzipSync, zipSync } from "fflate";
import { expect, test } from "vitest";
import writeXlsx from "write-excel-file/node";
import { createImporters, useFixedClock } from "../support/tables.js";

useFixedClock();
const { importMachinesScenario } = createImporters();
const SHEET_PATH = "xl/worksheets/sheet1.xml";
const buildCell = (value, format) => ({ value, format });

/** @param edits a function that transforms the XML of an archive entry, by entry path. */
async function buildWorkbook(rows, edits = {}) {
  const parts = unzipSync(await writeXlsx(rows).toBuffer());
  for (const [name, editXml] of Object.entries(edits)) parts[name] = strToU8(editXml(strFromU8(parts[name])));
  return Buffer.from(zipSync(parts));
}

test("names are read as they are displayed, and amounts by their value", async () => {
  const jobs = await buildWorkbook([
    ["id", "machines", "duration"],
    [buildCell(4711, "000000"), buildCell(7, "00"), buildCell(12.345, "00.0")],
    [buildCell(12, '"J-"000'), null, buildCell(1.5, '0.0 "h"')],
    [buildCell(4712, "#,##0.00"), null, buildCell(1.5, "[h]:mm")],
  ]);
  expect((await importMachinesScenario({ jobs, machines: "id\n07\n08" })).jobs).toEqual([
    { id: "004711", duration: { "07": 12.345 } },
    { id: "J-012", duration: 90 },
    { id: "4712", duration: 2160 },
  ]);
});

test.each([
  ["true", 44985.25],
  ["1", 44985.25],
  ["false", 46447.25],
])("date1904=%j applies to dates, but not to times of day", async (date1904, serial) => {
  const jobs = await buildWorkbook(
    [
      ["id", "release", "due", "duration"],
      ["a", buildCell(serial, "dd.mm.yyyy hh:mm"), buildCell(0.5, "hh:mm"), buildCell(0.0625, "h:mm")],
    ],
    {
      "xl/workbook.xml": (xml) =>
        xml.replace(/<workbookPr[^>]*>/, "").replace("<sheets>", `<workbookPr date1904="${date1904}"/><sheets>`),
    },
  );
  expect(await importMachinesScenario({ jobs })).toMatchObject({
    clock: { start: "2027-03-01T06:00:00" },
    jobs: [{ due: 360, duration: 90 }],
  });
});

test("a due date that is displayed without a time means the end of that day", async () => {
  const jobs = await buildWorkbook([
    ["id", "due", "duration"],
    ["a", buildCell(46447, "dd.mm.yyyy"), 1],
    ["b", buildCell(46447.5, "dd.mm.yyyy hh:mm"), 1],
  ]);
  expect((await importMachinesScenario({ jobs }, { start: "2027-03-01" })).jobs.map(({ due }) => due)).toEqual([
    1440, 720,
  ]);
});

test.each([
  ['<c r="B2" t="e"><v>#N/A</v></c>', '"#N/A"'],
  ['<c r="B2"><f>C2*2</f></c>', '"=C2*2"'],
  ['<c r="B2"><f>C2*2</f><v></v></c>', '"=C2*2"'],
])("the formula cell %s has no value, and is rejected", async (xml, expectedText) => {
  const jobs = await buildWorkbook(
    [
      ["id", "weight", "duration"],
      ["a", 2, 5],
    ],
    { [SHEET_PATH]: (sheet) => sheet.replace(/<c r="B2".*?<\/c>/, xml) },
  );
  await expect(importMachinesScenario({ jobs })).rejects.toThrow(
    `row 2, column B (weight): ${expectedText} is not a number`,
  );
});

test("a small sheet whose rows reach the last column is rejected at the cell limit", async () => {
  const rows = Array.from({ length: 2000 }, (_, row) => `<row r="${row + 2}"><c r="XFD${row + 2}"><v>1</v></c></row>`);
  const jobs = await buildWorkbook([["id", "duration"]], {
    [SHEET_PATH]: (xml) => xml.replace("</sheetData>", `${rows.join("")}</sheetData>`),
  });
  await expect(importMachinesScenario({ jobs })).rejects.toThrow("more than the limit of 30000000 cells");
});

test("an archive whose parts exceed the size limit together is rejected", async () => {
  const part = new Uint8Array(101 * 2 ** 20);
  const jobs = Buffer.from(zipSync({ "first.bin": part, "second.bin": part }, { level: 1 }));
  await expect(importMachinesScenario({ jobs })).rejects.toThrow("unpacks to more than the limit of 200 MiB");
});
