import { type Job, NO_FAMILY } from "../../problems/machines/site.js";
import type { MachinesState } from "../../problems/machines/state.js";
import type { Order, RoutingSite } from "../../problems/routing/site.js";
import type { RoutingState } from "../../problems/routing/state.js";
import type { Location } from "../../problems/routing/travel.js";
import type { AnyState } from "../domains.js";

// Serializes states for external programs. `JSON.stringify` encodes Infinity as null.

function serializeMachinesState(state: MachinesState) {
  const getFamilyName = ({ family }: { family: number }) => (family === NO_FAMILY ? null : state.site.families[family]);
  const freeMachines = state.freeMachines();
  const serializeJob = (job: Job) => ({
    id: job.id,
    release: job.release,
    weight: job.weight,
    due: job.due,
    family: getFamilyName(job),
    duration: job.duration,
    options: freeMachines
      .filter((machine) => state.workTime(job, machine) < Infinity)
      .map((machine) => ({
        machine: machine.id,
        setup: state.setup(job, machine),
        workTime: state.workTime(job, machine),
      })),
  });
  return {
    machines: state.machines.map((machine) => ({
      id: machine.id,
      free: freeMachines.includes(machine),
      down: machine.down,
      family: getFamilyName(machine),
      job: machine.job?.id ?? null,
      readyAt: state.getReadyTime(machine),
    })),
    waiting: state.waiting.map(serializeJob),
  };
}

function serializeLocation({ travel, placeNames }: RoutingSite, { x, y, place }: Location) {
  if (travel.metric === "matrix") return { place: placeNames[place] };
  return travel.metric === "haversine" ? { lat: y, lon: x } : { x, y };
}

function serializeRoutingState(state: RoutingState) {
  const { site, waiting } = state;
  const serializeOrder = (order: Order) => {
    const { id, release, weight, due, demand, service, opens, closes, skills } = order;
    return {
      id,
      release,
      weight,
      due,
      ...serializeLocation(site, order),
      demand,
      service,
      window: [opens, closes],
      skills,
    };
  };
  return {
    vehicles: state.vehicles.map((vehicle) => {
      const { id, unit, down, activity, tripCount } = vehicle;
      const itinerary = state.itinerary(vehicle);
      const isFree = state.isFree(vehicle);
      return {
        id,
        unit,
        free: isFree,
        down,
        activity,
        trips: tripCount,
        at: serializeLocation(site, itinerary.location),
        readyAt: itinerary.time,
        room: vehicle.type.capacity - itinerary.load,
        options: (isFree ? waiting : [])
          .filter((order) => itinerary.canServe(order))
          .map((order) => ({ order: order.id, start: itinerary.getStartTime(order) })),
      };
    }),
    waiting: waiting.map(serializeOrder),
  };
}

export function createDecideRequest(state: AnyState): object {
  const typedState = state as MachinesState | RoutingState;
  return {
    type: "decide",
    kind: typedState.kind,
    now: state.now,
    ...(typedState.kind === "machines" ? serializeMachinesState(typedState) : serializeRoutingState(typedState)),
  };
}
