import { sum } from "../../../core/lists.js";
import type { TourAugmentation } from "./augmentation.js";
import type { TourContext } from "./context.js";
import { DENSITY_NEIGHBOR_COUNT, isBehind } from "./density.js";
import { HEADER_FIELDS, toFixedPoint } from "./device-rules.js";

/** Returns the buffer `constants` of the WGSL rules: a header for each augmentation, and then the tables that they index. */
export function packConstants(augmentations: readonly TourAugmentation[]): Uint32Array {
  const getNodeCount = ({ problemData }: TourContext) => problemData.geometry.nodeCount;
  const contexts = [...new Set(augmentations.map(({ context }) => context))];
  const words = new Uint32Array(
    sum(contexts, (context) => getNodeCount(context) * (2 * getNodeCount(context) + 3)) +
      sum(augmentations, ({ context }) => HEADER_FIELDS.length + getNodeCount(context) * (4 + DENSITY_NEIGHBOR_COUNT)),
  );
  const floats = new Float32Array(words.buffer);
  let length = HEADER_FIELDS.length * augmentations.length;
  const reserveWords = (wordCount: number) => {
    length += wordCount;
    return length - wordCount;
  };

  function packContext({ problemData: { geometry, demands }, successors }: TourContext) {
    const offsets = {
      distancesOffset: reserveWords(geometry.distances.length),
      successorsOffset: reserveWords(successors.length),
      demandsOffset: reserveWords(3 * demands.length),
    };
    floats.set(geometry.distances, offsets.distancesOffset);
    words.set(successors, offsets.successorsOffset);
    for (const [node, demand] of demands.entries()) {
      floats[offsets.demandsOffset + 3 * node] = demand;
      words.set(toFixedPoint(demand), offsets.demandsOffset + 3 * node + 1);
    }
    return offsets;
  }

  const offsetsByContext = new Map(contexts.map((context) => [context, packContext(context)]));
  let firstTableRow = 0;
  for (const [batchIndex, augmentation] of augmentations.entries()) {
    const { context, x, y, radialX, radialY } = augmentation;
    const { geometry, pinnedCount, totalDemand } = context.problemData;
    const { nodeCount } = geometry;
    const [pointsOffset, neighborsOffset] = [
      reserveWords(4 * nodeCount),
      reserveWords(DENSITY_NEIGHBOR_COUNT * nodeCount),
    ];
    for (let node = 0; node < nodeCount; node++) {
      floats[pointsOffset + 4 * node] = x[node];
      floats[pointsOffset + 4 * node + 1] = y[node];
      floats[pointsOffset + 4 * node + 2] = radialX[node];
      floats[pointsOffset + 4 * node + 3] = radialY[node];
      for (let rank = 0; rank < Math.min(DENSITY_NEIGHBOR_COUNT, nodeCount); rank++) {
        const neighbor = context.neighbors[node * nodeCount + rank];
        const flag = isBehind(augmentation, node, neighbor) ? 2 ** 31 : 0;
        words[neighborsOffset + DENSITY_NEIGHBOR_COUNT * node + rank] = neighbor + flag;
      }
    }
    const [spacingBits, totalDemandBits] = new Uint32Array(Float32Array.of(geometry.spacing, totalDemand).buffer);
    const header = {
      ...(offsetsByContext.get(context) as ReturnType<typeof packContext>),
      nodeCount,
      pinnedCount,
      firstTableRow,
      spacing: spacingBits,
      totalDemand: totalDemandBits,
      pointsOffset,
      neighborsOffset,
    };
    words.set(
      HEADER_FIELDS.map((field) => header[field]),
      HEADER_FIELDS.length * batchIndex,
    );
    firstTableRow += nodeCount;
  }
  return words;
}
