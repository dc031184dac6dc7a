import { InputError } from "../core/errors.js";
import { readBytes } from "../core/files.js";
import { isNeuralPlanner } from "../planners/neural/names.js";
import type { AnyScenario, Kind } from "../problems/scenario.js";
import { DOMAINS } from "./domains.js";

/** The fields of a scenario that determine which network a policy loads. */
export interface SiteType {
  readonly kind: AnyScenario["kind"];
  readonly objective?: string;
}

/** The Q-network of one kind, or the network of a neural planner. */
type NetworkType = Kind | "planner";

function getNetworkType(name: string, planner: string | undefined, site: SiteType): NetworkType | undefined {
  if (name === "reopt") return planner === undefined ? undefined : getNetworkType(planner, undefined, site);
  if (isNeuralPlanner(name)) return site.kind === "machines" ? undefined : "planner";
  const usesQNetwork =
    name === "qnet" || name === "solo" || (name === "lookahead" && site.objective === "weighted-flow-time");
  return usesQNetwork && site.kind !== "flowshop" ? site.kind : undefined;
}

async function readNetwork(path: string, type: NetworkType): Promise<unknown> {
  return type === "planner"
    ? (await import("../planners/neural/models.js")).readPlannerFile(path)
    : (await import("../nn/model-file.js")).readModel(path, DOMAINS[type]);
}

/**
 * Checks `model` before any run starts.
 * @param names the policies or planners that will run, each on all of `sites`.
 * @throws InputError unless the file holds a valid network that at least one of those runs loads.
 */
export async function validateModelOption(
  { model, planner }: { readonly model?: string; readonly planner?: string },
  names: readonly string[],
  sites: readonly SiteType[],
): Promise<void> {
  if (typeof model !== "string") return;
  const types = new Set(sites.flatMap((site) => names.flatMap((name) => getNetworkType(name, planner, site) ?? [])));
  if (types.size === 0) {
    await readBytes(model);
    throw new InputError(
      `would not be used by ${names.join(" or ")}; a model is for qnet, solo, attention, nlns, and lookahead on machines with the objective weighted-flow-time`,
      model,
    );
  }
  await Promise.any(types.values().map((type) => readNetwork(model, type))).catch(({ errors }: AggregateError) => {
    throw errors[0];
  });
}
