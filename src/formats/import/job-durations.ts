import { quoteValue } from "../../core/errors.js";
import { range } from "../../core/lists.js";
import { formatSuggestion } from "../../core/suggestion.js";
import { SimilarNames } from "../../problems/machines/similar-names.js";
import { toHeaderKey } from "../tables/headers.js";
import { normalizeFloat, parseTimeUnit } from "../tables/number-parser.js";
import { createNameNormalizer, foldCase, type SourceTable } from "./source-table.js";
import { describeAmbiguousPriority, type TableSchema } from "./table-schema.js";

export type Duration = number | Record<string, number>;

export function createJobsSchema(machineIds: readonly string[]): TableSchema {
  const normalizeMachineId = createNameNormalizer(machineIds);
  return {
    name: "jobs",
    fields: {
      id: "text",
      release: "timestamp",
      due: "timestamp",
      weight: "amount",
      family: "text",
      duration: "duration",
      unit: "text",
      quantity: "amount",
      done: "amount",
      per: "amount",
      machines: "text",
      group: "text",
      product: "text",
    },
    requiredFields: ["id"],
    aliases: {
      id: "jobid jobno jobnumber job workorder orderid orderno ordernumber order name",
      release: "releasedate releasetime readytime",
      due: "duedate duetime deadline",
      weight: "priorityweight",
      family: "setupgroup setupfamily",
      duration: "processingtime processtime runtime",
      machines: "machine",
    },
    ambiguousHeaders: [
      describeAmbiguousPriority("jobs"),
      [
        /^qty$/,
        'the duration may be for one piece or for the whole job; if it is for one piece, rename this column "quantity"',
      ],
    ],
    unsupportedHeaders: [
      [
        /^(predecessor|successor|dependson|after$)/,
        "Sortie plans one operation for each job, and does not support dependencies between jobs",
      ],
    ],
    mapHeader(header) {
      const [, name] = /^duration[\s.:_([]+(.+?)[)\]]?$/i.exec(header) ?? [];
      const machine =
        machineIds.find((id) => id === normalizeMachineId(name)) ??
        machineIds.find((id) => name && toHeaderKey(id) === toHeaderKey(name));
      return machine === undefined ? undefined : { field: `duration.${machine}` };
    },
  };
}

export const ELIGIBILITY_SCHEMA: TableSchema = {
  name: "eligibility",
  fields: { product: "text", machine: "text", speed: "amount" },
  requiredFields: ["product", "machine"],
  aliases: { machine: "machineid", speed: "speedfactor" },
};

/** Returns the speed factor of each eligible machine, by case-folded product name. */
function readSpeeds(eligibility: SourceTable, machineIds: readonly string[]) {
  const speedsByProduct = new Map<string, Map<string, number>>();
  const [names, speedFactors] = [
    eligibility.readTexts("machine").map(createNameNormalizer(machineIds)),
    eligibility.readAmounts("speed"),
  ];
  for (const [row, product = ""] of eligibility.readTexts("product").entries()) {
    const [machine = "", speed = 1] = [names[row], speedFactors[row]];
    if (!machineIds.includes(machine))
      eligibility.table.reportCell(
        row,
        "machine",
        `unknown machine ${quoteValue(machine)}${formatSuggestion(machine, machineIds)}`,
      );
    else if (speed <= 0) eligibility.table.reportCell(row, "speed", `must be above 0, not ${speed}`);
    else
      speedsByProduct.set(foldCase(product), (speedsByProduct.get(foldCase(product)) ?? new Map()).set(machine, speed));
  }
  return speedsByProduct;
}

/**
 * Returns the duration of each job on its eligible machines: duration * (quantity - done) / per, divided by the speed
 * factor. An entry is null if the job is complete, and undefined if its duration is missing or invalid.
 */
export function readJobDurations(
  jobs: SourceTable,
  machines: SourceTable,
  eligibility: SourceTable | undefined,
): (Duration | null | undefined)[] {
  const { table } = jobs;
  const machineGroups = machines.readLists("group");
  const machineEntries = machines
    .readTexts("id")
    .flatMap((id, row) => (id === undefined ? [] : { id, groups: machineGroups[row]?.map(foldCase) ?? [] }));
  const machineIds = machineEntries.map(({ id }) => id);
  const normalizeMachineId = createNameNormalizer(machineIds);
  const units = table.mapCells(
    "unit",
    (cell, row) =>
      parseTimeUnit(String(cell)) ??
      table.reportCell(row, "unit", `${quoteValue(cell)} is not a unit of time, such as s, min or h`),
  );
  const baseDurations = jobs.readDurations("duration", units);
  const needsRowUnit = units.some(Boolean) && !jobs.hasExplicitUnit("duration");
  const machineColumns = machineIds.flatMap((id) =>
    table.columnsByField.has(`duration.${id}`) ? { id, times: jobs.readDurations(`duration.${id}`, units) } : [],
  );
  const [quantities, doneQuantities, batchSizes] = ["quantity", "done", "per"].map((field) => jobs.readAmounts(field));
  const [machineLists, groups, products] = [
    jobs.readLists("machines"),
    jobs.readTexts("group"),
    jobs.readTexts("product"),
  ];
  const speedsByProduct = eligibility && readSpeeds(eligibility, machineIds);
  const unlistedProducts = new Set<string>();
  const productMatcher = new SimilarNames(speedsByProduct?.keys() ?? []);

  const durations = range(jobs.length).map((row) => {
    const [quantity, doneQuantity = 0, batchSize = 1] = [quantities[row], doneQuantities[row], batchSizes[row]];
    if (quantity === undefined && (table.columnsByField.has("quantity") || doneQuantity > 0))
      return table.reportCell(row, "quantity", "is missing");
    for (const [field, isInvalid] of Object.entries({
      quantity: (quantity ?? 0) < 0,
      done: doneQuantity < 0,
      per: batchSize <= 0,
    }))
      if (isInvalid) return table.reportCell(row, field, field === "per" ? "must be above 0" : "must be at least 0");
    if (quantity !== undefined && doneQuantity > 0 && doneQuantity >= quantity) return null;
    if (
      needsRowUnit &&
      baseDurations[row] &&
      units[row] === undefined &&
      !/[:a-z]/i.test(String(table.getCell(row, "duration")))
    )
      table.reportCell(row, "unit", "is missing, but other rows have a unit; give s, min or h");
    const scale = quantity === undefined ? 1 : (quantity - doneQuantity) / batchSize;
    const [listedMachines, group, product] = [machineLists[row]?.map(normalizeMachineId), groups[row], products[row]];
    const speedsByMachine = speedsByProduct?.get(foldCase(product ?? ""));
    if (speedsByProduct && !speedsByMachine) unlistedProducts.add(product ?? "");
    const correction = productMatcher.findCorrection(product && foldCase(product));
    if (correction !== undefined)
      table.reportCell(
        row,
        "product",
        `${eligibility?.table.source} lists no machine for ${quoteValue(product)}; did you mean ${quoteValue(correction)}?`,
      );
    const timesByMachine = new Map(
      machineColumns.flatMap(({ id, times }) => (times[row] === undefined ? [] : [[id, times[row]]])),
    );
    if (!listedMachines && !group && !speedsByMachine && timesByMachine.size === 0)
      return baseDurations[row] && normalizeFloat((baseDurations[row] as number) * scale);

    const unknownMachine = listedMachines?.find((name) => !machineIds.includes(name));
    if (unknownMachine !== undefined)
      return table.reportCell(
        row,
        "machines",
        `unknown machine ${quoteValue(unknownMachine)}${formatSuggestion(unknownMachine, machineIds)}`,
      );
    const eligibleMachines = machineEntries.filter(
      ({ id, groups }) =>
        (listedMachines?.includes(id) ?? true) &&
        (!group || groups.includes(foldCase(group))) &&
        (speedsByMachine?.has(id) ?? true),
    );
    if (eligibleMachines.length === 0)
      return table.reportCell(
        row,
        group ? "group" : "product",
        `no machine of ${machines.table.source} is eligible for this job`,
      );
    const entries = eligibleMachines.flatMap(({ id }) => {
      const time = timesByMachine.get(id) ?? baseDurations[row];
      return time === undefined
        ? []
        : [[id, normalizeFloat((time * scale) / (speedsByMachine?.get(id) ?? 1))] as const];
    });
    const isUniform =
      timesByMachine.size === 0 &&
      entries.length === machineIds.length &&
      entries.every(([, time]) => time === entries[0][1]);
    return isUniform || entries.length === 0 ? entries[0]?.[1] : Object.fromEntries(entries);
  });
  // An unlisted product may be a misspelling, so it is an error unless `machines` or `group` gives the machines.
  for (const [row, product = ""] of unlistedProducts.size > 0
    ? range(jobs.length)
        .map((jobRow) => products[jobRow])
        .entries()
    : [])
    if (unlistedProducts.has(product) && !machineLists[row] && !groups[row])
      table.reportCell(row, "product", `${eligibility?.table.source} lists no machine for ${quoteValue(product)}`);
  return durations;
}
