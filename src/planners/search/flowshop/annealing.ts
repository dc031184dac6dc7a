import { mean, range } from "../../../core/lists.js";
import type { Random } from "../../../core/random.js";
import { FLOWSHOP_RULES } from "../../../problems/flowshop/rules.js";
import { computeOperations, type Sequences, type Shop } from "../../../problems/flowshop/shop.js";
import { type CoolingSegment, type Engine, type RankedPlan, runInBatches } from "../engine.js";

export interface FlowshopPlan extends RankedPlan {
  readonly sequences: Sequences;
}

/** In units of `timeScale`, the mean of the operations' minimum processing times. */
const TEMPERATURES = { initial: 0.15, final: 0.04 };
/** The weight of the total processing time in the energy, relative to the overrun of `targetMakespan`. */
const PROCESSING_TIME_WEIGHT = 0.3;
/** `targetMakespan` is this far below the best makespan, in units of `timeScale`. */
const TARGET_MARGIN = 0.3;
/** In a local move, the maximum index distance between the two jobs, per machine of the stage. */
const MOVE_RADIUS_PER_MACHINE = 2;
const MOVES_PER_SORT = 64;

/**
 * Simulated annealing on the machine of each operation and the job permutation of each stage. Few moves change the
 * makespan, so the energy is the total overrun of `targetMakespan` by the last stage's machines, plus the weighted
 * total processing time.
 */
export class FlowshopAnnealing implements Engine<FlowshopPlan> {
  /** One row per stage: the job permutation; and, indexed by job, the machine, the duration and the end time. */
  private readonly permutations: Int32Array;
  private readonly assignedMachines: Int32Array;
  private readonly durations: Float64Array;
  private readonly endTimes: Float64Array;
  private readonly freeAt: Float64Array;
  /** Pairs of an index into `permutations` or `assignedMachines`, and its value before the current move. */
  private readonly permutationUndoLog: number[] = [];
  private readonly machineUndoLog: number[] = [];
  private readonly timeScale: number;
  private totalProcessingTime = 0;
  private makespan = 0;
  private targetMakespan = 0;
  private bestPlan: FlowshopPlan;

  constructor(
    private readonly shop: Shop,
    initialPlan: FlowshopPlan | undefined,
  ) {
    const { jobCount, stageCount, machineCount, stageByMachine, minTimes } = shop;
    this.permutations = new Int32Array(jobCount * stageCount).map((_, index) => index % jobCount);
    this.assignedMachines = new Int32Array(jobCount * stageCount);
    this.durations = new Float64Array(jobCount * stageCount);
    this.endTimes = new Float64Array(jobCount * (stageCount + 1));
    this.freeAt = new Float64Array(machineCount);
    this.timeScale = mean([...minTimes], (time) => time) || 1;
    const operations = computeOperations(shop, initialPlan?.sequences ?? FLOWSHOP_RULES.slope(shop));
    const nextIndices = range(stageCount).map((stage) => stage * jobCount);
    for (const { job, machine } of operations.sort((first, second) => first.start - second.start)) {
      this.permutations[nextIndices[stageByMachine[machine]]++] = job;
      this.assignMachine(stageByMachine[machine], job, machine);
    }
    this.computeEnergy();
    this.bestPlan = this.createPlan();
  }

  getBestPlan(): FlowshopPlan {
    return this.bestPlan;
  }

  anneal(segment: CoolingSegment, random: Random): void {
    const { timeScale, permutationUndoLog, machineUndoLog, permutations } = this;
    const { jobCount } = this.shop;
    runInBatches(segment, (moveCount, progress) => {
      const temperature = timeScale * TEMPERATURES.initial * (TEMPERATURES.final / TEMPERATURES.initial) ** progress;
      let energy = 0;
      for (let move = 0; move < moveCount; move++) {
        if (move % MOVES_PER_SORT === 0) {
          this.targetMakespan = this.bestPlan.cost - TARGET_MARGIN * timeScale;
          energy = this.computeEnergy();
          this.sortByStart();
        }
        permutationUndoLog.length = machineUndoLog.length = 0;
        const threshold = energy + temperature * random.exponential();
        const previousProcessingTime = this.totalProcessingTime;
        this.applyRandomMove(random);
        // A slower machine seldom lowers an end time, so prune by the added processing time before the full evaluation.
        const isPruned =
          PROCESSING_TIME_WEIGHT * (this.totalProcessingTime - previousProcessingTime) >
          threshold - energy + timeScale * 0.3;
        const newEnergy = isPruned ? Infinity : this.computeEnergy();
        if (newEnergy <= threshold) {
          energy = newEnergy;
          if (this.makespan < this.bestPlan.cost - 1e-9) this.bestPlan = this.createPlan();
          continue;
        }
        for (let offset = permutationUndoLog.length - 2; offset >= 0; offset -= 2)
          permutations[permutationUndoLog[offset]] = permutationUndoLog[offset + 1];
        for (let offset = machineUndoLog.length - 2; offset >= 0; offset -= 2)
          this.assignMachine(
            (machineUndoLog[offset] / jobCount) | 0,
            machineUndoLog[offset] % jobCount,
            machineUndoLog[offset + 1],
          );
        this.totalProcessingTime = previousProcessingTime;
      }
    });
  }

  private applyRandomMove(random: Random): void {
    const { permutations, assignedMachines } = this;
    const { jobCount, stageCount, stageOffsets } = this.shop;
    const stage = random.below(stageCount);
    const rowOffset = stage * jobCount;
    const index = random.below(jobCount);
    const choice = random.real();
    const radius = choice < 0.3 ? jobCount : MOVE_RADIUS_PER_MACHINE * (stageOffsets[stage + 1] - stageOffsets[stage]);
    const otherIndex = random.between(Math.max(0, index - radius), Math.min(jobCount - 1, index + radius));
    const [job, otherJob] = [permutations[rowOffset + index], permutations[rowOffset + otherIndex]];

    if (choice < 0.3 || choice > 0.8) {
      const shouldSwap = random.bits() < 0;
      for (let stageIndex = 0; stageIndex < stageCount; stageIndex++) {
        const from = permutations.indexOf(job, stageIndex * jobCount);
        const to = permutations.indexOf(otherJob, stageIndex * jobCount);
        if (shouldSwap) this.swapJobs(from, to);
        else this.shiftJob(from, to);
      }
      if (random.below(4) === 0) this.reassignMachine(stage, job, this.drawMachine(stage, job, random));
    } else if (choice < 0.5) {
      this.shiftJob(rowOffset + index, rowOffset + otherIndex);
    } else if (choice < 0.65) {
      this.reassignMachine(stage, job, this.drawMachine(stage, job, random));
    } else {
      // Reassign the job to another machine, and one job of that machine to a different one.
      const machine = this.drawMachine(stage, job, random);
      let displacedIndex = random.below(3) === 0 ? random.below(jobCount) : otherIndex;
      for (
        let attempt = 0;
        attempt < 32 && assignedMachines[rowOffset + permutations[rowOffset + displacedIndex]] !== machine;
        attempt++
      )
        displacedIndex = (displacedIndex + 1) % jobCount;
      const displacedJob = permutations[rowOffset + displacedIndex];
      this.reassignMachine(stage, displacedJob, this.drawMachine(stage, displacedJob, random));
      this.reassignMachine(stage, job, machine);
    }
  }

  /**
   * Returns the faster of two random machines other than the job's current one, or the current one if none is eligible.
   */
  private drawMachine(stage: number, job: number, random: Random): number {
    const { jobCount, machineCount, stageOffsets, times } = this.shop;
    const currentMachine = this.assignedMachines[stage * jobCount + job];
    const firstMachine = stageOffsets[stage];
    const alternativeCount = stageOffsets[stage + 1] - firstMachine - 1;
    let [bestMachine, minDuration] = [currentMachine, Infinity];
    for (let draw = 0; draw < 2 && alternativeCount > 0; draw++) {
      const sampledMachine = firstMachine + random.below(alternativeCount);
      const machine = sampledMachine < currentMachine ? sampledMachine : sampledMachine + 1;
      if (times[job * machineCount + machine] < minDuration)
        [bestMachine, minDuration] = [machine, times[job * machineCount + machine]];
    }
    return bestMachine;
  }

  private swapJobs(firstIndex: number, secondIndex: number): void {
    const { permutations } = this;
    const job = permutations[firstIndex];
    this.permutationUndoLog.push(firstIndex, job, secondIndex, permutations[secondIndex]);
    permutations[firstIndex] = permutations[secondIndex];
    permutations[secondIndex] = job;
  }

  private shiftJob(from: number, to: number): void {
    const { permutations, permutationUndoLog } = this;
    const job = permutations[from];
    const step = to > from ? 1 : -1;
    for (let index = from; ; index += step) {
      permutationUndoLog.push(index, permutations[index]);
      if (index === to) break;
      permutations[index] = permutations[index + step];
    }
    permutations[to] = job;
  }

  private reassignMachine(stage: number, job: number, machine: number): void {
    const operation = stage * this.shop.jobCount + job;
    this.machineUndoLog.push(operation, this.assignedMachines[operation]);
    this.assignMachine(stage, job, machine);
  }

  private assignMachine(stage: number, job: number, machine: number): void {
    const { jobCount, machineCount, times } = this.shop;
    const operation = stage * jobCount + job;
    this.totalProcessingTime += times[job * machineCount + machine] - this.durations[operation];
    this.durations[operation] = times[job * machineCount + machine];
    this.assignedMachines[operation] = machine;
  }

  /**
   * Recomputes all end times and `makespan`, and returns the energy. Row 0 of `endTimes` precedes stage 0 and stays 0.
   */
  private computeEnergy(): number {
    const { permutations, assignedMachines, durations, endTimes, freeAt, targetMakespan } = this;
    const { jobCount, stageCount, machineCount, stageOffsets } = this.shop;
    for (let machine = 0; machine < machineCount; machine++) freeAt[machine] = 0;
    for (let rowOffset = 0; rowOffset < permutations.length; rowOffset += jobCount) {
      for (let index = rowOffset; index < rowOffset + jobCount; index++) {
        const operation = rowOffset + permutations[index];
        const machine = assignedMachines[operation];
        const readyTime = endTimes[operation];
        const freeTime = freeAt[machine];
        // Branchless maximum of `readyTime` and `freeTime`, since the branch would be unpredictable.
        endTimes[operation + jobCount] = freeAt[machine] =
          0.5 * (readyTime + freeTime + Math.abs(readyTime - freeTime)) + durations[operation];
      }
    }
    let overrun = 0;
    this.makespan = 0;
    for (let machine = stageOffsets[stageCount - 1]; machine < machineCount; machine++) {
      overrun += Math.max(0, freeAt[machine] - targetMakespan);
      this.makespan = Math.max(this.makespan, freeAt[machine]);
    }
    return overrun + PROCESSING_TIME_WEIGHT * this.totalProcessingTime;
  }

  /** Sorts each permutation by start time, so that adjacent jobs are close in time. No machine's sequence changes. */
  private sortByStart(): void {
    const { permutations, endTimes, durations } = this;
    const { jobCount } = this.shop;
    for (let rowOffset = 0; rowOffset < permutations.length; rowOffset += jobCount) {
      const getStartTime = (job: number) => endTimes[rowOffset + jobCount + job] - durations[rowOffset + job];
      for (let index = rowOffset + 1; index < rowOffset + jobCount; index++) {
        const job = permutations[index];
        let targetIndex = index;
        for (
          ;
          targetIndex > rowOffset && getStartTime(permutations[targetIndex - 1]) > getStartTime(job) + 1e-9;
          targetIndex--
        )
          permutations[targetIndex] = permutations[targetIndex - 1];
        permutations[targetIndex] = job;
      }
    }
  }

  private createPlan(): FlowshopPlan {
    const { jobCount, machineCount } = this.shop;
    const sequences = range(machineCount).map((): number[] => []);
    for (const [index, job] of this.permutations.entries())
      sequences[this.assignedMachines[index - (index % jobCount) + job]].push(job);
    return { sequences, unplaced: [], unservedWeight: 0, cost: this.makespan };
  }
}
