import { readFileSync } from "node:fs";
import type { FlowshopScenarioInput, RoutingScenarioInput } from "sortie";
import { range } from "../src/core/lists.js";
import { getDataPath } from "./data.js";

const STATE_WORD_COUNT = 624;

/** Returns an MT19937 generator of uint32 values, seeded like NumPy's legacy generator. */
function createMersenneTwister(seed: number): () => number {
  const state = new Uint32Array(STATE_WORD_COUNT).fill(seed);
  for (let index = 1; index < STATE_WORD_COUNT; index++)
    state[index] = Math.imul(1812433253, state[index - 1] ^ (state[index - 1] >>> 30)) + index;
  let drawCount = 0;
  return () => {
    const index = drawCount++ % STATE_WORD_COUNT;
    const combinedBits = (state[index] & 0x80000000) | (state[(index + 1) % STATE_WORD_COUNT] & 0x7fffffff);
    state[index] = state[(index + 397) % STATE_WORD_COUNT] ^ (combinedBits >>> 1) ^ (combinedBits & 1 ? 0x9908b0df : 0);
    let bits = state[index] ^ (state[index] >>> 11);
    bits ^= (bits << 7) & 0x9d2c5680;
    bits ^= (bits << 15) & 0xefc60000;
    return (bits ^ (bits >>> 18)) >>> 0;
  };
}

type Point = readonly number[];

function buildRoutingScenario(
  depot: Point,
  customers: readonly Point[],
  demands?: readonly number[],
  capacity?: number,
): RoutingScenarioInput {
  return {
    format: 1,
    kind: "routing",
    depot: { x: depot[0], y: depot[1] },
    vehicles: [demands ? { id: "van", capacity } : { id: "van", maxTrips: 1 }],
    orders: customers.map(([x, y], index) => ({ id: `${index + 1}`, x, y, demand: demands?.[index] })),
  };
}

const CAPACITIES_BY_SIZE: Record<number, number> = { 50: 40, 100: 50, 150: 60, 200: 70 };

/**
 * Returns the first `instanceCount` instances of the attention model's test set for `nodeCount`. That set has 10,000
 * instances from seed 1234 or, above 100 nodes, 1,000 from seed 1235.
 */
export function generatePublishedDataset(
  problem: "tsp" | "cvrp",
  nodeCount: number,
  instanceCount: number,
): RoutingScenarioInput[] {
  const [seed, datasetSize] = nodeCount <= 100 ? [1234, 10_000] : [1235, 1000];
  const drawUint32 = createMersenneTwister(seed);
  const drawReal = () => ((drawUint32() >>> 5) * 2 ** 26 + (drawUint32() >>> 6)) / 2 ** 53;
  const drawDemand = (): number => {
    const sample = drawUint32() & 15;
    return sample > 8 ? drawDemand() : sample + 1;
  };
  const drawAll = <Value>(valueCount: number, drawValue: () => Value) =>
    range(datasetSize).flatMap((index) => [range(valueCount).map(drawValue)].slice(0, +(index < instanceCount)));
  const drawPoint = () => [drawReal(), drawReal()];
  if (problem === "tsp")
    return drawAll(nodeCount, drawPoint).map(([depot, ...customers]) => buildRoutingScenario(depot, customers));
  const [depots, customers, demands] = [
    drawAll(1, drawPoint),
    drawAll(nodeCount, drawPoint),
    drawAll(nodeCount, drawDemand),
  ];
  return depots.map(([depot], index) =>
    buildRoutingScenario(depot, customers[index], demands[index], CAPACITIES_BY_SIZE[nodeCount]),
  );
}

const readJsonLines = (...parts: string[]) =>
  readFileSync(getDataPath(...parts), "utf8")
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line));

export function readUniformDataset(nodeCount: 50 | 100): { scenario: RoutingScenarioInput; hgsCost: number }[] {
  return readJsonLines("uniform", `cvrp${nodeCount}.jsonl`).map(({ depot, customers, demands, capacity, cost }) => ({
    scenario: buildRoutingScenario(depot, customers, demands, capacity),
    hgsCost: cost.hgs,
  }));
}

/** Reads MatNet's 1,000 flow shop instances of 20 jobs. */
export function readMatnetDataset(): FlowshopScenarioInput[] {
  return readJsonLines("flowshop", "ffsp20.jsonl").map(({ p: durations }: { p: number[][][] }) => ({
    format: 1,
    kind: "flowshop",
    stages: durations.map(([firstJobDurations], stageIndex) => ({
      machines: firstJobDurations.map((_, machineIndex) => `${stageIndex}.${machineIndex}`),
    })),
    jobs: durations[0].map((_, jobIndex) => ({
      id: `${jobIndex}`,
      duration: Object.fromEntries(
        durations.flatMap((stageDurations, stageIndex) =>
          stageDurations[jobIndex].map((duration, machineIndex) => [`${stageIndex}.${machineIndex}`, duration]),
        ),
      ),
    })),
  }));
}
