import type { Command } from "commander";
import type { CompareFlags } from "./compare-action.js";
import {
  addCampaignOptions,
  createIntegerParser,
  FILE_HELP,
  PERTURBATION_HELP,
  POLICY_HELP,
  parseNameList,
  parsePerturbation,
} from "./options.js";

export function registerCompareCommand(program: Command): void {
  const command = program
    .command("compare")
    .description("run policies on the same scenarios, and report which differences are statistically significant")
    .argument("<files...>", FILE_HELP)
    .requiredOption("--policies <names>", `comma-separated policies\n${POLICY_HELP}`, parseNameList)
    .option(
      "--disrupt <levels>",
      `levels of random disruptions, identical for all policies, such as noise=0.2,breakdowns=0.05\n${PERTURBATION_HELP}`,
      parsePerturbation,
    )
    .option(
      "--repeats <n>",
      "runs per scenario (default: 1; with --disrupt, enough for 20 runs in total)",
      createIntegerParser(1),
    )
    .option(
      "--hindsight-days <n>",
      "number of scenarios that get a hindsight plan, for the regret (default: all; if all policies are rules, 100, or 0 with more than 1,000 scenarios)",
      createIntegerParser(0),
    )
    .option("--csv <file>", "also write a CSV file with one row per run");
  addCampaignOptions(command, "100ms").action(async (files: string[], flags: CompareFlags) => {
    await (await import("./compare-action.js")).runComparison(files, flags);
  });
}
