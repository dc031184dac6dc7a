import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { type Command, Option } from "commander";
import { InputError } from "../core/errors.js";
import { serve } from "../live/lazy.js";
import type { ServeOptions } from "../live/serve.js";
import { addKafkaServeOptions, type KafkaFlags, readKafkaSettings } from "./kafka-options.js";
import {
  addPolicyOptions,
  addSearchOptions,
  createIntegerParser,
  createTokenOption,
  parseNameList,
  type RunFlags,
  toRunOptions,
} from "./options.js";

const DEFAULT_PORT = 8080;
const EXIT_FAILURE = 1;

type ServeFlags = RunFlags &
  KafkaFlags &
  Pick<ServeOptions, "state" | "port" | "host" | "token" | "clock" | "logLevel" | "planner" | "history"> & {
    policy: string;
    demo?: boolean;
    allowOrigin?: string[];
  };

/** Creates a temporary directory that is deleted when the process exits. */
function createTempDirectory(): string {
  const path = mkdtempSync(join(tmpdir(), "sortie-demo-"));
  process.once("exit", () => rmSync(path, { recursive: true, force: true }));
  return path;
}

/** Runs the demo against `url`. The promise resolves only if the demo fails, with the error. */
async function runDemo(url: string, token: string | undefined): Promise<unknown> {
  console.log("Open that address in a browser. Ctrl-C ends the demo.");
  try {
    await (await import("../live/tools/demo.js")).runDemo(url, token);
    console.log("Both demo scenarios have finished.");
    return await new Promise(() => {});
  } catch (error) {
    return error;
  }
}

export function registerServeCommand(program: Command): void {
  const command = program
    .command("serve")
    .description("dispatch live, over WebSocket and HTTP or over Kafka")
    .option("--demo", "run two bundled scenarios against the service, for viewing on its dashboard")
    .option("--state <dir>", "journal directory; not needed with --kafka")
    .option(
      "--port <n>",
      `port to listen on; 0 selects a free port (default: ${DEFAULT_PORT}; with --kafka, none)`,
      createIntegerParser(0, 65_535),
    )
    .option("--host <address>", "address to listen on; a non-loopback address requires a token", "127.0.0.1")
    .addOption(createTokenOption())
    .option(
      "--allow-origin <origins...>",
      "origins of web pages that may access the service, such as https://plant.example",
    )
    .addOption(new Option("--clock <source>", "time source of new sites").choices(["wall", "events"]).default("wall"))
    .addOption(
      new Option("--log-level <level>", "minimum level of the JSON log on standard error")
        .choices(["debug", "info", "warn", "error", "silent"])
        .default("info"),
    );
  addPolicyOptions(
    command,
    "each site uses the first that supports its kind",
    "; or a directory with SITE.jsonl for each site",
  );
  addKafkaServeOptions(addSearchOptions(command, "each decision", "100ms")).action(async (flags: ServeFlags) => {
    const { demo, host, token, logLevel, planner, history, allowOrigin } = flags;
    if (demo && (flags.state ?? flags.kafka) !== undefined)
      throw new InputError("--demo keeps no journal; omit --state and --kafka");
    const { state, clock } = demo ? { state: createTempDirectory(), clock: "events" as const } : flags;
    const stopSignal = Promise.race(["SIGTERM", "SIGINT"].map((signal) => once(process, signal))).then(() => undefined);
    const kafka = await readKafkaSettings(flags);
    const port = flags.port ?? (kafka === undefined ? DEFAULT_PORT : undefined);
    const policies = parseNameList(flags.policy);
    const service = await serve({
      ...toRunOptions(flags),
      state,
      kafka,
      port,
      host,
      token,
      clock,
      logLevel,
      policies,
      planner,
      history,
      allowOrigins: allowOrigin,
    });
    if (service.url !== undefined) console.log(`Listening on ${service.url}`);
    const demoFailure = demo ? [runDemo(service.url as string, token)] : [];
    const failure = await Promise.race([stopSignal, service.failure, ...demoFailure]);
    if (failure !== undefined) console.error(failure instanceof InputError ? failure.message : failure);
    await service.close();
    // Exits explicitly, since the Kafka client may still be retrying an unreachable broker.
    process.exit(failure === undefined ? 0 : EXIT_FAILURE);
  });
}
