import { Budget, getClockMs } from "../core/budget.js";
import { compareRanking } from "../core/ranking.js";
import type { Result, Scenario } from "../problems/scenario.js";
import { indexResult, planInHindsight } from "./hindsight.js";
import { OfflineEpisode } from "./offline-episode.js";
import type { SolveSettings } from "./options.js";
import { getRankingKey, getTimingSince } from "./results.js";
import { findBestRuleResult } from "./rule-baseline.js";

/**
 * Plans with `search`. The best result of the built-in rules is the search's incumbent, and is returned if the search's
 * result ranks lower. The rules' time counts against `timeMs`, but they run even if they exceed it.
 */
export async function solveBySearch(scenario: Scenario, settings: SolveSettings): Promise<Result> {
  const firstEpisode = new OfflineEpisode(scenario, settings);
  const startMs = getClockMs();
  const ruleResult = await findBestRuleResult(scenario, firstEpisode, settings);
  const finalizeRuleResult = (unassigned: Result["unassigned"]) => {
    settings.onProgress?.(1, indexResult(ruleResult, firstEpisode.episode.getAllWorkItems()).ranking);
    return { ...ruleResult, unassigned, timing: getTimingSince(startMs) };
  };
  const createBudget = (reservedMs: number) =>
    Budget.fromLimit({ work: settings.work, timeMs: settings.timeMs - reservedMs }, startMs);
  // Minimum time to construct and execute a plan. The rules' elapsed time calibrates it to the current machine speed.
  const minSearchMs = Math.max(2 * firstEpisode.estimatedRunMs, (getClockMs() - startMs) / 2);
  if (createBudget(minSearchMs).overdue && ruleResult.unassigned.length === 0) return finalizeRuleResult([]);
  const offlineEpisode = new OfflineEpisode(scenario, settings);
  const { episode, random } = offlineEpisode;
  const budget = createBudget(offlineEpisode.estimatedRunMs);
  await offlineEpisode.executePlan(await planInHindsight(episode, { ...settings, budget, random }, ruleResult));
  const result = await offlineEpisode.createResult(getTimingSince(startMs));
  if (compareRanking(getRankingKey(result), getRankingKey(ruleResult)) <= 0) return result;
  const timeoutEntry = result.unassigned.find(({ code }) => code === "out-of-time");
  const unassigned = ruleResult.unassigned.map((entry) =>
    timeoutEntry === undefined || entry.code === "impossible" ? entry : { ...timeoutEntry, id: entry.id },
  );
  return finalizeRuleResult(unassigned);
}
