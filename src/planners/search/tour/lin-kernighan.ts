import type { NeighborLists } from "../../../problems/routing/geometry.js";
import type { TravelMatrix } from "../routing/travel-matrix.js";
import type { Cycle } from "./cycle.js";

const NEAREST_COUNT = 4;
const MAX_CANDIDATES = 8;
const MAX_DEPTH = 8;
const NO_STOP = -1;

/**
 * Lin-Kernighan local search in which each step of a chain is a 3-opt move (Helsgaun 2000). A chain fixes its first
 * stop, and continues from the open end while the removed edges are longer in total than the added ones.
 */
export class LinKernighan {
  /** The stops from which to start chains, because an incident edge has changed. */
  private readonly queue: number[] = [];
  private readonly isQueued: Uint8Array;
  private readonly candidates: (Int32Array | undefined)[];
  /** t3 to t6 of the move selected by `findMove`; and, if it does not shorten the tour, its gain before closing. */
  private readonly move = new Int32Array(4);
  private openGain = 0;
  /** The endpoints of the edges that the current chain has added, in pairs. The chain may not remove these edges. */
  private readonly addedEdges: number[] = [];

  /** @param minGain the gain up to which an improvement is treated as a rounding error. */
  constructor(
    private readonly cycle: Cycle,
    private readonly matrix: TravelMatrix,
    private readonly neighbors: NeighborLists,
    private readonly minGain: number,
  ) {
    this.isQueued = new Uint8Array(cycle.size);
    this.candidates = Array.from({ length: cycle.size });
  }

  get isConverged(): boolean {
    return this.queue.length === 0;
  }

  enqueue(stop: number): void {
    if (this.isQueued[stop] === 0) this.queue.push(stop);
    this.isQueued[stop] = 1;
  }

  /** Searches the chains from one queued stop, and returns the decrease in tour length. */
  improveTour(): number {
    const firstStop = this.queue.pop() as number;
    this.isQueued[firstStop] = 0;
    return (
      this.searchChain(firstStop, this.cycle.getStopAtOffset(firstStop, 1)) ||
      this.searchChain(firstStop, this.cycle.getStopAtOffset(firstStop, -1))
    );
  }

  /**
   * Returns the `NEAREST_COUNT` nearest stops, then those that no nearer candidate occludes, which connect clusters.
   */
  getCandidates(stop: number): Int32Array {
    let candidates = this.candidates[stop];
    if (candidates === undefined) {
      const { matrix } = this;
      const selectedStops: number[] = [];
      for (const neighbor of this.neighbors.get(stop)) {
        const distance = matrix.getDistance(stop, neighbor);
        const isDominated =
          selectedStops.length >= NEAREST_COUNT &&
          selectedStops.some(
            (nearerStop) =>
              matrix.getDistance(nearerStop, neighbor) ** 2 + matrix.getDistance(stop, nearerStop) ** 2 < distance ** 2,
          );
        if (!isDominated && selectedStops.push(neighbor) === MAX_CANDIDATES) break;
      }
      candidates = Int32Array.from(selectedStops);
      this.candidates[stop] = candidates;
    }
    return candidates;
  }

  private searchChain(firstStop: number, secondStop: number): number {
    const { cycle, move, addedEdges } = this;
    const { checkpoint } = cycle;
    let openEnd = secondStop;
    let gain = this.matrix.getDistance(firstStop, secondStop);
    addedEdges.length = 0;
    for (let depth = 0; depth < MAX_DEPTH; depth++) {
      const closedGain = this.findMove(firstStop, openEnd, gain);
      if (closedGain === 0 && (this.openGain === 0 || depth === MAX_DEPTH - 1)) break;
      this.makeMove(firstStop, openEnd);
      addedEdges.push(openEnd, move[0], move[1], move[2] === NO_STOP ? firstStop : move[2]);
      openEnd = move[2] === NO_STOP ? firstStop : move[3];
      gain = this.openGain;
      if (closedGain === 0) continue;
      for (const stop of addedEdges) this.enqueue(stop);
      this.enqueue(openEnd);
      this.enqueue(firstStop);
      return closedGain;
    }
    cycle.undoTo(checkpoint);
    return 0;
  }

  /**
   * Searches the moves that remove t1-t2, t3-t4 and t5-t6, and add t2-t3, t4-t5 and t6-t1, in the notation of the
   * literature. Returns the gain of the first move that shortens the tour, or 0.
   */
  private findMove(t1: number, t2: number, gain: number): number {
    const { cycle, matrix, minGain } = this;
    const direction = cycle.getDirection(t1, t2);
    this.openGain = 0;
    const t3Candidates = this.getCandidates(t2);
    for (let rank = 0; rank < t3Candidates.length; rank++) {
      const t3 = t3Candidates[rank];
      const firstGain = gain - matrix.getDistance(t2, t3);
      if (firstGain <= minGain) break;
      if (t3 === t1 || t3 === cycle.getStopAtOffset(t2, direction)) continue;
      for (let t4Side = -1; t4Side <= 1; t4Side += 2) {
        // If t4 precedes t3, the tour can be closed directly. Otherwise t2..t3 is a subtour that t5 must break.
        const t4 = cycle.getStopAtOffset(t3, t4Side * direction);
        if (this.wasAdded(t3, t4)) continue;
        const secondGain = firstGain + matrix.getDistance(t3, t4);
        if (t4Side < 0 && secondGain - matrix.getDistance(t4, t1) > minGain) {
          this.storeMove(t3, t4, NO_STOP, NO_STOP);
          return secondGain - matrix.getDistance(t4, t1);
        }
        if (t4 === t1) continue;
        const t5Candidates = this.getCandidates(t4);
        for (let index = 0; index < t5Candidates.length; index++) {
          const t5 = t5Candidates[index];
          const thirdGain = secondGain - matrix.getDistance(t4, t5);
          if (thirdGain <= minGain) break;
          if (t5 === t1 || t5 === cycle.getStopAtOffset(t4, 1) || t5 === cycle.getStopAtOffset(t4, -1)) continue;
          const isInside = cycle.isBetween(t2, t5, t3, direction);
          for (let t6Side = -1; t6Side <= 1; t6Side += 2) {
            if (t4Side < 0 ? t6Side > 0 !== isInside : !isInside || (t6Side < 0 && t5 === t2)) continue;
            const t6 = cycle.getStopAtOffset(t5, t6Side * direction);
            const openGain = thirdGain + matrix.getDistance(t5, t6);
            const closedGain = openGain - matrix.getDistance(t6, t1);
            if (closedGain <= minGain && (openGain <= this.openGain || this.wasAdded(t5, t6))) continue;
            this.storeMove(t3, t4, t5, t6);
            if (closedGain > minGain) return closedGain;
            this.openGain = openGain;
          }
        }
      }
    }
    return 0;
  }

  private storeMove(t3: number, t4: number, t5: number, t6: number): void {
    const { move } = this;
    move[0] = t3;
    move[1] = t4;
    move[2] = t5;
    move[3] = t6;
  }

  private makeMove(t1: number, t2: number): void {
    const { cycle, move } = this;
    const t3 = move[0];
    const t4 = move[1];
    const t5 = move[2];
    const t6 = move[3];
    const direction = cycle.getDirection(t1, t2);
    if (cycle.getStopAtOffset(t3, -direction) === t4) {
      cycle.applyTwoOpt(t1, t2, t4, t3);
      if (t5 !== NO_STOP) cycle.applyTwoOpt(t1, t4, t6, t5);
    } else if (cycle.getStopAtOffset(t5, direction) === t6) {
      cycle.swapSegments(t1, t2, t5, t6, t3, t4);
    } else {
      cycle.applyTwoOpt(t1, t2, t6, t5);
      cycle.applyTwoOpt(t2, t5, t3, t4);
    }
  }

  private wasAdded(from: number, to: number): boolean {
    const { addedEdges } = this;
    for (let index = 0; index < addedEdges.length; index++)
      if (addedEdges[index] === from && addedEdges[index ^ 1] === to) return true;
    return false;
  }
}
