import { setImmediate } from "node:timers/promises";
import { getClockMs } from "../core/budget.js";
import { Episode } from "../sim/episode.js";

const YIELD_INTERVAL_MS = 100;

/** An episode that yields to the event loop between decisions, so that signal listeners run. */
export class InterruptibleEpisode extends Episode {
  override run(...[controller, arrivals]: Parameters<Episode["run"]>): ReturnType<Episode["run"]> {
    let nextYieldMs = getClockMs() + YIELD_INTERVAL_MS;
    const decide: typeof controller.decide = (...args) => {
      const wakeTime = controller.decide(...args);
      if (getClockMs() < nextYieldMs) return wakeTime;
      nextYieldMs = getClockMs() + YIELD_INTERVAL_MS;
      return Promise.resolve(wakeTime).then((time) => setImmediate(time));
    };
    return super.run({ ...controller, decide }, arrivals);
  }
}
