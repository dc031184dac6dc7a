import { onTestFinished } from "vitest";
import { serve } from "../../src/live/serve.js";
import { buildMachinesScenario } from "./builders.js";
import { buildEvent } from "./service.js";

export const buildOpenEvent = (site = buildMachinesScenario()) => buildEvent("site.opened", { site });
export const buildArrival = (time, ...ids) =>
  buildEvent("work.arrived", { at: time, jobs: ids.map((id) => ({ id, duration: 10 })) });

/** Starts an in-process service with dispatching rules as its policies, which is faster than `startService`. */
export async function startLocalService(stateDirectory, options = {}) {
  const defaults = { port: 0, clock: "events", policies: ["fifo", "nearest"], logLevel: "silent" };
  const { url, close } = await serve({ state: stateDirectory, ...defaults, ...options });
  onTestFinished(close);
  const request = async (path, init?) => {
    const response = await fetch(url + path, init);
    return { status: response.status, body: await response.json() };
  };
  const post = (site, body) => request(`/sites/${site}/events`, { method: "POST", body: JSON.stringify(body) });
  return { url, close, request, post };
}
