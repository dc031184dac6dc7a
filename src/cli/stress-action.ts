import { createHash } from "node:crypto";
import { existsSync } from "node:fs";
import { dirname, join } from "node:path";
import { InputError } from "../core/errors.js";
import { ensureDirectory, ensureWritable, replaceFile } from "../core/files.js";
import type { Weakness } from "../experiments/adversary.js";
import type { StressOptions, StressReport } from "../experiments/stress.js";
import { stressScenario } from "../experiments/stress.js";
import { readOnlineScenarios } from "../formats/read-scenarios.js";
import type { Scenario } from "../problems/scenario.js";
import { writeReport } from "../report/html.js";
import { describeScenario } from "../report/metrics.js";
import { buildStressReport, buildSweepTable, describeWeakness } from "../report/stress.js";
import { type CampaignFlags, createCampaignHooks, toCampaignOptions } from "./campaigns.js";
import { checkOutputs, formatTable, printLine, sanitizeText } from "./output.js";
import { ProgressBar } from "./progress.js";

const EXIT_THRESHOLD_MISSED = 1;

export interface StressFlags extends CampaignFlags, Omit<StressOptions, keyof CampaignFlags> {
  readonly cases: string;
}

/**
 * Saves the scenario of `weakness` in `directory`. The file name includes a hash of the content, so it never overwrites
 * a different case.
 */
async function saveWeakness(weakness: Weakness, directory: string) {
  const text = `${JSON.stringify(weakness.scenario, undefined, 2)}\n`;
  const policy = weakness.policy.replace(/\W+/g, "-").slice(-40).replace(/^-|-$/g, "");
  const file = join(directory, `${policy}-${createHash("sha256").update(text).digest("hex").slice(0, 8)}.json`);
  await ensureDirectory(directory);
  await replaceFile(file, text);
  return { ...weakness, file };
}

/** Runs `sortie stress` on the scenario in `file`, and writes the outputs that `flags` request. */
export async function runStress(file: string, flags: StressFlags): Promise<void> {
  await checkOutputs([flags.report], [file, flags.history, flags.model, flags.planner, ...(flags.policies ?? [])]);
  const inputs = await readOnlineScenarios(file, flags.rounding);
  if (inputs.length > 1) throw new InputError(`holds ${inputs.length} scenarios; stress expects exactly one`, file);
  const [{ scenario }] = inputs;
  // The directory is created only if there is a case to save.
  if (flags.search) await (existsSync(flags.cases) ? ensureDirectory(flags.cases) : ensureCreatable(flags.cases));
  const progress = new ProgressBar();
  const { policies, factors, repeats, breaksAt, search, require, maxRatio } = flags;
  const options = {
    ...toCampaignOptions(flags, progress),
    policies,
    factors,
    repeats,
    breaksAt,
    search,
    require,
    maxRatio,
  };
  const hooks = await createCampaignHooks(flags, (result: StressReport) => {
    progress.stop();
    return writeStressReport(result, scenario, file, flags);
  });
  await stressScenario(scenario, options, hooks).finally(() => progress.stop());
}

/** @throws InputError unless the nearest existing ancestor of `directory` is a writable directory. */
function ensureCreatable(directory: string): Promise<void> {
  return existsSync(dirname(directory)) ? ensureWritable(directory) : ensureCreatable(dirname(directory));
}

async function writeStressReport(
  result: StressReport,
  scenario: Scenario,
  file: string,
  flags: StressFlags,
): Promise<void> {
  const weaknesses = [];
  for (const weakness of result.weaknesses) weaknesses.push(await saveWeakness(weakness, flags.cases));
  const title = scenario.name ?? file;
  if (result.missed.length > 0) process.exitCode = EXIT_THRESHOLD_MISSED;
  if (flags.report !== undefined) await writeReport(flags.report, buildStressReport(title, scenario, result));
  if (flags.json) return printLine(JSON.stringify({ ...result, weaknesses }));

  const tables = result.sweeps.map((sweep) => {
    const { head, rows } = buildSweepTable(sweep);
    return `${sweep.factor}: ${sweep.about}\n${formatTable(["policy", ...head.slice(1)], rows)}`;
  });
  const cases = weaknesses.map((weakness) => `${sanitizeText(describeWeakness(weakness))}\n  ${weakness.file}`);
  const parts = [
    `${sanitizeText(title)}: ${describeScenario(scenario)}\nValues are the cost per ${scenario.kind === "machines" ? "job" : "order"} served.`,
    ...tables,
    ...(flags.search
      ? [cases.join("\n") || "The search found no scenario on which a policy is clearly worse than its rival."]
      : []),
    ...result.missed.map((message) => `Missed: ${sanitizeText(message)}`),
  ];
  return printLine(parts.join("\n\n"));
}
