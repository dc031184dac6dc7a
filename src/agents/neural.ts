import { InputError } from "../core/errors.js";
import type { NetworkSet } from "../planners/neural/models.js";
import type { NeuralPlanner, NeuralSettings } from "../planners/neural/names.js";
import type { ShardingSettings } from "../planners/neural/sharding/strategy.js";
import { checkProblemSupported } from "../planners/neural/tours/limits.js";
import type { RoutingScenario } from "../problems/routing/schema.js";
import { toRoutingProblem } from "./fleet.js";
import type { RoutePlanner } from "./reopt.js";

/** Imports TensorFlow.js lazily, on the first call. */
export async function loadNetworks(
  planner: NeuralPlanner,
  kind: "routing" | "flowshop",
  settings: NeuralSettings,
): Promise<NetworkSet> {
  const { NetworkSet } = await import("../planners/neural/models.js");
  return NetworkSet.load(kind === "flowshop" ? [kind] : planner === "nlns" ? [planner] : ["tsp", "cvrp"], settings);
}

export function checkDecodeOption(planner: string | undefined, { decode }: NeuralSettings): void {
  if (decode !== undefined && planner !== "attention") throw new InputError("decode is for the planner attention");
}

/** Returns a neural `RoutePlanner` for `reopt`. Unsupported scenario features are rejected here, before the run. */
export async function createNeuralRoutePlanner(
  planner: NeuralPlanner,
  scenario: RoutingScenario,
  settings: ShardingSettings,
) {
  checkProblemSupported(planner, toRoutingProblem(scenario));
  const [networks, { planRoutes }] = await Promise.all([
    loadNetworks(planner, "routing", settings),
    import("../planners/neural/routing.js"),
  ]);
  const planProblem: RoutePlanner = async (problem, { budget, random }) => {
    const [routingPlan] = await planRoutes(planner, [{ problem, budget, random }], { ...settings, networks });
    return routingPlan;
  };
  return { plan: planProblem, release: () => networks.dispose() };
}
