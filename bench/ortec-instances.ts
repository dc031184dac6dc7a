import { readFileSync } from "node:fs";
import { basename } from "node:path";
import { type OrderInput, type RoutingScenarioInput, readScenarios } from "sortie";
import { range } from "../src/core/lists.js";
import { Random } from "../src/core/random.js";
import { getDataPath, listDataFiles } from "./data.js";

const WAVE_SECONDS = 3600;
const DRAWS_PER_WAVE = 100;
const HISTORY_DAY_COUNT = 50;

interface RequestStream {
  instance: string;
  capacity: number;
  depotWindow: [number, number];
  startEpoch: number;
  endEpoch: number;
  requests: {
    id: number;
    epoch: number;
    location: number;
    demand: number;
    service: number;
    window: [number, number];
  }[];
}

export interface OrtecInstance {
  readonly name: string;
  readonly scenario: RoutingScenarioInput;
  /** Synthetic days at the same depot, sampled by the competition's procedure. */
  readonly history: { orders: OrderInput[] }[];
}

export const listOrtecFiles = () => listDataFiles("ortec/dynamic", /\.json$/);

/** Converts a dynamic instance of the EURO Meets NeurIPS 2022 competition to a routing scenario with a history. */
export async function readOrtecInstance(path: string, historyDayCount = HISTORY_DAY_COUNT): Promise<OrtecInstance> {
  const stream: RequestStream = JSON.parse(readFileSync(path, "utf8"));
  const [{ scenario: staticScenario }] = await readScenarios(getDataPath("ortec/instances", `${stream.instance}.txt`));
  if (staticScenario.kind !== "routing" || staticScenario.travel.metric !== "matrix")
    throw new Error(`${stream.instance}: expected a routing scenario with a travel matrix`);
  const { travel, orders: customers } = staticScenario;
  const getReleaseTime = (epoch: number) => WAVE_SECONDS * (epoch + 1);

  const random = new Random(1, stream.instance);
  const sampleOrders = () =>
    range((stream.endEpoch - stream.startEpoch + 1) * DRAWS_PER_WAVE).flatMap((index): OrderInput[] => {
      const release = getReleaseTime(stream.startEpoch + Math.floor(index / DRAWS_PER_WAVE));
      const [{ place }, { window }, { demand }, { service }] = range(4).map(() => random.pick(customers));
      const [windowStart, windowEnd] = window as [number, number];
      const serviceStart = Math.max(windowStart, release + Number(travel.distance[0][Number(place)]));
      const isFeasible =
        serviceStart <= windowEnd &&
        serviceStart + service + Number(travel.distance[Number(place)][0]) <= stream.depotWindow[1];
      return isFeasible ? [{ id: String(index), release, place, window, demand, service }] : [];
    });

  const orders = stream.requests.map(({ id, epoch, location, demand, service, window }) => ({
    id: String(id),
    release: getReleaseTime(epoch),
    place: String(location),
    demand,
    service,
    window,
  }));
  const vehicles = [{ id: "van", count: orders.length, capacity: stream.capacity, shift: stream.depotWindow }];
  return {
    name: basename(path, ".json"),
    scenario: {
      format: 1,
      kind: "routing",
      closes: getReleaseTime(stream.endEpoch),
      travel,
      depot: { place: "0" },
      vehicles,
      orders,
    },
    history: range(historyDayCount).map(() => ({ orders: sampleOrders() })),
  };
}
