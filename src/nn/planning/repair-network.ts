import type { ChoiceBatch } from "../../graph/choices.js";
import type { GradientTape } from "../gradient-tape.js";
import type { Matrix } from "../kernels.js";
import { createOptionPattern, type DecoderTables, PlannerNetwork } from "./network.js";

/**
 * The NLNS repair network. It has no encoder: each step embeds the current open end and the candidate ends to link it
 * to.
 */
export class RepairNetwork extends PlannerNetwork {
  readonly logitScale = 1;

  encode(): DecoderTables {
    return {};
  }

  decode(tape: GradientTape, _: DecoderTables, choices: ChoiceBatch): Matrix {
    const { rowCount, optionCount, layout } = choices;
    const pattern = createOptionPattern(tape, choices);
    const projectRows = (values: Matrix, name: string) => this.projectRows(tape, values, name);
    const embedFeatures = (features: Matrix, name: string) => {
      const hiddenLayer = tape.sumRows([projectRows(features, `${name}.first`)], features.shape[0], true);
      return tape.sumRows([projectRows(hiddenLayer, `${name}.second`)], features.shape[0], true);
    };
    const endEmbeddings = embedFeatures(tape.createMatrix(choices.features, optionCount, layout.option), "end");
    const currentEmbeddings = embedFeatures(tape.createMatrix(choices.states, rowCount, layout.state), "held");
    const computeAdditiveScores = (keys: Matrix, queries: Matrix, name: string) =>
      projectRows(
        tape.tanh(tape.sumRows([{ values: keys }, { values: queries, sources: pattern.rowIndices }], optionCount)),
        name,
      ).values;

    const scores = computeAdditiveScores(
      projectRows(endEmbeddings, "attend.end").values,
      projectRows(currentEmbeddings, "attend.held").values,
      "attend.out",
    );
    const context = tape.aggregateValues(tape.softmax(scores, pattern, 1), endEmbeddings, pattern);
    const queryHiddenLayer = tape.sumRows(
      [projectRows(currentEmbeddings, "query.held"), projectRows(context, "query.ends")],
      rowCount,
      true,
    );
    return computeAdditiveScores(endEmbeddings, projectRows(queryHiddenLayer, "query.second").values, "logit");
  }
}
