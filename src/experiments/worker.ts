import { Console } from "node:console";
import { workerData } from "piscina";
import type { SiteType } from "../agents/model-option.js";
import { checkPolicyName, isRule, type PolicyName } from "../agents/policies.js";
import { InputError, PolicyError } from "../core/errors.js";
import { sum } from "../core/lists.js";
import { checkHistory } from "../formats/history.js";
import { type JsonDocument, mapCollectingErrors, parseDocument } from "../formats/json.js";
import { getWorkEntries, parseOnlineScenario, type Scenario } from "../problems/scenario.js";
import { Episode } from "../sim/episode.js";
import { runEpisode, type SimulateOptions } from "../sim/simulate.js";
import { solveScenario } from "../sim/solve.js";
import type { EpisodeInput } from "../sim/stepped-episode.js";
import { perturbScenario } from "./perturbation.js";
import { HINDSIGHT, type Outcome, type Subject, type Trial } from "./trial.js";

/** The search budget of a hindsight plan, in work units: per job or order, and the maximum in total. */
const HINDSIGHT_WORK_UNITS = { perItem: 150, max: 2_000_000 };

/** The settings and history that all trials of a campaign share. */
export interface WorkerData {
  readonly options: Omit<SimulateOptions, "policy" | "history" | "arrivals"> & { readonly seed: number };
  readonly history: readonly JsonDocument[];
}

/** Structured cloning drops an error's class, so an InputError crosses threads as its message. */
export type Reply<Value> = { readonly value: Value } | { readonly inputError: string };

const { options, history }: WorkerData = workerData;
// Redirects the console to standard error, so that the log output of a custom policy does not mix with the results.
globalThis.console = new Console(process.stderr);

async function createReply<Value>(task: () => Value | Promise<Value>): Promise<Reply<Value>> {
  try {
    return { value: await task() };
  } catch (error) {
    if (error instanceof InputError) return { inputError: error.message };
    throw error;
  }
}

function parseSubject(subject: Subject): Scenario {
  return parseOnlineScenario(("text" in subject ? parseDocument(subject) : subject).value, subject.source);
}

/** Validates the subjects, and that each policy supports their kinds. Returns each subject's site type. */
export function validateSubjects({
  subjects,
  policies,
}: {
  subjects: readonly Subject[];
  policies: readonly string[];
}) {
  return createReply(() => {
    const scenarios = mapCollectingErrors(subjects, parseSubject);
    for (const { kind } of scenarios) for (const policy of policies) checkPolicyName(kind, policy);
    checkHistory(subjects[0].history ?? history, scenarios[0]);
    return scenarios.map(
      (scenario): SiteType => ({
        kind: scenario.kind,
        objective: scenario.kind === "machines" ? scenario.objective : undefined,
      }),
    );
  });
}

/**
 * Runs `trials` in order. `eventCounter` is incremented at each simulation event, so that the watchdog can detect a
 * hung module.
 */
export function runTrials({ trials, eventCounter }: { trials: readonly Trial[]; eventCounter?: Int32Array }) {
  return createReply(async () => {
    const outcomes: Outcome[] = [];
    let lastParsed: { subject: Subject; scenario: Scenario } | undefined;
    for (const trial of trials) {
      const { subject, policy } = trial;
      if (lastParsed?.subject !== subject) lastParsed = { subject, scenario: parseSubject(subject) };
      const { scenario } = lastParsed;
      const needsHistory = !isRule(policy) && policy !== HINDSIGHT;
      const instance = { scenario, history: needsHistory ? checkHistory(subject.history ?? history, scenario) : [] };
      outcomes.push({ name: scenario.name, ...(await computeOutcome(trial, instance, eventCounter)) });
    }
    return outcomes;
  });
}

async function computeOutcome(
  { index, repeat, perturbation, policy }: Trial,
  baseInstance: EpisodeInput,
  eventCounter?: Int32Array,
): Promise<Outcome> {
  const instance = perturbScenario(baseInstance, perturbation, options.seed, `${index}/${repeat}`);
  // The clock is removed, since formatting dates is slow and no metric needs them.
  const scenario = { ...instance.scenario, clock: undefined };
  const settings = { ...options, seed: options.seed + repeat, threads: 1 };
  try {
    const { kind, cost, metrics, timing, decidedBy } = await (policy === HINDSIGHT
      ? solveScenario(scenario, {
          seed: settings.seed,
          threads: 1,
          work: Math.min(HINDSIGHT_WORK_UNITS.max, HINDSIGHT_WORK_UNITS.perItem * getWorkEntries(scenario).length),
        })
      : runEpisode(
          new Episode(scenario, eventCounter && (() => Atomics.add(eventCounter, 0, 1))),
          {
            ...settings,
            policy: policy as PolicyName,
            ...(policy !== "reopt" && { planner: undefined, decode: undefined }),
            delay: instance.delay,
          },
          instance.history,
        ));
    const { served, unserved, unservedWeight, late, totalLateness, maxWaiting } = metrics;
    return {
      kind,
      cost,
      served,
      unserved,
      unservedWeight,
      totalWeight: sum(getWorkEntries(scenario), ({ weight }) => weight),
      missedWindows: "missedWindows" in metrics ? metrics.missedWindows : 0,
      late,
      totalLateness,
      maxWaiting,
      timing,
      ...(decidedBy && { decidedBy }),
    };
  } catch (error) {
    if (error instanceof InputError) throw error;
    return {
      failure: { kind: error instanceof PolicyError ? error.failure : "crashed", message: (error as Error).message },
    };
  }
}
