import type { Answer } from "../../core/contracts.js";
import { minBy } from "../../core/lists.js";
import type { Order } from "../../problems/routing/site.js";
import type { Sortie } from "../../problems/routing/state.js";
import { getDepartureDelay } from "../departure-delay.js";
import { type LookaheadContext, planFutures } from "./context.js";
import { canWaitUntil } from "./holding.js";

const COOLING_RANGE: [number, number] = [0.4, 1];

/**
 * For bulk loading: returns the next move of a free vehicle by consensus of the futures' plans (Bent and Van Hentenryck
 * 2004).
 */
export async function chooseNextStop(context: LookaheadContext): Promise<Answer<Sortie>> {
  const { state, budget } = context;
  let { wakeAt } = context;
  const freeVehicles = state.freeVehicles();
  const dispatchPlans = await planFutures(
    context,
    budget.share(1 / Math.min(freeVehicles.length, state.waiting.length)),
    COOLING_RANGE,
  );

  for (const vehicle of freeVehicles) {
    const votesByMove = new Map<Order | "depot", number>();
    let waitVoteCount = 0;
    for (const dispatchPlan of dispatchPlans) {
      const trip = dispatchPlan.peekTrip(vehicle);
      const move = trip?.length === 0 ? "depot" : trip?.[0];
      if (
        move === undefined ||
        (move !== "depot" && (move.release > state.now || !state.itinerary(vehicle).canServe(move)))
      )
        waitVoteCount++;
      else votesByMove.set(move, (votesByMove.get(move) ?? 0) + 1);
    }
    const [move] = minBy(votesByMove, ([, voteCount]) => -voteCount) ?? [];
    if (move === undefined || waitVoteCount > dispatchPlans.length / 2) continue;
    if (move === "depot") return { vehicle, orders: [], thenReturn: true };
    const delay = getDepartureDelay(state, vehicle, [move]);
    if (delay === 0) return { vehicle, orders: [move], thenReturn: false };
    wakeAt = Math.min(wakeAt, state.now + delay);
  }

  const urgentOrders = state.waiting.filter(
    (order) => !canWaitUntil(state, order, wakeAt) && canWaitUntil(state, order, state.now),
  );
  const urgentOrder = minBy(urgentOrders, ({ weight }) => -weight);
  const vehicle = urgentOrder && freeVehicles.find((candidate) => state.itinerary(candidate).canServe(urgentOrder));
  if (urgentOrder === undefined || vehicle === undefined) return { waitUntil: wakeAt };
  const delay = getDepartureDelay(state, vehicle, [urgentOrder]);
  return delay === 0 || urgentOrders.length > 1
    ? { vehicle, orders: [urgentOrder], thenReturn: false }
    : { waitUntil: state.now + delay };
}
