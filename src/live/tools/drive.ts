import { setTimeout } from "node:timers/promises";
import type { DispatchListener } from "../../agents/decider.js";
import type { AnyState } from "../../agents/domains.js";
import { InputError, quoteValue } from "../../core/errors.js";
import type { Result, Scenario, WorkEntry } from "../../problems/scenario.js";
import { Episode, type TraceEvent } from "../../sim/episode.js";
import { type Dispatch, Rejection, type SiteEvent } from "../client.js";
import type { SiteLink } from "./links.js";

/** Caps the real-time delay of a long idle period, such as a night or a weekend. */
const MAX_PAUSE_MS = 5000;

const EVENT_TYPES = {
  completed: "sortie.work.completed",
  cancelled: "sortie.work.cancelled",
  down: "sortie.resource.down",
  up: "sortie.resource.up",
  returned: "sortie.vehicle.returned",
} as const;

/**
 * Simulates `scenario` against a service under `--clock events`. The service replaces the simulator's policy, so the
 * result is built, and can be checked, like that of any simulation.
 * @param msPerUnit the real time in milliseconds per unit of scenario time; 0 runs without delay.
 */
export async function driveSite(
  scenario: Scenario,
  site: string,
  link: SiteLink,
  onDispatch?: (dispatch: Dispatch) => void,
  msPerUnit = 0,
): Promise<Result> {
  const workKey = scenario.kind === "machines" ? "jobs" : "orders";
  const arrivals: WorkEntry[] = [];
  const pendingEvents: SiteEvent[] = [];
  let policy = "service";
  /** Set once the simulator sends idle vehicles to the depot at the end of the run. The service is not notified. */
  let isFinished = false;
  const episode = new Episode(scenario, (event: TraceEvent) => {
    if (event.type === "dispatched") isFinished ||= event.sequence > receivedDispatchCount;
    if (event.type === "dispatched" || event.type === "arrived" || event.type === "unassigned") return;
    const { type, ...data } = event;
    pendingEvents.push({ type: EVENT_TYPES[type], data });
  });
  let receivedDispatchCount = 0;
  let previousTime = 0;

  const sendEvents = async (...events: [SiteEvent, ...SiteEvent[]]) => {
    const settledData = await link.send(...events).catch((error) => {
      throw error instanceof Rejection
        ? new InputError(error.message, `the service rejected site ${quoteValue(site)}`)
        : error;
    });
    if (settledData === undefined)
      throw new InputError("the service follows the wall clock; start it with --clock events");
    return settledData;
  };

  const requestDecision = async (state: AnyState, onDispatched: DispatchListener) => {
    if (isFinished) return Infinity;
    const time = state.now;
    if (msPerUnit > 0) await setTimeout(Math.max(0, Math.min(MAX_PAUSE_MS, (time - previousTime) * msPerUnit)));
    previousTime = time;
    const firstEvent =
      arrivals.length > 0
        ? { type: "sortie.work.arrived", data: { at: time, [workKey]: arrivals.splice(0) } }
        : (pendingEvents.shift() ?? { type: "sortie.clock.advanced", data: { at: time } });
    // All times of a scenario have the same unit, so any jump is intended.
    const confirmedEvent = { ...firstEvent, data: { ...firstEvent.data, confirmTimeJump: true } };
    const { wakeAt = Infinity } = await sendEvents(confirmedEvent as SiteEvent, ...pendingEvents.splice(0));
    for (const message of link.dispatches.splice(0)) {
      const dispatch = episode.domain.resolveInstruction(state, message);
      state.dispatch(dispatch);
      receivedDispatchCount++;
      onDispatched(dispatch, message.policy);
      if (message.fallback === undefined) policy = message.delegatedBy ?? message.policy;
      onDispatch?.(message);
    }
    return wakeAt;
  };

  await sendEvents({
    type: "sortie.site.opened",
    data: { at: 0, site: { ...scenario, [workKey]: [], disruptions: [] } },
  });
  const timing = await episode.run({ decide: requestDecision, onArrival: (_, entry) => arrivals.push(entry) });
  return episode.createResult(policy, 0, timing);
}
