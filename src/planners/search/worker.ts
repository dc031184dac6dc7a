import { Budget } from "../../core/budget.js";
import { Random } from "../../core/random.js";
import type { CoolingSegment, RankedPlan, SearchMethod } from "./engine.js";
import { flowshopSearch, machinesSearch, routingSearch } from "./methods.js";

/** A search task that depends only on these fields, so it can run on any thread. */
export interface Shard<Problem = unknown, Plan = RankedPlan> {
  readonly method: string;
  readonly problem: Problem;
  readonly initialPlan: Plan | undefined;
  readonly segment: CoolingSegment;
  readonly seed: number;
}

const SEARCH_METHODS: readonly SearchMethod<unknown, RankedPlan>[] = [flowshopSearch, machinesSearch, routingSearch];

/** Runs `shards` sequentially and returns their plans. Shards with a deadline divide the remaining time evenly. */
export default function runShards(shards: readonly Shard[]): RankedPlan[] {
  return shards.map(({ method: name, problem, initialPlan, segment, seed }, index) => {
    const method = SEARCH_METHODS.find((candidate) => candidate.name === name) as SearchMethod<unknown, RankedPlan>;
    const budget = new Budget(segment.deadlineMs < Infinity ? Infinity : segment.workUnits, segment.deadlineMs).share(
      1 / (shards.length - index),
    );
    const random = new Random(seed);
    const engine = method.createEngine(problem, initialPlan, budget, random);
    engine.anneal({ ...segment, deadlineMs: budget.deadlineMs }, random);
    return engine.getBestPlan();
  });
}
