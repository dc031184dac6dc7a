export type { MachinesPolicy, RoutingPolicy } from "./agents/domains.js";
export { type PlannerName, POLICY_NAMES, type PolicyName } from "./agents/policies.js";
export type { Forecast, PolicyContext, Wait } from "./core/contracts.js";
export { type Fault, InputError, PolicyError } from "./core/errors.js";
export type { CompareOptions } from "./experiments/compare.js";
export type { Comparison, PolicySummary } from "./experiments/comparison.js";
export { compare, stress } from "./experiments/lazy.js";
export type { Pair } from "./experiments/pair.js";
export type { StressOptions, StressReport } from "./experiments/stress.js";
export type { Run } from "./experiments/trial.js";
export type { Imported } from "./formats/import/import-run.js";
export { importMachines, importRouting } from "./formats/import/lazy.js";
export type { MachinesImport } from "./formats/import/machines.js";
export type { RoutingImport } from "./formats/import/routing.js";
export type { ImportMap } from "./formats/import/settings.js";
export { readScenarios } from "./formats/read-scenarios.js";
export { formatSolution } from "./formats/solution.js";
export { serve } from "./live/lazy.js";
export type { ServeOptions, Service } from "./live/serve.js";
export type { DecodeName } from "./planners/neural/names.js";
export type { Verdict, Violation } from "./problems/checker/audit.js";
export { check } from "./problems/checker/check.js";
export type { FlowshopResult, FlowshopScenarioInput } from "./problems/flowshop/schema.js";
export { generate } from "./problems/generate.js";
export type { JobInput, MachinesResult, MachinesScenarioInput } from "./problems/machines/schema.js";
export type { Job } from "./problems/machines/site.js";
export type { Assignment, Machine, MachinesState } from "./problems/machines/state.js";
export type { OrderInput, RoutingResult, RoutingScenarioInput } from "./problems/routing/schema.js";
export type { Order } from "./problems/routing/site.js";
export type { RoutingState, Sortie } from "./problems/routing/state.js";
export type { Vehicle } from "./problems/routing/vehicle.js";
export {
  type AnyResult,
  type AnyScenario,
  parseScenario,
  type Result,
  type Scenario,
  type ScenarioInput,
} from "./problems/scenario.js";
export { Environment, type EnvironmentOptions, type Observation, type Step } from "./sim/environment.js";
export type { Decision, TraceEvent } from "./sim/episode.js";
export { observe, type Simulation } from "./sim/observe.js";
export { type SimulateOptions, simulate } from "./sim/simulate.js";
export { type SolveOptions, solve, solveBatch } from "./sim/solve.js";
export { TrainingError } from "./train/errors.js";
export type { CurvePoint, TrainOptions, TrainProgress, TrainResult } from "./train/options.js";
export { train } from "./train/train.js";
