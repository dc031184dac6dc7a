import { readFileSync } from "node:fs";
import { join } from "node:path";
import * as fc from "fast-check";
import { describe, expect, test } from "vitest";
import writeXlsx from "write-excel-file/node";
import { InputError, importMachines, importRouting } from "../../src/index.js";
import { assertProperty } from "../support/arbitraries.js";
import { createTempDirectory, ROOT, runCli } from "../support/builders.js";
import { useFixedClock } from "../support/tables.js";

useFixedClock();
const createTempFile = createTempDirectory();
const toCsv = (rows, separator = ",") => rows.map((row) => row.join(separator)).join("\n");
const writeTables = (tables) =>
  Object.fromEntries(Object.entries(tables).map(([name, text]) => [name, createTempFile(`${name}.csv`, text)]));
const importMachinesScenario = async (tables, options = {}) =>
  (await importMachines({ ...writeTables({ machines: "id\nm1\nm2", ...tables }), ...options })).scenarios[0];
const importRoutingScenarios = async (tables, options = {}) =>
  (await importRouting({ ...writeTables({ vehicles: "id\nvan", ...tables }), ...options })).scenarios;
const BERLIN_OPTIONS = { timeZone: "Europe/Berlin" };

describe("equivalent encodings of one table", () => {
  const ROWS = [
    ["id", "release", "due", "family", "duration"],
    ["007", "2027-03-26 06:00", "2027-03-29 14:00", "weiß €", "45.5"],
    ["J-2", "2027-03-28 09:15", "", "black", "1200"],
  ];
  // Daylight saving time starts on 28 March, so the elapsed time is one hour less than the local time difference.
  const EXPECTED_JOBS = [
    { id: "007", release: 0, family: "weiß €", duration: 45.5, due: 79 * 60 },
    { id: "J-2", release: 50 * 60 + 15, family: "black", duration: 1200 },
  ];
  const baselineCsv = toCsv(ROWS);
  const reformatDates = (formatDate) =>
    baselineCsv.replace(/(\d{4})-(\d\d)-(\d\d) (\d\d):(\d\d)/g, (_, ...parts) => formatDate(...parts));

  test.each([
    ["the baseline CSV", baselineCsv],
    [
      "semicolons, with decimal commas and grouped thousands",
      toCsv(ROWS, ";").replace("45.5", "45,5").replace("1200", "1.200"),
    ],
    ["tabs", toCsv(ROWS, "\t")],
    ["a byte-order mark and CRLF", `\uFEFF${baselineCsv.replaceAll("\n", "\r\n")}\r\n`],
    [
      "upper case, quotes and extra spaces",
      toCsv([
        ROWS[0].map((name) => ` ${name.toUpperCase()} `),
        ...ROWS.slice(1).map((row) => row.map((cell) => ` "${cell}"`)),
      ]),
    ],
    [
      "a title, empty rows and a total",
      `sep=,\nOpen orders, week 12\n\n${baselineCsv.replace("\n", "\n,,,,\n")}\n\nTotal,,,,1245.5`,
    ],
    [
      "a column of remarks, and a data frame's index",
      toCsv(ROWS.map((row, index) => [index ? index - 1 : "", ...row, index ? "urgent" : "Remarks"])),
    ],
    [
      "a unit in a header or a cell",
      baselineCsv.replace("duration", "Duration (h)").replace("45.5", "0:45:30").replace("1200", "20"),
    ],
    [
      "German dates",
      reformatDates((year, month, day, hour, minute) => `${day}.${month}.${year.slice(2)} ${hour}:${minute}:00`),
    ],
    [
      "American dates",
      reformatDates(
        (year, month, day, hour, minute) =>
          `${+month}/${day}/${year} ${hour % 12}:${minute} ${hour < 12 ? "AM" : "PM"}`,
      ),
    ],
    ["named months", reformatDates((year, _, day, hour, minute) => `"Fri, ${day} Mar ${year} ${hour}:${minute}"`)],
    [
      "offsets",
      reformatDates(
        (year, month, day, hour, minute) => `${year}-${month}-${day}T${hour}:${minute}:00.000+0${day < 28 ? 1 : 2}:00`,
      ),
    ],
  ])("%s", async (_, jobs) => {
    expect((await importMachinesScenario({ jobs }, BERLIN_OPTIONS)).jobs).toEqual(EXPECTED_JOBS);
  });

  test.each([
    ["windows-1252", Buffer.from(baselineCsv.replace("€", "\x80"), "latin1"), "row 2, column D"],
    ["utf-16le", Buffer.from(`\uFEFF${toCsv(ROWS, "\t")}`, "utf16le"), "row 1, column A"],
  ])(
    "%s is rejected at the first undecodable cell, and read with the encoding option",
    async (encoding, bytes, cell) => {
      await expect(importMachinesScenario({ jobs: bytes }, BERLIN_OPTIONS)).rejects.toThrow(
        new RegExp(`${cell}: .* is not UTF-8.*--encoding`),
      );
      const machines = Buffer.from("id\nm1", encoding === "utf-16le" ? "utf16le" : "latin1");
      expect((await importMachinesScenario({ jobs: bytes, machines }, { ...BERLIN_OPTIONS, encoding })).jobs).toEqual(
        EXPECTED_JOBS,
      );
    },
  );

  test("one workbook with typed dates and numbers supplies all tables", async () => {
    const toTypedCell = (cell) =>
      /^\d{4}-/.test(cell)
        ? { value: new Date(`${cell.replace(" ", "T")}Z`), format: "dd/mm/yyyy hh:mm" }
        : /^[1-9][\d.]*$/.test(cell)
          ? Number(cell)
          : cell || null;
    const path = createTempFile("book.xlsx");
    const sheets = [
      {
        sheet: "Presses",
        data: [
          ["id", "family"],
          ["m1", "black"],
        ],
      },
      { sheet: "Week 12", data: [["Open orders"], [], ...ROWS.map((row) => row.map(toTypedCell))] },
    ];
    await writeXlsx(sheets).toFile(path);
    const [{ jobs, machines }] = (await importMachines({ jobs: path, machines: path, ...BERLIN_OPTIONS })).scenarios;
    expect({ jobs, machines }).toEqual({ jobs: EXPECTED_JOBS, machines: [{ id: "m1", family: "black" }] });
  });
});

test.each([
  [
    "id,release,duration\na,03/04/2027,1",
    /row 2, column B \(release\): "03\/04\/2027" could be 2027-04-03 \(dmy\) or 2027-03-04 \(mdy\); give --date-order/,
    { dateOrder: "dmy" },
  ],
  [
    "id;duration\na;12.000",
    /row 2, column B \(duration\): "12.000" could be 12 or 12000; give --decimal/,
    { decimal: "comma" },
  ],
  [
    "id,release,due,duration\na,2027-03-02T08:00Z,2027-03-02 12:00,1",
    /column C .* is in local time.*--time-zone/,
    BERLIN_OPTIONS,
  ],
  ["id,release,due,duration\na,30,2027-03-02,1", /give --start/, { start: "2027-03-01 06:00" }],
  ["id,release,duration\na,46447.25,1", /looks like a date that was saved as a number.*--unit/, { unit: "second" }],
  [
    "id,relase,duration\na,3,1",
    /column B: unknown column "relase"; the nearest known name is "release"/,
    { ignore: ["relase"] },
  ],
])("%j is rejected as ambiguous, and accepted with the suggested option", async (jobs, message, options) => {
  await expect(importMachinesScenario({ jobs })).rejects.toThrow(message);
  expect((await importMachinesScenario({ jobs }, options)).jobs).toHaveLength(1);
});

test("skipped and repeated local times are reported", async () => {
  const jobs = "id,release,duration\na,2027-10-31 00:00,1\nb,2027-10-31 02:30,1";
  await expect(importMachinesScenario({ jobs }, BERLIN_OPTIONS)).rejects.toThrow(
    /row 3.*occurs twice.*--repeated-hour/,
  );
  for (const [repeatedHour, release] of [
    ["first", 150],
    ["second", 210],
  ])
    expect((await importMachinesScenario({ jobs }, { ...BERLIN_OPTIONS, repeatedHour })).jobs[1].release).toBe(release);
  await expect(importMachinesScenario({ jobs: jobs.replaceAll("10-31", "03-28") }, BERLIN_OPTIONS)).rejects.toThrow(
    /row 3.*does not exist in Europe\/Berlin/,
  );
});

test("every invalid row of every file is reported at once", async () => {
  const tables = {
    jobs: "id,release,weight,duration\na,0,1,ten\n\nb,0,-1,5\na,soon,1,5\nc,0,1,5,7\n4.7E+11,0,1,",
    setups: "from,to,duration,machine\nred,blue,5,m3",
  };
  const { faults: issues } = await importMachinesScenario(tables).catch((error) => error);
  expect(issues.map(({ path, message }) => `${path.split("/").at(-1)}: ${message}`)).toEqual([
    'jobs.csv: row 2, column D (duration): "ten" is not a number',
    "jobs.csv: row 4, column C (weight): must be at least 0, not -1",
    expect.stringMatching(/^jobs.csv: row 5, column B \(release\): "soon" is not a number, a date or a time/),
    'jobs.csv: row 5, column A (id): repeated id "a", first at row 2; Sortie plans one operation for each job',
    expect.stringMatching(/^jobs.csv: row 6: column E contains "7", but has no header/),
    expect.stringMatching(/^jobs.csv: row 7, column A \(id\): a spreadsheet has converted this text/),
    expect.stringMatching(/^jobs.csv: row 7, column D \(duration\): is missing/),
    expect.stringMatching(/^setups.csv: row 2, column D \(machine\): unknown machine "m3"/),
    expect.stringMatching(/^jobs.csv: has no column "family"/),
  ]);
});

test("durations are computed from quantities, groups, speeds and per-machine columns", async () => {
  const { jobs, setups } = await importMachinesScenario({
    machines: "id;group\nm1;INJ\nm2;INJ\nm3;CUT",
    jobs: "id;family;group;product;quantity;done;per;duration;unit;duration.m3\na;White;INJ;cap;12.000;4.500;1.000;18,5;MIN;\nb;;;lid;2;;;0,5;H;1\nc;;;lid;5;5;;1;;",
    eligibility: "product,machine,speed\ncap,M1,1\ncap,m2,2\ncap,m3,1\nlid,m1,\nlid,m3,",
    setups: "machine,from,to,duration\n*,*,WHITE,90",
  });
  expect(jobs).toEqual([
    { id: "a", family: "White", duration: { m1: 138.75, m2: 69.375 } },
    { id: "b", duration: { m1: 60, m3: 120 } },
  ]);
  expect(setups).toEqual([{ from: "*", to: "White", duration: 90 }]);
});

test("weekly shifts, downtime and a running job become unavailable ranges, across a daylight saving transition", async () => {
  const { machines, jobs } = await importMachinesScenario(
    {
      machines:
        "id,calendar,running,unavailable\nm1,days,,\nm2,,now,\nm3,,,2027-03-26 10:00 - 2027-03-26 11:00; 12:00-12:30",
      jobs: "id,family,duration\nnow,red,90\nnext,,60",
      downtime: "machine,start,end\nm2,26.03.2027 07:00,26.03.2027 08:00\nm3,27.03.2027 06:00,",
    },
    { ...BERLIN_OPTIONS, start: "2027-03-26 06:00", map: { shifts: { days: ["Mon-Fri 06:00-22:00"] } } },
  );
  expect(machines[0].unavailable.slice(0, 2)).toEqual([
    [16 * 60, 71 * 60],
    [87 * 60, 95 * 60],
  ]);
  expect(machines[0].unavailable.at(-1)[1]).toBeNull();
  expect(machines[1]).toEqual({ id: "m2", family: "red", unavailable: [[0, 150]] });
  expect(machines[2].unavailable).toEqual([
    [240, 300],
    [360, 390],
    [1440, null],
  ]);
  expect(jobs.map(({ id }) => id)).toEqual(["next"]);
});

describe("routing", () => {
  const depot = [52.51, 13.38];

  test("columns map to the scenario fields of the same name", async () => {
    const [scenario] = await importRoutingScenarios({
      orders:
        'id,x,y,demand,release,service,window,due,skills\ndepot,1,2\no1,0,0,3,5,2,20-90,60,"cold, big"\no2,4,5,0,,,"[0,null]"',
      vehicles: "id,count,capacity,shift_start,shift_end,reload,Fixed cost,skills\nvan,3,30,0,600,5,2.5,Cold|big",
    });
    expect(scenario).toEqual({
      format: 1,
      kind: "routing",
      travel: { metric: "euclidean" },
      depot: { x: 1, y: 2 },
      vehicles: [
        { id: "van", count: 3, capacity: 30, shift: [0, 600], reload: 5, fixedCost: 2.5, skills: ["Cold", "big"] },
      ],
      orders: [
        { id: "o1", x: 0, y: 0, demand: 3, release: 5, service: 2, window: [20, 90], due: 60, skills: ["Cold", "big"] },
        { id: "o2", x: 4, y: 5, demand: 0, window: [0, null] },
      ],
    });
  });

  test("failed geocodes and swapped coordinates are reported", async () => {
    const orders = "id,lat,lon\na,52.52,13.41\nb,0,0\nc,13.40,52.50\nd,52.49,13.35\ne,52.53,0\nf,52.5,13.3";
    await expect(importRoutingScenarios({ orders }, { depot })).rejects.toThrow(
      /row 3.*not found\n.*row 4.*swapped\n.*row 6.*has a zero[^\n]*$/,
    );
    const validOrders = "id,lat,lon\na,52.52,13.41\nb,52.5,13.3\nc,52.4,13.5";
    await expect(importRoutingScenarios({ orders: validOrders }, { depot: depot.toReversed() })).rejects.toThrow(
      /--depot: .*swapped here, or in all of them/,
    );
  });

  test.each([
    [{ orders: "id,lat,lon,volume_m3\na,52.5,13.4,1" }, "one unit of load"],
    [{ orders: "id,lat,lon,type\na,52.5,13.4,pickup" }, '"pickup" cannot be planned'],
    [{ vehicles: "id,break_min\nvan,30" }, "does not support driver breaks"],
    [{ vehicles: "id,start_lat,start_lng\nvan,52.6,13.38" }, "is a second depot"],
    [{ vehicles: "id,cost_per_km\nvan,1\nbike,0.2" }, "one distanceCost"],
  ])("an unsupported feature is rejected with its cause: %j", async (tables, message) => {
    await expect(importRoutingScenarios({ orders: "id,lat,lon\na,52.5,13.4", ...tables }, { depot })).rejects.toThrow(
      message,
    );
  });

  test("an OSRM table is converted, and checked against the orders", async () => {
    const sources = [
      [13.38, 52.51],
      [13.41, 52.52],
      [13.1, 52.4],
    ].map((location) => ({ location, distance: 3 }));
    const osrmResponse = {
      code: "Ok",
      sources,
      durations: [
        [0, 90, null],
        [120, 0, 60],
        [30, 30, 0],
      ],
      distances: [
        [0, 1500, null],
        [1600, 0, 700],
        [1, 1, 0],
      ],
    };
    const matrix = createTempFile("matrix.json", osrmResponse);
    const [{ travel, depot: importedDepot, orders }] = await importRoutingScenarios(
      { orders: "id,lat,lon\na,52.52,13.41\nb,52.4,13.1" },
      { matrix },
    );
    expect(travel).toMatchObject({
      places: ["0", "1", "2"],
      duration: { 0: [0, 1.5, null] },
      distance: { 1: [1.6, 0, 0.7] },
    });
    expect([importedDepot, orders[1].place]).toEqual([{ lat: 52.51, lon: 13.38, place: "0" }, "2"]);
    await expect(
      importRoutingScenarios({ orders: "id,lat,lon\nb,52.4,13.1\na,52.52,13.41" }, { matrix }),
    ).rejects.toThrow(/row 2.*km from place 1/);
    await expect(importRoutingScenarios({ orders: "id\na" }, { matrix })).rejects.toThrow(
      "has 3 places, but the depot and the orders are 2",
    );
  });

  test("byDay creates scenarios that start at the same time of day, each with that date's shifts", async () => {
    const scenarios = await importRoutingScenarios(
      {
        orders:
          "id,lat,lon,release,window\na,52.5,13.4,2027-03-27T09:00Z,12:00-14:00\na,52.5,13.4,2027-03-28T09:00Z,12:00-14:00",
        vehicles: "id,shift\nvan,08:00-17:00\nextra,2027-03-28 10:00/2027-03-28 12:00",
      },
      { ...BERLIN_OPTIONS, depot, byDay: true },
    );
    expect(
      scenarios.map(({ name, vehicles, orders: [{ release, window }] }) => [
        name,
        vehicles.map(({ shift }) => shift),
        release,
        window,
      ]),
    ).toEqual([
      ["2027-03-27", [[0, 540]], 120, [240, 360]],
      [
        "2027-03-28",
        [
          [0, 540],
          [120, 240],
        ],
        180,
        [240, 360],
      ],
    ]);
  });
});

test("mutated tables yield a scenario or an InputError", () => {
  const routingTables = Object.fromEntries(
    ["orders", "vehicles"].map((name) => [
      name,
      readFileSync(join(ROOT, `examples/delivery/${name}.csv`), "utf8").slice(0, 700),
    ]),
  );
  const machinesTables = {
    jobs: "id,release,due,duration,duration.m1,quantity\na,01.03.2027 06:00,02.03.2027,1:30,5,2\nb,1 Mar 2027,14:00,3 h,,1",
    machines: "id,unavailable,running\nm1,10:00-11:00,a\nm2,,",
  };
  const fragmentArbitrary = fc.constantFrom(
    ",",
    ";",
    '"',
    "\n",
    "-",
    "/",
    ".",
    ":",
    "0",
    "99999999999",
    "1e999",
    " ",
    "[",
    "__proto__",
    "depot",
    "",
  );
  const editsArbitrary = fc.array(fc.tuple(fc.nat(1), fc.nat(700), fc.nat(6), fragmentArbitrary), {
    minLength: 1,
    maxLength: 4,
  });
  return assertProperty(
    fc.tuple(fc.boolean(), fc.boolean(), editsArbitrary),
    400,
    async ([isMachinesImport, byDay, edits]) => {
      const mutatedTables = { ...(isMachinesImport ? machinesTables : routingTables) };
      for (const [tableIndex, rawOffset, length, text] of edits) {
        const name = Object.keys(mutatedTables)[tableIndex];
        const offset = rawOffset % mutatedTables[name].length;
        mutatedTables[name] = mutatedTables[name].slice(0, offset) + text + mutatedTables[name].slice(offset + length);
      }
      const options = {
        ...BERLIN_OPTIONS,
        byDay,
        map: isMachinesImport ? { shifts: { "*": ["daily 06:00-22:00"] } } : join(ROOT, "examples/delivery/map.json"),
      };
      const resultOrError = await (isMachinesImport ? importMachinesScenario : importRoutingScenarios)(
        mutatedTables,
        options,
      ).catch((error) => error);
      if (resultOrError instanceof Error) expect(resultOrError).toBeInstanceOf(InputError);
      expect(resultOrError.message ?? "").not.toMatch(/NaN|undefined/);
    },
  );
});

test("the CLI writes only the scenario to stdout, and exits with code 2 on invalid input", () => {
  const { jobs, machines } = writeTables({ jobs: "id,release,duration\n01,2027-03-01 06:00,5", machines: "id\nm1" });
  const cliResult = runCli("import", "machines", "--jobs", jobs, "--machines", machines, "--start", "first");
  expect(cliResult.json()).toMatchObject([
    { clock: { start: "2027-03-01T06:00:00", timeZone: "UTC" }, jobs: [{ id: "01" }] },
  ]);
  expect(runCli("import", "machines", "--jobs", machines, "--machines", jobs)).toMatchObject({ status: 2, stdout: "" });
});
