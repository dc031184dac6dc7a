import type { Random } from "../../../core/random.js";
import type { Schedule } from "./schedule.js";
import type { MachineSequence } from "./sequences.js";

const MAX_STRINGS = 3;
const MAX_STRING_LENGTH = 3;
/** A job is reinserted within this many indices of the seed job's start time. */
const INSERTION_RADIUS = 4;
/** The probability of skipping an insertion index, which randomizes greedy insertion. */
const BLINK_PROBABILITY = 0.02;

/**
 * Ruin and recreate: removes a few strings of jobs that run at about the same time, and reinserts each job greedily.
 */
export class RebuildMoves {
  private readonly removedJobs: number[] = [];
  /** Triples of job, machine and index: first the removals, then the insertions. */
  private readonly journal: number[] = [];

  constructor(private readonly schedule: Schedule) {}

  tryMove(seedJob: number, temperature: number, random: Random): void {
    const { schedule, removedJobs, journal } = this;
    const seedSequence = schedule.sequences[schedule.machineByJob[seedJob]];
    const time = seedSequence.end[schedule.indexByJob[seedJob]];
    const threshold = this.computeEnergy() + temperature * random.exponential();
    schedule.saveIfBest();
    removedJobs.length = 0;
    journal.length = 0;
    this.removeString(seedSequence, time, random);
    for (let remainingCount = random.below(MAX_STRINGS); remainingCount > 0; remainingCount--)
      this.removeString(random.pick(schedule.usableSequences), time, random);
    const removalsEnd = journal.length;

    let isFeasible = true;
    while (isFeasible && removedJobs.length > 0) {
      const index = random.below(removedJobs.length);
      isFeasible = this.reinsertJob(removedJobs[index], time, random);
      removedJobs[index] = removedJobs[removedJobs.length - 1];
      removedJobs.pop();
    }
    if (isFeasible && this.computeEnergy() < threshold) {
      schedule.recordCost(schedule.computeCost());
      return;
    }
    for (let offset = journal.length - 3; offset >= 0; offset -= 3) {
      const sequence = schedule.sequences[journal[offset + 1]];
      const index = journal[offset + 2];
      if (offset < removalsEnd) schedule.insert(journal[offset], sequence, index);
      else schedule.replace(sequence, index, index + 1, 0, 0);
    }
  }

  private computeEnergy(): number {
    const { schedule } = this;
    let energy = schedule.computeCost();
    if (schedule.isMakespan)
      for (const { end, length } of schedule.usableSequences) energy += schedule.endTimeWeight * end[length];
    return energy;
  }

  private removeString(sequence: MachineSequence, time: number, random: Random): void {
    const count = Math.min(sequence.length, 1 + random.below(MAX_STRING_LENGTH));
    const from = Math.max(
      0,
      Math.min(sequence.length - count, sequence.findIndexAtTime(time) - random.below(count + 1)),
    );
    for (let index = from; index < from + count; index++) {
      this.removedJobs.push(sequence.jobs[index]);
      this.journal.push(sequence.jobs[index], sequence.machine, from);
    }
    this.schedule.replace(sequence, from, from + count, 0, 0);
  }

  private reinsertJob(job: number, time: number, random: Random): boolean {
    const { schedule } = this;
    let bestCost = Infinity;
    let bestSequence: MachineSequence | undefined;
    let bestIndex = 0;
    for (const sequence of schedule.usableSequences) {
      if (!(schedule.evaluator.getMinCost(job, sequence.machine) < bestCost)) continue;
      const centerIndex = sequence.findIndexAtTime(time);
      for (
        let index = Math.max(0, centerIndex - INSERTION_RADIUS);
        index <= Math.min(sequence.length, centerIndex + INSERTION_RADIUS);
        index++
      ) {
        const cost = schedule.computeInsertionCost(job, sequence, index);
        if (cost >= bestCost || random.real() < BLINK_PROBABILITY) continue;
        bestCost = cost;
        bestSequence = sequence;
        bestIndex = index;
      }
    }
    if (bestSequence === undefined) return false;
    schedule.insert(job, bestSequence, bestIndex);
    this.journal.push(job, bestSequence.machine, bestIndex);
    return true;
  }
}
