import { once } from "node:events";
import { join } from "node:path";
import { setTimeout } from "node:timers/promises";
import WebSocket from "ws";
import { startBroker } from "../../scripts/kafka/broker.js";
import { range } from "../../src/core/lists.js";
import { Random } from "../../src/core/random.js";
import { launchBrowser } from "../../test/support/browser.js";
import {
  connectKafkaGenerator,
  connectSocketGenerator,
  measureP99LatencyMs,
  sendBurst,
  startService,
  waitUntilAcknowledged,
} from "../load-generator.js";
import { TEMP_DIRECTORY } from "../subprocesses.js";
import type { Measurement, Suite } from "../suite.js";

const startRuleService = (name: string) => startService("--state", join(TEMP_DIRECTORY, name), "--policy", "wspt");

export const latency: Suite = async (isQuick) => {
  const ruleService = await startRuleService("latency");
  const ruleP99Ms = await measureP99LatencyMs(
    await connectSocketGenerator(ruleService.url, "a"),
    1000,
    5,
    isQuick ? 2 : 10,
  ).finally(ruleService.kill);
  const lookaheadService = await startService(
    "--state",
    join(TEMP_DIRECTORY, "lookahead"),
    "--policy",
    "lookahead",
    "--time",
    "100ms",
  );
  const generator = await connectSocketGenerator(lookaheadService.url, "a");
  const lookaheadP99Ms = await measureP99LatencyMs(generator, 8, 2, isQuick ? 3 : 25).finally(lookaheadService.kill);
  return [
    { name: "wspt, 1,000 events per second, p99 ms", value: ruleP99Ms, maxValue: 5 },
    { name: "lookahead at 100 ms, 8 events per second, p99 ms", value: lookaheadP99Ms, maxValue: 120 },
    { name: "lookahead, dispatches by the fallback rule", value: generator.fallbackCount },
  ];
};

/** Measures the dashboard in Chromium, on the same cores as the service and the load generator. */
export const dashboard: Suite = async (isQuick) => {
  const { url, kill } = await startRuleService("dashboard");
  const generator = await connectSocketGenerator(url, "a");
  const browser = await launchBrowser();
  const page = await browser.newPage();
  await page.goto(url);
  const seconds = isQuick ? 3 : 15;
  // Timer lag approximates the page's input delay.
  const pageStatsPromise = page.evaluate<{
    timerLagsMs: number[];
    drawCount: number;
  }>(`new Promise((resolve) => setTimeout(() => {
    const stats = { timerLagsMs: [], drawCount: 0 };
    new MutationObserver(() => stats.drawCount++).observe(document.querySelector("main > div"), { childList: true });
    let lastMs = performance.now();
    setInterval(() => { stats.timerLagsMs.push(performance.now() - lastMs - 10); lastMs = performance.now(); }, 10);
    setTimeout(resolve, ${1000 * seconds}, stats);
  }, 3000))`);
  const p99Ms = await measureP99LatencyMs(generator, 400, 3, seconds);
  const { timerLagsMs, drawCount } = await pageStatsPromise.finally(() => Promise.all([browser.close(), kill()]));
  return [
    { name: "decisions per second", value: generator.latenciesMs.length / seconds, minValue: 199 },
    { name: "redraws per second", value: drawCount / seconds, minValue: 1 },
    { name: "maximum timer lag of the page, ms", value: Math.max(...timerLagsMs), maxValue: 200 },
    { name: "service latency, p99 ms", value: p99Ms },
  ];
};

export const throughput: Suite = async (isQuick) => {
  const { url, kill } = await startRuleService("throughput");
  const generators = await Promise.all(range(100).map((siteIndex) => connectSocketGenerator(url, `site-${siteIndex}`)));
  const eventsPerSite = isQuick ? 500 : 3000;
  await Promise.all(generators.map((generator) => sendBurst(generator, 200, 8)));
  const startMs = performance.now();
  await Promise.all(generators.map((generator) => sendBurst(generator, eventsPerSite, 8)));
  const eventsPerSecond = (1000 * eventsPerSite * generators.length) / (performance.now() - startMs);
  await kill();
  return [{ name: "100 sites, events per second", value: eventsPerSecond, minValue: 20_000 }];
};

export const endurance: Suite = async (isQuick) => {
  const eventCount = isQuick ? 200_000 : 1_000_000;
  const service = await startRuleService("endurance");
  const generator = await connectSocketGenerator(service.url, "a");
  await sendBurst(generator, eventCount / 10, 16);
  const initialHeapMegabytes = await service.measureHeapMegabytes();
  await sendBurst(generator, eventCount * 0.9 + 9000, 16);
  const finalHeapMegabytes = await service.measureHeapMegabytes();
  await service.kill();
  const restartedService = await startRuleService("endurance");
  await restartedService.kill();
  return [
    { name: "heap after a tenth of the events, MB", value: initialHeapMegabytes },
    {
      name: `heap after ${eventCount.toLocaleString("en")} events, MB`,
      value: finalHeapMegabytes,
      maxValue: 1.2 * initialHeapMegabytes,
    },
    { name: "restart after kill -9, seconds", value: restartedService.startSeconds, maxValue: 2 },
  ];
};

const LARGE_SITE = { orderCount: 50_000, vanCount: 500 };

/**
 * Opens a site. Returns a function that sends all its orders in one message and resolves once every van is dispatched.
 */
async function openLargeSite(url: string): Promise<() => Promise<void>> {
  const { orderCount, vanCount } = LARGE_SITE;
  const encodeEvent = (type: string, data: object) =>
    Buffer.from(JSON.stringify({ specversion: "1.0", id: type, source: "bench", type, data }));
  const random = new Random(1);
  const orders = range(orderCount).map((index) => ({
    id: `order-${index}`,
    x: 1000 * random.real(),
    y: 1000 * random.real(),
    demand: 1,
    service: 60,
  }));
  const arrivalEvent = encodeEvent("sortie.work.arrived", { orders });
  const vehicles = [{ id: "van", count: vanCount, capacity: orderCount / vanCount }];
  const socket = new WebSocket(`${url}/sites/large`).on("error", () => {});
  await once(socket, "open");
  socket.send(
    encodeEvent("sortie.site.opened", { site: { format: 1, kind: "routing", depot: { x: 500, y: 500 }, vehicles } }),
  );
  await once(socket, "message");
  return () =>
    new Promise((resolve, reject) => {
      const dispatchedUnits = new Set<number>();
      socket.on("message", (bytes) => {
        const { type, data } = JSON.parse(String(bytes));
        if (type === "sortie.rejected") reject(new Error(data.reason));
        if (type === "sortie.dispatch" && dispatchedUnits.add(data.unit).size === vanCount) resolve();
      });
      socket.send(arrivalEvent);
    });
}

async function measureIsolation(label: string, ...args: string[]): Promise<Measurement[]> {
  const service = await startService("--state", join(TEMP_DIRECTORY, `isolation-${label}`), ...args);
  const generator = await connectSocketGenerator(service.url, "small");
  const dispatchAllVans = await openLargeSite(service.url);
  const getText = async (path: string) => (await fetch(service.url + path)).text();
  const sendSmallEvent = () => {
    const acknowledgment = new Promise<void>((resolve) => {
      generator.onMessage = () => generator.acknowledgedCount === generator.sentCount && resolve();
    });
    generator.sendNextEvent();
    return acknowledgment;
  };
  await Promise.all([getText("/healthz"), sendSmallEvent()]);
  await service.readLongestIterationMs();

  let isRunning = true;
  const measureMaxLatencyMs = async (probe: () => Promise<unknown>, intervalMs: number) => {
    let maxLatencyMs = 0;
    for (; isRunning; await setTimeout(intervalMs)) {
      const startMs = performance.now();
      await probe();
      maxLatencyMs = Math.max(maxLatencyMs, performance.now() - startMs);
    }
    return maxLatencyMs;
  };
  const latencies = Promise.all([
    measureMaxLatencyMs(() => getText("/healthz"), 5),
    measureMaxLatencyMs(sendSmallEvent, 20),
  ]);
  const startMs = performance.now();
  await dispatchAllVans();
  const seconds = (performance.now() - startMs) / 1000;
  await Promise.all([getText("/sites/large"), getText("/sites/large/board")]);
  isRunning = false;
  const [healthMs, smallSiteMs] = await latencies;
  const iterationMs = await service.readLongestIterationMs();
  await service.kill();
  return [
    { name: `${label}: time to dispatch all vans, seconds`, value: seconds, maxValue: 10 },
    { name: `${label}: maximum /healthz latency, ms`, value: healthMs, maxValue: 100 },
    { name: `${label}: maximum acknowledgment latency of a second site, ms`, value: smallSiteMs, maxValue: 100 },
    { name: `${label}: the second site's dispatches by the fallback rule`, value: generator.fallbackCount },
    { name: `${label}: longest iteration of the main thread, CPU ms`, value: iterationMs },
  ];
}

/** Measures the latency of a small site and of /healthz while another site receives 50,000 orders for 500 vans. */
export const isolation: Suite = async () => [
  ...(await measureIsolation("nearest", "--policy", "wspt,nearest")),
  ...(await measureIsolation("default")),
];

export const kafka: Suite = async (isQuick) => {
  // Kafka's default, which can delay a takeover. `startBroker` would otherwise set it to 0.
  const broker = await startBroker(undefined, { "group.initial.rebalance.delay.ms": "3000" });
  const startInstance = () => startService("--kafka", broker.address, "--policy", "wspt");
  const instances = [await startInstance()];
  const { generator, close } = await connectKafkaGenerator(broker.address, "a");
  const p99Ms = await measureP99LatencyMs(generator, 200, isQuick ? 5 : 15, isQuick ? 5 : 15);

  instances.push(await startInstance());
  const isOk = async (url: string) => (await fetch(url)).ok;
  while (!(await isOk(`${instances[1].url}/readyz`))) await measureP99LatencyMs(generator, 10, 0, 0.5);
  const ownerIndex = (await isOk(`${instances[0].url}/sites/a`)) ? 0 : 1;
  await instances[ownerIndex].kill();
  const startMs = performance.now();
  generator.sendNextEvent();
  await waitUntilAcknowledged(generator);
  const takeoverSeconds = (performance.now() - startMs) / 1000;
  await Promise.all([close(), instances[1 - ownerIndex].kill()]);
  await broker.stop();
  return [
    { name: "wspt, 200 events per second, p99 ms", value: p99Ms, maxValue: 50 },
    { name: "failover time after kill -9, seconds", value: takeoverSeconds, maxValue: 20 },
  ];
};
