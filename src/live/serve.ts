import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import type { LevelWithSilent } from "pino";
import { DEFAULT_POLICY } from "../agents/policies.js";
import { InputError } from "../core/errors.js";
import { sum } from "../core/lists.js";
import { type OptionKeys, rejectUnknownOptions } from "../core/options.js";
import { RUN_OPTION_KEYS, type RunOptions, resolveOptions } from "../sim/options.js";
import { DEFAULT_DECISION_MS } from "../sim/simulate.js";
import type { Backend } from "./backend.js";
import type { KafkaSettings } from "./kafka/cluster.js";
import { createLogger } from "./log.js";
import { Monitor } from "./monitor.js";
import { type PlanningSettings, startPlanners } from "./planning/planners.js";
import { LIVE_LIMITS } from "./protocol/limits.js";
import { redirectWarnings } from "./warnings.js";
import { isLoopback } from "./web/access-control.js";
import { handleRequest, type WebContext } from "./web/http.js";
import { isWebSocketUpgrade, SocketServer } from "./web/sockets.js";

/** How long `close` waits for clients to read their last messages before it terminates their connections. */
const SHUTDOWN_TIMEOUT_MS = 1000;

/** The options of `serve`. Exactly one of `state` and `kafka` is required. */
export interface ServeOptions extends RunOptions, Partial<Pick<PlanningSettings, "policies" | "planner" | "history">> {
  /** The directory of the journal. Mutually exclusive with `kafka`. */
  readonly state?: string;
  /** The Kafka cluster that stores the journal and carries events and decisions. Mutually exclusive with `state`. */
  readonly kafka?: KafkaSettings;
  /** The HTTP and WebSocket port; 0 selects a free port. If omitted, the service does not listen. */
  readonly port?: number;
  /** The address to listen on; "127.0.0.1" by default. A non-loopback address requires `token`. */
  readonly host?: string;
  /** The bearer token that clients must send. The health checks do not require it. */
  readonly token?: string;
  /** The origins of other web pages that may use the service, such as "https://example.com". */
  readonly allowOrigins?: readonly string[];
  /** The time source of new sites: the wall clock (default), or each event's `data.at`. */
  readonly clock?: "wall" | "events";
  /** The minimum level of the JSON log on standard error; "info" by default. */
  readonly logLevel?: LevelWithSilent;
}

const SERVE_OPTION_KEYS: OptionKeys<ServeOptions> = {
  ...RUN_OPTION_KEYS,
  policies: true,
  planner: true,
  history: true,
  state: true,
  kafka: true,
  port: true,
  host: true,
  token: true,
  allowOrigins: true,
  clock: true,
  logLevel: true,
};
const KAFKA_OPTION_KEYS: OptionKeys<KafkaSettings> = {
  brokers: true,
  topicPrefix: true,
  partitions: true,
  acceptDataLoss: true,
  tls: true,
  sasl: true,
};

/** A running service, as returned by `serve`. */
export interface Service {
  /** The base URL, or undefined if no `port` was specified. */
  readonly url: string | undefined;
  /** Resolves with the cause on a fatal error. The caller must then call `close`. */
  readonly failure: Promise<unknown>;
  /** Commits the accepted events, closes all connections, and stops the planner workers. */
  close(): Promise<void>;
}

/**
 * Starts the live dispatch service, and resolves once it is ready.
 * @throws InputError for an invalid option, a state directory or port that is in use, or an unreachable broker.
 */
export async function serve(options: ServeOptions): Promise<Service> {
  rejectUnknownOptions(options, SERVE_OPTION_KEYS);
  if (options.kafka !== undefined) rejectUnknownOptions(options.kafka, KAFKA_OPTION_KEYS, "options.kafka");
  const {
    state: stateDirectory,
    kafka,
    port,
    host = "127.0.0.1",
    token,
    clock = "wall",
    policies = [DEFAULT_POLICY],
    planner,
    history,
  } = options;
  if ((stateDirectory === undefined) === (kafka === undefined))
    throw new InputError("specify either --state DIR or --kafka HOST:PORT for the journal");
  if (token === "") throw new InputError("the token must not be empty");
  if (token === undefined && !isLoopback(host)) {
    throw new InputError(
      `host ${host} is not a loopback address, so the service needs a token; set SORTIE_TOKEN or --token`,
    );
  }
  const log = createLogger(options.logLevel ?? "info");
  const monitor = new Monitor(log);
  const cleanupCallbacks: (() => unknown)[] = [redirectWarnings(log)];
  const closeService = async () => {
    for (const runCleanup of cleanupCallbacks.splice(0).reverse()) await runCleanup();
  };
  let onFailure: (error: unknown) => void = () => {};
  const failure = new Promise((resolve) => {
    onFailure = resolve;
  });

  try {
    const planners = await startPlanners(
      { ...resolveOptions(options, DEFAULT_DECISION_MS), policies, planner, history },
      log,
    );
    cleanupCallbacks.push(planners.close);
    const settings = { clock, planners, monitor };
    const backend: Backend =
      kafka === undefined
        ? await (await import("./local/backend.js")).createLocalBackend(stateDirectory as string, settings, onFailure)
        : await (await import("./kafka/backend.js")).createKafkaBackend(kafka, settings, onFailure);
    monitor.registerGauge("sortie_sites", "Sites that this process runs.", () => [...backend.listSiteRunners()].length);
    monitor.registerGauge("sortie_open_work", "Unfinished jobs and orders.", () =>
      sum([...backend.listSiteRunners()], ({ site }) => site.openWork.size),
    );
    monitor.registerGauge("sortie_quarantined_sites", "Sites whose last decision attempt failed.", () =>
      sum([...backend.listSiteRunners()], ({ isQuarantined }) => Number(isQuarantined)),
    );

    const webContext: WebContext = {
      backend,
      monitor,
      access: { token, origins: options.allowOrigins ?? [] },
      isStopping: false,
    };
    const socketServer = new SocketServer(webContext);
    monitor.registerGauge("sortie_connections", "Open WebSockets.", () => socketServer.connectionCount);
    const server = createServer({ shouldUpgradeCallback: isWebSocketUpgrade }, (request, response) =>
      handleRequest(webContext, request, response),
    ).on("upgrade", socketServer.handleUpgrade.bind(socketServer));
    server.maxConnections = LIVE_LIMITS.connectionCount;
    cleanupCallbacks.push(async () => {
      webContext.isStopping = true;
      await backend.close();
      socketServer.close();
      const shutdownTimer = setTimeout(() => {
        socketServer.terminate();
        server.closeAllConnections();
      }, SHUTDOWN_TIMEOUT_MS);
      await new Promise((resolve) => server.close(resolve));
      clearTimeout(shutdownTimer);
      log.info("stopped");
    });
    if (port !== undefined) {
      await once(server.listen(port, host), "listening").catch((error: Error) => {
        throw new InputError(`cannot listen on ${host}, port ${port}: ${error.message}`);
      });
    }
    const address = server.address() as AddressInfo | null;
    const url = address === null ? undefined : `http://${host.includes(":") ? `[${host}]` : host}:${address.port}`;
    log.info({ url, clock, policies, sites: [...backend.listSiteRunners()].length }, "serving");
    return { url, failure, close: closeService };
  } catch (error) {
    await closeService();
    throw error;
  }
}
