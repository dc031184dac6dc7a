import { loadNetworks } from "../agents/neural.js";
import { Budget, getClockMs } from "../core/budget.js";
import { sum } from "../core/lists.js";
import { Random } from "../core/random.js";
import type { NeuralPlanner } from "../planners/neural/names.js";
import { getNeuralPool, selectStrategy } from "../planners/neural/sharding/strategy.js";
import { MIN_PARALLEL_MS } from "../planners/worker-pool.js";
import type { FlowshopScenario } from "../problems/flowshop/schema.js";
import { createShop } from "../problems/flowshop/shop.js";
import type { AnyResult, AnyScenario, Scenario } from "../problems/scenario.js";
import { createFlowshopResult } from "./flowshop.js";
import { buildHindsightRouting } from "./hindsight.js";
import { OfflineEpisode } from "./offline-episode.js";
import type { SolveSettings } from "./options.js";
import { getTimingSince } from "./results.js";

/** Bounds the memory of a batch's distance matrices and augmentations. */
const BATCH_LIMITS = { scenarioCount: 256, pairCount: 3_000_000 };

export function takeBatch(scenarios: readonly AnyScenario[], startIndex: number): AnyScenario[] {
  const batch: AnyScenario[] = [];
  for (let pairCount = 0; pairCount < BATCH_LIMITS.pairCount && batch.length < BATCH_LIMITS.scenarioCount;) {
    const scenario = scenarios[startIndex + batch.length];
    if (scenario?.kind !== scenarios[startIndex].kind) break;
    batch.push(scenario);
    pairCount += (scenario.kind === "routing" ? scenario.orders : scenario.jobs).length ** 2;
  }
  return batch;
}

/** Starts the workers if the batch will use them, so that they load TensorFlow.js while this thread does. */
async function startWorkers(planner: NeuralPlanner, scenarios: readonly AnyScenario[], settings: SolveSettings) {
  const sizes = scenarios.map((scenario) =>
    scenario.kind === "routing"
      ? scenario.orders.length
      : scenario.jobs.length * (scenario as FlowshopScenario).stages.length,
  );
  const isCounted = settings.work !== undefined;
  const hasTime = isCounted || settings.timeMs * scenarios.length >= MIN_PARALLEL_MS;
  if (hasTime && selectStrategy(planner, sizes, isCounted, settings)) await getNeuralPool(settings.threads).spawned;
}

/** Solves a batch with a neural planner. All `scenarios` must have the same kind. */
export async function solveByNetwork(
  planner: NeuralPlanner,
  scenarios: readonly AnyScenario[],
  settings: SolveSettings,
): Promise<AnyResult[]> {
  const kind = scenarios[0].kind === "flowshop" ? "flowshop" : "routing";
  await startWorkers(planner, scenarios, settings);
  const [networks, { planRoutes }, { planFlowshops }] = await Promise.all([
    loadNetworks(planner, kind, settings),
    import("../planners/neural/routing.js"),
    import("../planners/neural/flowshop/plan.js"),
  ]);
  const startMs = getClockMs();
  const options = { ...settings, networks };
  const createRequest = <Problem>(problem: Problem, reservedMs: number) => ({
    problem,
    budget: Budget.fromLimit({ work: settings.work, timeMs: settings.timeMs * scenarios.length - reservedMs }, startMs),
    random: new Random(settings.seed, "policy"),
  });
  try {
    if (kind === "flowshop") {
      const shops = (scenarios as FlowshopScenario[]).map(createShop);
      const plans = await planFlowshops(
        shops.map((shop) => createRequest(shop, 1)),
        options,
      );
      const timing = getTimingSince(startMs, shops.length);
      return await Promise.all(
        shops.map((shop, index) =>
          createFlowshopResult(scenarios[index] as FlowshopScenario, shop, plans[index], settings, timing),
        ),
      );
    }
    const offlineEpisodes = scenarios.map((scenario) => new OfflineEpisode(scenario as Scenario, settings));
    const tasks = offlineEpisodes.map(({ episode }) => buildHindsightRouting(episode));
    const reservedMs = sum(offlineEpisodes, (offlineEpisode) => offlineEpisode.estimatedRunMs);
    const plans = await planRoutes(
      planner,
      tasks.map(({ problem }) => createRequest(problem, reservedMs)),
      options,
    );
    for (const [index, offlineEpisode] of offlineEpisodes.entries())
      await offlineEpisode.executePlan(tasks[index].createExecution(plans[index]));
    const timing = getTimingSince(startMs, offlineEpisodes.length);
    return await Promise.all(offlineEpisodes.map((offlineEpisode) => offlineEpisode.createResult(timing)));
  } finally {
    networks.dispose();
  }
}
