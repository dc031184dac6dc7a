import { sum } from "../../src/core/lists.js";
import { compareRanking, compareService } from "../../src/core/ranking.js";
import { check } from "../../src/index.js";

function* generatePermutations(items) {
  if (items.length === 0) yield [];
  for (const [index, item] of items.entries())
    for (const rest of generatePermutations(items.toSpliced(index, 1))) yield [item, ...rest];
}

/** Yields every distribution of `items` into `sequenceCount` ordered sequences. */
function* generateArrangements(items, sequenceCount) {
  for (const permutation of generatePermutations([...items, ...new Array(sequenceCount - 1).fill(undefined)])) {
    const sequences = [[]];
    for (const item of permutation) item === undefined ? sequences.push([]) : sequences.at(-1).push(item);
    yield sequences;
  }
}

/**
 * Returns the optimal cost by enumeration. Requires setups without wildcards or machine ids, a duration for every
 * machine, and at most one unavailable interval per machine, which must be unbounded.
 */
export function findMinScheduleCost({ machines, setups, jobs, objective }) {
  let minCost = Infinity;
  for (const sequences of generateArrangements(jobs, machines.length)) {
    const costTerms = sequences.flatMap((sequence, index) => {
      let { family } = machines[index];
      let endTime = 0;
      return sequence.map((job) => {
        const setup = setups.find(({ from, to }) => from === family && to === job.family)?.duration ?? 0;
        endTime = Math.max(endTime, job.release) + setup + (job.duration[machines[index].id] ?? job.duration);
        family = job.family;
        if (endTime > (machines[index].unavailable?.[0][0] ?? Infinity)) return Infinity;
        if (objective === "makespan") return endTime;
        return (
          job.weight * (objective === "weighted-flow-time" ? endTime - job.release : Math.max(0, endTime - job.due))
        );
      });
    });
    minCost = Math.min(minCost, objective === "makespan" ? Math.max(0, ...costTerms) : sum(costTerms, (term) => term));
  }
  return minCost;
}

/** Returns the minimum checker cost over all plans that serve every order, or Infinity if none is valid. */
export function findMinRoutingCost(scenario) {
  const units = scenario.vehicles.flatMap(({ id, count = 1 }) =>
    Array.from({ length: count }, (_, unit) => ({ vehicle: id, unit })),
  );
  let minCost = Infinity;
  for (const sequences of generateArrangements(scenario.orders, units.length)) {
    const gapCount = scenario.orders.length - sequences.filter((sequence) => sequence.length > 0).length;
    for (let reloadMask = 0; reloadMask < 2 ** gapCount; reloadMask++) {
      let gapIndex = 0;
      const trips = [];
      sequences.forEach((sequence, unitIndex) => {
        sequence.forEach(({ id }, stopIndex) => {
          if (stopIndex === 0 || (reloadMask >> gapIndex++) & 1) trips.push({ ...units[unitIndex], stops: [] });
          trips.at(-1).stops.push({ order: id });
        });
      });
      const { valid: isValid, cost } = check(scenario, { trips });
      if (isValid) minCost = Math.min(minCost, cost);
    }
  }
  return minCost;
}

/** Returns the ranking key of the best plan, over all subsets of the work items. */
export function findBestRankingKey(scenario) {
  const [field, findMinCost] =
    scenario.kind === "routing" ? ["orders", findMinRoutingCost] : ["jobs", findMinScheduleCost];
  const workItems = scenario[field];
  const subsets = Array.from({ length: 2 ** workItems.length }, (_, mask) => {
    const unservedItems = workItems.filter((_, index) => (mask >> index) & 1);
    return {
      servedItems: workItems.filter((item) => !unservedItems.includes(item)),
      key: { unservedWeight: sum(unservedItems, ({ weight = 1 }) => weight), unservedCount: unservedItems.length },
    };
  }).sort((first, second) => compareService(first.key, second.key));
  let bestKey;
  for (const { servedItems, key } of subsets) {
    if (bestKey !== undefined && compareService(key, bestKey) > 0) break;
    const candidate = { ...key, cost: findMinCost({ ...scenario, [field]: servedItems }) };
    if (candidate.cost < Infinity && (bestKey === undefined || compareRanking(candidate, bestKey) < 0))
      bestKey = candidate;
  }
  return bestKey;
}
