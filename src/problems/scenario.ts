import { z } from "zod";
import { type Fault, InputError, quoteValue } from "../core/errors.js";
import { isLargeValue } from "../core/json-slices.js";
import type { Task } from "../core/tasks.js";
import { compileLazily, validateInput } from "../core/validation.js";
import { validateInSlices } from "../core/validation-slices.js";
import { LIMITS } from "./common-schema.js";
import { checkFlowshopReferences } from "./flowshop/references.js";
import {
  type FlowshopResult,
  type FlowshopScenario,
  type FlowshopScenarioInput,
  flowshopResultSchema,
  flowshopScenarioSchema,
} from "./flowshop/schema.js";
import { checkMachinesReferences } from "./machines/references.js";
import {
  type JobEntry,
  jobSchema,
  type MachinesResult,
  type MachinesScenario,
  type MachinesScenarioInput,
  machinesResultSchema,
  machinesScenarioSchema,
} from "./machines/schema.js";
import { type RawObject, ReferenceChecker, toRawArray, toRawObject } from "./references.js";
import { checkRoutingReferences } from "./routing/references.js";
import {
  type OrderEntry,
  orderSchema,
  type RoutingResult,
  type RoutingScenario,
  type RoutingScenarioInput,
  routingResultSchema,
  routingScenarioSchema,
} from "./routing/schema.js";

/** A scenario of any kind as input, in which fields with defaults are optional. */
export type ScenarioInput = MachinesScenarioInput | RoutingScenarioInput | FlowshopScenarioInput;
/** A validated scenario of a kind that can be simulated online. */
export type Scenario = MachinesScenario | RoutingScenario;
/** The result of a machines or routing scenario. */
export type Result = MachinesResult | RoutingResult;
/** A validated scenario of any kind, including `flowshop`, which can only be solved offline. */
export type AnyScenario = Scenario | FlowshopScenario;
/** The result of a scenario of any kind, including `flowshop`. */
export type AnyResult = Result | FlowshopResult;
export type Kind = Scenario["kind"];
export type WorkEntry = JobEntry | OrderEntry;

export const scenarioSchema = z.discriminatedUnion("kind", [
  machinesScenarioSchema,
  routingScenarioSchema,
  flowshopScenarioSchema,
]);
export const resultSchema = z.discriminatedUnion("kind", [
  machinesResultSchema,
  routingResultSchema,
  flowshopResultSchema,
]);

const KINDS = {
  machines: { workKey: "jobs", workSchema: compileLazily(jobSchema), checkSiteReferences: checkMachinesReferences },
  routing: { workKey: "orders", workSchema: compileLazily(orderSchema), checkSiteReferences: checkRoutingReferences },
} as const;

/** Longer lists are sampled first: reporting an issue that every entry repeats would take seconds and gigabytes. */
const MAX_UNSAMPLED_ENTRIES = 50_000;
const SAMPLE_SIZE = 200;

/** @throws InputError with the issues of the first `SAMPLE_SIZE` entries, if at least half of them are invalid. */
function validateSample(key: string, entrySchema: z.ZodType, entries: readonly unknown[], source?: string): void {
  const sample = entries.slice(0, SAMPLE_SIZE);
  if (sample.filter((entry) => !entrySchema.safeParse(entry).success).length < SAMPLE_SIZE / 2) return;
  validateInput(z.object({ [key]: z.array(entrySchema) }), { [key]: sample }, source, [
    { path: key, message: `only the first ${SAMPLE_SIZE} were checked` },
  ]);
}

/**
 * Validates a machines scenario and fills in its defaults.
 * @param source the name of the input in error messages.
 * @throws InputError with every issue and its path.
 */
export function parseScenario(input: MachinesScenarioInput, source?: string): MachinesScenario;
/**
 * Validates a routing scenario and fills in its defaults.
 * @param source the name of the input in error messages.
 * @throws InputError with every issue and its path.
 */
export function parseScenario(input: RoutingScenarioInput, source?: string): RoutingScenario;
/**
 * Validates a flow shop scenario and fills in its defaults.
 * @param source the name of the input in error messages.
 * @throws InputError with every issue and its path.
 */
export function parseScenario(input: FlowshopScenarioInput, source?: string): FlowshopScenario;
/**
 * Validates a scenario of any kind and fills in its defaults.
 * @param source the name of the input in error messages.
 * @throws InputError with every issue and its path.
 */
export function parseScenario(input: unknown, source?: string): AnyScenario;
export function parseScenario(input: unknown, source?: string): AnyScenario {
  const rawInput = toRawObject(input);
  if (typeof rawInput.format === "number" && rawInput.format > 1) {
    throw new InputError(
      [{ path: "format", message: `is ${rawInput.format}, but this release of Sortie reads format 1` }],
      source,
    );
  }
  if (rawInput.kind === "machines" || rawInput.kind === "routing") {
    const { workKey, workSchema } = KINDS[rawInput.kind];
    const entries = toRawArray(rawInput[workKey]);
    if (entries.length > LIMITS.workItemCount) {
      throw new InputError(
        [{ path: workKey, message: `may have at most ${LIMITS.workItemCount} entries, not ${entries.length}` }],
        source,
      );
    }
    if (entries.length > MAX_UNSAMPLED_ENTRIES) validateSample(workKey, workSchema, entries, source);
  }
  return validateInput(scenarioSchema, input, source, findReferenceIssues(rawInput));
}

function findReferenceIssues(rawInput: RawObject): Fault[] {
  const checker = new ReferenceChecker();
  if (rawInput.kind === "machines" || rawInput.kind === "routing") {
    const { workKey, checkSiteReferences } = KINDS[rawInput.kind];
    const entries = toRawArray(rawInput[workKey]);
    const checkWork = checkSiteReferences(rawInput, checker);
    const path = [workKey, 0];
    for (let index = 0; index < entries.length; index++) {
      const entry = toRawObject(entries[index]);
      path[1] = index;
      checkWork(entry, path, checker);
      checker.checkRelease(rawInput.closes, entry, path);
    }
  }
  if (rawInput.kind === "flowshop") checkFlowshopReferences(rawInput, checker);
  return checker.issues;
}

/**
 * Returns `scenario`, narrowed to the online kinds.
 * @throws InputError for a flow shop.
 */
export function requireOnlineScenario(scenario: AnyScenario, source?: string): Scenario {
  if (scenario.kind !== "flowshop") return scenario;
  throw new InputError([{ path: "kind", message: 'a "flowshop" is planned offline; use solve' }], source);
}

export const parseOnlineScenario = (input: unknown, source?: string) =>
  requireOnlineScenario(parseScenario(input, source), source);

/** Like `parseOnlineScenario`, but validates a large scenario in slices, and reports only its first issues. */
export function* parseOnlineScenarioInSlices(input: unknown, source?: string): Task<Scenario> {
  if (!isLargeValue(input)) return parseOnlineScenario(input, source);
  const scenario = requireOnlineScenario(yield* validateInSlices(scenarioSchema, input, source), source);
  yield;
  const issues = findReferenceIssues(toRawObject(input));
  if (issues.length > 0) throw new InputError(issues, source);
  return scenario;
}

export function getWorkEntries(scenario: Scenario): readonly WorkEntry[] {
  return scenario.kind === "machines" ? scenario.jobs : scenario.orders;
}

/** Returns a copy of `scenario` with `entries` as its jobs or orders. They must match the scenario's kind. */
export function replaceWorkEntries(scenario: Scenario, entries: readonly WorkEntry[]): Scenario {
  return { ...scenario, [KINDS[scenario.kind].workKey]: entries };
}

/** Returns `scenario` without work and disruptions. `name` is removed too, since a generated name contains the seed. */
export function extractSite(scenario: Scenario): Scenario {
  return { ...replaceWorkEntries(scenario, []), name: undefined, disruptions: [] };
}

/**
 * Returns a scenario of the same site with `entries` and no disruptions. Entries are renumbered, since ids may repeat.
 */
export function createScenarioVariant(scenario: Scenario, entries: readonly WorkEntry[]): Scenario {
  const renumberedEntries = entries
    .toSorted((first, second) => first.release - second.release)
    .map((entry, index) => ({ ...entry, id: `${index + 1}` }));
  const closes =
    scenario.closes === undefined ? undefined : Math.max(scenario.closes, renumberedEntries.at(-1)?.release ?? 0);
  return { ...replaceWorkEntries(scenario, renumberedEntries), closes, disruptions: [] };
}

/** Returns a copy of `entry` with the new `release`, and with `due` and `window` shifted by the same offset. */
export function shiftRelease(entry: WorkEntry, release: number): WorkEntry {
  const shiftTime = (time: number) => Number((time + release - entry.release).toPrecision(14));
  const [opens, closes = null] = ("window" in entry && entry.window) || [];
  return {
    ...entry,
    release,
    ...(entry.due !== undefined && { due: shiftTime(entry.due) }),
    ...(opens !== undefined && {
      window: [Math.max(0, shiftTime(opens)), closes === null ? null : Math.max(0, shiftTime(closes))],
    }),
  };
}

/** Creates a reader that validates jobs or orders from outside `scenario` against its site. */
export function createWorkReader(scenario: Scenario) {
  const { workKey, workSchema, checkSiteReferences } = KINDS[scenario.kind];
  const checkWork = checkSiteReferences({ ...scenario, [workKey]: [], disruptions: [] }, new ReferenceChecker());
  const entriesSchema = z.array(workSchema).max(LIMITS.workItemCount);
  const wrapperSchema = z.object({ [workKey]: entriesSchema });
  const findWorkIssues = (input: unknown) => {
    const checker = new ReferenceChecker();
    checkWork(toRawObject(input), [], checker);
    checker.checkRelease(scenario.closes, toRawObject(input), []);
    return checker.issues;
  };
  return {
    /** Validates one job or order. */
    readEntry(input: unknown, source: string): WorkEntry {
      return validateInput(workSchema, input, source, findWorkIssues(input));
    },

    /** Like `readEntry`, but validates a large entry in slices, and reports only its first issues. */
    readInSlices(input: unknown, source: string): Task<WorkEntry> {
      return validateInSlices(workSchema, input, source, findWorkIssues(input));
    },

    /** Validates one day of history: an object with `jobs` or `orders`. Keys other than `kind` are ignored. */
    readDay(input: unknown, source: string): WorkEntry[] {
      const rawInput = toRawObject(input);
      if (rawInput.kind !== undefined && rawInput.kind !== scenario.kind) {
        throw new InputError(
          `has kind ${quoteValue(rawInput.kind)}; expected the scenario's kind ${quoteValue(scenario.kind)}`,
          source,
        );
      }
      const checker = new ReferenceChecker();
      for (const [index, entry] of toRawArray(rawInput[workKey]).entries())
        checkWork(toRawObject(entry), [workKey, index], checker);
      return validateInput(wrapperSchema, input, source, checker.issues)[workKey];
    },
  };
}
