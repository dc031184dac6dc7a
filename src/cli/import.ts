import { type Command, InvalidArgumentError, Option } from "commander";
import type { Imported } from "../formats/import/import-run.js";
import { importMachines, importRouting } from "../formats/import/lazy.js";
import { TABLE_NAMES } from "../formats/import/table-names.js";
import { addTableOptions, parseDecimal, parseNameList } from "./options.js";

function parseCoordinates(text: string): number[] {
  const numbers = text.split(",").map((part) => (part.trim() === "" ? Number.NaN : Number(part)));
  if (numbers.length === 2 && numbers.every(Number.isFinite)) return numbers;
  throw new InvalidArgumentError("Expected two comma-separated numbers, such as 52.51,13.38.");
}

function addImportOptions(command: Command): Command {
  command
    .option(
      "--map <file>",
      "JSON file that renames columns, converts units and defines weekly shifts; it may also set any option below",
    )
    .option(
      "--ignore <columns>",
      'comma-separated columns to ignore; "*" ignores all unknown columns',
      (list, previousNames: string[] = []) => [...previousNames, ...parseNameList(list)],
    )
    .option("--by-day", "write one scenario per day, one JSON line each")
    .option("--name <text>", "name of the scenario")
    .option(
      "--start <date>",
      'time 0: a date, "now", or "first" for the first release or shift (default: now, unless all work is released later)',
    )
    .addOption(
      new Option("--unit <unit>", "time unit of the scenario, and of numbers without a unit (default: minute)").choices(
        ["millisecond", "second", "minute", "hour", "day"],
      ),
    )
    .option(
      "--time-zone <name>",
      "time zone of dates without a UTC offset, such as Europe/Berlin (default: the system's)",
    )
    .addOption(
      new Option(
        "--date-only <meaning>",
        "time of day of a due date or window end that has only a date (default: end)",
      ).choices(["start", "end"]),
    );
  return addTableOptions(command);
}

const FILE_OPTIONS = ["map", ...TABLE_NAMES];

async function runImport(options: Record<string, string>, importTables: () => Promise<Imported>): Promise<void> {
  const { checkOutputs, sanitizeText, printLine } = await import("./output.js");
  await checkOutputs(
    [],
    FILE_OPTIONS.map((key) => options[key]),
  );
  const { scenarios, notes } = await importTables();
  for (const note of notes) console.error(sanitizeText(note));
  for (const scenario of scenarios) await printLine(JSON.stringify(scenario));
}

export function registerImportCommand(program: Command): void {
  const command = program
    .command("import")
    .description("convert CSV or xlsx exports to a scenario, on standard output");

  addImportOptions(
    command
      .command("machines")
      .description("import tables of jobs and machines")
      .requiredOption("--jobs <file>", "columns: id, release, due, weight, family, duration, and more")
      .requiredOption("--machines <file>", "columns: id, family, unavailable, group, calendar, running")
      .option("--setups <file>", "columns: from, to, duration, machine; or a family-by-family matrix")
      .option("--eligibility <file>", "columns: product, machine, speed")
      .option("--calendars <file>", "columns: calendar, days, from, to")
      .option("--downtime <file>", "columns: machine, start, end")
      .addOption(
        new Option(
          "--objective <name>",
          "objective to minimise (default: weighted-tardiness if there are due dates, else weighted-flow-time)",
        ).choices(["weighted-flow-time", "weighted-tardiness", "makespan"]),
      ),
  ).action((options) => runImport(options, () => importMachines(options)));

  addImportOptions(
    command
      .command("routing")
      .description("import tables of orders and vehicles")
      .requiredOption(
        "--orders <file>",
        "columns: id, lat and lon or x and y, demand, release, service, window, due, weight, skills",
      )
      .requiredOption("--vehicles <file>", "columns: id, count, capacity, shift, reload, maxTrips, fixedCost, skills")
      .option("--matrix <file>", "a travel matrix (.csv, .xlsx), or a response of OSRM's table service")
      .addOption(
        new Option(
          "--matrix-unit <unit>",
          "unit of the values in a matrix table (default: the unit in its top left cell)",
        ).choices(["second", "minute", "hour", "meter", "kilometer", "mile"]),
      )
      .option(
        "--depot <lat,lon>",
        'depot location, as lat,lon or x,y (default: the order with the id "depot", or the start location of the vehicles)',
        parseCoordinates,
      )
      .option(
        "--speed <speed>",
        "travel speed in km/h (default: 30); with x and y, distance per time unit (default: 1)",
        parseDecimal,
      )
      .addOption(new Option("--loading <name>", "loading mode (default: parcel)").choices(["parcel", "bulk"])),
  ).action((options) => runImport(options, () => importRouting(options)));
}
