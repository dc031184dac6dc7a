import { z } from "zod";
import { compileLazily, createStrictSchema } from "../../core/validation.js";
import {
  amount,
  cancellation,
  commonMetrics,
  date,
  id,
  interval,
  LIMITS,
  outageFields,
  resultFields,
  scenarioFields,
  workFields,
} from "../common-schema.js";

export const ROUNDINGS = ["none", "nearest", "tenth-down", "up"] as const;
export type Rounding = (typeof ROUNDINGS)[number];

const coordinate = z.number().min(-LIMITS.magnitude).max(LIMITS.magnitude);

/** The required fields depend on the metric, so `references.ts` checks them. */
const locationFields = {
  x: coordinate.optional(),
  y: coordinate.optional(),
  lat: z.number().min(-90).max(90).optional(),
  lon: z.number().min(-180).max(180).optional(),
  place: id.optional(),
};

const speed = z
  .number()
  .min(1 / LIMITS.magnitude)
  .max(LIMITS.magnitude)
  .default(1)
  .describe("Distance per unit of time.");
const matrix = compileLazily(z.array(z.array(amount.nullable()))).describe("Rows are origins. null is unreachable.");

const travel = z.discriminatedUnion("metric", [
  createStrictSchema({ metric: z.literal("euclidean"), speed, rounding: z.enum(ROUNDINGS).default("none") }),
  createStrictSchema({ metric: z.literal("haversine"), speed }).describe("Kilometres on a sphere of radius 6371."),
  createStrictSchema({
    metric: z.literal("matrix"),
    speed,
    places: z.array(id).min(1).max(LIMITS.placeCount),
    distance: matrix,
    duration: matrix.optional(),
  }),
]);

const skills = z.array(id).optional();

const vehicle = createStrictSchema({
  id,
  count: z.int().min(0).max(LIMITS.unitCount).default(1),
  capacity: amount.optional(),
  shift: interval.optional(),
  reload: amount.default(0).describe("Time at the depot between two trips."),
  maxTrips: z.int().min(0).optional(),
  fixedCost: amount.default(0),
  skills,
});

export const orderSchema = createStrictSchema({
  ...workFields,
  ...locationFields,
  demand: amount.default(0),
  service: amount.default(0),
  window: interval.optional().describe("Hard time window for the start of service."),
  skills,
});

const disruption = z.discriminatedUnion("type", [
  cancellation,
  createStrictSchema({ ...outageFields, unit: z.int().min(0).default(0) }),
  createStrictSchema({
    type: z.literal("actual"),
    id,
    service: amount.optional().describe("The actual service duration."),
    delay: amount.optional().describe("Driving time added to the leg that leads to this order."),
  }),
]);

export const routingScenarioSchema = createStrictSchema({
  ...scenarioFields,
  kind: z.literal("routing"),
  loading: z.enum(["parcel", "bulk"]).default("parcel"),
  travel: travel.prefault({ metric: "euclidean" }),
  depot: createStrictSchema(locationFields),
  vehicles: z.array(vehicle).min(1).max(LIMITS.resourceCount),
  orders: compileLazily(z.array(orderSchema).max(LIMITS.workItemCount)).default([]),
  costs: createStrictSchema({
    distance: amount.default(1),
    waiting: amount.default(0),
    lateness: amount.default(1),
  }).prefault({}),
  disruptions: z
    .array(disruption)
    .max(LIMITS.workItemCount)
    .default([])
    .describe("Events that policies do not know in advance."),
});

export const routingResultSchema = z.object({
  ...resultFields,
  kind: z.literal("routing"),
  rounding: z.enum(ROUNDINGS).optional().describe("The rounding rule for Euclidean distances."),
  trips: z.array(
    z.object({
      vehicle: z.string(),
      unit: z.number(),
      depart: z.number(),
      return: z.number().nullable().describe("null if the vehicle had a permanent outage during the trip."),
      departDate: date,
      returnDate: date,
      stops: z.array(z.object({ order: z.string(), setOut: z.number(), start: z.number(), startDate: date })),
    }),
  ),
  metrics: z.object({
    ...commonMetrics,
    distance: z.number(),
    trips: z.number(),
    vehiclesUsed: z.number(),
    missedWindows: z.number().describe("The number of stops that a disruption delayed past their window."),
    overtime: z.number().describe("Time past the ends of shifts that disruptions caused."),
  }),
});

/** A routing scenario as input, in which fields with defaults are optional. */
export type RoutingScenarioInput = z.input<typeof routingScenarioSchema>;
/** A validated routing scenario, with its defaults filled in. */
export type RoutingScenario = z.output<typeof routingScenarioSchema>;
/** An order as input, in which fields with defaults are optional. */
export type OrderInput = z.input<typeof orderSchema>;
export type OrderEntry = z.output<typeof orderSchema>;
/** The result of solving or simulating a routing scenario: the trips, their cost, unassigned orders and metrics. */
export type RoutingResult = z.output<typeof routingResultSchema>;
export type Trip = RoutingResult["trips"][number];
