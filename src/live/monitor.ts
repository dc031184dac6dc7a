import type { Logger } from "pino";
import { Counter, collectDefaultMetrics, Gauge, Histogram, Registry } from "prom-client";
import type { DecisionEntry } from "./site/journal.js";

/** The service's metrics and log. Neither contains user data other than site names. */
export class Monitor {
  readonly registry = new Registry();
  private readonly registries = [this.registry];
  private readonly eventCounter = new Counter({
    name: "sortie_events_total",
    help: "Events received, by outcome.",
    labelNames: ["outcome"],
    registers: this.registries,
  });
  private readonly decisionCounter = new Counter({
    name: "sortie_decisions_total",
    help: "Dispatches sent.",
    registers: this.registries,
  });
  private readonly fallbackCounter = new Counter({
    name: "sortie_fallbacks_total",
    help: "Decisions made by the fallback rule instead of the policy.",
    labelNames: ["reason"],
    registers: this.registries,
  });
  private readonly latencyHistogram = new Histogram({
    name: "sortie_decision_seconds",
    help: "Latency from the start of planning until the dispatches are durable.",
    buckets: [0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.12, 0.25, 0.5, 1, 2.5, 10, 30],
    registers: this.registries,
  });

  constructor(readonly log: Logger) {
    collectDefaultMetrics({ register: this.registry });
  }

  registerGauge(name: string, help: string, readValue: () => number): void {
    new Gauge({
      name,
      help,
      registers: this.registries,
      collect() {
        this.set(readValue());
      },
    });
  }

  recordAccepted(acceptedCount: number, duplicateCount: number): void {
    this.eventCounter.inc({ outcome: "accepted" }, acceptedCount);
    if (duplicateCount > 0) this.eventCounter.inc({ outcome: "duplicate" }, duplicateCount);
  }

  /** Omits the rejection reason, which may quote user data and is sent only to the sender. */
  recordRejected(site: string, eventCount: number): void {
    this.eventCounter.inc({ outcome: "rejected" }, eventCount);
    this.log.debug({ site, events: eventCount }, "events rejected");
  }

  recordDecision(site: string, { dispatches, fallback }: DecisionEntry, elapsedMs: number): void {
    this.decisionCounter.inc(dispatches.length);
    this.latencyHistogram.observe(elapsedMs / 1000);
    if (fallback === undefined) return;
    this.fallbackCounter.inc({ reason: fallback });
    this.log.warn({ site, fallback }, "the fallback rule decided instead of the policy");
  }
}
