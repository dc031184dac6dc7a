import { range } from "../../core/lists.js";
import type { ChoiceBatch, EncoderInput } from "../../graph/choices.js";
import type { GradientTape } from "../gradient-tape.js";
import type { Matrix, RowTerm, SparsePattern } from "../kernels.js";
import { DESIGNS, LOGIT_PART_COUNT } from "./architecture.js";
import { batchNodeSets, computeGroupMeans, createRowGroups, type NodeSetBatch } from "./encoder-batch.js";
import {
  type BatchNormStatistics,
  type ChoiceTensors,
  createOptionPattern,
  type DecoderTables,
  PlannerNetwork,
} from "./network.js";

const NORM_EPSILON = 1e-5;

/** Per-pair embeddings (`values`) that extend both the key and the value of each pair, and their per-row `queries`. */
interface PairFeatures {
  readonly queries: Matrix;
  readonly values: Matrix;
}

const toPairIndexed = (pattern: SparsePattern): SparsePattern => ({ ...pattern, tableIndices: undefined });

function computeAttentionScores(
  tape: GradientTape,
  queries: Matrix,
  keys: Matrix,
  pattern: SparsePattern,
  headCount: number,
  pairFeatures?: PairFeatures,
): Matrix {
  const values = tape.computeScores(queries, keys, pattern, headCount);
  if (pairFeatures === undefined) return values;
  return tape.sumRows(
    [
      { values },
      { values: tape.computeScores(pairFeatures.queries, pairFeatures.values, toPairIndexed(pattern), headCount) },
    ],
    values.shape[0],
  );
}

/** An attention encoder, run once per instance, and a pointer decoder. `DESIGNS` defines the variants. */
export class AttentionNetwork extends PlannerNetwork {
  readonly logitScale = this.architecture.width ** -0.5;
  private readonly headScale = (this.architecture.width / this.architecture.headCount) ** -0.5;
  private readonly design = DESIGNS[this.architecture.design];

  encode(tape: GradientTape, inputs: readonly EncoderInput[], statistics?: BatchNormStatistics): DecoderTables {
    const { architecture, design } = this;
    const applyLinear = (rows: Matrix, name: string) => this.projectRows(tape, rows, name).values;
    const nodeSets = range(design.nodeSetCount).map((setIndex) =>
      batchNodeSets(tape, inputs, setIndex, architecture.layout),
    );
    const edges = nodeSets.map(
      ({ edges }, setIndex) =>
        edges && tape.sumRows([this.projectRows(tape, edges, `side${setIndex}.edge`)], edges.shape[0], true),
    );
    let nodes = nodeSets.map((batch, setIndex) => applyLinear(batch.nodes, `side${setIndex}.node`));
    for (let layer = 0; layer < architecture.layerCount; layer++) {
      nodes = nodes.map((embeddings, setIndex, allEmbeddings) => {
        const name = `side${setIndex}.layer${layer}`;
        const attentionOutput = this.applyAttention(
          tape,
          name,
          embeddings,
          allEmbeddings[(setIndex + 1) % allEmbeddings.length],
          nodeSets[setIndex],
          edges[setIndex],
        );
        const normalizedOutput = this.normalizeEmbeddings(
          tape,
          `${name}.attended`,
          attentionOutput,
          nodeSets[setIndex],
          statistics,
        );
        return this.normalizeEmbeddings(
          tape,
          `${name}.fed`,
          this.applyFeedForward(tape, name, normalizedOutput),
          nodeSets[setIndex],
          statistics,
        );
      });
    }

    const [optionEmbeddings] = nodes;
    const currentTable = applyLinear(nodes[nodes.length - 1], "decoder.current");
    const tables: Record<string, Matrix> = {};
    if (design.hasMeanContext) {
      const { inputGroups } = nodeSets[0];
      const graphTerm = this.projectRows(
        tape,
        computeGroupMeans(tape, optionEmbeddings, inputGroups),
        "decoder.whole",
        inputGroups.groupIndices,
      );
      tables.graphContext = tape.sumRows([graphTerm], optionEmbeddings.shape[0]);
    }
    if (architecture.layout.option > 0) tables.option = applyLinear(optionEmbeddings, "option.node");
    for (const name of ["key", "value", "anchor"]) tables[name] = applyLinear(optionEmbeddings, `decoder.${name}`);
    return {
      ...tables,
      current: currentTable,
      logitKey: design.hasRawKeys ? optionEmbeddings : applyLinear(optionEmbeddings, "decoder.logitKey"),
    };
  }

  decode(
    tape: GradientTape,
    tables: DecoderTables,
    choices: ChoiceBatch,
    transformGlimpses?: (glimpses: Matrix) => Matrix,
  ): Matrix {
    const { rowCount, optionCount, layout } = choices;
    const lacksCurrentNode = choices.hasCurrentNode.lastIndexOf(0, rowCount - 1) >= 0;
    const tensors = {
      pattern: {
        ...createOptionPattern(tape, choices),
        tableIndices: tape.createVector(choices.optionNodes, optionCount),
      },
      currentNodes: tape.createVector(choices.currentNodes, rowCount),
      anchorNodes: tape.createVector(choices.anchorNodes, rowCount),
      hasCurrentNode: lacksCurrentNode ? tape.createVector(choices.hasCurrentNode, rowCount) : undefined,
      states: tape.createMatrix(choices.states, rowCount, layout.state),
      features: layout.option > 0 ? tape.createMatrix(choices.features, optionCount, layout.option) : undefined,
    };
    return this.decodeTensors(tape, tables, tensors, transformGlimpses);
  }

  /** `decode` for choices that are tensors already, as on a GPU. */
  decodeTensors(
    tape: GradientTape,
    tables: DecoderTables,
    { pattern, currentNodes, anchorNodes, hasCurrentNode: factors, states, features }: ChoiceTensors,
    transformGlimpses = (glimpses: Matrix) => glimpses,
  ): Matrix {
    const [rowCount] = states.shape;
    const projectRows = (values: Matrix, name: string) => this.projectRows(tape, values, name);
    const queries = tape.sumRows(
      [
        projectRows(states, "decoder.state"),
        { values: tables.current, sources: currentNodes, factors },
        { values: tables.anchor, sources: anchorNodes, factors },
        ...(tables.graphContext ? [{ values: tables.graphContext, sources: currentNodes }] : []),
      ],
      rowCount,
    );
    const computeGlimpse = (pairFeatures?: PairFeatures) => {
      const scores = computeAttentionScores(
        tape,
        queries,
        tables.key,
        pattern,
        this.architecture.headCount,
        pairFeatures,
      );
      const attentionWeights = tape.softmax(scores, pattern, this.headScale);
      return {
        attentionWeights,
        outputTerm: projectRows(
          transformGlimpses(tape.aggregateValues(attentionWeights, tables.value, pattern)),
          "decoder.out",
        ),
      };
    };
    if (features === undefined)
      return computeAttentionScores(
        tape,
        computeGlimpse().outputTerm.values,
        tables.logitKey,
        pattern,
        LOGIT_PART_COUNT,
      );

    const values = tape.sumRows(
      [projectRows(features, "option.features"), { values: tables.option, sources: pattern.tableIndices }],
      features.shape[0],
      true,
    );
    const { attentionWeights, outputTerm } = computeGlimpse({
      values,
      queries: projectRows(queries, "option.query").values,
    });
    const optionTerm = projectRows(
      tape.aggregateValues(attentionWeights, values, toPairIndexed(pattern)),
      "option.out",
    );
    const pointerQueries = tape.sumRows([outputTerm, optionTerm, { values: queries }], rowCount, true);
    const pairFeatures = { values, queries: projectRows(pointerQueries, "option.logit").values };
    return computeAttentionScores(tape, pointerQueries, tables.logitKey, pattern, LOGIT_PART_COUNT, pairFeatures);
  }

  private applyAttention(
    tape: GradientTape,
    name: string,
    embeddings: Matrix,
    sourceEmbeddings: Matrix,
    nodeSet: NodeSetBatch,
    edges?: Matrix,
  ): Matrix {
    const { pattern } = nodeSet;
    const projectRows = (rows: Matrix, suffix: string) => this.projectRows(tape, rows, `${name}.${suffix}`);
    const pairFeatures = edges && { values: edges, queries: projectRows(embeddings, "edgeQuery").values };
    const [queries, keys] = [projectRows(embeddings, "query").values, projectRows(sourceEmbeddings, "key").values];
    let scores = computeAttentionScores(tape, queries, keys, pattern, this.architecture.headCount, pairFeatures);
    if (this.design.hasMixedScores) {
      const mixTerms = [projectRows(scores, "mix.score"), projectRows(nodeSet.edges as Matrix, "mix.edge")];
      scores = projectRows(tape.sumRows(mixTerms, scores.shape[0], true), "mix.out").values;
    }
    const attentionWeights = tape.softmax(scores, pattern, this.headScale);
    const terms: RowTerm[] = [
      { values: embeddings },
      projectRows(
        tape.aggregateValues(attentionWeights, projectRows(sourceEmbeddings, "value").values, pattern),
        "out",
      ),
    ];
    if (edges)
      terms.push(projectRows(tape.aggregateValues(attentionWeights, edges, toPairIndexed(pattern)), "edgeOut"));
    return tape.sumRows(terms, embeddings.shape[0]);
  }

  private applyFeedForward(tape: GradientTape, name: string, nodes: Matrix): Matrix {
    const [rowCount] = nodes.shape;
    const createDenseTerms = (rows: Matrix, suffix: string) => [
      this.projectRows(tape, rows, `${name}.${suffix}`),
      tape.broadcastBias(this.parameters.matrices[`${name}.${suffix}.bias`], rowCount),
    ];
    return tape.sumRows(
      [
        { values: nodes },
        ...createDenseTerms(tape.sumRows(createDenseTerms(nodes, "expand"), rowCount, true), "contract"),
      ],
      rowCount,
    );
  }

  private normalizeEmbeddings(
    tape: GradientTape,
    name: string,
    values: Matrix,
    nodeSet: NodeSetBatch,
    statistics?: BatchNormStatistics,
  ): Matrix {
    const { norm } = this.design;
    if (norm === undefined) return values;
    const { matrices } = this.parameters;
    const [rowCount] = values.shape;
    const groups = norm === "instance" ? nodeSet.inputGroups : createRowGroups(tape, [rowCount]);
    const getStatistic = (statisticName: string, getSamples: () => Matrix) => {
      if (norm === "batch" && statistics === undefined) return matrices[`${name}.${statisticName}`];
      const means = computeGroupMeans(tape, getSamples(), groups);
      if (norm === "batch") statistics?.set(`${name}.${statisticName}`, means);
      return means;
    };
    const centeredValues = tape.sumRows(
      [{ values }, { values: getStatistic("mean", () => values), sources: groups.groupIndices, scale: -1 }],
      rowCount,
    );
    const variances = getStatistic("variance", () => tape.multiplyElementwise(centeredValues, centeredValues));
    const scale = tape.broadcastBias(matrices[`${name}.scale`], groups.groupCount);
    const factors = tape.multiplyElementwise(tape.rsqrt(variances, NORM_EPSILON), scale.values, scale.sources);
    return tape.sumRows(
      [
        { values: tape.multiplyElementwise(centeredValues, factors, groups.groupIndices) },
        tape.broadcastBias(matrices[`${name}.shift`], rowCount),
      ],
      rowCount,
    );
  }
}
