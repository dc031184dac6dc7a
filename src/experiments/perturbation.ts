import { z } from "zod";
import { DOMAINS } from "../agents/domains.js";
import { NO_FORECAST } from "../core/decision-process.js";
import { range, sum } from "../core/lists.js";
import { Random } from "../core/random.js";
import { createStrictSchema } from "../core/validation.js";
import {
  getWorkEntries,
  replaceWorkEntries,
  type Scenario,
  shiftRelease,
  type WorkEntry,
} from "../problems/scenario.js";
import type { EpisodeInput } from "../sim/stepped-episode.js";
import { type Perturbation, STRESS_FACTOR_NAMES, STRESS_FACTORS, type StressFactor } from "./factors.js";

const MAX_TIME_SCALE_SAMPLES = 200;
/** The mean duration of an outage, as a multiple of the scenario's time scale. */
const MEAN_OUTAGE_FACTOR = 2;
const SYNTHETIC_HISTORY_DAYS = 8;

export const perturbationSchema: z.ZodType<Perturbation> = createStrictSchema(
  Object.fromEntries(
    STRESS_FACTOR_NAMES.map((name) => [
      name,
      z.number().min(STRESS_FACTORS[name].levels[0]).max(STRESS_FACTORS[name].maxLevel).optional(),
    ]),
  ),
);

/**
 * Returns the scenario's time scale: the duration of a typical job, or of a typical leg from the depot plus its
 * service.
 */
export function computeTimeScale(scenario: Scenario): number {
  const domain = DOMAINS[scenario.kind];
  const state = domain.createState(scenario);
  for (const entry of getWorkEntries(scenario).slice(0, MAX_TIME_SCALE_SAMPLES))
    state.apply({ type: "arrived", at: 0, workItem: domain.createWorkItem(state, entry) });
  const decisionProcess = domain.createProcess(state);
  decisionProcess.load(state, NO_FORECAST);
  return decisionProcess.getTimeScale();
}

/** Returns the machines, or the vehicle units, with at most as many units per vehicle entry as there are orders. */
export function listResources(scenario: Scenario): { id: string; unit?: number }[] {
  if (scenario.kind === "machines") return scenario.machines.map(({ id }) => ({ id }));
  return scenario.vehicles.flatMap(({ id, count }) =>
    range(Math.min(count, scenario.orders.length)).map((unit) => ({ id, unit })),
  );
}

export const getLastRelease = (workItems: readonly WorkEntry[]) =>
  workItems.reduce((latestTime, { release }) => Math.max(latestTime, release), 0);

/**
 * Returns `instance` with `perturbation` applied, and the simulated `delay` of each decision. Each factor has its own
 * random stream, whose order is independent of the level, so all policies and levels share common random numbers.
 * @param drawKey identifies the scenario and repeat, and selects the random streams together with `seed`.
 */
export function perturbScenario(
  instance: EpisodeInput,
  perturbation: Perturbation,
  seed: number,
  drawKey: string,
): EpisodeInput & { readonly delay: number } {
  const { load = 1, bursts = 0, breakdowns = 0, noise = 0, cancellations = 0, forecast, delay = 0 } = perturbation;
  const baseWorkItems = getWorkEntries(instance.scenario);
  if (baseWorkItems.length === 0 || Object.keys(perturbation).length === 0) return { ...instance, delay: 0 };
  const createRandom = (factor: StressFactor, streamKey = "") => new Random(seed, `${factor}/${drawKey}/${streamKey}`);
  const timeScale = computeTimeScale(instance.scenario);
  const workItems = groupIntoBursts(
    increaseLoad(baseWorkItems, load, createRandom("load")),
    bursts,
    createRandom("bursts"),
  );
  const scenario = replaceWorkEntries(instance.scenario, workItems);
  const getDisruptedIds = (type: string) =>
    new Set(scenario.disruptions.flatMap((entry) => (entry.type === type ? [entry.id] : [])));
  const [cancelledIds, measuredIds] = [getDisruptedIds("cancel"), getDisruptedIds("actual")];
  const resources = listResources(scenario);
  // Outages are sampled up to an estimate of the latest completion time.
  const horizon = getLastRelease(workItems) + (2 * workItems.length * timeScale) / Math.max(1, resources.length);

  const addedDisruptions = [
    ...resources.flatMap((resource, index) =>
      sampleOutages(breakdowns, horizon, MEAN_OUTAGE_FACTOR * timeScale, createRandom("breakdowns", `${index}`)).map(
        (outage) => ({
          type: "down",
          ...resource,
          ...outage,
        }),
      ),
    ),
    ...sampleActuals(workItems, noise, timeScale, createRandom("noise")).filter(({ id }) => !measuredIds.has(id)),
    ...sampleCancellations(workItems, cancellations, timeScale, createRandom("cancellations")).filter(
      ({ id }) => !cancelledIds.has(id),
    ),
  ];
  return {
    scenario: { ...scenario, disruptions: [...scenario.disruptions, ...addedDisruptions] } as Scenario,
    history: forecast === undefined ? instance.history : biasHistory(instance, forecast, createRandom("forecast")),
    delay: delay * timeScale,
  };
}

/**
 * Multiplies the number of work items by `load`, by adding random copies with release times sampled from `workItems`.
 */
function increaseLoad(workItems: readonly WorkEntry[], load: number, random: Random): WorkEntry[] {
  const ids = new Set(workItems.map(({ id }) => id));
  const copies = range(Math.round((load - 1) * workItems.length)).map((index) => {
    const copy = shiftRelease(random.pick(workItems), random.pick(workItems).release);
    let id = `extra-${index + 1}`;
    while (ids.has(id)) id += "+";
    return { ...copy, id };
  });
  return [...workItems, ...copies];
}

/** Moves each release back to the start of its burst period, whose length is `fraction` of the last release time. */
function groupIntoBursts(workItems: readonly WorkEntry[], fraction: number, random: Random): readonly WorkEntry[] {
  const burstPeriod = fraction * getLastRelease(workItems);
  if (burstPeriod === 0) return workItems;
  const phase = random.real() * burstPeriod;
  return workItems.map((entry) =>
    shiftRelease(entry, Math.max(0, Math.floor((entry.release + phase) / burstPeriod) * burstPeriod - phase)),
  );
}

function sampleOutages(
  fraction: number,
  horizon: number,
  minMeanLength: number,
  random: Random,
): { at: number; until: number }[] {
  const outages: { at: number; until: number }[] = [];
  // The mean outage length grows with `horizon`, which bounds the expected number of outages by 1,000.
  const meanLength = Math.max(minMeanLength, horizon / 1000);
  for (let endTime = 0; fraction > 0;) {
    const startTime = endTime + (random.exponential() * meanLength * (1 - fraction)) / fraction;
    endTime = startTime + random.exponential() * meanLength;
    if (startTime > horizon) break;
    outages.push({ at: startTime, until: endTime });
  }
  return outages;
}

/**
 * Samples `actual` disruptions. Durations are multiplied by a log-normal factor with mean 1; travel delays are never
 * negative.
 */
function sampleActuals(workItems: readonly WorkEntry[], sigma: number, timeScale: number, random: Random) {
  const sampleMultiplier = () => Math.exp(sigma * random.normal() - sigma ** 2 / 2);
  return (sigma === 0 ? [] : workItems).map((entry) => {
    const { id } = entry;
    const multiplier = sampleMultiplier();
    if (!("duration" in entry))
      return {
        type: "actual",
        id,
        service: multiplier * entry.service,
        delay: (Math.max(0, sampleMultiplier() - 1) * timeScale) / 2,
      };
    const { duration } = entry;
    const scaleDurations = (durationsByMachine: Record<string, number>) =>
      Object.fromEntries(Object.entries(durationsByMachine).map(([machine, value]) => [machine, multiplier * value]));
    return {
      type: "actual",
      id,
      duration: typeof duration === "number" ? multiplier * duration : scaleDurations(duration),
    };
  });
}

function sampleCancellations(workItems: readonly WorkEntry[], fraction: number, timeScale: number, random: Random) {
  return workItems
    .map(({ id, release }) => ({ type: "cancel", id, at: release + random.exponential() * timeScale }))
    .filter(() => random.real() < fraction);
}

/**
 * Returns the history with `1 + level` times the work and delayed releases. An empty history is first replaced by days
 * resampled from the scenario, which are unbiased at level 0.
 */
function biasHistory({ scenario, history }: EpisodeInput, level: number, random: Random): WorkEntry[][] {
  const workItems = getWorkEntries(scenario);
  const days =
    history.length > 0
      ? history
      : range(SYNTHETIC_HISTORY_DAYS).map(() =>
          workItems.map(() => shiftRelease(random.pick(workItems), random.pick(workItems).release)),
        );
  const lag = (level * sum(days, getLastRelease)) / days.length / 10;
  return days.map((dayWorkItems) =>
    increaseLoad(dayWorkItems, 1 + level, random).map((entry) => shiftRelease(entry, entry.release + lag)),
  );
}
