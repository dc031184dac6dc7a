import type { RuleParameters } from "../core/decision-process.js";
import { mean, range, sum } from "../core/lists.js";
import type { Random } from "../core/random.js";
import { type ScenarioPool, sumCostsBySource } from "./scenario-pool.js";

const POPULATION_SIZE = 24;
const PARENT_COUNT = 6;
export const SCENARIOS_PER_GENERATION = 320;
/**
 * The standard deviation of the mutation of each parameter's logarithm, annealed linearly from `initial` to `final`.
 */
const MUTATION_SIGMA = { initial: 0.35, final: 0.12 };

/**
 * Runs one generation of an evolution strategy on `ruleParameters`, and returns the new parameters. All candidates are
 * evaluated on the same scenarios, and are sampled in antithetic pairs, so that a parameter with no effect drifts
 * little.
 * @param progress the completed fraction of all generations.
 */
export async function runGeneration(
  ruleParameters: RuleParameters,
  pool: ScenarioPool,
  scenarioIndices: readonly number[],
  progress: number,
  random: Random,
): Promise<RuleParameters> {
  const mapParameters = (getValue: (name: string) => number) =>
    Object.fromEntries(Object.keys(ruleParameters).map((name) => [name, getValue(name)]));
  const sigma = MUTATION_SIGMA.initial + (MUTATION_SIGMA.final - MUTATION_SIGMA.initial) * progress;
  const candidates = range(POPULATION_SIZE / 2).flatMap(() => {
    const multipliers = mapParameters(() => Math.exp(sigma * random.normal()));
    return [
      mapParameters((name) => ruleParameters[name] * multipliers[name]),
      mapParameters((name) => ruleParameters[name] / multipliers[name]),
    ];
  });
  const costs = await pool.runTasks("evaluateRollouts", scenarioIndices, { candidates });
  const parents = candidates
    .map((candidate, index) => ({
      candidate,
      loss: sum([...sumCostsBySource(costs, index).values()], ({ total, share }) => share * Math.log(total || 1)),
    }))
    .sort((first, second) => first.loss - second.loss)
    .slice(0, PARENT_COUNT);
  // The parameters are rounded to float32, as in the checkpoint, so that a resumed run continues identically.
  return mapParameters((name) => Math.fround(Math.exp(mean(parents, ({ candidate }) => Math.log(candidate[name])))));
}
