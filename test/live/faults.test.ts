import { setImmediate } from "node:timers/promises";
import * as fc from "fast-check";
import { describe, expect, test } from "vitest";
import { Random } from "../../src/core/random.js";
import { check, simulate } from "../../src/index.js";
import { createSnapshot, foldEntries } from "../../src/live/site/snapshot.js";
import { exportScenario } from "../../src/live/tools/export.js";
import { replayEntries } from "../../src/live/tools/replay.js";
import { assertProperty, SCENARIO_ARBITRARIES } from "../support/arbitraries.js";
import { cloneViaJson, createRulePlannerFactory, FakeService } from "../support/fake-service.js";
import { collectLiveRun, collectSimulatedRun, getPayloads } from "../support/service.js";

const RULES = { machines: ["wspt", "edd"], routing: ["nearest", "sweep"] };
const omitRunMetadata = ({ policy, seed, timing, ...outcome }) => outcome;

describe.each(["machines", "routing"])("%s, with every field and disruption", (kind) => {
  const [policy, fallbackPolicy] = RULES[kind];

  test("the service's result equals the simulator's", () =>
    assertProperty(SCENARIO_ARBITRARIES[kind](), 300, async (scenario) => {
      const liveRun = await collectLiveRun(
        scenario,
        "site",
        new FakeService(createRulePlannerFactory(policy)).createLink(),
      );
      expect(omitRunMetadata(liveRun.result)).toEqual(
        omitRunMetadata((await collectSimulatedRun(scenario, { policy })).result),
      );
    }));

  test("500 schedules of crashes, duplicates and late plans neither lose nor duplicate an event or a dispatch", async () => {
    const faultCounts = { crashCount: 0, fallbackCount: 0, duplicateCount: 0 };
    await assertProperty(fc.tuple(SCENARIO_ARBITRARIES[kind](), fc.nat()), 500, async ([scenario, seed]) => {
      const random = new Random(seed);
      // Lateness depends only on the site's sequence and time, so that the reference run has the same late plans.
      const createPlannerFactory = (hasRandomDelay) => (site) => ({
        onEntries() {},
        async plan() {
          const isLate = new Random(seed, `${site.progress.sequence} ${site.state.now}`).real() < 0.3;
          const plan = createRulePlannerFactory(isLate ? fallbackPolicy : policy)(site).plan();
          while (hasRandomDelay && random.real() < 0.5) await setImmediate();
          return isLate ? { ...plan, fallback: "late" } : plan;
        },
      });
      const faults = {
        crash: () => random.real() < 0.15 && ++faultCounts.crashCount,
        snapshot: () => random.real() < 0.3,
        repeat: () => random.real() < 0.3,
        pick: (batches) => random.pick(batches),
      };
      const [referenceService, faultyService] = [
        new FakeService(createPlannerFactory(false)),
        new FakeService(createPlannerFactory(true), { faults }),
      ];
      const expected = await collectLiveRun(scenario, "site", referenceService.createLink());
      const { decisions, result } = await collectLiveRun(scenario, "site", faultyService.createLink());

      expect(decisions).toEqual(expected.decisions);
      expect(check(scenario, result).violations).toEqual([]);
      // The two runs have different event ids.
      const omitCauses = (value) =>
        JSON.parse(JSON.stringify(value, (key, fieldValue) => (key === "cause" ? undefined : fieldValue)));
      expect(omitCauses(faultyService.disk.entries)).toEqual(omitCauses(referenceService.disk.entries));
      expect(omitCauses(faultyService.disk.messages)).toEqual(omitCauses(referenceService.disk.messages));
      expect(cloneViaJson(createSnapshot(faultyService.site))).toEqual(
        cloneViaJson(createSnapshot(foldEntries(undefined, faultyService.disk.entries).site)),
      );

      const journaledIds = new Set(faultyService.disk.entries.map(({ cause }) => cause.id));
      for (const { id } of getPayloads(faultyService.sentMessages, "accepted")) expect(journaledIds).toContain(id);
      const sentDispatches = getPayloads(faultyService.sentMessages, "dispatch");
      expect(new Set(sentDispatches.map(({ sequence }) => sequence)).size).toBe(sentDispatches.length);
      for (const dispatch of sentDispatches)
        expect(dispatch).toEqual(getPayloads(faultyService.disk.messages, "dispatch")[dispatch.sequence - 1]);
      faultCounts.fallbackCount += sentDispatches.filter((dispatch) => dispatch.fallback).length;
      faultCounts.duplicateCount += getPayloads(faultyService.sentMessages, "accepted").filter(
        ({ duplicate }) => duplicate,
      ).length;
    });
    for (const count of Object.values(faultCounts)) expect(count).toBeGreaterThan(100);
  });

  test("simulating the scenario exported from a journal reproduces the live cost", () =>
    assertProperty(SCENARIO_ARBITRARIES[kind](), 200, async (scenario) => {
      // The journal cannot distinguish travel delay from service time, and has no duration for unfinished work.
      const disruptions = scenario.disruptions?.filter(({ type, until, delay }) =>
        type === "down" ? until !== undefined : !delay,
      );
      const service = new FakeService(createRulePlannerFactory(policy));
      const { result } = await collectLiveRun({ ...scenario, disruptions }, "site", service.createLink());
      const simulatedResult = await simulate(exportScenario("site", replayEntries(service.disk.entries)), { policy });
      expect(simulatedResult.metrics.served).toBe(result.metrics.served);
      expect(simulatedResult.cost).toBeCloseTo(result.cost, 6);
    }));
});
