import { sum } from "../../../core/lists.js";
import type { Random } from "../../../core/random.js";
import type { Augmentation, ImitationInstance, Solution } from "../contracts.js";
import { TourAugmentation } from "./augmentation.js";
import { TourContext } from "./context.js";
import { TourDeviceEnvironment } from "./device-environment.js";
import type { Trips } from "./problem-data.js";
import { TourSolution } from "./solution.js";

type WrappedAugmentation = Augmentation & { readonly tourAugmentation: TourAugmentation };

/** A TSP or CVRP instance for the attention model. Actions are node indices; in a CVRP, 0 ends a trip. */
export class TourInstance extends TourContext implements ImitationInstance<Trips> {
  readonly augmentationCount = 8;
  createAugmentation(index: number): WrappedAugmentation {
    const augmentation = new TourAugmentation(this, index);
    return {
      encoderInput: augmentation.encoderInput,
      createSolution: (start) => TourSolution.create(augmentation, start),
      tourAugmentation: augmentation,
      createDeviceEnvironment: (store, augmentations) =>
        new TourDeviceEnvironment(
          store,
          (augmentations as WrappedAugmentation[]).map(({ tourAugmentation }) => tourAugmentation),
        ),
    };
  }

  toTrips(solution: Solution): Trips {
    const { start, actions } = solution;
    if (this.isCycle) {
      const cycle = start < 0 ? actions : [start, ...actions];
      const depotIndex = cycle.indexOf(0);
      return [[...cycle.slice(depotIndex + 1), ...cycle.slice(0, depotIndex)]];
    }
    const trips = [this.getForcedNodes(start)];
    for (const node of actions) {
      if (node === 0) trips.push([]);
      else trips[trips.length - 1].push(node);
    }
    return trips.filter((trip) => trip.length > 0);
  }

  /**
   * Returns the actions that construct `trips` in a canonical order, so that the imitation target is unambiguous:
   * counterclockwise within and between trips, from a random start.
   */
  createDemonstration(trips: Trips, augmentationIndex: number, random: Random) {
    const { x, y } = this.problemData.geometry.applySymmetry(augmentationIndex);
    const computeCrossProduct = (from: number, to: number) =>
      (x[from] - x[0]) * (y[to] - y[0]) - (y[from] - y[0]) * (x[to] - x[0]);
    const computeBearing = (trip: readonly number[]) =>
      Math.atan2(
        sum(trip, (node) => y[node] - y[0]),
        sum(trip, (node) => x[node] - x[0]),
      );
    const orientedTrips = trips
      .map((trip) =>
        trip.reduce((area, node, index) => area + computeCrossProduct(trip[index - 1] ?? 0, node), 0) < 0
          ? trip.toReversed()
          : trip,
      )
      .sort((first, second) => computeBearing(first) - computeBearing(second));
    const rotateRandomly = <Item>(items: readonly Item[]) => {
      const offset = random.below(items.length);
      return [...items.slice(offset), ...items.slice(0, offset)];
    };
    const nodes = this.isCycle
      ? rotateRandomly([0, ...orientedTrips.flat()])
      : rotateRandomly(orientedTrips)
          .flatMap((trip) => [0, ...trip])
          .slice(1);
    return { start: -1, actions: nodes };
  }
}
