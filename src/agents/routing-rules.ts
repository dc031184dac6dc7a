import type { RoutingState, Sortie } from "../problems/routing/state.js";
import type { RoutingPolicy } from "./domains.js";
import { createVehicleRule, type TripChooser } from "./rules/free-vehicles.js";
import { ROUTING_GUARD_ADAPTER } from "./rules/heavy-orders.js";
import { SavingsPlan } from "./rules/savings.js";
import { chooseSweepTrip } from "./rules/sweep.js";
import {
  extendTrip,
  INVERSE_DISTANCE_STOP,
  NEAREST_STOP,
  RANDOM_STOP,
  type StopListener,
  type StopRule,
} from "./rules/trip-extension.js";
import { type Rule, WeightGuard } from "./rules/weight-guard.js";

type RoutingRule = Rule<RoutingState, Sortie>;

function createStopByStopRule(stopRule: StopRule, onStop?: StopListener): RoutingRule {
  return createVehicleRule(false, (state, vehicle, random) =>
    extendTrip(state, vehicle, [], stopRule, random, state.site.loading === "bulk" ? 1 : Infinity, onStop),
  );
}

/** Returns a rule that dispatches whole trips. A vehicle's final trip is extended with any other orders that fit. */
function createWholeTripRule(chooseTrip: TripChooser): RoutingRule {
  return createVehicleRule(true, (state, vehicle, random) => {
    const trip = chooseTrip(state, vehicle, random);
    return trip.length > 0 && state.isFinalTrip(vehicle)
      ? extendTrip(state, vehicle, trip, NEAREST_STOP, random)
      : trip;
  });
}

function createSavingsRule(): RoutingRule {
  const plan = new SavingsPlan();
  return createWholeTripRule((state, vehicle, random) => plan.chooseTrip(state, vehicle, random));
}

function createPolicy(createRule: () => RoutingRule): RoutingPolicy {
  const guard = new WeightGuard(ROUTING_GUARD_ADAPTER, createRule);
  return (state, { random }) => guard.decide(state, random);
}

/** Policy factories by rule name. The policies are stateful, so each run or site needs its own. */
export const ROUTING_RULES = {
  random: (onStop?: StopListener) => createPolicy(() => createStopByStopRule(RANDOM_STOP, onStop)),
  distance: (onStop?: StopListener) => createPolicy(() => createStopByStopRule(INVERSE_DISTANCE_STOP, onStop)),
  nearest: (onStop?: StopListener) => createPolicy(() => createStopByStopRule(NEAREST_STOP, onStop)),
  savings: () => createPolicy(createSavingsRule),
  sweep: () => createPolicy(() => createWholeTripRule(chooseSweepTrip)),
};
