import type { Command } from "commander";
import { STRESS_DEFAULTS as DEFAULTS } from "../experiments/factors.js";
import {
  addCampaignOptions,
  createIntegerParser,
  PERTURBATION_HELP,
  POLICY_HELP,
  parseDecimal,
  parseNameList,
  parsePerturbation,
} from "./options.js";
import type { StressFlags } from "./stress-action.js";

export function registerStressCommand(program: Command): void {
  const command = program
    .command("stress")
    .description(
      "sweep load and disruptions, find where each policy breaks down, and search for its worst-case scenario",
    )
    .argument("<file>", "a file with one scenario")
    .option(
      "--policies <names>",
      `the policy under test, then its rivals (default: lookahead and the scenario's default rule)\n${POLICY_HELP}`,
      parseNameList,
    )
    .option("--factors <names>", `comma-separated stress factors (default: all)\n${PERTURBATION_HELP}`, parseNameList)
    .option("--repeats <n>", "runs per level", createIntegerParser(1), DEFAULTS.repeatCount)
    .option(
      "--breaks-at <ratio>",
      "cost ratio above which a policy breaks down, relative to a rival or to the best policy without perturbation",
      parseDecimal,
      DEFAULTS.breaksAt,
    )
    .option("--no-search", "skip the search for worst-case scenarios")
    .option("--cases <dir>", "output directory for the worst-case scenarios", "stress-cases")
    .option(
      "--require <levels>",
      "exit with 1 if the first policy breaks down at or below these levels, such as load=1.25,noise=0.5",
      parsePerturbation,
    )
    .option(
      "--max-ratio <ratio>",
      "exit with 1 if the first policy's worst-case cost ratio to its rival exceeds this value",
      parseDecimal,
    );
  addCampaignOptions(command, `none; the budget is --work ${DEFAULTS.workUnits}`).action(
    async (file: string, flags: StressFlags) => {
      await (await import("./stress-action.js")).runStress(file, flags);
    },
  );
}
