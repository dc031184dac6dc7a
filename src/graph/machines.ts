import { mean, minBy, sum } from "../core/lists.js";
import { getFinishTime } from "../core/pauses.js";
import { RULES_BY_OBJECTIVE, type ScoreFunction } from "../problems/machines/priorities.js";
import type { MachinesDecisionProcess } from "../problems/machines/process.js";
import { getJobDuration, type Job, NO_FAMILY } from "../problems/machines/site.js";
import type { Machine, MachinesState } from "../problems/machines/state.js";
import { FamilySummaries } from "./families.js";
import { type Encoder, GraphBuilder, symlog, toFlag, WAIT_ACTION } from "./graph.js";

const JOB_FEATURE_COUNT = 13;
const layout = { version: 2, node: JOB_FEATURE_COUNT + 8, edge: 18, global: 17 };
/** The delay of a family with no available machine, in multiples of the time scale. */
const MAX_DELAY_FACTOR = 3;

/** Encodes a machine count, clamped to 5 so that large sites stay within the network's training distribution. */
const encodeMachineCount = (count: number) => symlog(Math.min(count, 5));

/**
 * Encodes a bipartite graph of the jobs and machines of the current choice: an edge for each action, and one from each
 * job to the busy machine that could finish it earliest. Times are divided by the time scale and weights by the mean
 * weight, and families appear only through setups and totals, so the encoding does not depend on the site's size.
 */
export const machinesEncoder: Encoder<MachinesDecisionProcess> = {
  layout,
  encode(decisionProcess) {
    const { state } = decisionProcess;
    const actionJobs = decisionProcess.actionJobs.slice(0, decisionProcess.actionCount);
    const jobs = [...new Set(actionJobs)].filter((job) => job !== undefined);
    const extractor = new MachinesFeatureExtractor(decisionProcess, jobs);
    const actions = actionJobs.map((job, action) =>
      job === undefined
        ? WAIT_ACTION
        : extractor.addEdge(job, state.machines[decisionProcess.actionMachines[action]], action),
    );
    const busyMachines = state.machines.filter(
      (machine) => !state.isFree(machine) && state.getReadyTime(machine) < Infinity,
    );
    for (const job of jobs) {
      const machine = minBy(
        busyMachines,
        (candidate) => state.getReadyTime(candidate) + state.workTime(job, candidate),
      );
      if (machine !== undefined && state.workTime(job, machine) < Infinity) extractor.addEdge(job, machine, -1);
    }
    return extractor.builder.build(extractor.getGlobalFeatures(busyMachines), actions);
  },
};

class MachinesFeatureExtractor {
  readonly builder = new GraphBuilder(layout);
  private readonly state: MachinesState;
  private readonly timeScale: number;
  private readonly meanWeight: number;
  private readonly families: FamilySummaries;
  private readonly nodesByItem = new Map<Job | Machine, number>();
  private readonly score: ScoreFunction;
  /** The score of the first action that starts a job. */
  private readonly firstScore: number;
  /** The minimum logarithm of time per weight over all families, which `encodeRatio` subtracts. */
  private readonly minLogRatio: number = 0;

  constructor(
    private readonly decisionProcess: MachinesDecisionProcess,
    jobs: readonly Job[],
  ) {
    const { state, demand } = decisionProcess;
    this.state = state;
    this.timeScale = decisionProcess.getTimeScale();
    this.meanWeight = mean(state.waiting, (job) => job.weight) || 1;
    this.families = new FamilySummaries(state, jobs, demand, MAX_DELAY_FACTOR * this.timeScale);
    this.score = RULES_BY_OBJECTIVE[state.site.objective](state);
    const machine = state.machines[decisionProcess.actionMachines[decisionProcess.actionJobs.indexOf(jobs[0])]];
    this.firstScore = this.score(jobs[0], state.workTime(jobs[0], machine), machine);
    this.minLogRatio = this.encodeRatio(
      Math.min(...this.families.topFamilies.map((family) => family.computeMinRunRatio(family.minDelay, 0))),
    );
  }

  /**
   * Adds the edge between `machine` and `job`, and returns its index.
   * @param action the action index, or -1 for a busy machine.
   */
  addEdge(job: Job, machine: Machine, action: number): number {
    const { state, timeScale, families } = this;
    const { site, now } = state;
    const family = families.getOrCreate(job.family);
    const readyTime = state.getReadyTime(machine);
    const setup = state.setup(job, machine);
    const workTime = state.workTime(job, machine);
    const end = getFinishTime(machine.pauses, readyTime, workTime);
    const nextFamily = job.family === NO_FAMILY ? machine.family : job.family;
    // The assignment's effect on the other work: the delay of its earliest start, and the added setup on this machine.
    let [expectedDelay, waitingDelay, expectedSetup, waitingSetup] = [0, 0, 0, 0];
    let [minNextRunRatio, minUncoveredSetup] = [Infinity, Infinity];
    for (const otherFamily of families.topFamilies) {
      const nextSetup = site.getSetupTime(machine.index, nextFamily, otherFamily.index);
      const addedDelay = Math.min(otherFamily.getDelayExcluding(machine), end - now + nextSetup) - otherFamily.minDelay;
      const addedSetup = nextSetup - site.getSetupTime(machine.index, machine.family, otherFamily.index);
      const weight = otherFamily === family ? otherFamily.weight - job.weight : otherFamily.weight;
      expectedDelay += otherFamily.probability * addedDelay;
      waitingDelay += Math.min(weight / this.meanWeight, 2) * addedDelay;
      expectedSetup += otherFamily.probability * addedSetup;
      waitingSetup += (weight / this.meanWeight / state.waiting.length) * addedSetup;
      if (otherFamily === family) continue;
      minNextRunRatio = Math.min(minNextRunRatio, otherFamily.computeMinRunRatio(nextSetup, 0));
      if (otherFamily.jobCount > 0 && otherFamily.machineCount === 0)
        minUncoveredSetup = Math.min(minUncoveredSetup, nextSetup);
    }
    const scoreGap = this.score(job, workTime, machine) - this.firstScore;
    return this.builder.addEdge(this.getOrAddNode(machine), this.getOrAddNode(job), [
      toFlag(action >= 0),
      toFlag(action === 0),
      3 * symlog(setup / timeScale),
      toFlag(job.family === machine.family),
      symlog((getJobDuration(job, machine.index) - job.duration) / timeScale),
      symlog((end - now) / timeScale),
      this.encodeRatio(workTime / job.weight),
      this.encodeRatio(family.computeMinRunRatio(workTime, job.weight, job)),
      this.encodeRatio(minNextRunRatio),
      3 * symlog(Math.min(minUncoveredSetup / timeScale, 1)),
      3 * symlog((readyTime - now + setup - family.getDelayExcluding(machine)) / timeScale),
      3 *
        symlog(
          ((job.weight / this.meanWeight) * (readyTime - now + setup - family.getDelayExcluding(machine))) / timeScale,
        ),
      4 * symlog(expectedDelay / timeScale),
      2 * symlog(waitingDelay / timeScale),
      4 * symlog(expectedSetup / timeScale),
      4 * symlog(waitingSetup / timeScale),
      symlog((end - readyTime - workTime) / timeScale),
      site.objective === "weighted-flow-time"
        ? 0
        : symlog(site.objective === "makespan" ? scoreGap / timeScale : scoreGap),
    ]);
  }

  getGlobalFeatures(busyMachines: readonly Machine[]): number[] {
    const { state, timeScale, decisionProcess } = this;
    const { now, waiting, site } = state;
    const machineCount = state.machines.length;
    const encodeArrivals = (span: number) =>
      symlog(decisionProcess.forecast.expected(now, now + span * timeScale) / machineCount);
    const estimateReadyCount = (span: number) =>
      sum(busyMachines, (machine) => Math.exp((now - state.getReadyTime(machine)) / (span * timeScale)));
    return [
      toFlag(site.objective === "weighted-tardiness"),
      toFlag(site.objective === "makespan"),
      symlog(waiting.length / machineCount),
      symlog(sum(waiting, (job) => job.duration) / timeScale / machineCount),
      1 / waiting.length,
      1 / Math.min(machineCount, 25),
      state.freeMachines().length / machineCount,
      Math.min(1, (site.closes - Math.min(now, site.closes)) / timeScale / 10),
      encodeArrivals(0.2),
      encodeArrivals(0.5),
      encodeArrivals(1.5),
      encodeArrivals(5),
      encodeMachineCount(estimateReadyCount(0.1)),
      encodeMachineCount(estimateReadyCount(0.5)),
      toFlag(decisionProcess.actionJobs[0] === undefined),
      Math.log(this.meanWeight / decisionProcess.demand.weight),
      Math.log(timeScale / decisionProcess.demand.duration),
    ];
  }

  private getOrAddNode(item: Job | Machine): number {
    let node = this.nodesByItem.get(item);
    if (node === undefined) {
      node =
        "pauses" in item
          ? this.builder.addNode(JOB_FEATURE_COUNT, this.getMachineFeatures(item))
          : this.builder.addNode(0, this.getJobFeatures(item));
      this.nodesByItem.set(item, node);
    }
    return node;
  }

  private getJobFeatures(job: Job): number[] {
    const { timeScale, meanWeight } = this;
    const family = this.families.getOrCreate(job.family);
    return [
      1,
      symlog(job.duration / timeScale),
      symlog(job.weight / meanWeight),
      this.encodeRatio(job.duration / job.weight),
      job.due < Infinity ? symlog((job.due - this.state.now - job.duration) / timeScale) : 0,
      toFlag(job.due < Infinity),
      toFlag(family.topJobs[0] === job),
      symlog((family.weight - job.weight) / meanWeight),
      symlog((family.duration - job.duration) / timeScale),
      this.encodeRatio(family.computeMinRunRatio(0, 0, job)),
      this.encodeRatio(family.duration / family.weight),
      encodeMachineCount(family.machineCount),
      2 * family.probability,
    ];
  }

  private getMachineFeatures(machine: Machine): number[] {
    const { state, timeScale } = this;
    const family = this.families.getOrCreate(machine.family);
    return [
      1,
      2 * symlog((state.getReadyTime(machine) - state.now) / timeScale),
      toFlag(machine.family === NO_FAMILY),
      symlog(family.weight / this.meanWeight),
      this.encodeRatio(family.computeMinRunRatio(0, 0)),
      this.encodeRatio(family.duration / family.weight),
      encodeMachineCount(family.machineCount),
      2 * family.probability,
    ];
  }

  /** Encodes a time per weight on a log scale. An infinite ratio (no jobs, or weight 0) is clamped. */
  private encodeRatio(timePerWeight: number): number {
    const relativeRatio = (timePerWeight * this.meanWeight) / this.timeScale;
    return Math.min(3, Math.log(0.02 + Math.min(relativeRatio, 1000)) - this.minLogRatio);
  }
}
