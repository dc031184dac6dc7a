import FastPriorityQueue from "fastpriorityqueue";
import { isAfter } from "../../core/pauses.js";
import type { QueueIndex } from "../../core/work-queue.js";
import type { Order } from "./site.js";

type Entry = { readonly order: Order; readonly sequence: number };

/** The waiting orders with a window, by the time at which it closes. */
export class WindowExpiry implements QueueIndex<Order> {
  /** Deletion is lazy: a deleted order stays until it reaches the top, or until deleted orders are the majority. */
  private readonly heap = new FastPriorityQueue<Entry>((first, second) => first.order.closes < second.order.closes);
  private readonly entriesBySequence = new Map<number, Entry>();

  add(order: Order, sequence: number): void {
    if (order.closes === Infinity) return;
    const entry = { order, sequence };
    this.entriesBySequence.set(sequence, entry);
    this.heap.add(entry);
  }

  delete(_order: Order, sequence: number): void {
    const { entriesBySequence, heap } = this;
    if (entriesBySequence.delete(sequence) && heap.size > 2 * entriesBySequence.size)
      heap.heapify([...entriesBySequence.values()]);
  }

  /** Returns a lower bound on the time at which the next window closes. */
  getEarliestWindowEnd(): number {
    return this.heap.peek()?.order.closes ?? Infinity;
  }

  /** Returns the orders whose windows closed before `now`, in order of arrival. The caller removes them from the queue. */
  takeExpired(now: number): Order[] {
    const expiredEntries: Entry[] = [];
    while (isAfter(now, this.getEarliestWindowEnd())) {
      const entry = this.heap.poll() as Entry;
      if (this.entriesBySequence.delete(entry.sequence)) expiredEntries.push(entry);
    }
    return expiredEntries.sort((first, second) => first.sequence - second.sequence).map(({ order }) => order);
  }
}
