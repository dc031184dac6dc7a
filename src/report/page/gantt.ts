import * as Plot from "@observablehq/plot";
import type { Bar, Gantt } from "../model.js";
import { CHART_STYLE, CHART_WIDTH, createSlider, renderWithSliders, truncateLabel } from "./elements.js";
import { TimeAxis } from "./time-axis.js";

/** The colours also differ in lightness, so that they are distinguishable in greyscale. */
const COLORS = {
  work: "#7fa8dc",
  late: "#c0392b",
  setup: "#f2c14e",
  travel: "#d3e0f2",
  pause: "#dfe3e8",
  down: "#3d4450",
};
const CHARACTER_WIDTH = 6.4;
const MAX_LANE_NAME_LENGTH = 24;
/** The approximate number of visible bars per lane at maximum zoom. */
const MIN_VISIBLE_BARS = 4;

/**
 * Renders a Gantt chart.
 * @param now the current time of a live site. If given, it is marked, and the sliders are omitted.
 */
export function renderGantt({ lanes, bars, calendar }: Gantt, now?: number): HTMLElement {
  const axis = new TimeAxis(calendar);
  const startTime = bars.reduce((minTime, { from }) => Math.min(minTime, from), now ?? Infinity);
  const span = bars.reduce((maxTime, { to }) => Math.max(maxTime, to), now ?? startTime) - startTime || 1;
  const laneNames = lanes.map((lane) => truncateLabel(lane, MAX_LANE_NAME_LENGTH));
  const marginLeft = 16 + CHARACTER_WIDTH * Math.max(...laneNames.map(({ length }) => length));
  const laneHeight = Math.max(13, Math.min(34, 700 / lanes.length));
  const barKinds = (Object.keys(COLORS) as Bar["kind"][]).filter((barKind) =>
    bars.some(({ kind }) => kind === barKind),
  );
  const maxZoom = Math.max(2, bars.length / lanes.length / MIN_VISIBLE_BARS);
  const [zoomSlider, positionSlider] = [createSlider("zoom", 0), createSlider("position", 0)];
  const formatTitle = ({ kind, id, note, lane, from, to }: Bar) =>
    `${id ?? kind}${note ? ` (${note})` : ""}\n${lanes[lane]}\n${axis.formatTime(from)} to ${axis.formatTime(to)}`;

  return renderWithSliders(now === undefined ? [zoomSlider, positionSlider] : [], () => {
    const visibleSpan = span / maxZoom ** zoomSlider.input.valueAsNumber;
    const from = startTime + (span - visibleSpan) * positionSlider.input.valueAsNumber;
    const to = from + visibleSpan;
    const timePerPixel = visibleSpan / (CHART_WIDTH - marginLeft - 20);
    const getLeftEdge = (bar: Bar) => Math.max(from, bar.from);
    const getRightEdge = (bar: Bar) =>
      Math.min(to, Math.max(bar.to, bar.from + (bar.id === undefined ? 0 : timePerPixel)));
    const visibleBars = bars.filter((bar) => bar.to >= from && bar.from <= to);
    const labeledBars = visibleBars.filter(
      (bar) =>
        bar.id !== undefined &&
        getRightEdge(bar) - getLeftEdge(bar) > timePerPixel * (4 + CHARACTER_WIDTH * bar.id.length),
    );
    return Plot.plot({
      width: CHART_WIDTH,
      height: 52 + laneHeight * lanes.length,
      marginTop: 8,
      marginBottom: 44,
      marginLeft,
      style: CHART_STYLE,
      ariaLabel: "Gantt chart",
      x: axis.createScale(from, to),
      y: {
        type: "band",
        domain: [...lanes.keys()],
        tickFormat: (lane: number) => laneNames[lane],
        tickSize: 0,
        label: null,
        padding: 0.18,
      },
      color: { domain: barKinds, range: barKinds.map((barKind) => COLORS[barKind]), legend: barKinds.length > 0 },
      marks: [
        Plot.barX(visibleBars, {
          x1: getLeftEdge,
          x2: getRightEdge,
          y: "lane",
          fill: "kind",
          // Bars narrower than 4 pixels get no outline, which would cover their fill.
          stroke: "white",
          strokeWidth: (bar: Bar) => (getRightEdge(bar) - getLeftEdge(bar) > 4 * timePerPixel ? 0.7 : 0),
        }),
        Plot.text(labeledBars, {
          x: (bar: Bar) => (getLeftEdge(bar) + getRightEdge(bar)) / 2,
          y: "lane",
          text: "id",
          fill: (bar: Bar) => (bar.kind === "late" ? "white" : "black"),
          fontSize: 11,
        }),
        Plot.ruleX(now === undefined ? [] : [now], { stroke: "#1b2430", strokeWidth: 1.5 }),
        Plot.tip(
          visibleBars,
          Plot.pointer({
            x1: getLeftEdge,
            x2: getRightEdge,
            y: "lane",
            title: createLazyTitle(formatTitle),
            format: { title: String },
          }),
        ),
      ],
    });
  });
}

/**
 * Returns a title channel that calls `formatItem` only when a tooltip is displayed, since formatting the dates of
 * thousands of bars takes seconds.
 */
function createLazyTitle<Item>(formatItem: (item: Item) => string) {
  return (item: Item) => ({ toString: () => formatItem(item) });
}
