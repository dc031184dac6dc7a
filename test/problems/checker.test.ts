import { expect, test } from "vitest";
import { check } from "../../src/index.js";
import { buildMachinesScenario, buildOrder, buildRoutingScenario } from "../support/builders.js";

const getViolatedRules = (validCase, applyEdit) => {
  const { scenario, result } = structuredClone(validCase);
  applyEdit(result, scenario);
  return [...new Set(check(scenario, result).violations.map(({ rule }) => rule))];
};

const machinesCase = {
  scenario: buildMachinesScenario({
    machines: [{ id: "m1", family: "a" }],
    setups: [{ from: "a", to: "b", duration: 2 }],
    jobs: [
      { id: "j1", duration: 5 },
      { id: "j2", release: 3, family: "b", duration: 4 },
    ],
  }),
  result: {
    schedule: [
      { job: "j1", machine: "m1", start: 0, setup: 0, end: 5 },
      { job: "j2", machine: "m1", start: 5, setup: 2, end: 11 },
    ],
  },
};

const routingCase = {
  scenario: buildRoutingScenario({
    vehicles: [{ id: "van", capacity: 5 }],
    orders: [buildOrder("a", 3, { demand: 2 }), buildOrder("b", 4, { demand: 3 }), buildOrder("c", 1)],
  }),
  result: {
    trips: [
      {
        vehicle: "van",
        unit: 0,
        depart: 0,
        return: 8,
        stops: [
          { order: "a", setOut: 0, start: 3 },
          { order: "b", setOut: 3, start: 4 },
        ],
      },
      { vehicle: "van", unit: 0, depart: 8, return: 10, stops: [{ order: "c", setOut: 8, start: 9 }] },
    ],
  },
};

test("check accepts valid plans and computes their cost", () => {
  expect(check(machinesCase.scenario, machinesCase.result)).toEqual({
    valid: true,
    cost: 13,
    served: 2,
    unserved: 0,
    violations: [],
  });
  expect(check(routingCase.scenario, routingCase.result)).toEqual({
    valid: true,
    cost: 10,
    served: 3,
    unserved: 0,
    violations: [],
  });
});

test.each([
  ["cost", (result) => Object.assign(result, { cost: 12 })],
  ["missing", (result) => result.schedule.pop()],
  ["duplicate", (result) => Object.assign(result, { unassigned: [{ id: "j1", reason: "" }] })],
  ["unknown", (result) => Object.assign(result.schedule[1], { machine: "m9" })],
  ["overlap", (result) => Object.assign(result.schedule[1], { start: 4, end: 10 })],
  ["setup", (result) => Object.assign(result.schedule[1], { setup: 0 })],
  ["end", (result) => Object.assign(result.schedule[1], { end: 9 })],
  ["end", (_, scenario) => Object.assign(scenario.machines[0], { unavailable: [[6, 7]] })],
  ["end", (_, scenario) => Object.assign(scenario, { disruptions: [{ type: "actual", id: "j2", duration: 9 }] })],
  ["release", (_, scenario) => Object.assign(scenario.jobs[1], { release: 6 })],
  ["eligibility", (_, scenario) => Object.assign(scenario.jobs[1], { duration: {} })],
  ["cancelled", (_, scenario) => Object.assign(scenario, { disruptions: [{ type: "cancel", id: "j2", at: 5 }] })],
  ["cancelled", (result) => Object.assign(result, { cancelled: [result.schedule.pop().job] })],
])("machines: reports the violation %s (%#)", (expectedRule, applyEdit) =>
  expect(getViolatedRules(machinesCase, applyEdit)).toEqual([expectedRule]),
);

test.each([
  ["capacity", (_, { vehicles }) => Object.assign(vehicles[0], { capacity: 4.999 })],
  ["max-trips", (_, { vehicles }) => Object.assign(vehicles[0], { maxTrips: 1 })],
  ["shift", (_, { vehicles }) => Object.assign(vehicles[0], { shift: [1, 50] })],
  ["shift", (_, { vehicles }) => Object.assign(vehicles[0], { shift: [0, 9.9] })],
  ["overlap", (_, { vehicles }) => Object.assign(vehicles[0], { reload: 1 })],
  ["skills", (_, { orders }) => Object.assign(orders[0], { skills: ["cold"] })],
  ["window", (_, { orders }) => Object.assign(orders[1], { window: [0, 3.9] })],
  ["window", (_, { orders }) => Object.assign(orders[1], { window: [5, 9] })],
  ["release", (_, { orders }) => Object.assign(orders[1], { release: 2 })],
  [
    "release",
    (_, scenario) =>
      Object.assign(scenario, { loading: "bulk" }) && Object.assign(scenario.orders[1], { release: 3.5 }),
  ],
  ["travel", (_, { orders }) => Object.assign(orders[0], { service: 1 })],
  ["travel", ({ trips }) => Object.assign(trips[0].stops[0], { start: 2 })],
  ["travel", ({ trips }) => Object.assign(trips[1], { return: 9 })],
  ["return", ({ trips }) => Object.assign(trips[1], { return: null })],
  ["fleet", ({ trips }) => Object.assign(trips[1], { unit: 1 })],
  ["unknown", ({ trips }) => Object.assign(trips[1], { vehicle: "bike" })],
  ["missing", ({ trips }) => trips.pop()],
])("routing: reports the violation %s (%#)", (expectedRule, applyEdit) =>
  expect(getViolatedRules(routingCase, applyEdit)).toEqual([expectedRule]),
);

test("an unreachable leg is reported", () => {
  const travel = {
    metric: "matrix",
    places: ["d", "p"],
    distance: [
      [0, 1],
      [null, 0],
    ],
  };
  const scenario = buildRoutingScenario({ travel, depot: { place: "d" }, orders: [{ id: "o", place: "p" }] });
  expect(check(scenario, { trips: [{ vehicle: "van", stops: [{ order: "o" }] }] }).violations).toMatchObject([
    { rule: "unreachable" },
  ]);
});
