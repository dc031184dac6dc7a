import { TopK } from "../../../core/lists.js";
import { FREE_START, type PartialSolution } from "../contracts.js";
import type { DecoderBatch } from "./batch.js";
import { selectGreedyOption } from "./decoder.js";
import type { DecodingRun, EncodedBatch } from "./decoding-run.js";
import { runMultiStart } from "./rollouts.js";

const MAX_BEAM_WIDTH = 1024;

interface Branch {
  readonly parent: PartialSolution;
  readonly action: number;
  readonly probability: number;
}

/** Returns the `maxCount` most probable options of `row`, in descending order of probability. */
function getTopBranches(batch: DecoderBatch, row: number, parent: PartialSolution, maxCount: number): Branch[] {
  const { rowOffsets } = batch.choices;
  const topOptions = new TopK(Math.min(maxCount, rowOffsets[row + 1] - rowOffsets[row]));
  batch.normalizeRow(row);
  for (let option = rowOffsets[row]; option < rowOffsets[row + 1]; option++)
    topOptions.insert(option, -batch.scores[option]);
  return Array.from(topOptions.items, (option) => ({
    parent,
    action: batch.getAction(row, option),
    probability: batch.scores[option],
  }));
}

const getLogLikelihood = ({ parent, probability }: Branch) => parent.logLikelihood + Math.log(probability);

function createChild(branch: Branch): PartialSolution {
  const child = branch.parent.clone();
  child.logLikelihood = getLogLikelihood(branch);
  child.takeAction(branch.action);
  return child;
}

/** Returns the `count` lowest-scoring items of each batch index. */
function selectLowest<Item>(
  items: readonly Item[],
  count: number,
  getBatchIndex: (item: Item) => number,
  getScore: (item: Item) => number,
): Item[] {
  const entries = items.map((item) => ({ item, batchIndex: getBatchIndex(item), score: getScore(item) }));
  entries.sort((first, second) => first.batchIndex - second.batchIndex || first.score - second.score);
  return entries.flatMap(({ item, batchIndex }, index) =>
    entries[index - count]?.batchIndex === batchIndex ? [] : [item],
  );
}

/**
 * Runs beam search by likelihood with increasing beam widths, so that a result exists whenever the budget is exhausted.
 */
export async function runBeamSearch(run: DecodingRun): Promise<void> {
  const encodedBatch = run.encodeBatch(0, 1);
  const { decoder } = encodedBatch;
  for (let width = 4; width <= MAX_BEAM_WIDTH && !run.isFinished; width *= 4) {
    let beam = run
      .getActiveIndices(encodedBatch)
      .map(([batchIndex]) => decoder.batch.createSolution(batchIndex, FREE_START));
    while (beam.length > 0 && !run.isInterrupted()) {
      const branches: Branch[] = [];
      await decoder.step(beam, (row, parent) => branches.push(...getTopBranches(decoder.batch, row, parent, width)));
      for (const solution of beam) if (solution.isDone) run.recordSolution(encodedBatch, solution);
      beam = selectLowest(
        branches,
        width,
        ({ parent }) => parent.batchIndex,
        (branch) => -getLogLikelihood(branch),
      ).map(createChild);
    }
  }
}

/** A partial solution and the cost of its greedy completion. */
interface BeamNode {
  readonly solution: PartialSolution;
  readonly cost: number;
}

/** The number of beam nodes per augmentation, and of children per node. */
const SGBS = { beamWidth: 8, expansionFactor: 4 };
/** A child with a lower probability gets no rollout. */
const MIN_BRANCH_PROBABILITY = 0.002;

/**
 * Runs simulation-guided beam search (Choo et al. 2022): the beam keeps the children with the best greedy completions.
 */
export async function runGuidedBeamSearch(run: DecodingRun, encodedBatch: EncodedBatch): Promise<void> {
  const { beamWidth, expansionFactor } = SGBS;
  const { decoder, searchesByIndex } = encodedBatch;
  const pruneNodes = (nodes: readonly BeamNode[]) =>
    selectLowest(
      nodes,
      beamWidth,
      ({ solution }) => solution.batchIndex,
      ({ cost }) => cost,
    );
  const roots: PartialSolution[] = [];
  await runMultiStart(run, encodedBatch, (solution) => roots.push(solution));
  let nodes = selectLowest(
    roots,
    beamWidth,
    ({ batchIndex }) => batchIndex,
    ({ cost }) => cost,
  ).map(({ batchIndex, start, cost }) => ({ solution: decoder.batch.createSolution(batchIndex, start), cost }));

  while (nodes.length > 0 && !run.isFinished) {
    const costsBySolution = new Map(
      nodes.flatMap(({ solution, cost }) =>
        searchesByIndex[solution.batchIndex].budget.exhausted ? [] : [[solution, cost]],
      ),
    );
    const greedyChildren: BeamNode[] = [];
    const otherChildren: PartialSolution[] = [];
    await decoder.step([...costsBySolution.keys()], (row, parent) => {
      const [bestBranch, ...otherBranches] = getTopBranches(decoder.batch, row, parent, expansionFactor);
      for (const branch of otherBranches)
        if (branch.probability >= MIN_BRANCH_PROBABILITY) otherChildren.push(createChild(branch));
      // The most probable child has the same greedy completion as its parent, so it needs no rollout.
      parent.takeAction(bestBranch.action);
      greedyChildren.push({ solution: parent, cost: costsBySolution.get(parent) as number });
    });
    const completions = otherChildren.map((solution) => solution.clone());
    if (!(await run.runRollouts(encodedBatch, completions, selectGreedyOption))) return;
    nodes = pruneNodes([
      ...greedyChildren,
      ...otherChildren.map((solution, index) => ({ solution, cost: completions[index].cost })),
    ]);
  }
}
