import { getClockMs } from "../core/budget.js";
import type { RankingKey } from "../core/ranking.js";
import type { Timing } from "../problems/common-schema.js";
import type { AnyResult, AnyScenario } from "../problems/scenario.js";

/** Returns a result with its keys in canonical order, and with dates if the scenario has a `clock`. */
export async function createResult<ResultType extends AnyResult>(
  { name, clock }: AnyScenario,
  fields: Omit<ResultType, "format" | "name">,
): Promise<ResultType> {
  const { kind, policy, decidedBy, seed, cost, unassigned, cancelled, timing, ...outcome } = fields;
  const nameField = name === undefined ? {} : { name };
  const policyFields = decidedBy === undefined ? { policy } : { policy, decidedBy };
  const result = {
    format: 1,
    kind,
    ...nameField,
    ...policyFields,
    seed,
    cost,
    unassigned,
    cancelled,
    ...outcome,
    timing,
  } as ResultType;
  if (clock !== undefined) (await import("../problems/dates.js")).addDates(result, clock);
  return result;
}

/** Returns the timing of one plan, as an equal share of the time since `startMs` among `planCount` plans. */
export const getTimingSince = (startMs: number, planCount = 1): Timing => {
  const totalMs = (getClockMs() - startMs) / planCount;
  return { decisions: 1, meanMs: totalMs, p99Ms: totalMs, maxMs: totalMs, totalMs };
};

/** Returns the fields by which a result ranks among others of its scenario; see `compareRanking`. */
export function getRankingKey({ cost, metrics }: AnyResult): RankingKey {
  return {
    unservedWeight: "unservedWeight" in metrics ? metrics.unservedWeight : metrics.unserved,
    unservedCount: metrics.unserved,
    missedWindows: "missedWindows" in metrics ? metrics.missedWindows : 0,
    cost,
  };
}
