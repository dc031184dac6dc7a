import { randomUUID } from "node:crypto";
import { createRequire } from "node:module";
import { Piscina } from "piscina";
import { range } from "../core/lists.js";

type TaskHandlers = Record<string, (task: never) => Promise<unknown>>;
type TaskInput<Handler extends TaskHandlers[string]> = Omit<Parameters<Handler>[0], "config" | "runId" | "indices">;
/** The results of a handler for all tasks, flattened into one list. */
type Outcomes<Handler extends TaskHandlers[string]> = FlatArray<Awaited<ReturnType<Handler>>[], 1>[];

/** Runs task handlers on worker threads while the main thread trains. With one thread, they run on the main thread. */
export class WorkerPool<Handlers extends TaskHandlers> {
  private readonly pool: Piscina | undefined;
  private readonly runId = randomUUID();

  /** @param moduleSpecifier the specifier of the module that exports `handlers`, which the worker threads import. */
  constructor(
    moduleSpecifier: string,
    private readonly handlers: Handlers,
    private readonly config: object,
    private readonly itemsPerTask: number,
    threadCount: number,
  ) {
    const filename = createRequire(import.meta.url).resolve(moduleSpecifier);
    if (threadCount > 1)
      this.pool = new Piscina({ filename, minThreads: threadCount, maxThreads: threadCount, recordTiming: false });
  }

  /**
   * Runs the handler `name` on `indices`, in tasks of `itemsPerTask` indices. Returns the results in the order of
   * `indices`.
   */
  async runTasks<Name extends keyof Handlers & string>(
    name: Name,
    indices: readonly number[],
    input: TaskInput<Handlers[Name]> | ((indices: readonly number[]) => TaskInput<Handlers[Name]>),
  ): Promise<Outcomes<Handlers[Name]>> {
    const { pool, config, runId, itemsPerTask } = this;
    const tasks = range(Math.ceil(indices.length / itemsPerTask)).map((taskIndex) => {
      const taskIndices = indices.slice(taskIndex * itemsPerTask, (taskIndex + 1) * itemsPerTask);
      return {
        ...structuredClone(typeof input === "function" ? input(taskIndices) : input),
        config,
        runId,
        indices: taskIndices,
      };
    });
    const outcomes: unknown[] =
      pool === undefined ? [] : await Promise.all(tasks.map((task) => pool.run(task, { name })));
    if (pool === undefined) for (const task of tasks) outcomes.push(await this.handlers[name](task as never));
    return outcomes.flat() as Outcomes<Handlers[Name]>;
  }

  async close(): Promise<void> {
    await this.pool?.destroy();
  }
}
