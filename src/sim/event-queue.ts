import FastPriorityQueue from "fastpriorityqueue";
import type { SiteEvent } from "../core/contracts.js";

/** Order of simultaneous events. A cancellation precedes the completion that would start the leg to its order. */
const EVENT_RANKS = { arrived: 0, cancelled: 1, up: 2, down: 3, completed: 4, returned: 5 };

interface Entry {
  readonly time: number;
  readonly rank: number;
  readonly sequence: number;
  readonly event: SiteEvent<never>;
}

/** Future events in a total order: by time, then type, then the order in which they were scheduled. */
export class EventQueue {
  private readonly heap = new FastPriorityQueue<Entry>(
    (first, second) => (first.time - second.time || first.rank - second.rank || first.sequence - second.sequence) < 0,
  );
  private scheduledCount = 0;

  /** Time of the next event, or Infinity if the queue is empty. */
  nextTime = Infinity;

  /** Ignores an event whose time is Infinity. */
  schedule(event: SiteEvent<never>): void {
    if (event.at === Infinity) return;
    this.heap.add({ time: event.at, rank: EVENT_RANKS[event.type], sequence: this.scheduledCount++, event });
    if (event.at < this.nextTime) this.nextTime = event.at;
  }

  take(): SiteEvent<never> {
    const { event } = this.heap.poll() as Entry;
    this.nextTime = this.heap.peek()?.time ?? Infinity;
    return event;
  }
}
