import { range } from "../../core/lists.js";
import type { Random } from "../../core/random.js";
import type { OrderInput, RoutingScenarioInput } from "./schema.js";

/** Rows of [maximum order count, capacity], with the standard values of the neural routing literature. */
const CAPACITIES = [
  [20, 30],
  [50, 40],
  [100, 50],
  [125, 55],
  [150, 60],
  [200, 70],
  [500, 100],
  [Infinity, 250],
];
const CLOSING_TIME = 40;

const samplePoint = (random: Random) => ({ x: random.real(), y: random.real() });

export function generateUniformCvrp(size: number, siteRandom: Random, workRandom: Random): RoutingScenarioInput {
  const [, capacity] = CAPACITIES.find(([maxOrderCount]) => size <= maxOrderCount) as number[];
  return {
    format: 1,
    kind: "routing",
    closes: 0,
    travel: { metric: "euclidean" },
    depot: samplePoint(siteRandom),
    vehicles: [{ id: "van", capacity }],
    orders: range(size).map((index) => ({
      id: `o${index + 1}`,
      ...samplePoint(workRandom),
      demand: workRandom.between(1, 9),
    })),
  };
}

export function generateUniformTsp(size: number, siteRandom: Random, workRandom: Random): RoutingScenarioInput {
  const orders = range(size - 1).map((index) => ({ id: `o${index + 1}`, ...samplePoint(workRandom) }));
  return { ...generateUniformCvrp(0, siteRandom, workRandom), vehicles: [{ id: "van", maxTrips: 1 }], orders };
}

function sampleTruncatedNormal(mean: number, deviation: number, maxValue: number, random: Random): number {
  for (;;) {
    const value = mean + deviation * random.normal();
    if (value >= 0 && value <= maxValue) return value;
  }
}

/** Generates the online distribution of SOLO (Oren et al. 2021): two location clusters and three arrival peaks. */
export function generateOnlineRouting(
  size: number,
  waitingCost: number,
  siteRandom: Random,
  workRandom: Random,
): RoutingScenarioInput {
  const sampledOrders = range(size).map(() => {
    const center = workRandom.pick([0.25, 0.75]);
    return {
      x: sampleTruncatedNormal(center, 0.1, 1, workRandom),
      y: sampleTruncatedNormal(center, 0.1, 1, workRandom),
      demand: workRandom.between(1, 9),
      release: sampleTruncatedNormal(workRandom.pick([5, 20, 40]), 3, CLOSING_TIME, workRandom),
    };
  });
  const orders = sampledOrders
    .sort((first, second) => first.release - second.release)
    .map((order, index) => ({ id: `o${index + 1}`, ...order }));
  return {
    ...generateUniformCvrp(size, siteRandom, workRandom),
    closes: CLOSING_TIME,
    loading: "bulk",
    costs: { waiting: waitingCost },
    orders,
  };
}

/** Generates a scenario in minutes with a random fleet and random costs, and with windows, due times and skills. */
export function generateVariedRouting(size: number, siteRandom: Random, workRandom: Random): RoutingScenarioInput {
  const closes = siteRandom.pick([0, 240, 400]);
  const vanCount = Math.ceil(size / siteRandom.pick([20, 30, 45]));
  const windowProbability = siteRandom.pick([0, 0.3, 0.9]);
  const dueProbability = siteRandom.pick([0, 0.3]);
  const loading = siteRandom.pick(["parcel", "bulk"] as const);
  const sampleLocation = (random: Random) => ({ x: random.between(0, 400) / 10, y: random.between(0, 400) / 10 });
  const commonFields = {
    shift: [0, 900] as [number, number],
    reload: siteRandom.pick([0, 10]),
    fixedCost: siteRandom.pick([0, 30]),
  };
  const vehicles = [
    { id: "van", count: vanCount, capacity: siteRandom.between(25, 60), ...commonFields },
    { id: "cooler", capacity: siteRandom.between(20, 40), skills: ["cold"], ...commonFields },
  ];
  const releases = range(size).map(() => workRandom.between(0, closes));
  const orders = releases
    .sort((first, second) => first - second)
    .map((release, index): OrderInput => {
      const order: OrderInput = {
        id: `o${index + 1}`,
        release,
        ...sampleLocation(workRandom),
        demand: workRandom.between(1, 9),
        service: workRandom.between(1, 5),
      };
      const opens = release + workRandom.between(30, 200);
      if (workRandom.real() < windowProbability) order.window = [opens, opens + workRandom.between(90, 240)];
      else if (workRandom.real() < dueProbability) order.due = opens + 60;
      if (workRandom.real() < 0.05) order.skills = ["cold"];
      return order;
    });
  const costs = { waiting: siteRandom.pick([0, 0.02, 0.1]), lateness: 0.5 };
  return {
    format: 1,
    kind: "routing",
    closes,
    loading,
    travel: { metric: "euclidean" },
    depot: sampleLocation(siteRandom),
    vehicles,
    costs,
    orders,
  };
}
