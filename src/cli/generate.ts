import type { Command } from "commander";
import { PRESETS } from "../problems/presets.js";
import { createIntegerParser, createJsonOption, createSeedOption } from "./options.js";

export function registerGenerateCommand(program: Command): void {
  const presetLines = Object.entries(PRESETS).map(([name, { description }]) => `  ${name.padEnd(26)}${description}`);
  program
    .command("generate")
    .description("generate random scenarios, one JSON line each")
    .argument("<preset>", "one of the presets below, with N replaced by a size")
    .addOption(createSeedOption())
    .option("--count <k>", "number of scenarios", createIntegerParser(0), 1)
    .option("--same-site", "generate further days for the site of the seed's first scenario, for use as its --history")
    .addOption(createJsonOption().hideHelp())
    .addHelpText("after", `\nPresets:\n${presetLines.join("\n")}`)
    .action(async (preset: string, { seed, count, sameSite }: { seed: number; count: number; sameSite?: boolean }) => {
      const [{ generate }, { isOutputClosed, printLine }] = await Promise.all([
        import("../problems/generate.js"),
        import("./output.js"),
      ]);
      for (let index = 0; index < count && !isOutputClosed(); index++) {
        await printLine(
          JSON.stringify(sameSite ? generate(preset, seed, 0, index + 1) : generate(preset, seed, index)),
        );
      }
    });
}
