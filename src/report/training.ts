import type { TrainResult } from "../train/options.js";
import { formatCount } from "./metrics.js";
import type { LineChart, Report } from "./model.js";

export function buildTrainingReport(title: string, { curve, rule: ruleCost, best: bestCost }: TrainResult): Report {
  // The cost of random initial weights is an outlier that would compress the y-axis, so that point is omitted.
  const plottedPoints = curve.length > 1 && curve[0].heldOut > 1.2 * bestCost ? curve.slice(1) : curve;
  const buildChart = (name: string, y: string, points: LineChart["points"]): LineChart => ({
    type: "lines",
    title: name,
    x: "step",
    y,
    points,
  });
  const costLabel = ruleCost === undefined ? "cost" : "cost relative to the plain rule";
  const overallPoints = plottedPoints.flatMap(({ step: x, heldOut }) => [
    { series: "network", x, y: heldOut },
    ...(ruleCost === undefined ? [] : [{ series: "fitted rule alone", x, y: ruleCost }]),
  ]);
  const sourcePoints = plottedPoints.flatMap(({ step: x, bySource }) =>
    Object.entries(bySource).map(([series, y]) => ({ series, x, y })),
  );
  const lossPoints = curve.slice(1).map(({ step: x, loss: y }) => ({ series: "loss", x, y }));
  const { step, examples: exampleCount } = curve[curve.length - 1];
  return {
    title,
    subtitle: `${formatCount(step, "step")} on ${formatCount(exampleCount, "example")}`,
    sections: [
      {
        heading: `Held-out ${costLabel}`,
        blocks: [
          {
            type: "table",
            head: ["", ruleCost === undefined ? "cost" : "share"],
            rows: [
              ["the best model, which is in the file", bestCost],
              ...(ruleCost === undefined ? [] : [["its fitted rule alone", ruleCost]]),
            ],
          },
        ],
      },
      {
        heading: "Learning curves",
        isCompact: true,
        blocks: [
          buildChart("Held-out scenarios", costLabel, overallPoints),
          buildChart("Training", "loss", lossPoints),
          buildChart("By source", costLabel, sourcePoints),
        ],
      },
    ],
  };
}
