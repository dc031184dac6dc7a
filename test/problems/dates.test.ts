import { describe, expect, it } from "vitest";
import { addDates, getOriginMs } from "../../src/problems/dates.js";

describe("the clock of a scenario", () => {
  it.each([
    ["2027-03-01T06:00", "Europe/Berlin", "2027-03-01T05:00:00.000Z"],
    ["2027-03-01T06:00:00-03:00", "Europe/Berlin", "2027-03-01T09:00:00.000Z"],
    ["2027-03-01T06:00:00.1234567891Z", "UTC", "2027-03-01T06:00:00.123Z"],
    ["2027-03-28T02:30", "europe/berlin", "2027-03-28T01:30:00.000Z"],
    ["2027-10-31T02:30", "Europe/Berlin", "2027-10-31T00:30:00.000Z"],
    ["2027-03-01T06:00", "PST", "2027-03-01T14:00:00.000Z"],
  ])("resolves %s in %s", (start, timeZone, expected) => {
    expect(new Date(getOriginMs({ start, timeZone, unit: "minute" })).toISOString()).toBe(expected);
  });

  it.each([
    ["Europe/Berlin", 420, "2027-03-28T06:00:00+02:00"],
    ["UTC", 420, "2027-03-28T05:00:00Z"],
    ["UTC", 1e15, undefined],
  ])("formats a result's date in %s at time %d", (timeZone, end, expected) => {
    const result = { kind: "machines", schedule: [{ start: 0, end }] };
    addDates(result, { start: "2027-03-27T22:00", timeZone, unit: "minute" });
    expect(result.schedule[0].endDate).toBe(expected);
  });
});
