import { quoteValue } from "../../core/errors.js";
import { range } from "../../core/lists.js";
import { parseMassUnit } from "../tables/header-units.js";
import { toHeaderKey } from "../tables/headers.js";
import { normalizeFloat } from "../tables/number-parser.js";
import type { ImportSettings } from "./settings.js";
import type { SourceTable } from "./source-table.js";

/** A "Weight" column with only integers up to this value may be a priority. */
const MAX_TYPICAL_PRIORITY = 10;

const getHeader = (source: SourceTable, field: string) => source.table.columnsByField.get(field)?.header ?? "";

/**
 * Resolves a "Weight" column, which may be a load or a priority. Reassigns it to `demand` if it can only be a load, and
 * reports it if it is ambiguous.
 */
function resolveWeightColumn(
  orders: SourceTable,
  vehicles: SourceTable,
  hasCapacities: boolean,
  settings: ImportSettings,
): void {
  const { table } = orders;
  const { columns, values, factors } = settings.orders;
  const header = getHeader(orders, "weight");
  if (
    toHeaderKey(header) !== "weight" ||
    [columns, values, factors].some((entries) => Object.hasOwn(entries, "weight"))
  )
    return;
  const weights = orders.readAmounts("weight").filter((weight) => weight !== undefined);
  if (weights.length === 0) return;
  const isPriorityLike = weights.every((weight) => Number.isInteger(weight) && weight <= MAX_TYPICAL_PRIORITY);
  const demandHeader = getHeader(orders, "demand");
  if (demandHeader === "" && hasCapacities && !isPriorityLike) {
    table.reassignColumn("weight", "demand");
    table.notes.push(`${table.source}: ${quoteValue(header)} is read as the load`);
    return;
  }
  const hasScenarioNames = toHeaderKey(demandHeader) === "demand" && !parseMassUnit(getHeader(vehicles, "capacity"));
  if (demandHeader !== "" && (isPriorityLike || hasScenarioNames || parseMassUnit(demandHeader))) return;
  const replacementHint = demandHeader === "" ? "" : ` instead of ${quoteValue(demandHeader)}`;
  table.reportColumn(
    "weight",
    `could be a load or a priority; rename it "demand"${replacementHint} if it is the load, or "priority_weight" if it multiplies the cost of waiting and lateness; or give it as orders.columns.demand or orders.columns.weight in a --map file`,
  );
}

function checkMassUnits(orders: SourceTable, vehicles: SourceTable, settings: ImportSettings): void {
  const capacityHeader = getHeader(vehicles, "capacity");
  const [demandKg, capacityKg] = [getHeader(orders, "demand"), capacityHeader].map(parseMassUnit);
  if (!demandKg || !capacityKg || demandKg === capacityKg) return;
  if (settings.orders.factors.demand === undefined && settings.vehicles.factors.capacity === undefined)
    orders.table.reportColumn(
      "demand",
      `has a different unit from the vehicles' ${quoteValue(capacityHeader)}; give orders.factors.demand in a --map file, such as ${normalizeFloat(demandKg / capacityKg)}`,
    );
}

/**
 * Returns the `demand` and the `weight` of each order. Reports input that could silently overload a vehicle.
 * @param hasCapacities whether any vehicle has a limited capacity.
 */
export function readLoads(
  orders: SourceTable,
  vehicles: SourceTable,
  hasCapacities: boolean,
  isDepot: (row: number) => boolean,
  settings: ImportSettings,
) {
  resolveWeightColumn(orders, vehicles, hasCapacities, settings);
  checkMassUnits(orders, vehicles, settings);
  const demands = orders.readAmounts("demand");
  const rows = range(orders.length).filter((row) => !isDepot(row));
  const hasDemands = rows.some((row) => demands[row] !== undefined);
  for (const row of hasCapacities ? rows : [])
    if (demands[row] === undefined && (hasDemands || orders.table.getCell(row, "demand") !== ""))
      orders.table.reportCell(
        row,
        "demand",
        "has no value, but the vehicles have capacities; give the load, or 0 if there is none",
      );
  return { demands, weights: orders.readAmounts("weight") };
}
