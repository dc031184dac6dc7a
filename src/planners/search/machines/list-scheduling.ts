import FastPriorityQueue from "fastpriorityqueue";
import { lowerBound, mean, removeAt } from "../../../core/lists.js";
import type { Job } from "../../../problems/machines/site.js";
import type { Schedule } from "./schedule.js";
import type { MachineSequence } from "./sequences.js";

/** A machine evaluates at most this many waiting jobs: those with the lowest duration per unit of weight. */
const MAX_CANDIDATES = 1024;
/**
 * For tardiness, a job is deferred until its slack is this many mean durations, or there are under `MIN_CANDIDATES`.
 */
const URGENT_SLACK = 3;
const MIN_CANDIDATES = 8;
/** Multiplies the score of a candidate that is not yet urgent. */
const NON_URGENT_FACTOR = 1000;

/**
 * Builds an initial plan for many jobs by list scheduling: the machine that is free first takes the job with the lowest
 * setup and processing time per unit of weight. A short search could not repair an initial plan that ignores setups.
 * The caller must insert the jobs that remain unplaced.
 * @param arrivals the indices of the jobs to schedule, by ascending release.
 */
export function runListScheduling(
  { usableSequences, evaluator }: Schedule,
  jobs: readonly Job[],
  arrivals: readonly number[],
  isTardiness: boolean,
  appendJob: (job: number, sequence: MachineSequence) => void,
): void {
  const machineQueue = new FastPriorityQueue<{ sequence: MachineSequence; freeTime: number }>(
    (first, second) => (first.freeTime - second.freeTime || first.sequence.machine - second.sequence.machine) < 0,
  );
  for (const sequence of usableSequences) machineQueue.add({ sequence, freeTime: sequence.end[sequence.length] });
  const divideByWeight = (time: number, job: number) => Math.min(Number.MAX_VALUE, time / jobs[job].weight || 0);
  const keys = Float64Array.from(jobs, ({ duration }, job) => divideByWeight(duration, job));
  const slack = URGENT_SLACK * mean(arrivals, (job) => (jobs[job].duration < Infinity ? jobs[job].duration : 0));
  const urgentAt = Float64Array.from(jobs, ({ due, duration }) =>
    isTardiness ? due - duration - slack || 0 : -Infinity,
  );
  const deferredJobs = new FastPriorityQueue<number>(
    (first, second) => (urgentAt[first] - urgentAt[second] || keys[second] - keys[first] || second - first) < 0,
  );
  /** Sorted by descending key, so that the likeliest choices are at the end, where removal is cheap. */
  const candidates: number[] = [];

  for (let arrivalIndex = 0, entry = machineQueue.poll(); entry !== undefined; entry = machineQueue.poll()) {
    const { sequence, freeTime } = entry;
    while (arrivalIndex < arrivals.length && jobs[arrivals[arrivalIndex]].release <= freeTime)
      deferredJobs.add(arrivals[arrivalIndex++]);
    for (
      let job = deferredJobs.peek();
      job !== undefined && (urgentAt[job] <= freeTime || candidates.length < MIN_CANDIDATES);
      job = deferredJobs.peek()
    ) {
      const key = keys[job];
      candidates.splice(
        lowerBound(candidates.length, (index) => keys[candidates[index]] < key),
        0,
        deferredJobs.poll() as number,
      );
    }

    let [bestIndex, bestScore] = [-1, Infinity];
    const minIndex = Math.max(0, candidates.length - MAX_CANDIDATES);
    for (let index = candidates.length - 1; index >= minIndex && keys[candidates[index]] < bestScore; index--) {
      const job = candidates[index];
      evaluator.begin(sequence, sequence.length);
      evaluator.add(job);
      const time = evaluator.time - Math.max(jobs[job].release, sequence.end[sequence.length]);
      const score = divideByWeight(urgentAt[job] <= freeTime ? time : NON_URGENT_FACTOR * time, job);
      if (evaluator.time < Infinity && score < bestScore) [bestIndex, bestScore] = [index, score];
    }
    if (bestIndex >= 0) {
      appendJob(candidates[bestIndex], sequence);
      removeAt(candidates, bestIndex);
      machineQueue.add({ sequence, freeTime: Math.max(freeTime, sequence.end[sequence.length]) });
    } else {
      const nextTime = Math.min(
        jobs[arrivals[arrivalIndex]]?.release ?? Infinity,
        urgentAt[deferredJobs.peek() as number] ?? Infinity,
      );
      if (nextTime < Infinity) machineQueue.add({ sequence, freeTime: nextTime });
    }
  }
}
