import { createInterface } from "node:readline";
import { z } from "zod";
import { InputError } from "../core/errors.js";
import { createStrictSchema, validateInput } from "../core/validation.js";
import { readHistoryDocuments } from "../formats/history.js";
import { parseDocument } from "../formats/json.js";
import { isFilePath, readOnlineScenarios } from "../formats/read-scenarios.js";
import { generate } from "../problems/generate.js";
import { Environment, type EnvironmentOptions } from "../sim/environment.js";
import { checkOutputs, isOutputClosed, printLine } from "./output.js";

const requestSchema = z.discriminatedUnion("type", [
  createStrictSchema({ type: z.literal("reset"), seed: z.int().min(0).default(0) }),
  createStrictSchema({ type: z.literal("step"), action: z.int() }),
]);

/**
 * Prints the action count and the observation layout, and then one JSON reply per request line of standard input.
 * @param source a preset name or the path of a scenario file.
 */
export async function serveEnvironment(source: string, flags: { history?: string; breadth?: number }): Promise<void> {
  await checkOutputs([], [source, flags.history]);
  const scenarios = isFilePath(source) ? await readOnlineScenarios(source) : undefined;
  const historyDays = flags.history === undefined ? [] : await readHistoryDocuments(flags.history);
  const options = { breadth: flags.breadth, history: historyDays.map(({ value }) => value) } as EnvironmentOptions;
  const createEnvironment = (seed: number) =>
    new Environment(scenarios?.[seed % scenarios.length].scenario ?? generate(source, seed), options);
  let environment = createEnvironment(0);
  await printLine(JSON.stringify({ actionCount: environment.actionCount, layout: environment.layout }));

  using requests = createInterface({ input: process.stdin });
  for await (const text of requests) {
    let reply: object;
    try {
      const request = validateInput(requestSchema, parseDocument({ text, source: "the request" }).value);
      if (request.type === "reset") environment = createEnvironment(request.seed);
      reply = await (request.type === "reset" ? environment.reset() : environment.step(request.action));
    } catch (error) {
      if (!(error instanceof InputError)) throw error;
      reply = { error: error.message };
    }
    await printLine(JSON.stringify(reply, (_, value) => (value instanceof Float32Array ? [...value] : value)));
    if (isOutputClosed()) break;
  }
}
