import { spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";
import { setTimeout } from "node:timers/promises";
import WebSocket from "ws";
import { lowerBound } from "../src/core/lists.js";
import { Cluster } from "../src/live/kafka/cluster.js";
import type { Message } from "../src/live/protocol/outgoing.js";
import { generateSaturatedScenario } from "./saturated-scenario.js";
import { CLI_PATH } from "./subprocesses.js";

const { jobs: JOBS, ...SITE } = generateSaturatedScenario(1000);
const MAX_OPEN_JOBS = 16;

/** Starts `sortie serve` in a subprocess, with signal handlers that report its heap size and CPU time. */
export async function startService(...args: string[]) {
  const startMs = performance.now();
  const child = spawn(
    process.execPath,
    [
      "--expose-gc",
      "--import",
      GC_ON_SIGNAL_MODULE,
      "--import",
      MEASURE_ON_SIGNAL_MODULE,
      CLI_PATH,
      "serve",
      "--port",
      "0",
      "--log-level",
      "error",
      ...args,
    ],
    { stdio: ["ignore", "pipe", "inherit"] },
  );
  const lines = createInterface(child.stdout);
  const [line] = await once(lines, "line");
  return {
    url: line.split(" ").at(-1) as string,
    startSeconds: (performance.now() - startMs) / 1000,
    async measureHeapMegabytes(): Promise<number> {
      child.kill("SIGUSR2");
      return Number((await once(lines, "line"))[0]) / 2 ** 20;
    },
    /**
     * Returns the main thread's maximum CPU time between two timer ticks since the last call. The first call returns 0.
     */
    async readLongestIterationMs(): Promise<number> {
      child.kill("SIGALRM");
      return Number((await once(lines, "line"))[0]);
    },
    async kill() {
      if (child.kill("SIGKILL")) await once(child, "exit");
    },
  };
}
const GC_ON_SIGNAL_MODULE =
  "data:text/javascript,process.on('SIGUSR2',()=>{gc();console.log(process.memoryUsage().heapUsed)})";
const MEASURE_ON_SIGNAL_MODULE = `data:text/javascript,${encodeURIComponent(`
  const readMs = () => { const { user, system } = process.threadCpuUsage(); return (user + system) / 1000; };
  let [longestMs, lastMs, timer] = [0, 0, undefined];
  process.on("SIGALRM", () => {
    console.log(longestMs);
    [longestMs, lastMs] = [0, readMs()];
    timer ??= setInterval(() => { longestMs = Math.max(longestMs, -lastMs + (lastMs = readMs())); }, 1).unref();
  });`)}`;

/**
 * Generates the events of a site with ten machines, one per message: arrivals until `MAX_OPEN_JOBS` jobs are open, then
 * alternating completions and arrivals.
 */
export class LoadGenerator {
  sentCount = 0;
  acknowledgedCount = 0;
  fallbackCount = 0;
  /** Times from sending an event to receiving a dispatch that it caused. */
  readonly latenciesMs: number[] = [];
  onMessage = () => {};
  private arrivedCount = 0;
  private openJobCount = 0;
  private readonly runningJobIds: string[] = [];
  private readonly sendTimesMsById = new Map<string, number>();

  constructor(
    readonly site: string,
    private readonly sendText: (text: string) => void,
  ) {
    this.sendEvent("sortie.site.opened", { site: SITE });
  }

  sendNextEvent(): void {
    const id = this.openJobCount >= MAX_OPEN_JOBS ? this.runningJobIds.shift() : undefined;
    this.openJobCount += id === undefined ? 1 : -1;
    if (id !== undefined) this.sendEvent("sortie.work.completed", { id });
    else {
      const { family, weight, duration } = JOBS[this.arrivedCount % JOBS.length];
      this.sendEvent("sortie.work.arrived", { jobs: [{ id: `j${this.arrivedCount++}`, family, weight, duration }] });
    }
  }

  handleMessage({ type, data }: Message): void {
    if (type === "sortie.rejected") throw new Error(data.reason);
    if (type === "sortie.accepted") this.sendTimesMsById.delete(`${this.acknowledgedCount++ - 2000}`);
    if (type === "sortie.dispatch" && "job" in data) {
      this.runningJobIds.push(data.job);
      this.latenciesMs.push(performance.now() - (this.sendTimesMsById.get(data.cause.id) as number));
      if (data.fallback !== undefined) this.fallbackCount++;
    }
    this.onMessage();
  }

  private sendEvent(type: string, data: object): void {
    const id = `${this.sentCount++}`;
    this.sendTimesMsById.set(id, performance.now());
    this.sendText(JSON.stringify({ specversion: "1.0", id, source: "bench", type, subject: this.site, data }));
  }
}

export async function connectSocketGenerator(url: string, site: string): Promise<LoadGenerator> {
  const socket = new WebSocket(`${url}/sites/${site}`).on("error", () => {});
  await once(socket, "open");
  const generator = new LoadGenerator(site, (text) => socket.send(text));
  socket.on("message", (bytes) => generator.handleMessage(JSON.parse(String(bytes))));
  return generator;
}

export async function connectKafkaGenerator(address: string, site: string) {
  const cluster = new Cluster({ brokers: [address] });
  const { events, decisions } = cluster.topics;
  await cluster.connect(false);
  const produce = await cluster.createProducer();
  const handleRecord = ({ value }: { value: Buffer }) => generator.handleMessage(JSON.parse(String(value)));
  await cluster.readTopic(decisions, await cluster.getOffsetRanges(decisions), handleRecord, (error) =>
    Promise.reject(error),
  );
  const pendingMessages: string[] = [];
  let lastSend: Promise<unknown> = Promise.resolve();
  const generator = new LoadGenerator(site, (text) => {
    if (pendingMessages.push(text) === 1)
      lastSend = lastSend.then(() =>
        produce(
          events,
          pendingMessages.splice(0).map((value) => ({ key: site, value })),
        ),
      );
  });
  await waitUntilAcknowledged(generator);
  return { generator, close: () => cluster.close() };
}

export async function waitUntilAcknowledged(generator: LoadGenerator): Promise<void> {
  while (generator.acknowledgedCount < generator.sentCount) await setTimeout(5);
}

/** Sends at a constant rate (open loop), and returns the 99th percentile of the latencies after the warm-up. */
export async function measureP99LatencyMs(
  generator: LoadGenerator,
  eventsPerSecond: number,
  warmupSeconds: number,
  seconds: number,
): Promise<number> {
  for (const phaseSeconds of [warmupSeconds, seconds]) {
    generator.latenciesMs.length = 0;
    const startMs = performance.now();
    for (let sentCount = 0; sentCount < phaseSeconds * eventsPerSecond; await setTimeout(1)) {
      for (; sentCount < ((performance.now() - startMs) * eventsPerSecond) / 1000; sentCount++)
        generator.sendNextEvent();
    }
    await waitUntilAcknowledged(generator);
  }
  const sortedLatenciesMs = generator.latenciesMs.toSorted((first, second) => first - second);
  return sortedLatenciesMs[
    lowerBound(sortedLatenciesMs.length, (index) => index + 1 >= 0.99 * sortedLatenciesMs.length)
  ];
}

/** Sends `eventCount` events at the maximum rate, with at most `maxInFlight` of them unacknowledged. */
export function sendBurst(generator: LoadGenerator, eventCount: number, maxInFlight: number): Promise<void> {
  const targetCount = generator.sentCount + eventCount;
  return new Promise((resolve) => {
    generator.onMessage = () => {
      generator.latenciesMs.length = 0;
      while (generator.sentCount < targetCount && generator.sentCount - generator.acknowledgedCount < maxInFlight)
        generator.sendNextEvent();
      if (generator.acknowledgedCount === targetCount) resolve();
    };
    generator.onMessage();
  });
}
