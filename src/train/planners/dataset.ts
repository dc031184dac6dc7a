import { toRoutingProblem } from "../../agents/fleet.js";
import { checkPlannerName } from "../../agents/policies.js";
import { Budget } from "../../core/budget.js";
import { InputError, quoteValue } from "../../core/errors.js";
import { Random } from "../../core/random.js";
import { isFilePath, readScenarios } from "../../formats/read-scenarios.js";
import type { DesignName } from "../../nn/planning/architecture.js";
import type { ProblemType } from "../../nn/planning/planner-file.js";
import type { ImitationInstance } from "../../planners/neural/contracts.js";
import { FlowshopInstance } from "../../planners/neural/flowshop/instance.js";
import { RepairInstance } from "../../planners/neural/nlns/instance.js";
import { TourInstance } from "../../planners/neural/tours/instance.js";
import { checkProblemSupported } from "../../planners/neural/tours/limits.js";
import { ProblemData } from "../../planners/neural/tours/problem-data.js";
import { flowshopSearch, routingSearch } from "../../planners/search/methods.js";
import { runSearch } from "../../planners/search/search.js";
import { createShop } from "../../problems/flowshop/shop.js";
import { generate } from "../../problems/generate.js";
import type { RoutingScenario } from "../../problems/routing/schema.js";
import { type AnyScenario, parseScenario } from "../../problems/scenario.js";
import { splitHeldOut } from "../dataset.js";
import type { PlannerTrainingConfig } from "./config.js";

/** A plan from `search`: the nodes of each trip, or the jobs of each machine. */
export type Label = readonly (readonly number[])[];

/** The work units of `search` per order or job. They give a cost within about 1% of its best. */
const LABEL_WORK_UNITS: Readonly<Record<ProblemType, number>> = { tsp: 10, cvrp: 150, nlns: 150, flowshop: 2000 };

const MIN_ITEM_COUNT = 3;

type ScenarioSource = (index: number, isHeldOut: boolean) => AnyScenario;

/**
 * The instances of a training configuration. Each is determined by its index: non-negative for training, negative for
 * held-out.
 */
export class Dataset {
  readonly problemType: ProblemType;

  private constructor(
    private readonly config: PlannerTrainingConfig,
    private readonly sources: readonly ScenarioSource[],
  ) {
    const problemTypes = new Set(
      sources.map((_, sourceIndex) => this.getProblemType(this.getScenario(-1 - sourceIndex))),
    );
    if (problemTypes.size > 1)
      throw new InputError(
        `a network supports one problem type, but the sources mix ${[...problemTypes].join(" and ")}`,
      );
    [this.problemType] = problemTypes;
  }

  static async open(config: PlannerTrainingConfig): Promise<Dataset> {
    const sources = config.days.map(async (name): Promise<ScenarioSource> => {
      if (!isFilePath(name))
        return (index, isHeldOut) => parseScenario(generate(name, config.seed, isHeldOut ? -1 - index : index));
      const splits = splitHeldOut(
        (await readScenarios(name)).map(({ scenario }) => scenario),
        name,
        "scenarios",
      );
      return (index, isHeldOut) =>
        splits[+isHeldOut][Math.floor(index / config.days.length) % splits[+isHeldOut].length];
    });
    return new Dataset(config, await Promise.all(sources));
  }

  getSourceIndex(datasetIndex: number): number {
    return (datasetIndex < 0 ? -1 - datasetIndex : datasetIndex) % this.sources.length;
  }

  /** True for imitation, and for NLNS with any method, since it needs a plan to destroy. */
  get needsLabels(): boolean {
    return this.config.method === "imitation" || this.problemType === "nlns";
  }

  async computeLabel(datasetIndex: number): Promise<Label> {
    const scenario = this.getScenario(datasetIndex);
    const itemCount =
      scenario.kind === "routing" ? scenario.orders.length + +(this.problemType === "tsp") : scenario.jobs.length;
    const workUnits = this.config.labelWork ?? LABEL_WORK_UNITS[this.problemType] * itemCount;
    const options = { budget: Budget.fromLimit({ work: workUnits }), random: new Random(1, "policy"), threads: 1 };
    if (scenario.kind === "flowshop") return (await runSearch(flowshopSearch, createShop(scenario), options)).sequences;
    const { tours } = await runSearch(routingSearch, toRoutingProblem(scenario as RoutingScenario), options);
    return tours.flatMap(({ trips }) => trips.map((trip) => trip.map((orderIndex) => orderIndex + 1)));
  }

  createInstance(datasetIndex: number, design: DesignName, label: Label | undefined): ImitationInstance<Label> {
    const scenario = this.getScenario(datasetIndex);
    if (scenario.kind === "flowshop") return new FlowshopInstance(createShop(scenario));
    const problemData = new ProblemData(toRoutingProblem(scenario as RoutingScenario));
    if (this.problemType === "nlns") return new RepairInstance(problemData, label as Label);
    return new TourInstance(problemData, this.problemType === "tsp", design === "local");
  }

  private getScenario(datasetIndex: number): AnyScenario {
    const { planner, days: sourceNames } = this.config;
    const sourceIndex = this.getSourceIndex(datasetIndex);
    const scenario = this.sources[sourceIndex](datasetIndex < 0 ? -1 - datasetIndex : datasetIndex, datasetIndex < 0);
    checkPlannerName(scenario.kind, planner);
    if ((scenario.kind === "routing" ? scenario.orders : scenario.jobs).length < MIN_ITEM_COUNT)
      throw new InputError(
        `a training instance needs at least ${MIN_ITEM_COUNT} jobs or orders`,
        sourceNames[sourceIndex],
      );
    if (scenario.kind !== "routing") return scenario;
    const problem = toRoutingProblem(scenario);
    checkProblemSupported(planner, problem, sourceNames[sourceIndex]);
    const oversizedOrder = problem.orders.find(({ demand }) => demand > (problem.pools[0]?.capacity ?? -1));
    if (oversizedOrder)
      throw new InputError(
        `order ${quoteValue(oversizedOrder.id)}: demand ${oversizedOrder.demand} exceeds the capacity of every vehicle`,
        sourceNames[sourceIndex],
      );
    return scenario;
  }

  private getProblemType(scenario: AnyScenario): ProblemType {
    const { planner } = this.config;
    if (scenario.kind === "flowshop") return "flowshop";
    if (planner === "nlns") return "nlns";
    return new ProblemData(toRoutingProblem(scenario as RoutingScenario)).isSingleTour ? "tsp" : "cvrp";
  }
}
