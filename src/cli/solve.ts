import type { Command } from "commander";
import type { PlannerName } from "../agents/policies.js";
import { isNeuralPlanner } from "../planners/neural/names.js";
import type { AnyResult } from "../problems/scenario.js";
import {
  addResultOptions,
  addSearchOptions,
  createIntegerParser,
  FILE_HELP,
  parseNameList,
  type RunFlags,
  toRunOptions,
} from "./options.js";

const EXIT_INTERRUPTED = 130;

export function registerSolveCommand(program: Command): void {
  const command = program
    .command("solve")
    .description(
      "plan offline with all work known; release times still apply, so an online scenario gets its hindsight plan",
    )
    .argument("<file>", FILE_HELP)
    .option("--planner <names>", "comma-separated planners: search, attention, nlns, or any policy", "search")
    .option(
      "--batch <n>",
      "scenarios per batch of attention or nlns; batching is faster for many small scenarios",
      createIntegerParser(1),
      1,
    );

  addResultOptions(addSearchOptions(command, "each scenario", "5s")).action(
    async (file: string, flags: RunFlags & { planner: string; batch: number }) => {
      const [{ runSeries }, { formatNumber }, { solveScenarios }] = await Promise.all([
        import("./runs.js"),
        import("./output.js"),
        import("../sim/solve.js"),
      ]);
      const names = parseNameList(flags.planner);
      const abortController = new AbortController();
      const { signal } = abortController;
      // A policy has no incumbent plan to return, so it is not abortable. A second SIGINT terminates the process
      // immediately.
      const isAbortable = names.every((name) => name === "search" || isNeuralPlanner(name));
      if (isAbortable) {
        process.once("SIGINT", () => {
          abortController.abort();
          process.exitCode = EXIT_INTERRUPTED;
        });
      }
      const pendingResultsByPlanner = new Map(names.map((name) => [name, [] as AnyResult[]]));
      await runSeries({
        file,
        flags,
        role: "planner",
        names,
        signal,
        blocksEventLoop: !isAbortable,
        async run(input, planner, reportProgress, allInputs) {
          const results = pendingResultsByPlanner.get(planner) as AnyResult[];
          if (results.length === 0) {
            const startIndex = isNeuralPlanner(planner) && flags.batch > 1 ? allInputs.indexOf(input) : -1;
            const batch = startIndex < 0 ? [input] : allInputs.slice(startIndex, startIndex + flags.batch);
            const batchResults = await solveScenarios(
              batch.map(({ scenario }) => scenario),
              {
                ...toRunOptions(flags),
                decode: planner === "attention" || !names.includes("attention") ? flags.decode : undefined,
                planner: planner as PlannerName,
                signal,
                onProgress: (spentFraction, bestSolution) =>
                  reportProgress(spentFraction, () => `best ${formatNumber(bestSolution.cost)}`),
              },
            );
            for (const result of batchResults) results.push(result);
          }
          return results.shift() as AnyResult;
        },
      });
    },
  );
}
