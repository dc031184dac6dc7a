import { fileURLToPath } from "node:url";
import { InputError } from "../../core/errors.js";
import type { ChoiceLayout } from "../../graph/choices.js";
import { startBackend } from "../../nn/backend.js";
import type { BackendName } from "../../nn/backend-names.js";
import type { DesignName } from "../../nn/planning/architecture.js";
import { AttentionNetwork } from "../../nn/planning/attention-network.js";
import type { PlannerNetwork } from "../../nn/planning/network.js";
import {
  type LayoutResolver,
  type PlannerModel,
  type ProblemType,
  readPlannerModel,
} from "../../nn/planning/planner-file.js";
import { RepairNetwork } from "../../nn/planning/repair-network.js";
import { FLOWSHOP_LAYOUT } from "./flowshop/instance.js";
import type { NeuralSettings } from "./names.js";
import { REPAIR_LAYOUT } from "./nlns/repair.js";
import { LOCAL_TOUR_LAYOUT, PLAIN_TOUR_LAYOUT } from "./tours/augmentation.js";

const TOUR_LAYOUTS = { local: LOCAL_TOUR_LAYOUT, am: PLAIN_TOUR_LAYOUT, pomo: PLAIN_TOUR_LAYOUT };

/** For each problem type, the designs that support it (the default first) and their feature layouts. */
export const LAYOUTS: Readonly<Record<ProblemType, Partial<Record<DesignName, ChoiceLayout>>>> = {
  tsp: TOUR_LAYOUTS,
  cvrp: TOUR_LAYOUTS,
  flowshop: { matnet: FLOWSHOP_LAYOUT },
  nlns: { repair: REPAIR_LAYOUT },
};

const getLayout: LayoutResolver = (problemType, design) => LAYOUTS[problemType][design];

export const readPlannerFile = (path: string) => readPlannerModel(path, getLayout);

const getBundledModelPath = (problemType: ProblemType) =>
  fileURLToPath(new URL(`../../../models/${problemType}.safetensors`, import.meta.url));

export async function createPlannerNetwork(
  { architecture, weights }: PlannerModel,
  backend?: BackendName,
): Promise<PlannerNetwork> {
  return new (architecture.design === "repair" ? RepairNetwork : AttentionNetwork)(
    await startBackend(backend),
    architecture,
    weights,
  );
}

const loadNetwork = async (path: string, backend?: BackendName) => {
  const { model } = await readPlannerFile(path);
  return { problemType: model.problemType, network: await createPlannerNetwork(model, backend) };
};

/** Bundled networks are loaded once per problem type and back end, and are never disposed of. */
const bundledNetworkCache = new Map<string, ReturnType<typeof loadNetwork>>();

/** The networks of one run, by problem type: the `model` option's network if set, otherwise the bundled ones. */
export class NetworkSet {
  private constructor(
    private readonly networksByProblemType: ReadonlyMap<ProblemType, PlannerNetwork>,
    private readonly path: string | undefined,
  ) {}

  /**
   * Loads the networks for `problemTypes`.
   * @throws InputError if `model` was trained for none of `problemTypes`.
   */
  static async load(problemTypes: readonly ProblemType[], { model, backend }: NeuralSettings): Promise<NetworkSet> {
    const loadBundledNetwork = (problemType: ProblemType) => {
      const key = `${problemType}/${backend ?? "wasm"}`;
      if (!bundledNetworkCache.has(key))
        bundledNetworkCache.set(key, loadNetwork(getBundledModelPath(problemType), backend));
      return bundledNetworkCache.get(key) as ReturnType<typeof loadNetwork>;
    };
    const entries = await Promise.all(
      model === undefined ? problemTypes.map(loadBundledNetwork) : [loadNetwork(model, backend)],
    );
    const networkSet = new NetworkSet(
      new Map(entries.map(({ problemType, network }) => [problemType, network])),
      model,
    );
    if (problemTypes.some((problemType) => networkSet.has(problemType))) return networkSet;
    networkSet.dispose();
    throw networkSet.createMismatchError(problemTypes.join(" or "));
  }

  has(problemType: ProblemType): boolean {
    return this.networksByProblemType.has(problemType);
  }

  get(problemType: ProblemType): PlannerNetwork {
    const network = this.networksByProblemType.get(problemType);
    if (network === undefined) throw this.createMismatchError(problemType);
    return network;
  }

  dispose(): void {
    if (this.path !== undefined) for (const { parameters } of this.networksByProblemType.values()) parameters.dispose();
  }

  private createMismatchError(expectedType: string): InputError {
    return new InputError(
      `is a network for ${[...this.networksByProblemType.keys()]}; expected a network for ${expectedType}`,
      this.path,
    );
  }
}
