import writeXlsx from "write-excel-file/node";
import { range } from "../../src/core/lists.js";
import { Random } from "../../src/core/random.js";
import { CLI_PATH, runProgram, TEMP_DIRECTORY, writeTempFile } from "../subprocesses.js";
import type { Suite } from "../suite.js";

const ROW_COUNT = 100_000;

async function measureMedianSeconds(...args: string[]): Promise<number> {
  const durationsSeconds: number[] = [];
  for (const _ of range(3)) {
    const startMs = performance.now();
    await runProgram(process.execPath, [CLI_PATH, ...args]);
    durationsSeconds.push((performance.now() - startMs) / 1000);
  }
  return durationsSeconds.sort((first, second) => first - second)[1];
}

/** Measures the wall time of import commands, including process startup. The rows span a daylight saving transition. */
export const imports: Suite = async () => {
  const random = new Random(1);
  const dates = range(ROW_COUNT).map(
    () => new Date(Date.UTC(2027, 2, 1 + random.below(60), random.between(6, 20), random.below(60))),
  );
  const formatGermanDate = (date: Date) => date.toISOString().replace(/(\d+)-(\d+)-(\d+)T(\d+:\d+).*/, "$3.$2.$1 $4");
  const getDueDate = (date: Date) => new Date(date.getTime() + 2 * 3_600_000);
  const header = ["id", "release", "due", "family", "weight", "duration"];
  const jobRows = dates.map((date, rowIndex) => [
    `00${rowIndex}`,
    date,
    getDueDate(date),
    `f${random.below(50)}`,
    random.between(1, 5),
    random.between(10, 999) / 10,
  ]);
  const formatCell = (cell: unknown) =>
    cell instanceof Date ? formatGermanDate(cell) : String(cell).replace(".", ",");
  const csvPath = writeTempFile(".csv", [header, ...jobRows].map((row) => row.map(formatCell).join(";")).join("\r\n"));
  const xlsxPath = `${TEMP_DIRECTORY}/jobs.xlsx`;
  await writeXlsx([
    header,
    ...jobRows.map((row) =>
      row.map((value) => (value instanceof Date ? { value, format: "dd.mm.yyyy hh:mm" } : value)),
    ),
  ]).toFile(xlsxPath);
  const orderLines = dates.map((date, rowIndex) =>
    [
      `o${rowIndex}`,
      52.5 + random.normal() / 30,
      13.4 + random.normal() / 20,
      random.between(1, 30),
      date.toISOString(),
      "12:00-23:30",
      4,
    ].join(),
  );
  const commonArgs = ["--time-zone", "Europe/Berlin"];
  const machinesArgs = ["--machines", writeTempFile(".csv", "id\nm1\nm2"), ...commonArgs];
  const routingArgs = [
    "--orders",
    writeTempFile(".csv", ["id,lat,lon,demand,release,window,service", ...orderLines].join("\n")),
    "--vehicles",
    writeTempFile(".csv", "id,count\nvan,25"),
  ];
  return [
    {
      name: "100,000 jobs from CSV, s",
      value: await measureMedianSeconds("import", "machines", "--jobs", csvPath, ...machinesArgs),
      maxValue: 3,
    },
    {
      name: "100,000 jobs from xlsx, s",
      value: await measureMedianSeconds("import", "machines", "--jobs", xlsxPath, ...machinesArgs),
      maxValue: 3,
    },
    {
      name: "100,000 orders from CSV, by day, s",
      value: await measureMedianSeconds(
        "import",
        "routing",
        ...routingArgs,
        "--depot",
        "52.5,13.4",
        "--by-day",
        ...commonArgs,
      ),
      maxValue: 3,
    },
    { name: "sortie --help, s", value: await measureMedianSeconds("--help"), maxValue: 0.15 },
  ];
};
