import type { Random } from "../../../core/random.js";
import type { Schedule } from "./schedule.js";
import type { MachineSequence } from "./sequences.js";

const MAX_BLOCK_LENGTH = 12;
/** With unrelated machines, the target is the fastest of at most this many random machines. */
const MAX_TOURNAMENT_SIZE = 8;

/**
 * Swaps two blocks of jobs, one of which may be empty, within a machine or between two. Blocks are biased toward runs
 * of one family, and targets toward the same start time or the same family. Each choice uses separate bits of one
 * random number.
 */
export class BlockMoves {
  temperature = 0;

  constructor(private readonly schedule: Schedule) {}

  tryMove(job: number, random: Random): void {
    const { schedule } = this;
    const { families } = schedule.evaluator;
    const source = schedule.sequences[schedule.machineByJob[job]];
    const randomBits = random.bits();
    let from = schedule.indexByJob[job];
    let to = from + 1;
    // The source block is the job alone, its family run from the job on, its whole run, or a few jobs of any family.
    const sourceShape = randomBits & 3;
    if (sourceShape === 3) to = Math.min(source.length, to + 1 + ((randomBits >>> 8) & 1) * ((randomBits >>> 9) & 3));
    else if (sourceShape !== 0 && (randomBits & 64) === 0) {
      to = this.findRunEnd(source, from);
      while (
        sourceShape === 2 &&
        from > 0 &&
        to - from < MAX_BLOCK_LENGTH &&
        families[source.jobs[from - 1]] === families[job]
      )
        from--;
    }

    const target = (randomBits & 12) === 0 ? source : this.selectTargetSequence(job, source, random);
    const centerIndex = target === source ? from : target.findIndexAtTime(source.end[from]);
    // The offset is at most 3 with probability 3/4, and otherwise up to the sequence length.
    const radius = (randomBits & 0x3000) === 0 ? target.length + 1 : 3;
    let targetFrom = centerIndex + Math.round((random.real() - random.real()) * radius);
    if (targetFrom < 0 || targetFrom > target.length) return;
    if ((randomBits & 0x4000) === 0)
      targetFrom = this.findNearestFamilyIndex(target, targetFrom, families[job], source === target ? from : -1, to);

    // The target block is empty, one job or a family run. Less often, both blocks are tails or equal time spans.
    let targetTo = targetFrom;
    const targetShape = (randomBits >>> 4) & 3;
    if (targetShape >= 2 && targetFrom < target.length)
      targetTo = targetShape === 2 ? targetFrom + 1 : this.findRunEnd(target, targetFrom);
    if (target !== source && (randomBits & 0x78000) === 0) {
      to = source.length;
      targetTo = target.length;
    } else if ((randomBits & 0x380000) === 0) {
      to = Math.min(source.length, from + 2 + random.below(MAX_BLOCK_LENGTH));
      targetTo = Math.max(targetFrom, target.findIndexAtTime(source.end[to]) - random.below(2));
    }

    if (target !== source) this.swapBetweenSequences(source, from, to, target, targetFrom, targetTo, random);
    else if (to <= targetFrom) this.swapWithinSequence(source, from, to, targetFrom, targetTo, random);
    else if (targetTo <= from) this.swapWithinSequence(source, targetFrom, targetTo, from, to, random);
  }

  private selectTargetSequence(job: number, source: MachineSequence, random: Random): MachineSequence {
    const { usableSequences, evaluator } = this.schedule;
    let bestSequence = random.pick(usableSequences);
    for (
      let remainingCount = evaluator.hasUnrelatedMachines
        ? random.below(Math.min(MAX_TOURNAMENT_SIZE, usableSequences.length))
        : 0;
      remainingCount > 0;
      remainingCount--
    ) {
      const sequence = random.pick(usableSequences);
      if (
        sequence !== source &&
        (bestSequence === source ||
          evaluator.getDuration(job, sequence.machine) < evaluator.getDuration(job, bestSequence.machine))
      )
        bestSequence = sequence;
    }
    return bestSequence;
  }

  private findRunEnd({ jobs, length }: MachineSequence, from: number): number {
    const { families } = this.schedule.evaluator;
    let to = from + 1;
    while (to < length && to - from < MAX_BLOCK_LENGTH && families[jobs[to]] === families[jobs[from]]) to++;
    return to;
  }

  /**
   * Returns the nearest insertion index adjacent to a job of `family`, ignoring the jobs in [`skipFrom`, `skipTo`), or
   * `centerIndex` if there is none nearby.
   */
  private findNearestFamilyIndex(
    { jobs, length }: MachineSequence,
    centerIndex: number,
    family: number,
    skipFrom: number,
    skipTo: number,
  ): number {
    const { families } = this.schedule.evaluator;
    for (let step = 0; step < 6; step++) {
      const earlierIndex = centerIndex - 1 - step;
      if (
        earlierIndex >= 0 &&
        families[jobs[earlierIndex]] === family &&
        (skipFrom < 0 || earlierIndex < skipFrom || earlierIndex >= skipTo)
      )
        return earlierIndex + 1;
      const laterIndex = centerIndex + step;
      if (
        laterIndex < length &&
        families[jobs[laterIndex]] === family &&
        (skipFrom < 0 || laterIndex < skipFrom || laterIndex >= skipTo)
      )
        return laterIndex;
    }
    return centerIndex;
  }

  /** Swaps [`from`, `to`) of `first` with [`secondFrom`, `secondTo`) of `second`, if `acceptMove` accepts it. */
  private swapBetweenSequences(
    first: MachineSequence,
    from: number,
    to: number,
    second: MachineSequence,
    secondFrom: number,
    secondTo: number,
    random: Random,
  ): void {
    const { schedule } = this;
    const { evaluator, scratch } = schedule;
    if (evaluator.getDuration(first.jobs[from], second.machine) === Infinity) return;
    evaluator.begin(first, from);
    evaluator.append(second, secondFrom, secondTo);
    evaluator.append(first, to, first.length);
    const firstEnd = evaluator.time;
    const firstDelta = evaluator.getCostDelta();
    evaluator.begin(second, secondFrom);
    evaluator.append(first, from, to);
    evaluator.append(second, secondTo, second.length);
    if (!(firstEnd + evaluator.time < Infinity)) return;
    const isFirstEmpty = first.length - (to - from) + (secondTo - secondFrom) === 0;
    const costDelta = schedule.isMakespan
      ? Math.max(schedule.getLatestEnd(first, second), isFirstEmpty ? 0 : firstEnd, evaluator.time) - schedule.cost
      : firstDelta + evaluator.getCostDelta();
    if (
      !this.acceptMove(
        costDelta,
        firstEnd - first.end[first.length] + evaluator.time - second.end[second.length],
        random,
      )
    )
      return;

    let count = 0;
    for (let index = from; index < to; index++) scratch[count++] = first.jobs[index];
    for (let index = secondFrom; index < secondTo; index++) scratch[count++] = second.jobs[index];
    schedule.replace(first, from, to, to - from, secondTo - secondFrom);
    schedule.replace(second, secondFrom, secondTo, 0, to - from);
  }

  /** Swaps the blocks [`from`, `to`) and [`laterFrom`, `laterTo`) of `sequence`, if `acceptMove` accepts it. */
  private swapWithinSequence(
    sequence: MachineSequence,
    from: number,
    to: number,
    laterFrom: number,
    laterTo: number,
    random: Random,
  ): void {
    const { schedule } = this;
    const { evaluator, scratch } = schedule;
    if (to === laterFrom && (from === to || laterFrom === laterTo)) return;
    evaluator.begin(sequence, from);
    evaluator.append(sequence, laterFrom, laterTo);
    evaluator.append(sequence, to, laterFrom);
    evaluator.append(sequence, from, to);
    evaluator.append(sequence, laterTo, sequence.length);
    if (!(evaluator.time < Infinity)) return;
    const costDelta = schedule.isMakespan
      ? Math.max(schedule.getLatestEnd(sequence, undefined), evaluator.time) - schedule.cost
      : evaluator.getCostDelta();
    if (!this.acceptMove(costDelta, evaluator.time - sequence.end[sequence.length], random)) return;

    let count = 0;
    for (let index = laterFrom; index < laterTo; index++) scratch[count++] = sequence.jobs[index];
    for (let index = to; index < laterFrom; index++) scratch[count++] = sequence.jobs[index];
    for (let index = from; index < to; index++) scratch[count++] = sequence.jobs[index];
    schedule.replace(sequence, from, laterTo, 0, count);
  }

  /**
   * Applies the Metropolis criterion. If it returns true, it has recorded `costDelta` and the caller must apply the
   * move.
   */
  private acceptMove(costDelta: number, endTimeDelta: number, random: Random): boolean {
    const { schedule, temperature } = this;
    const energyDelta = costDelta + schedule.endTimeWeight * endTimeDelta;
    // Skip the logarithm in `exponential` where the acceptance probability is 1 or negligible.
    if (!(energyDelta <= 0 || (energyDelta < 12 * temperature && energyDelta < temperature * random.exponential())))
      return false;
    if (costDelta > 0) schedule.saveIfBest();
    schedule.recordCost(schedule.cost + costDelta);
    return true;
  }
}
