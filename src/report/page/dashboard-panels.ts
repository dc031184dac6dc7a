import type { MachinesViewModel, RoutesViewModel, SiteViewModel } from "../../live/dashboard/types.js";
import type { Bar } from "../model.js";
import { renderLineChart } from "./curves.js";
import { createElement, formatNumber, renderTable } from "./elements.js";
import { renderGantt } from "./gantt.js";
import { renderRouteMap } from "./map.js";
import { TimeAxis } from "./time-axis.js";

const renderSection = (heading: string, ...children: (Node | string)[]) =>
  createElement("section", "", createElement("h2", "", heading), ...children);
const renderNote = (text: string) => createElement("p", "subtitle", text);

function renderMachinesChart(
  { lanes, jobs, downtimes }: MachinesViewModel,
  { at: now, calendar }: SiteViewModel,
): HTMLElement {
  const workBars = jobs.flatMap(({ id, lane, start, setup, end, isLate }): Bar[] => {
    const from = Math.min(end, start + setup);
    const jobBar: Bar = { lane, from, to: end, kind: isLate ? "late" : "work", id };
    return setup > 0 ? [{ lane, from: start, to: from, kind: "setup", note: `for ${id}` }, jobBar] : [jobBar];
  });
  return renderGantt({ type: "gantt", lanes, bars: [...workBars, ...downtimes], calendar }, now);
}

function renderRoutesChart({ orders, legs }: RoutesViewModel, { at: now, calendar }: SiteViewModel): HTMLElement {
  // An order is displayed as served only once its completion is reported, not when its estimated start has passed.
  const mapOrders = orders.map(({ isDone, start, ...order }) => ({
    ...order,
    release: 0,
    start: start === null || isDone ? start : Infinity,
  }));
  return renderRouteMap({ type: "map", orders: mapOrders, legs, calendar }, now);
}

function renderTiles({
  at: time,
  calendar,
  waiting: waitingCount,
  open: openCount,
  sequence,
  latenciesMs,
}: SiteViewModel): HTMLElement {
  const sortedLatenciesMs = latenciesMs.toSorted((first, second) => first - second);
  const formatLatency = (quantile: number) =>
    sortedLatenciesMs.length === 0
      ? "–"
      : `${sortedLatenciesMs[Math.ceil(quantile * sortedLatenciesMs.length) - 1].toFixed(1)} ms`;
  const valuesByLabel = {
    "site time": new TimeAxis(calendar).formatTime(time),
    waiting: formatNumber(waitingCount),
    unfinished: formatNumber(openCount),
    decisions: formatNumber(sequence),
    "median latency": formatLatency(0.5),
    "p99 latency": formatLatency(0.99),
  };
  return createElement(
    "dl",
    "tiles",
    ...Object.entries(valuesByLabel).map(([name, value]) =>
      createElement("div", "", createElement("dt", "", name), createElement("dd", "", value)),
    ),
  );
}

/** Returns the panels of one live site. A panel needs rendering again only if its `dependencies` have changed. */
export function createPanels(site: SiteViewModel): { readonly dependencies: unknown; render(): HTMLElement }[] {
  const { at: time, machines, routes, backlog, decisions, unserved, calendar, latenciesMs } = site;
  const axis = new TimeAxis(calendar);
  const renderCurves = () =>
    createElement(
      "div",
      "compact",
      renderLineChart(
        {
          type: "lines",
          title: "Backlog",
          x: "time",
          y: "waiting",
          isStepped: true,
          calendar,
          points: backlog.map(([x, y]) => ({ series: "waiting", x, y })),
        },
        true,
      ),
      renderLineChart(
        {
          type: "lines",
          title: "Latency",
          x: "latest decisions",
          y: "ms",
          points: latenciesMs.slice(-100).map((y, x) => ({ series: "latency", x: x + 1, y })),
        },
        true,
      ),
    );
  const buildDecisionRows = () =>
    decisions.map(({ sequence, time, description, cause, policyLabel }) => [
      sequence,
      axis.formatTime(time),
      description,
      cause,
      policyLabel,
    ]);
  const buildUnservedRows = () => unserved.map(({ id, time, reason }) => [id, axis.formatTime(time), reason]);
  return [
    { dependencies: site, render: () => renderTiles(site) },
    {
      dependencies: [time, machines, routes],
      render: () =>
        machines ? renderMachinesChart(machines, site) : renderRoutesChart(routes as RoutesViewModel, site),
    },
    { dependencies: [backlog, latenciesMs], render: renderCurves },
    {
      dependencies: unserved,
      render: () =>
        renderSection(
          "Unserved",
          unserved.length > 0
            ? renderTable({ type: "table", head: ["id", "since", "why"], rows: buildUnservedRows() })
            : renderNote("None."),
        ),
    },
    {
      dependencies: decisions,
      render: () =>
        renderSection(
          "Decisions",
          decisions.length > 0
            ? renderTable({ type: "table", head: ["number", "time", "what", "cause", "by"], rows: buildDecisionRows() })
            : renderNote("None yet."),
        ),
    },
  ];
}
