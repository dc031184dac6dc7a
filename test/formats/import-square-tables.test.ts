import { describe, expect, test } from "vitest";
import writeXlsx from "write-excel-file/node";
import { solve } from "../../src/index.js";
import { createImporters, useFixedClock } from "../support/tables.js";

useFixedClock();
const { importMachinesScenario, importRoutingScenario, writeFile } = createImporters();
const toWorkbook = (text) =>
  writeXlsx(
    text.split("\n").map((line) => line.split(",").map((cell) => (/^\d/.test(cell) ? Number(cell) : cell || null))),
  ).toBuffer();

describe("changeovers", () => {
  const jobs = "id,family,duration\na,oak,5\nb,pine,5";
  const expected = [
    { from: "oak", to: "pine", duration: 45 },
    { from: "pine", to: "oak", duration: 30 },
  ];

  test.each([
    ",oak,pine\noak,0,45\npine,30,0",
    "Changeovers, week 12\n\nFrom/To,Oak,Pine\noak,-,45\npine,30,",
    "From;oak;pine\noak;;45\npine;30;",
    "Hours;oak;pine\noak;;0,75\npine;0,5;",
    "From,oak,pine,Notes\noak,,45,sand first\npine,30,,",
    "From,To,Minutes\noak,pine,45\npine,oak,30",
  ])("are read from %j", async (setups) => {
    expect((await importMachinesScenario({ jobs, setups })).setups).toEqual(expected);
  });

  test("are read from a workbook, a transposed table, or per machine", async () => {
    expect(
      (await importMachinesScenario({ jobs, setups: await toWorkbook(",oak,pine\noak,0,45\npine,30,0") })).setups,
    ).toEqual(expected);
    expect((await importMachinesScenario({ jobs, setups: "To\\From,oak,pine\noak,,30\npine,45," })).setups).toEqual(
      expected.toReversed(),
    );
    expect(
      (await importMachinesScenario({ jobs, setups: "machine,from,oak,pine\nm2,oak,,45\nm2,pine,30," })).setups,
    ).toEqual(expected.map((setup) => ({ ...setup, machine: "m2" })));
  });

  test.each([
    [",oak,pine\noak,0,\npine,30,0", /row 2, column C \(pine\).*write 0/],
    [",oak,pine\noak,0,45\nash,30,0", /column C \(pine\): has no row/],
    ["To,oak,pine\noak,0,45\npine,30,0", /does not specify the table's direction/],
    ["Von,Nach,Dauer\noak,pine,45\npine,oak,30", /unknown column "Von"/],
  ])("%j is rejected", async (setups, message) => {
    await expect(importMachinesScenario({ jobs, setups })).rejects.toThrow(message);
  });
});

describe("a matrix", () => {
  const tables = { orders: "id\nb\na", vehicles: "id\nvan" };
  const matrix = ",Yard,A,B\nYard,0,1,9\nA,9,0,2\nB,3,unreachable,0";

  test.each([
    ["CSV", (text) => text],
    ["xlsx", toWorkbook],
  ])("in %s is matched by name, with origins as rows", async (_, convertTable) => {
    const scenario = await importRoutingScenario({ ...tables, matrix: await convertTable(matrix) });
    expect(scenario).toMatchObject({
      travel: {
        metric: "matrix",
        places: ["Yard", "A", "B"],
        distance: [
          [0, 1, 9],
          [9, 0, 2],
          [3, null, 0],
        ],
      },
      depot: { place: "Yard" },
      orders: [
        { id: "b", place: "B" },
        { id: "a", place: "A" },
      ],
    });
    expect((await solve(scenario, { work: 100 })).cost).toBe(6);
  });

  test.each([
    ["km", {}, 600, 0.5],
    ["m", { speed: 60 }, 0.6, 1],
    ["Seconds", {}, 10, undefined],
    ["", { matrixUnit: "hour" }, 36_000, undefined],
    ["", { speed: 60 }, 600, 1],
  ])("is converted according to the corner cell %j and the options %j", async (corner, options, value, speed) => {
    const triangularMatrix = `${corner},depot,a\ndepot,,\na,600,`;
    const { travel } = await importRoutingScenario(
      { ...tables, orders: "id,window\na,08:00-12:00", matrix: triangularMatrix },
      options,
    );
    expect(travel).toEqual({
      metric: "matrix",
      places: ["depot", "a"],
      distance: [
        [0, value],
        [value, 0],
      ],
      speed,
    });
  });

  test.each([
    [{ orders: "id,window\na,08:00-12:00\nb," }, /driving times or distances.*--matrix-unit/],
    [{ orders: "id\na\nb\nzoo" }, /row 4.*has no place "zoo"/],
    [{ orders: "id\na" }, /has no place "depot"/],
    [{ matrix: matrix.replace("0,2", "0,") }, /row 3, column D \(B\): is empty/],
    [{ matrix: matrix.replace("\nB", "\nC") }, /\(B\): has no row of the same name/],
    [{ matrix: "0,1\n1.5,0" }, /is not a square table/],
  ])("is rejected with %j", async (overrides, message) => {
    await expect(importRoutingScenario({ ...tables, matrix, ...overrides })).rejects.toThrow(message);
  });

  test("from OSRM has small negative values clamped to 0, and a negative sentinel rejected", async () => {
    const importOsrmResponse = (cell) =>
      importRoutingScenario(
        { ...tables, orders: "id\na" },
        {
          matrix: writeFile("reply.json", {
            durations: [
              [0, cell],
              [60, 0],
            ],
          }),
        },
      );
    expect((await importOsrmResponse(-1.4)).travel.distance).toEqual([
      [0, 0],
      [1, 0],
    ]);
    await expect(importOsrmResponse(-9999)).rejects.toThrow("durations[0][1]: is -9999; write null");
  });
});

describe("a family with no changeover", () => {
  const jobs = "id,family,duration\na,PP-black,5\nb,PP-blk,5";

  test.each([
    ",PP-black,PP-white\nPP-black,,45\nPP-white,15,",
    "from,to,duration\nPP-black,PP-white,45\nPP-white,PP-black,15",
  ])("is rejected with the exhaustive table %j", (setups) =>
    expect(importMachinesScenario({ jobs, setups })).rejects.toThrow(
      /row 3.*no changeover is defined for "PP-blk", so its changeovers would take no time/,
    ),
  );

  test.each([
    "from,to,duration\nPP-black,PP-white,45",
    "from,to,duration\nPP-black,PP-white,45\nPP-white,PP-black,15\n*,*,0",
    "from,to,duration,machine\nPP-black,PP-white,45,m1\nPP-white,PP-black,15,m1",
    ",PP-black,*\nPP-black,,45\n*,15,0",
  ])("is accepted with the non-exhaustive table %j", async (setups) => {
    expect((await importMachinesScenario({ jobs, setups })).jobs[1].family).toBe("PP-blk");
  });
});
