import { mean, minBy, range } from "../core/lists.js";
import type { Random } from "../core/random.js";
import { compareService } from "../core/ranking.js";
import {
  createScenarioVariant,
  getWorkEntries,
  type Scenario,
  shiftRelease,
  type WorkEntry,
} from "../problems/scenario.js";
import type { Campaign } from "./campaign.js";
import { computeTimeScale, getLastRelease, listResources } from "./perturbation.js";
import { getMetricsKey, isCompleted, type Outcome, type RunMetrics } from "./trial.js";
import { getLatenessUnit } from "./verdict.js";

export const MEASURES = ["cost", "maxWaiting"] as const;
export type Measure = (typeof MEASURES)[number];

const GENERATION_COUNT = 14;
const OFFSPRING_COUNT = 12;
const ITEM_COUNT_LIMITS = { min: 14, max: 48 };
const TARGET_ITEM_COUNT = 10;
/**
 * Above `TARGET_ITEM_COUNT` items, shrinking continues while the ratio is at least `MIN_RATIO`. At or below it, an item
 * is removed only if this fraction of the peak fitness remains.
 */
const MIN_RETAINED_FITNESS = 0.9;
/** The minimum ratio that is reported as a weakness. */
const MIN_RATIO = 1.02;
/** Fitness scales: a failure ranks above unserved work, which ranks above any ratio. */
const FAILURE_FITNESS = 1e9;
const UNSERVED_FITNESS = 1e6;

/** The approximate number of runs in one search, for progress reporting. */
export const RUNS_PER_SEARCH = 2 * ((GENERATION_COUNT + 1) * OFFSPRING_COUNT + 100);

/** A small scenario on which `policy` is worse than `rival` in `measure`. */
export interface Weakness {
  readonly policy: string;
  readonly rival: string;
  readonly measure: Measure;
  /**
   * The policy's measure divided by the rival's, with an offset added to both to keep the ratio finite. Null if the
   * policy failed.
   */
  readonly ratio: number | null;
  readonly outcome: Outcome;
  readonly rivalOutcome: Outcome;
  readonly scenario: Scenario;
}

interface Candidate extends Pick<Weakness, "ratio" | "outcome" | "rivalOutcome" | "scenario"> {
  /** 0 if the policy and the rival are equal; higher if the policy is worse. */
  readonly fitness: number;
}

/**
 * An evolutionary search for a worst-case scenario. It uses only work items of `baseScenario`, so that its results are
 * realistic.
 */
export class Adversary {
  private readonly workItemPool: readonly WorkEntry[];
  private readonly timeScale: number;
  private readonly maxItemCount: number;
  private readonly ratioOffset: number;
  private readonly meanWeight: number;

  constructor(
    private readonly baseScenario: Scenario,
    private readonly campaign: Campaign,
    private readonly searchTarget: Pick<Weakness, "policy" | "rival" | "measure">,
    private readonly random: Random,
  ) {
    this.workItemPool = getWorkEntries(baseScenario).toSorted((first, second) => first.release - second.release);
    this.timeScale = computeTimeScale(baseScenario);
    this.maxItemCount = Math.max(
      ITEM_COUNT_LIMITS.min,
      Math.min(ITEM_COUNT_LIMITS.max, 3 * listResources(baseScenario).length),
    );
    // Without the offset, the search would converge to scenarios on which the rival's measure is near 0.
    this.ratioOffset = searchTarget.measure === "cost" ? getLatenessUnit(baseScenario) : this.timeScale;
    this.meanWeight = mean(this.workItemPool, ({ weight }) => weight) || 1;
  }

  /** Returns the worst scenario found, after shrinking, or undefined if none reaches `MIN_RATIO`. */
  async search(): Promise<Weakness | undefined> {
    if (this.workItemPool.length === 0) return undefined;
    let worstCandidate = await this.findWorstCandidate(range(OFFSPRING_COUNT).map(() => this.sampleSegment()));
    for (let generation = 0; generation < GENERATION_COUNT && worstCandidate.fitness < FAILURE_FITNESS; generation++) {
      const parent = getWorkEntries(worstCandidate.scenario);
      const child = await this.findWorstCandidate(range(OFFSPRING_COUNT).map(() => this.mutateWorkItems(parent)));
      if (child.fitness >= worstCandidate.fitness) worstCandidate = child;
    }
    if (worstCandidate.fitness < MIN_RATIO - 1) return undefined;
    const { fitness: _, ...weakness } = await this.shrinkCandidate(worstCandidate);
    return { ...this.searchTarget, ...weakness };
  }

  private async shrinkCandidate(initialCandidate: Candidate): Promise<Candidate> {
    let currentCandidate = initialCandidate;
    let peakFitness = initialCandidate.fitness;
    for (
      let workItems = getWorkEntries(currentCandidate.scenario);
      workItems.length > 1;
      workItems = getWorkEntries(currentCandidate.scenario)
    ) {
      const smallerCandidate = await this.findWorstCandidate(
        workItems.map((removedEntry) => workItems.filter((entry) => entry !== removedEntry)),
      );
      const minFitness =
        workItems.length > TARGET_ITEM_COUNT
          ? MIN_RATIO - 1
          : Math.min(
              MIN_RETAINED_FITNESS * peakFitness,
              peakFitness >= FAILURE_FITNESS ? FAILURE_FITNESS : UNSERVED_FITNESS,
            );
      if (smallerCandidate.fitness < minFitness) break;
      peakFitness =
        workItems.length > TARGET_ITEM_COUNT
          ? smallerCandidate.fitness
          : Math.max(peakFitness, smallerCandidate.fitness);
      currentCandidate = smallerCandidate;
    }
    return currentCandidate;
  }

  private async findWorstCandidate(workItemLists: readonly (readonly WorkEntry[])[]): Promise<Candidate> {
    const { policy, rival, measure } = this.searchTarget;
    const scenarios = workItemLists.map((workItems) => ({
      ...createScenarioVariant(this.baseScenario, workItems),
      name: undefined,
    }));
    const trials = scenarios.flatMap((scenario) => {
      const subject = { source: "a variant of the scenario", value: scenario };
      return [policy, rival].map((name) => ({ subject, index: 0, repeat: 0, perturbation: {}, policy: name }));
    });
    const outcomes = await this.campaign.run(trials);
    const candidates = scenarios.map((scenario, index) => {
      const [outcome, rivalOutcome] = outcomes.slice(2 * index);
      const evaluation = { scenario, outcome, rivalOutcome, ratio: null };
      if (!isCompleted(rivalOutcome)) return { ...evaluation, fitness: 0 };
      if (!isCompleted(outcome))
        return { ...evaluation, fitness: outcome.failure.kind === "skipped" ? 0 : FAILURE_FITNESS };
      const getOffsetMeasure = (metrics: RunMetrics) => metrics[measure] + this.ratioOffset;
      const ratio = getOffsetMeasure(rivalOutcome) > 0 ? getOffsetMeasure(outcome) / getOffsetMeasure(rivalOutcome) : 1;
      const serviceOrder = Math.sign(compareService(getMetricsKey(outcome), getMetricsKey(rivalOutcome)));
      const extraUnserved = Math.max(1, (outcome.unservedWeight - rivalOutcome.unservedWeight) / this.meanWeight);
      const fitness =
        serviceOrder === 0
          ? Math.min(ratio - 1, UNSERVED_FITNESS / 2)
          : serviceOrder * Math.min(extraUnserved * UNSERVED_FITNESS, FAILURE_FITNESS / 2);
      return { ...evaluation, ratio, fitness };
    });
    return minBy(candidates, ({ fitness }) => -fitness) as Candidate;
  }

  /** Samples consecutive work items of the base scenario, and compresses their release times by a random factor. */
  private sampleSegment(): WorkEntry[] {
    const { workItemPool, random, maxItemCount } = this;
    const startIndex = random.below(Math.max(1, workItemPool.length - maxItemCount + 1));
    return this.scaleReleases(workItemPool.slice(startIndex, startIndex + maxItemCount), random.real());
  }

  private scaleReleases(workItems: readonly WorkEntry[], factor: number): WorkEntry[] {
    const firstRelease = Math.min(...workItems.map(({ release }) => release));
    return workItems.map((entry) => this.moveRelease(entry, firstRelease + factor * (entry.release - firstRelease)));
  }

  private mutateWorkItems(parent: readonly WorkEntry[]): WorkEntry[] {
    const { workItemPool, random, timeScale } = this;
    let workItems = parent.slice();
    for (let mutationCount = random.between(1, 3); mutationCount > 0; mutationCount--) {
      const index = random.below(workItems.length);
      const entry = workItems[index];
      const otherEntry = random.pick(workItems);
      const mutations = [
        () => workItems.with(index, this.moveRelease(entry, entry.release + timeScale * random.normal())),
        () => workItems.with(index, this.moveRelease(entry, otherEntry.release + random.below(2) * 0.02 * timeScale)),
        () => workItems.with(index, this.moveRelease(random.pick(workItemPool), entry.release)),
        () => workItems.with(index, this.moveRelease(otherEntry, entry.release)),
        () =>
          workItems.length < this.maxItemCount
            ? [...workItems, this.moveRelease(random.pick(workItemPool), otherEntry.release)]
            : workItems,
        () => (workItems.length > 2 ? workItems.toSpliced(index, 1) : workItems),
        () =>
          workItems.length > 4
            ? workItems.filter((candidateEntry) => candidateEntry === entry || random.real() < 0.7)
            : workItems,
        () => this.scaleReleases(workItems, Math.exp(random.normal() / 2)),
      ];
      workItems = random.pick(mutations)();
    }
    return workItems;
  }

  /**
   * Returns `entry` with a new release time, clamped to the base scenario's time range and rounded so that the saved
   * case is readable.
   */
  private moveRelease(entry: WorkEntry, release: number): WorkEntry {
    const decimalCount = Math.max(0, Math.min(12, 2 - Math.floor(Math.log10(this.timeScale))));
    const maxRelease =
      this.baseScenario.closes ?? Math.max(getLastRelease(this.workItemPool), this.maxItemCount * this.timeScale);
    return shiftRelease(entry, Math.min(maxRelease, Number(Math.max(0, release).toFixed(decimalCount))));
  }
}
