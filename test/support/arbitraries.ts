import * as fc from "fast-check";

// Arbitraries for small scenarios that use every field. Times are coarse, so that many events are simultaneous.
const makeOptional = (arbitrary, nilFrequency = 2) => fc.option(arbitrary, { nil: undefined, freq: nilFrequency });
const buildAmount = (maxValue) =>
  fc.oneof(
    fc.integer({ min: 0, max: maxValue }),
    fc.integer({ min: 0, max: maxValue * 10 }).map((tenths) => tenths / 10),
  );
const buildInterval = (maxStart, maxLength) =>
  fc
    .tuple(buildAmount(maxStart), fc.option(buildAmount(maxLength), { freq: 12 }))
    .map(([from, length]) => [from, length === null ? null : from + length]);
const createIdAssigner = (prefix) => (items) => items.map((item, index) => ({ id: `${prefix}${index}`, ...item }));
const stripUndefined = (value) => JSON.parse(JSON.stringify(value));

function buildDisruptions(workItems, resources, actualFields, hasDisruptions) {
  if (!hasDisruptions || workItems.length === 0) return fc.constant([]);
  const id = fc.constantFrom(...workItems.map((item) => item.id));
  const buildUniqueDisruptions = (fields) =>
    fc.uniqueArray(fc.record({ id, ...fields }), { maxLength: 4, selector: (entry) => entry.id });
  const outage = fc
    .tuple(fc.constantFrom(...resources), buildInterval(80, 30))
    .map(([resource, [time, until]]) => ({ type: "down", ...resource, at: time, until: until ?? undefined }));
  return fc
    .tuple(
      buildUniqueDisruptions({ type: fc.constant("cancel"), at: buildAmount(80) }),
      fc.array(outage, { maxLength: 3 }),
      buildUniqueDisruptions({ type: fc.constant("actual"), ...actualFields }),
    )
    .map((lists) => lists.flat());
}

export function buildMachinesArbitrary({ maxWorkItemCount = 14, hasDisruptions = true } = {}) {
  const family = fc.constantFrom("red", "green", "blue", "odd");
  const pattern = fc.constantFrom("red", "green", "blue", "*");
  const machine = fc.record({
    family: makeOptional(family),
    unavailable: makeOptional(fc.array(buildInterval(80, 20), { maxLength: 2 })),
  });
  return fc
    .array(machine, { minLength: 1, maxLength: 3 })
    .map(createIdAssigner("m"))
    .chain((machines) => {
      const machineId = fc.constantFrom(...machines.map(({ id }) => id));
      const duration = fc.oneof(buildAmount(25), fc.dictionary(machineId, buildAmount(25), { minKeys: 1 }));
      const job = fc.record({
        release: makeOptional(buildAmount(50), 4),
        family: makeOptional(family, 5),
        weight: makeOptional(buildAmount(5)),
        duration,
        due: makeOptional(buildAmount(90)),
      });
      const setup = fc.record({
        from: pattern,
        to: pattern,
        duration: buildAmount(15),
        machine: makeOptional(machineId),
      });
      return fc
        .array(job, { maxLength: maxWorkItemCount, size: "max" })
        .map(createIdAssigner("j"))
        .chain((jobs) =>
          fc.record({
            format: fc.constant(1),
            kind: fc.constant("machines"),
            objective: fc.constantFrom("weighted-flow-time", "weighted-tardiness", "makespan"),
            closes: makeOptional(fc.constant(50)),
            machines: fc.constant(machines),
            setups: fc.uniqueArray(setup, { selector: (entry) => [entry.from, entry.to, entry.machine].join() }),
            jobs: fc.constant(jobs),
            disruptions: buildDisruptions(
              jobs,
              machines.map(({ id }) => ({ id })),
              { duration },
              hasDisruptions,
            ),
          }),
        );
    })
    .map(stripUndefined);
}

const LOCATION_IDS = ["a", "b", "c", "d", "e"];

function buildTravelAndLocation(hasUnreachablePairs) {
  const speed = makeOptional(fc.constantFrom(0.7, 1, 3));
  const buildTable = (cell) => fc.array(fc.array(cell, { minLength: 5, maxLength: 5 }), { minLength: 5, maxLength: 5 });
  const buildMatrixTravel = (cell) =>
    fc.record({
      metric: fc.constant("matrix"),
      places: fc.constant(LOCATION_IDS),
      distance: buildTable(cell),
      duration: makeOptional(buildTable(cell)),
      speed,
    });
  const namedLocation = fc.record({ place: fc.constantFrom(...LOCATION_IDS) });
  const buildCoordinate = (center) => buildAmount(10).map((offset) => center + offset / 100);
  return fc.constantFrom(
    [
      fc.record({
        metric: fc.constant("euclidean"),
        speed,
        rounding: makeOptional(fc.constantFrom("none", "nearest", "tenth-down")),
      }),
      fc.record({ x: buildAmount(12), y: buildAmount(12) }),
    ],
    [
      fc.record({ metric: fc.constant("haversine"), speed }),
      fc.record({ lat: buildCoordinate(52), lon: buildCoordinate(13) }),
    ],
    [buildMatrixTravel(buildAmount(15)), namedLocation],
    [buildMatrixTravel(hasUnreachablePairs ? fc.option(buildAmount(15), { freq: 6 }) : buildAmount(15)), namedLocation],
  );
}

export function buildRoutingArbitrary({
  maxWorkItemCount = 12,
  hasDisruptions = true,
  hasUnreachablePairs = true,
} = {}) {
  const skills = fc.subarray(["cold", "heavy"]);
  const vehicle = fc.record({
    count: makeOptional(fc.integer({ min: 1, max: 3 })),
    capacity: makeOptional(
      buildAmount(12).map((extraCapacity) => extraCapacity + 3),
      5,
    ),
    shift: makeOptional(buildInterval(20, 100).map(([from, until]) => [from, until === null ? null : until + 40])),
    reload: makeOptional(buildAmount(6)),
    maxTrips: makeOptional(fc.integer({ min: 1, max: 3 })),
    fixedCost: makeOptional(buildAmount(20)),
    skills: makeOptional(skills, 4),
  });
  const order = fc.record({
    demand: makeOptional(buildAmount(6), 5),
    release: makeOptional(buildAmount(50), 4),
    service: makeOptional(buildAmount(6)),
    weight: makeOptional(buildAmount(4)),
    window: makeOptional(buildInterval(60, 60).map(([from, until]) => [from, until === null ? null : until + 15])),
    due: makeOptional(buildAmount(80)),
    skills: fc.oneof({ weight: 5, arbitrary: fc.constant(undefined) }, { weight: 1, arbitrary: skills }),
  });
  return buildTravelAndLocation(hasUnreachablePairs)
    .chain(([travel, location]) =>
      fc.record({
        format: fc.constant(1),
        kind: fc.constant("routing"),
        loading: fc.constantFrom("parcel", "bulk"),
        closes: makeOptional(fc.constant(50)),
        travel,
        depot: location,
        vehicles: fc.array(vehicle, { minLength: 1, maxLength: 2 }).map(createIdAssigner("v")),
        orders: fc
          .array(
            fc.tuple(order, location).map(([fields, coordinates]) => ({ ...fields, ...coordinates })),
            { maxLength: maxWorkItemCount, size: "max" },
          )
          .map(createIdAssigner("o")),
        costs: fc.record({
          distance: makeOptional(buildAmount(2)),
          waiting: makeOptional(buildAmount(1)),
          lateness: makeOptional(buildAmount(3)),
        }),
      }),
    )
    .chain((scenario) => {
      const units = scenario.vehicles.map(({ id, count = 1 }) => ({ id, unit: count - 1 }));
      return buildDisruptions(
        scenario.orders,
        units,
        { service: makeOptional(buildAmount(20)), delay: makeOptional(buildAmount(20)) },
        hasDisruptions,
      ).map((disruptions) => ({ ...scenario, disruptions }));
    })
    .map(stripUndefined);
}

export const SCENARIO_ARBITRARIES = { machines: buildMachinesArbitrary, routing: buildRoutingArbitrary };

/** Asserts a seeded property. The environment variable FUZZ is the seed, and a multiplier of `runCount`. */
export function assertProperty(arbitrary, runCount, predicate) {
  const fuzzFactor = Number(process.env.FUZZ ?? 1);
  return fc.assert(fc.asyncProperty(arbitrary, predicate), {
    seed: fuzzFactor,
    numRuns: runCount * fuzzFactor,
    interruptAfterTimeLimit: 100_000,
    markInterruptAsFailure: true,
  });
}
