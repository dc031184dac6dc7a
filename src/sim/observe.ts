import { filter, Observable, ReplaySubject, share, tap } from "rxjs";
import type { MachinesResult, MachinesScenarioInput } from "../problems/machines/schema.js";
import type { RoutingResult, RoutingScenarioInput } from "../problems/routing/schema.js";
import { parseOnlineScenario, type Result, type ScenarioInput } from "../problems/scenario.js";
import { type Decision, Episode, type TraceEvent } from "./episode.js";
import { type MachinesOptions, type RoutingOptions, runSimulation, type SimulateOptions } from "./simulate.js";

/**
 * Three observables of one run. The run starts on the first subscription, and later subscribers receive a replay. It
 * stops early if the last subscriber unsubscribes, and the next subscription then restarts it.
 */
export interface Simulation<RunResult extends Result> {
  /** Emits all events, in order. */
  readonly trace: Observable<TraceEvent>;
  /** Emits the `dispatched` events of `trace`. */
  readonly decisions: Observable<Decision>;
  /** Emits the result once, at the end of the run. */
  readonly result: Observable<RunResult>;
}

/**
 * Like `simulate` for a machines scenario, but returns observables.
 * @throws InputError for an invalid scenario.
 */
export function observe(scenario: MachinesScenarioInput, options?: MachinesOptions): Simulation<MachinesResult>;
/**
 * Like `simulate` for a routing scenario, but returns observables.
 * @throws InputError for an invalid scenario.
 */
export function observe(scenario: RoutingScenarioInput, options?: RoutingOptions): Simulation<RoutingResult>;
/**
 * Like `simulate`, but returns observables.
 * @throws InputError for an invalid scenario.
 */
export function observe(scenario: ScenarioInput, options?: SimulateOptions): Simulation<Result>;
export function observe(input: ScenarioInput, options: SimulateOptions = {}): Simulation<Result> {
  const scenario = parseOnlineScenario(input);
  let hasLostArrivals = false;
  const arrivals = options.arrivals?.pipe(tap({ unsubscribe: () => (hasLostArrivals = true) }), shareWithReplay());
  const run = new Observable<TraceEvent | Result>((subscriber) => {
    if (hasLostArrivals)
      throw new Error(
        "the run was stopped when its last subscription ended, before `arrivals` had completed; call observe again",
      );
    const episode = new Episode(scenario, (event) => subscriber.next(event));
    runSimulation(episode, { ...options, arrivals }).then(
      (result) => {
        subscriber.next(result);
        subscriber.complete();
      },
      (error) => subscriber.error(error),
    );
    return () => episode.stop();
  }).pipe(shareWithReplay());
  const trace = run.pipe(filter((item) => "type" in item));
  return {
    trace,
    decisions: trace.pipe(filter((event) => event.type === "dispatched")),
    result: run.pipe(filter((item) => "cost" in item)),
  };
}

/** Subscribes to the source once and replays it, with its end or error. An unfinished source is released with its last subscriber. */
function shareWithReplay<Value>() {
  return share<Value>({ connector: () => new ReplaySubject(), resetOnComplete: false, resetOnError: false });
}
