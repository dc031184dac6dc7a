import { type Command, InvalidArgumentError, Option } from "commander";
import { STRESS_FACTOR_NAMES, STRESS_FACTORS } from "../experiments/factors.js";
import { BACKEND_NAMES } from "../nn/backend-names.js";
import { TREE_NAMES } from "../planners/mcts/contracts.js";
import { DECODE_NAMES, DEFAULT_DECODE } from "../planners/neural/names.js";
import type { Rounding } from "../problems/routing/schema.js";
import type { RunOptions } from "../sim/options.js";

// This file and the command definitions import the engine only inside their actions, so that `--help` starts quickly.

/** Returns a Commander argument parser for integers from `min` to `max`, inclusive. */
export function createIntegerParser(min: number, max = Number.MAX_SAFE_INTEGER): (text: string) => number {
  return (text) => {
    const value = text.trim() === "" ? Number.NaN : Number(text);
    if (Number.isInteger(value) && value >= min && value <= max) return value;
    throw new InvalidArgumentError(
      `Expected an integer ${max === Number.MAX_SAFE_INTEGER ? `of at least ${min}` : `from ${min} to ${max}`}.`,
    );
  };
}

/** Parses a finite, non-negative number. */
export function parseDecimal(text: string): number {
  if (text.trim() !== "" && Number(text) >= 0 && Number.isFinite(Number(text))) return Number(text);
  throw new InvalidArgumentError("Expected a number of at least 0.");
}

const MS_PER_UNIT: Record<string, number> = { ms: 1, s: 1000, m: 60_000, min: 60_000, h: 3_600_000 };

export function parseDurationMs(text: string): number {
  const [, amount, unit] = /^(\d+\.?\d*|\.\d+)\s*(ms|s|m|min|h)$/.exec(text.trim().toLowerCase()) ?? [];
  if (unit === undefined) throw new InvalidArgumentError("Expected a number and a unit, such as 100ms, 10s or 2min.");
  return Number(amount) * MS_PER_UNIT[unit];
}

export const FILE_HELP =
  "a scenario (.json), one scenario per line (.jsonl), or a VRPLIB, Solomon or TSPLIB file; - reads standard input";

export const createSeedOption = () =>
  new Option("--seed <n>", "random seed").argParser(createIntegerParser(0)).default(1);
export const createJsonOption = () => new Option("--json", "print only JSON, one line per result");
export const createBackendOption = () =>
  new Option("--backend <name>", "compute backend of the network (default: wasm)").choices(BACKEND_NAMES);
export const createReportOption = () =>
  new Option("--report <file>", "also write a self-contained HTML report with charts");
export const createRoundingOption = () =>
  new Option(
    "--rounding <rule>",
    "rounding of a benchmark file's distances (default: nearest; with time windows, tenth-down)",
  ).choices(["none", "nearest", "tenth-down", "up"]);

export interface RunFlags extends Omit<RunOptions, "timeMs" | "timeoutMs"> {
  readonly time?: number;
  readonly timeout?: number;
  readonly report?: string;
  readonly rounding?: Rounding;
  readonly json?: boolean;
  readonly out?: string;
  readonly separator?: string;
}

export const createTokenOption = () =>
  new Option("--token <secret>", "access token of the service").env("SORTIE_TOKEN");

/** Splits `list` at commas, except those inside quotes, as in an `exec:` command. */
export const parseNameList = (list: string) =>
  (list.match(/(?:"[^"]*"|'[^']*'|[^,])+/g) ?? [""]).map((name) => name.trim());

export const POLICY_HELP = `machines: fifo, wspt, edd, atcs
routing: random, distance, nearest, savings, sweep
both: lookahead, reopt, mcts, qnet, solo
custom: the path of a .js or .ts module, or exec:COMMAND`;

/**
 * Adds `--policy`, `--planner` and `--history`.
 * @param multiplePolicyHelp help text on how the command treats several policies.
 */
export function addPolicyOptions(command: Command, multiplePolicyHelp: string, historyHelpSuffix = ""): Command {
  command.option(
    "--policy <names>",
    `one or more comma-separated policies; ${multiplePolicyHelp}\n${POLICY_HELP}`,
    "lookahead",
  );
  return addForecastOptions(command, historyHelpSuffix);
}

function addForecastOptions(command: Command, historyHelpSuffix = ""): Command {
  return command
    .option(
      "--planner <name>",
      "planner that reopt applies to the known work: search (the default), attention, nlns or a policy",
    )
    .option("--history <file>", `past days of the same site, one JSON line each, for the forecast${historyHelpSuffix}`);
}

/**
 * Adds the options for the budget, the network and the tree search.
 * @param budgetScope help text for what one budget covers, such as "each decision".
 */
export function addSearchOptions(
  command: Command,
  budgetScope: string,
  defaultTime: string,
  threadsHelp = "number of threads of search, reopt, lookahead, attention and nlns",
): Command {
  return command
    .option(
      "--time <limit>",
      `wall-clock limit for ${budgetScope}, such as 100ms or 10s (default: ${defaultTime})`,
      parseDurationMs,
    )
    .option(
      "--work <n>",
      `budget in work units for ${budgetScope}; deterministic, and no time limit applies`,
      createIntegerParser(0),
    )
    .option(
      "--timeout <limit>",
      "time that a custom policy may take beyond its budget before it counts as hung (default: 10s)",
      parseDurationMs,
    )
    .addOption(createSeedOption())
    .option("--threads <n>", `${threadsHelp} (default: all cores, up to 8)`, createIntegerParser(1, 256))
    .option("--model <file>", "weights for qnet, solo, lookahead, attention or nlns (default: the bundled model)")
    .addOption(
      new Option("--decode <name>", `decoding strategy of the attention planner (default: ${DEFAULT_DECODE})`).choices(
        DECODE_NAMES,
      ),
    )
    .addOption(createBackendOption())
    .addOption(
      new Option(
        "--tree <name>",
        "tree search of mcts and solo; plain follows the SOLO paper (default: paired)",
      ).choices(TREE_NAMES),
    )
    .option("--top-k <n>", "number of actions that the tree search keeps per node (default: 6)", createIntegerParser(1))
    .option("--exploration <factor>", "exploration constant of the tree search (default: 1)", parseDecimal)
    .option("--horizon <time>", "horizon for sampling arrivals, in the scenario's time unit", parseDecimal);
}

/** Adds the options of a command that reads scenarios and writes results. */
export function addResultOptions(command: Command): Command {
  return command
    .addOption(createRoundingOption())
    .option("--out <file>", "also write the result to a file: .json, .jsonl, .csv, .geojson or .sol")
    .addOption(
      new Option(
        "--separator <mark>",
        "field separator of a .csv file; with a semicolon, numbers use decimal commas (default: a comma)",
      ).choices([",", ";"]),
    )
    .addOption(createReportOption())
    .addOption(createJsonOption());
}

/** Adds the options that resolve ambiguous dates, numbers and encodings in CSV or xlsx files. */
export function addTableOptions(command: Command): Command {
  return command
    .addOption(
      new Option("--date-order <order>", "field order of dates such as 03/04/2027").choices(["dmy", "mdy", "ymd"]),
    )
    .addOption(new Option("--decimal <mark>", "decimal mark in numbers such as 12.000").choices(["point", "comma"]))
    .addOption(
      new Option(
        "--repeated-hour <which>",
        "occurrence of the hour that repeats when daylight saving time ends",
      ).choices(["first", "second"]),
    )
    .option("--encoding <name>", "encoding of CSV files that are not UTF-8, such as windows-1252 or utf-16le");
}

export const PERTURBATION_HELP = STRESS_FACTOR_NAMES.map((name) => `${name}: ${STRESS_FACTORS[name].description}`).join(
  "\n",
);

export function parsePerturbation(text: string): Record<string, number> {
  const pairs = parseNameList(text).map((pair) => pair.split("="));
  if (pairs.some(({ length }) => length !== 2))
    throw new InvalidArgumentError("Expected FACTOR=LEVEL pairs, such as load=1.25,noise=0.5.");
  return Object.fromEntries(pairs.map(([name, level]) => [name.trim(), parseDecimal(level)]));
}

/** Adds the options that `compare` and `stress` share. */
export function addCampaignOptions(command: Command, defaultTime: string): Command {
  command
    .addOption(createReportOption())
    .addOption(createJsonOption())
    .option("--resume", "resume an interrupted run of the same command (default, except with a custom policy)")
    .option("--no-resume", "discard the saved runs of the same command, and restart")
    .addOption(createRoundingOption());
  return addSearchOptions(addForecastOptions(command), "each decision", defaultTime, "number of concurrent runs");
}

export function toRunOptions(flags: RunFlags): RunOptions {
  const { time, timeout, work, seed, threads, model, decode, backend, tree, topK, exploration, horizon } = flags;
  return {
    timeMs: time,
    timeoutMs: timeout,
    work,
    seed,
    threads,
    model,
    decode,
    backend,
    tree,
    topK,
    exploration,
    horizon,
  };
}
