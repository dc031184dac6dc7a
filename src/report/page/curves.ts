import * as Plot from "@observablehq/plot";
import type { DifferenceChart, LineChart, LinePoint } from "../model.js";
import { CHART_STYLE, CHART_WIDTH, createElement, truncateLabel } from "./elements.js";
import { TimeAxis } from "./time-axis.js";

export function renderLineChart(
  { title, x, y, points, isStepped, calendar }: LineChart,
  isCompact: boolean,
): HTMLElement {
  const series = [...new Set(points.map((point) => point.series))];
  const maxX = points.reduce((maxSoFar, point) => Math.max(maxSoFar, point.x), 0);
  const minX = points.reduce((minSoFar, point) => Math.min(minSoFar, point.x), maxX);
  const flaggedPoints = points.filter(({ flag }) => flag !== undefined);
  const intervalPoints = points.filter(({ low }) => typeof low === "number");
  const plot = Plot.plot({
    width: isCompact ? CHART_WIDTH / 2 - 12 : CHART_WIDTH,
    height: 260,
    marginLeft: 56,
    marginTop: 28,
    marginBottom: 44,
    style: CHART_STYLE,
    ariaLabel: title ?? y,
    x: isStepped
      ? new TimeAxis(calendar).createScale(minX, maxX > minX ? maxX : minX + 1, isCompact ? 6 : 10)
      : { label: x, ticks: 6 },
    y: { label: y, grid: true, nice: true, zero: isStepped || intervalPoints.length > 0, ticks: 5 },
    color: {
      type: "categorical",
      domain: series,
      legend: series.length > 1,
      tickFormat: (name: string) => truncateLabel(name, 60),
    },
    marks: [
      Plot.areaY(intervalPoints, { x: "x", y1: "low", y2: "high", z: "series", fill: "series", fillOpacity: 0.14 }),
      Plot.line(points, {
        x: "x",
        y: "y",
        z: "series",
        stroke: "series",
        curve: isStepped ? "step-after" : "linear",
        strokeWidth: points.length > 2000 ? 1 : 1.8,
      }),
      Plot.dot(isStepped ? [] : points, { x: "x", y: "y", fill: "series", r: 2.5, tip: true }),
      Plot.dot(flaggedPoints, {
        x: "x",
        y: "y",
        stroke: "series",
        symbol: "times",
        r: 8,
        strokeWidth: 2.5,
        title: (point: LinePoint) => point.flag,
      }),
    ],
  });
  return createElement("div", "chart", ...(title === undefined ? [] : [createElement("h3", "", title)]), plot);
}

export function renderDifferenceChart({ x, rows }: DifferenceChart): HTMLElement {
  const labels = rows.map(({ label }) => truncateLabel(label, 56));
  // Vertical jitter follows a golden-ratio sequence, to reduce overlap between dots.
  const dots = rows.flatMap(({ values }, rowIndex) =>
    values.map((value, index) => ({ value, y: rowIndex + 0.5 * (((index * 0.618) % 1) - 0.5) })),
  );
  const means = rows.map((row, y) => ({ ...row, y }));
  const plot = Plot.plot({
    width: CHART_WIDTH,
    height: 60 + 64 * rows.length,
    marginLeft: 20 + 6.6 * Math.max(...labels.map(({ length }) => length)),
    marginBottom: 44,
    style: CHART_STYLE,
    ariaLabel: "Paired differences",
    x: { label: x, grid: true, nice: true },
    y: {
      domain: [rows.length - 0.5, -0.5],
      ticks: [...rows.keys()],
      tickFormat: (rowIndex: number) => labels[rowIndex],
      tickSize: 0,
      label: null,
    },
    marks: [
      Plot.ruleX([0]),
      Plot.dot(dots, { x: "value", y: "y", r: 2.5, fill: "#7fa8dc", fillOpacity: 0.6 }),
      Plot.ruleY(means, { x1: "low", x2: "high", y: "y", strokeWidth: 4, stroke: "#1b2430" }),
      Plot.dot(means, { x: "mean", y: "y", r: 4.5, fill: "white", stroke: "#1b2430", strokeWidth: 2 }),
    ],
  });
  return createElement("div", "chart", plot);
}
