import type { SiteEvent } from "../core/contracts.js";
import { mergePauses, type Pauses } from "../core/pauses.js";
import { getWorkEntries, type Scenario } from "../problems/scenario.js";

export interface Outages {
  readonly id: string;
  readonly unit: number;
  readonly pauses: Pauses;
}

export const getResourceKey = (id: string, unit: number) => `${unit}/${id}`;

/**
 * Returns the outages of each machine or vehicle unit, by `getResourceKey`. Overlapping or adjacent ones are merged.
 */
export function getOutagesByResource(scenario: Scenario): Map<string, Outages> {
  const entriesByResource = new Map<string, { id: string; unit: number; intervals: [number, number][] }>();
  for (const disruption of scenario.disruptions) {
    if (disruption.type !== "down") continue;
    const { id, at: time, until = Infinity } = disruption;
    const unit = "unit" in disruption ? disruption.unit : 0;
    const entry = entriesByResource.get(getResourceKey(id, unit)) ?? { id, unit, intervals: [] };
    entry.intervals.push([time, until]);
    entriesByResource.set(getResourceKey(id, unit), entry);
  }
  return new Map(
    [...entriesByResource].map(([key, { id, unit, intervals }]) => [key, { id, unit, pauses: mergePauses(intervals) }]),
  );
}

/** Returns the events of cancellations and outages. A cancellation before the release takes effect at the release. */
export function createDisruptionEvents(scenario: Scenario): SiteEvent<never>[] {
  const events: SiteEvent<never>[] = [];
  if (scenario.disruptions.length === 0) return events;
  const releasesById = new Map(getWorkEntries(scenario).map(({ id, release }) => [id, release]));
  for (const disruption of scenario.disruptions) {
    if (disruption.type !== "cancel") continue;
    events.push({
      type: "cancelled",
      at: Math.max(disruption.at, releasesById.get(disruption.id) ?? 0),
      id: disruption.id,
    });
  }
  for (const { id, unit, pauses } of getOutagesByResource(scenario).values()) {
    for (const [index, time] of pauses.entries())
      events.push({ type: index % 2 === 0 ? "down" : "up", at: time, id, unit });
  }
  return events;
}
