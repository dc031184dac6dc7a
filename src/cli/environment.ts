import type { Command } from "commander";
import { createIntegerParser } from "./options.js";

export function registerEnvironmentCommand(program: Command): void {
  program
    .command("environment")
    .description("run a reset/step reinforcement learning environment, as JSON Lines on standard input and output")
    .argument("<days>", "a preset, which generates one scenario per seed, or a scenario file")
    .option("--history <file>", "past days of the same site, one JSON line each, for the forecast")
    .option(
      "--breadth <n>",
      "maximum number of job-machine pairs, or orders, offered as actions in one step (default: 32)",
      createIntegerParser(1, 1000),
    )
    .action(async (source: string, flags: { history?: string; breadth?: number }) => {
      await (await import("./environment-session.js")).serveEnvironment(source, flags);
    });
}
