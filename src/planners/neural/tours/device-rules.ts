import { range } from "../../../core/lists.js";
import { DENSITY_NEIGHBOR_COUNT } from "./density.js";
import { NEAR_OPTION_COUNTS } from "./solution.js";

// The construction rules and features of `TourSolution`, restated in WGSL. test/nn/webgpu.test.ts holds the two together.

/** The words of each augmentation's header in the buffer `constants`. Those that end in `Offset` index that buffer. */
export const HEADER_FIELDS = [
  "nodeCount",
  "pinnedCount",
  "firstTableRow",
  "spacing",
  "totalDemand",
  "distancesOffset",
  "successorsOffset",
  "neighborsOffset",
  "demandsOffset",
  "pointsOffset",
] as const;

/** The size of the WGSL struct `Rollout`. */
export const ROLLOUT_WORD_COUNT = 12;

/**
 * Returns a load, as a fraction of the capacity, in 64-bit fixed point: its high and low word. In float32 an exact fit
 * would be decided differently than on the host.
 */
export function toFixedPoint(load: number): [high: number, low: number] {
  const high = Math.floor(load * 2 ** 24);
  return [high, Math.floor((load * 2 ** 24 - high) * 2 ** 32)];
}

const createHeaderAccessors = () =>
  range(HEADER_FIELDS.length)
    .map(
      (index) =>
        `fn ${HEADER_FIELDS[index]}() -> u32 { return constants[${HEADER_FIELDS.length} * rollout.batchIndex + ${index}]; }`,
    )
    .join("\n");

/**
 * Returns the WGSL declarations of a rollout's state and rules. They use the bindings `constants` and `visitedMasks`,
 * and the parameter `maskWidth`. A kernel sets `rollout` and `rolloutIndex` before it calls them.
 */
export const createRuleDeclarations = (isCycle: boolean, isLocal: boolean) => `
const IS_CYCLE = ${isCycle};
const IS_LOCAL = ${isLocal};
const NO_NODE = 0xffffffffu;
struct Rollout {
  batchIndex: u32, currentNode: u32, previousNode: u32, anchorNode: u32, unvisitedCount: u32, visitedPinnedCount: u32,
  loadHigh: u32, loadLow: u32, remainingDemand: f32, cost: f32,
  firstForcedNode: u32, secondForcedNode: u32,
}
var<private> rollout: Rollout;
var<private> rolloutIndex: u32;
${createHeaderAccessors()}

fn getFloat(offset: u32) -> f32 { return bitcast<f32>(constants[offset]); }
fn getDistance(origin: u32, node: u32) -> f32 { return getFloat(distancesOffset() + origin * nodeCount() + node); }
fn getDemand(node: u32) -> f32 { return getFloat(demandsOffset() + 3 * node); }
fn getPoint(node: u32) -> vec2f { return vec2f(getFloat(pointsOffset() + 4 * node), getFloat(pointsOffset() + 4 * node + 1)); }
fn getRadial(node: u32) -> vec2f { return vec2f(getFloat(pointsOffset() + 4 * node + 2), getFloat(pointsOffset() + 4 * node + 3)); }
fn countNeighbors(node: u32) -> u32 { return nodeCount() - select(2u, 1u, IS_CYCLE || node == 0); }
fn isVisited(node: u32) -> bool { return ((visitedMasks[rolloutIndex * parameters.maskWidth + node / 32] >> (node % 32)) & 1) == 1; }
fn isTripStart() -> bool { return rollout.currentNode == select(0u, NO_NODE, IS_CYCLE); }
fn getLoad() -> f32 { return (f32(rollout.loadHigh) + f32(rollout.loadLow) * 0x1p-32) * 0x1p-24; }

fn addDemand(node: u32) -> vec2u {
  let low = rollout.loadLow + constants[demandsOffset() + 3 * node + 2];
  return vec2u(rollout.loadHigh + constants[demandsOffset() + 3 * node + 1] + u32(low < rollout.loadLow), low);
}

fn isFeasible(node: u32) -> bool {
  if (isVisited(node)) { return false; }
  if (IS_CYCLE) { return true; }
  let load = addDemand(node);
  let fits = load.x < parameters.maxLoadHigh || (load.x == parameters.maxLoadHigh && load.y <= parameters.maxLoadLow);
  return fits && node > pinnedCount();
}`;

/** Returns the WGSL function `listOptions`, which runs `statement` for each `node` at `count`, and returns the count. */
export const createOptionLister = (statement: string) => `
fn listOptions() -> u32 {
  var count = 0u;
  if (rollout.unvisitedCount == 0) { return 0; }
  if (isTripStart() && rollout.visitedPinnedCount < pinnedCount()) {
    let node = rollout.visitedPinnedCount + 1; ${statement}
    return 1;
  }
  if (rollout.currentNode == NO_NODE) {
    for (; count < nodeCount(); count++) { let node = count; ${statement} }
    return count;
  }
  let maxCount = select(select(${NEAR_OPTION_COUNTS.trips}u, ${NEAR_OPTION_COUNTS.cycle}u, IS_CYCLE), nodeCount(), !IS_LOCAL || isTripStart());
  let firstOffset = successorsOffset() + rollout.currentNode * nodeCount();
  let endOffset = firstOffset + countNeighbors(rollout.currentNode);
  for (var offset = firstOffset; offset < endOffset && count < maxCount; offset++) {
    let node = constants[offset];
    if (isFeasible(node)) { ${statement} count++; }
  }
  if (!IS_CYCLE && !isTripStart()) { let node = 0u; ${statement} count++; }
  return count;
}`;

export const APPLY_ACTION = `
fn applyAction(node: u32) {
  let currentNode = rollout.currentNode;
  if (currentNode != NO_NODE) { rollout.cost += getDistance(currentNode, node); }
  if (currentNode == NO_NODE || (!IS_CYCLE && (currentNode == 0 || node == 0))) { rollout.anchorNode = node; }
  rollout.previousNode = select(currentNode, node, currentNode == NO_NODE);
  rollout.currentNode = node;
  if (node == 0 && !IS_CYCLE) { rollout.loadHigh = 0; rollout.loadLow = 0; return; }
  if (node > 0 && node <= pinnedCount()) { rollout.visitedPinnedCount++; }
  let load = addDemand(node);
  rollout.loadHigh = load.x;
  rollout.loadLow = load.y;
  rollout.remainingDemand -= getDemand(node);
  visitedMasks[rolloutIndex * parameters.maskWidth + node / 32] |= 1u << (node % 32);
  rollout.unvisitedCount--;
  if (rollout.unvisitedCount == 0) { rollout.cost += getDistance(node, select(0u, rollout.anchorNode, IS_CYCLE)); }
}`;

/** The device computes densities from the visited mask, where the host updates them incrementally. */
export const FEATURE_FUNCTIONS = `
fn softsign(value: f32) -> f32 { return 3 * value / (3 + abs(value)); }
fn cross2(first: vec2f, second: vec2f) -> f32 { return first.x * second.y - first.y * second.x; }
fn getCurrentNode() -> u32 { return select(rollout.currentNode, 0u, rollout.currentNode == NO_NODE); }
fn getAnchorDistance(node: u32) -> f32 { return getDistance(select(0u, rollout.anchorNode, IS_CYCLE), node); }
fn getInverseDemand() -> f32 { return f32(rollout.unvisitedCount) / max(1e-6, rollout.remainingDemand); }

/* Returns the measures NEAR, WIDE and BEHIND. The top bit of a neighbor says whether it is behind the node. */
fn getDensities(node: u32) -> vec3f {
  var densities = vec3f(-1);
  var rankWeight = 0.8;
  for (var rank = 0u; rank < min(${DENSITY_NEIGHBOR_COUNT}u, countNeighbors(node)); rank++) {
    let neighbor = constants[neighborsOffset() + ${DENSITY_NEIGHBOR_COUNT} * node + rank];
    if (!isVisited(neighbor & 0x7fffffff)) {
      densities += vec3f(rankWeight, 2.0 / ${DENSITY_NEIGHBOR_COUNT}, f32(neighbor >> 31) * 4 / ${DENSITY_NEIGHBOR_COUNT});
    }
    rankWeight *= 0.6;
  }
  return densities;
}

fn getStateFeatures() -> array<f32, 8> {
  let remainingCapacity = 1 - getLoad();
  let excessDemand = rollout.remainingDemand - remainingCapacity;
  let unvisitedCount = f32(rollout.unvisitedCount);
  var densities = vec3f();
  if (IS_LOCAL) { densities = getDensities(getCurrentNode()); }
  return array(
    select(remainingCapacity, f32(isTripStart()), IS_CYCLE),
    1,
    3 * getAnchorDistance(getCurrentNode()) - 1.5,
    select(softsign(remainingCapacity * getInverseDemand()) - 1.5, 2 * unvisitedCount / f32(nodeCount()) - 1, IS_CYCLE),
    softsign(select(rollout.remainingDemand, unvisitedCount / 5, IS_CYCLE)) - 1.5,
    /* The tolerance covers the float32 error of remainingDemand. */
    select(2 * (ceil(excessDemand - 1e-4) - excessDemand) - 1, 0, IS_CYCLE),
    select(f32(isTripStart()), densities.x, IS_CYCLE),
    densities.y,
  );
}

fn getOptionFeatures(node: u32, rank: u32) -> array<f32, 12> {
  let currentNode = getCurrentNode();
  let spacingLength = bitcast<f32>(spacing());
  let heading = (getPoint(currentNode) - getPoint(rollout.previousNode)) / (getDistance(rollout.previousNode, currentNode) + 1e-9);
  let origin = select(currentNode, rollout.previousNode, isTripStart());
  let isDepot = node == 0 && !IS_CYCLE;
  let legLength = getDistance(currentNode, node) / spacingLength;
  let scale = 3 / (3 * spacingLength + getDistance(origin, node));
  let delta = (getPoint(node) - getPoint(origin)) * scale;
  let densities = select(getDensities(node), vec3f(), isDepot);
  return array(
    1,
    softsign(legLength) - 1,
    (getAnchorDistance(node) - getAnchorDistance(currentNode)) * scale,
    cross2(getRadial(origin), delta),
    dot(delta, heading),
    select(2 / f32(1 + rank), 0, isDepot),
    densities.x,
    densities.y,
    densities.z,
    select(2 * f32(isDepot), cross2(heading, delta), IS_CYCLE),
    select(softsign((1 - getLoad() - getDemand(node)) * getInverseDemand()) - 1, 3 * getAnchorDistance(node) - 1.5, IS_CYCLE),
    select(min(2, getDemand(node) * getInverseDemand()) - 1, min(3, legLength * 0.3), IS_CYCLE),
  );
}`;
