import type { Command } from "commander";
import { isModulePolicy } from "../agents/external/names.js";
import type { PlannerName, PolicyName } from "../agents/policies.js";
import {
  addPolicyOptions,
  addResultOptions,
  addSearchOptions,
  FILE_HELP,
  parseDecimal,
  parseNameList,
  type RunFlags,
  toRunOptions,
} from "./options.js";

interface SimulateFlags extends RunFlags {
  readonly policy: string;
  readonly planner?: PlannerName;
  readonly history?: string;
  readonly delay?: number;
}

export function registerSimulateCommand(program: Command): void {
  const command = program
    .command("simulate")
    .description("simulate a scenario online: each job or order is revealed to the policy only at its release time")
    .argument("<file>", FILE_HELP);
  addPolicyOptions(command, "each is run separately").option(
    "--delay <time>",
    "simulated duration of each decision, in the scenario's time unit",
    parseDecimal,
  );

  addResultOptions(addSearchOptions(command, "each decision", "100ms")).action(
    async (file: string, flags: SimulateFlags) => {
      const [
        { runSeries },
        { readHistory },
        { Episode },
        { InterruptibleEpisode },
        { runEpisode },
        { requireOnlineScenario },
      ] = await Promise.all([
        import("./runs.js"),
        import("../formats/history.js"),
        import("../sim/episode.js"),
        import("./interruptible-episode.js"),
        import("../sim/simulate.js"),
        import("../problems/scenario.js"),
      ]);
      const getHistory = flags.history === undefined ? undefined : await readHistory(flags.history);
      const names = parseNameList(flags.policy);
      const EpisodeClass = (flags.out ?? flags.report) === undefined ? Episode : InterruptibleEpisode;
      await runSeries({
        file,
        flags,
        role: "policy",
        names,
        blocksEventLoop: [...names, flags.planner ?? ""].some(isModulePolicy),
        run(input, policy, reportProgress) {
          const scenario = requireOnlineScenario(input.scenario);
          const workItemCount = scenario.kind === "machines" ? scenario.jobs.length : scenario.orders.length;
          let completedCount = 0;
          const onTraceEvent = ({ type }: { type: string }) =>
            type === "completed" && reportProgress(++completedCount / workItemCount, () => policy);
          const episode = new EpisodeClass(scenario, process.stderr.isTTY ? onTraceEvent : undefined);
          return runEpisode(
            episode,
            { ...toRunOptions(flags), policy: policy as PolicyName, planner: flags.planner, delay: flags.delay },
            getHistory?.(scenario),
          );
        },
      });
    },
  );
}
