import type { Shop } from "../../problems/flowshop/shop.js";
import type { SearchMethod } from "./engine.js";
import { FlowshopAnnealing, type FlowshopPlan } from "./flowshop/annealing.js";
import { BlockAnnealing } from "./machines/block-annealing.js";
import type { MachinesPlan, MachinesProblem } from "./machines/problem.js";
import { createTripCrossover } from "./routing/crossover.js";
import { decomposeByRegion } from "./routing/decomposition.js";
import type { RoutingPlan, RoutingProblem } from "./routing/problem.js";
import { RuinAndRecreate } from "./routing/ruin-and-recreate.js";
import { ChainedLinKernighan, isSymmetricTsp } from "./tour/chained-lin-kernighan.js";

export const machinesSearch: SearchMethod<MachinesProblem, MachinesPlan> = {
  name: "machines",
  workUnitsPerMs: 400,
  getSize: ({ jobs }) => jobs.length,
  createEngine: (problem, initialPlan, budget) => new BlockAnnealing(problem, initialPlan, budget),
};

export const flowshopSearch: SearchMethod<Shop, FlowshopPlan> = {
  name: "flowshop",
  workUnitsPerMs: 3000,
  getSize: ({ jobCount, stageCount }) => jobCount * stageCount,
  createEngine: (shop, initialPlan) => new FlowshopAnnealing(shop, initialPlan),
};

export const routingSearch: SearchMethod<RoutingProblem, RoutingPlan> = {
  name: "routing",
  workUnitsPerMs: 300,
  getSize: ({ orders }) => orders.length,
  createEngine: (problem, initialPlan, budget, random) =>
    isSymmetricTsp(problem)
      ? new ChainedLinKernighan(problem, initialPlan, budget)
      : new RuinAndRecreate(problem, initialPlan, budget, random),
  createCrossover: createTripCrossover,
  decompose: decomposeByRegion,
};
