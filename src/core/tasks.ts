/**
 * A computation that yields wherever it may be suspended. The work between two yields must be short. A yield has a cost
 * for each level of `yield*` delegation, so hot loops skip it for a single-item list.
 */
export type Task<Result = void> = Generator<undefined, Result, undefined>;

/** Maximum time for which one queue runs before the event loop polls for I/O again. */
const SLICE_MS = 4;

/**
 * Queues that have exhausted their slice. Each event loop iteration resumes them round-robin, for about `SLICE_MS` in
 * total.
 */
const suspendedQueues: TaskQueue[] = [];
let iteration = 0;
let isIterationScheduled = false;

function scheduleIteration(): void {
  if (isIterationScheduled) return;
  isIterationScheduled = true;
  setImmediate(() => {
    isIterationScheduled = false;
    iteration++;
    const endMs = performance.now() + SLICE_MS;
    while (suspendedQueues.length > 0 && performance.now() < endMs) suspendedQueues.shift()?.runSlice();
    if (suspendedQueues.length > 0) scheduleIteration();
  });
}

/** Runs tasks sequentially, in time slices. A task that fits into the queue's current slice runs synchronously. */
export class TaskQueue {
  private readonly tasks: Task[] = [];
  private usedMs = 0;
  private usedInIteration = -1;

  /** @param onError receives the error that a task throws. The queue then continues with the next task. */
  constructor(private readonly onError: (error: unknown) => void) {}

  enqueue(task: Task): void {
    if (this.tasks.push(task) === 1) this.runSlice();
  }

  /** Enqueues `task`, and settles with its result or its error. */
  execute<Result>(task: Task<Result>): Promise<Result> {
    const { promise, resolve, reject } = Promise.withResolvers<Result>();
    this.enqueue(settleWithTask(task, resolve, reject));
    return promise;
  }

  /** Discards all tasks. The current one is not resumed. */
  clear(): void {
    this.tasks.length = 0;
  }

  /** Runs tasks until the slice is exhausted. Public only for `scheduleIteration`. */
  runSlice(): void {
    const { tasks } = this;
    if (this.usedInIteration !== iteration) this.usedMs = 0;
    this.usedInIteration = iteration;
    scheduleIteration();
    const startMs = performance.now() - this.usedMs;
    while (tasks.length > 0 && this.usedMs < SLICE_MS) {
      try {
        if (tasks[0].next().done) tasks.shift();
      } catch (error) {
        this.onError(error);
        tasks.shift();
      }
      this.usedMs = performance.now() - startMs;
    }
    if (tasks.length > 0) suspendedQueues.push(this);
  }
}

function* settleWithTask<Result>(
  task: Task<Result>,
  resolve: (result: Result) => void,
  reject: (error: unknown) => void,
): Task {
  try {
    resolve(yield* task);
  } catch (error) {
    reject(error);
  }
}

/** Runs `task` in time slices, on a queue of its own. */
export function runInSlices<Result>(task: Task<Result>): Promise<Result> {
  return new TaskQueue(() => {}).execute(task);
}

/** Runs a task synchronously, for callers that have no event loop to keep responsive. */
export function runToCompletion<Result>(task: Task<Result>): Result {
  for (;;) {
    const step = task.next();
    if (step.done) return step.value;
  }
}
