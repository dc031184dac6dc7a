import type { Random } from "../../../core/random.js";
import type { Order } from "../../../problems/routing/site.js";
import type { RuinOperator } from "./ruin-operator.js";
import type { Timetable } from "./timetable.js";
import type { TravelMatrix } from "./travel-matrix.js";

/** Sorts `RuinOperator.removedOrders` into reinsertion order. */
export class InsertionSorter {
  private readonly keys: Float64Array;

  constructor(
    private readonly orders: readonly Order[],
    private readonly demand: Float64Array,
    private readonly matrix: TravelMatrix,
    private readonly timetable: Timetable | undefined,
    private readonly ruin: RuinOperator,
  ) {
    this.keys = new Float64Array(orders.length);
  }

  /** Sorts by one of these keys, chosen at random: a random number, demand, distance to the depot, or time window. */
  sortByRandomCriterion(random: Random): void {
    const { removedOrders, removedCount } = this.ruin;
    const { matrix, timetable } = this;
    const draw = random.below(timetable === undefined ? 11 : 15);
    for (let index = 0; index < removedCount; index++) {
      const order = removedOrders[index];
      let key: number;
      if (draw < 4) key = random.real();
      else if (draw < 8) key = -this.demand[order] * (1 + 1e-6 * random.real());
      else if (draw < 11) key = (draw < 10 ? -1 : 1) * matrix.getDistance(order, matrix.depot);
      else key = (timetable as Timetable).getWindowSortKey(order, draw < 13);
      this.insertSorted(index, key);
    }
  }

  /** Sorts by descending weight, or weight per unit of demand, with multiplicative noise. */
  sortByWeight(random: Random): void {
    const { removedOrders, removedCount } = this.ruin;
    const isPerDemand = random.real() < 0.5;
    for (let index = 0; index < removedCount; index++) {
      const { weight, demand } = this.orders[removedOrders[index]];
      this.insertSorted(index, -(isPerDemand ? weight / demand || 0 : weight) * (1 + 0.5 * random.real()));
    }
  }

  /** Performs one step of insertion sort: moves the removed order at `index` into the sorted prefix, by `key`. */
  private insertSorted(index: number, key: number): void {
    const { keys } = this;
    const { removedOrders } = this.ruin;
    const order = removedOrders[index];
    let targetIndex = index;
    for (; targetIndex > 0 && keys[targetIndex - 1] > key; targetIndex--) {
      keys[targetIndex] = keys[targetIndex - 1];
      removedOrders[targetIndex] = removedOrders[targetIndex - 1];
    }
    keys[targetIndex] = key;
    removedOrders[targetIndex] = order;
  }
}
