#!/usr/bin/env node
import { createRequire } from "node:module";
import { Command, CommanderError } from "commander";
import { InputError, PolicyError } from "../core/errors.js";
import { registerCheckCommand } from "./check.js";
import { registerCompareCommand } from "./compare.js";
import { registerDriveCommand } from "./drive.js";
import { registerEnvironmentCommand } from "./environment.js";
import { registerGenerateCommand } from "./generate.js";
import { registerImportCommand } from "./import.js";
import { registerReplayCommand } from "./replay.js";
import { registerServeCommand } from "./serve.js";
import { registerSimulateCommand } from "./simulate.js";
import { registerSolveCommand } from "./solve.js";
import { registerStressCommand } from "./stress.js";
import { registerTrainCommand } from "./train.js";

const EXIT_BAD_INPUT = 2;
const { version, description } = createRequire(import.meta.url)("../../package.json");
let helpText = "";
const program = new Command("sortie")
  .description(description)
  .version(version)
  .exitOverride()
  .configureOutput({ writeOut: (text) => (helpText += text) });
const commandRegistrars = [
  registerImportCommand,
  registerSimulateCommand,
  registerSolveCommand,
  registerCheckCommand,
  registerGenerateCommand,
  registerCompareCommand,
  registerStressCommand,
  registerTrainCommand,
  registerEnvironmentCommand,
  registerServeCommand,
  registerDriveCommand,
  registerReplayCommand,
];
for (const registerCommand of commandRegistrars) registerCommand(program);

// `printLine` handles the errors of standard output. A lost diagnostic must not abort the command.
for (const stream of [process.stdout, process.stderr]) stream.on("error", () => {});

try {
  await program.parseAsync().catch(async (error) => {
    if (!(error instanceof CommanderError && error.exitCode === 0)) throw error;
    await (await import("./output.js")).printLine(helpText.trimEnd());
  });
} catch (error) {
  if (error instanceof InputError || error instanceof PolicyError) console.error(error.message);
  else if (!(error instanceof CommanderError)) throw error;
  process.exitCode = EXIT_BAD_INPUT;
}
