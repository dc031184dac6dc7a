import { spawn } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { lastValueFrom, toArray } from "rxjs";
import { onTestFinished, vi } from "vitest";
import WebSocket from "ws";
import { observe, parseScenario } from "../../src/index.js";
import { driveSite } from "../../src/live/tools/drive.js";
import { ROOT } from "./builders.js";

export const CLI_COMMAND = [process.execPath, join(ROOT, "dist/cli/main.js")];
export const waitUntil = (assertion, timeoutMs = 60_000) => vi.waitFor(assertion, { timeout: timeoutMs, interval: 20 });

/** Starts `sortie serve` in a subprocess, which is killed when the test ends. */
export async function startService(args, { env = {}, command = CLI_COMMAND, cwd = undefined } = {}) {
  const portArgs = args.includes("--port") ? [] : ["--port", "0"];
  const child = spawn(command[0], [...command.slice(1), "serve", ...portArgs, ...args], {
    env: { ...process.env, ...env },
    cwd,
  });
  const exitPromise = once(child, "close").then(([code]) => code);
  const log = [];
  createInterface(child.stderr).on("line", (line) => log.push(line));
  const kill = (signal = "SIGKILL") => child.kill(signal) && exitPromise;
  onTestFinished(() => kill());
  const [line] = await Promise.race([
    once(createInterface(child.stdout), "line"),
    exitPromise.then((code) => Promise.reject(new Error(`exit ${code}: ${log.join("\n")}`))),
  ]);
  const url = line.split(" ").at(-1);
  return {
    url,
    log,
    kill,
    pid: child.pid,
    port: new URL(url).port,
    get: async (path) => (await fetch(url + path)).json(),
    async post(site, body) {
      const response = await fetch(`${url}/sites/${site}/events`, {
        method: "POST",
        body: typeof body === "string" ? body : JSON.stringify(body),
      });
      return { status: response.status, messages: await response.json() };
    },
  };
}

let eventCount = 0;
/**
 * Builds a CloudEvent.
 * @param type the event type without the prefix "sortie.".
 */
export const buildEvent = (type, data, id = `e${++eventCount}`) => ({
  specversion: "1.0",
  id,
  source: "test",
  type: `sortie.${type}`,
  data,
});

export const getPayloads = (messages, type) =>
  messages.filter((message) => message.type === `sortie.${type}`).map(({ data }) => data);

/** Opens a plain WebSocket that collects all received messages. */
export async function connectSocket(url, path, options = {}) {
  const socket = new WebSocket(url + path, options);
  const messages = [];
  socket.on("message", (bytes) => messages.push(JSON.parse(bytes)));
  await once(socket, "open");
  socket.on("error", () => {});
  onTestFinished(() => socket.terminate());
  return { socket, messages, send: (body) => socket.send(JSON.stringify(body)) };
}

/** Returns the fields that a simulated decision and a live dispatch have in common. */
export const pickDecisionFields = ({ sequence, at: time, job, machine, vehicle, unit, orders, thenReturn }) => ({
  sequence,
  at: time,
  job,
  machine,
  vehicle,
  unit,
  orders,
  thenReturn,
});

export async function collectSimulatedRun(scenario, options) {
  const run = observe(scenario, options);
  const [decisions, result] = await Promise.all([
    lastValueFrom(run.decisions.pipe(toArray())),
    lastValueFrom(run.result),
  ]);
  return { decisions: decisions.map(pickDecisionFields), result };
}

export async function collectLiveRun(scenario, site, link, onDispatch = () => {}) {
  const decisions = [];
  const result = await driveSite(parseScenario(scenario), site, link, (dispatch) => {
    decisions.push(pickDecisionFields(dispatch));
    onDispatch(dispatch);
  }).finally(link.close);
  return { decisions, result };
}
