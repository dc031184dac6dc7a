import type { Command } from "commander";
import type { PlanSettings } from "../formats/plans/read-table.js";
import type { Rounding } from "../problems/routing/schema.js";
import { addTableOptions, createJsonOption, createRoundingOption, FILE_HELP } from "./options.js";

const EXIT_VIOLATION = 1;

export function registerCheckCommand(program: Command): void {
  const command = program
    .command("check")
    .description("recompute a result's cost, and list each constraint that it violates")
    .argument("<file>", FILE_HELP)
    .argument(
      "<result>",
      "a result (.json), one result per line and scenario (.jsonl), a plan (.csv, .xlsx), or a VRPLIB .sol file",
    )
    .option("--retime", "ignore a table's times, and schedule its rows in order, each as early as possible")
    .addOption(createRoundingOption())
    .addOption(createJsonOption());
  addTableOptions(command).action(
    async (
      file: string,
      resultFile: string,
      { rounding, json, ...settings }: PlanSettings & { rounding?: Rounding; json?: boolean },
    ) => {
      const [{ readScenarios }, { readResults }, { checkParsedScenario }, { checkOutputs, sanitizeText, printLine }] =
        await Promise.all([
          import("../formats/read-scenarios.js"),
          import("../formats/results.js"),
          import("../problems/checker/check.js"),
          import("./output.js"),
        ]);
      await checkOutputs([], [file, resultFile]);
      const inputs = await readScenarios(file, rounding);
      const { distanceRule } = inputs[0];
      const pairs = await readResults(
        resultFile,
        inputs.map(({ scenario }) => scenario),
        settings,
      );
      const verdicts = pairs.map(({ scenario, result, ...options }) => ({
        source: options.source,
        verdict: checkParsedScenario(scenario, result, options),
      }));
      if (distanceRule !== undefined) await (json ? console.error : printLine)(`Distances: ${distanceRule}`);
      for (const { source, verdict } of verdicts) {
        const { valid: isValid, cost, served: servedCount, unserved: unservedCount, violations } = verdict;
        if (!isValid) process.exitCode = EXIT_VIOLATION;
        const outcome = isValid ? "valid" : `${violations.length} violation${violations.length === 1 ? "" : "s"}`;
        const lines = [
          `${source}: ${outcome}; cost ${Number(cost.toPrecision(12))}, ${servedCount} served, ${unservedCount} unserved`,
          ...violations.map(({ rule, path, message }) => `  ${[rule, path, message].filter(Boolean).join(": ")}`),
        ];
        if (distanceRule !== undefined && violations.some(({ rule }) => rule === "cost"))
          lines.push("  The result may have been computed with a different --rounding.");
        await printLine(json ? JSON.stringify(verdict) : lines.map(sanitizeText).join("\n"));
      }
    },
  );
}
