import * as Plot from "@observablehq/plot";
import type { Leg, MapOrder, RouteMap } from "../model.js";
import { CHART_STYLE, CHART_WIDTH, createElement, createSlider, renderWithSliders } from "./elements.js";
import { TimeAxis } from "./time-axis.js";

const HEIGHT = 600;
const MAX_LABELED_ORDERS = 300;
const MAX_LEGEND_ENTRIES = 8;
const EMPTY_DOMAIN = {
  type: "MultiPoint",
  coordinates: [
    [-1, -1],
    [1, 1],
  ],
};
const STATUS_COLORS = { waiting: "#f2a900", served: "#3d4450", late: "#c0392b", unserved: "#b13bd6" };
const ROUTE_COLORS = ["#4269d0", "#3ca951", "#ff8a5c", "#6cc5b0", "#ff8ab7", "#9c6b4e", "#97bbf5", "#b5b31f"];

/** Module-level, so that a vehicle has the same colour in all charts of a page. */
const colorIndicesByVehicle = new Map<string, number>();
function getVehicleColor(vehicle: string): string {
  if (!colorIndicesByVehicle.has(vehicle)) colorIndicesByVehicle.set(vehicle, colorIndicesByVehicle.size);
  return ROUTE_COLORS[(colorIndicesByVehicle.get(vehicle) as number) % ROUTE_COLORS.length];
}

/** Returns the vehicle's position on the leg at `time`, by linear interpolation. */
function interpolatePosition({ from, to, departureTime, arrivalTime }: Leg, time: number) {
  const fraction = time >= arrivalTime ? 1 : (time - departureTime) / (arrivalTime - departureTime);
  return { x: from.x + fraction * (to.x - from.x), y: from.y + fraction * (to.y - from.y) };
}

/** Returns a greedily selected subset of `orders` whose id labels do not overlap. */
function selectLabeledOrders(orders: readonly MapOrder[]): Set<MapOrder> {
  const computeExtent = (axis: "x" | "y") =>
    Math.max(0, ...orders.map((order) => order[axis])) - Math.min(0, ...orders.map((order) => order[axis]));
  const scale = Math.min(CHART_WIDTH / computeExtent("x"), HEIGHT / computeExtent("y"));
  const labeledOrders = new Set<MapOrder>();
  for (const order of orders) {
    const overlapsOrder = ({ id, x, y }: MapOrder) =>
      !(Math.abs(y - order.y) * scale > 16 || Math.abs(x - order.x) * scale > 3.5 * (id.length + order.id.length));
    if (![...labeledOrders].some(overlapsOrder)) labeledOrders.add(order);
  }
  return labeledOrders;
}

/**
 * Renders a route map.
 * @param now the current time of a live site. If given, planned legs are drawn too, and the slider is omitted.
 */
export function renderRouteMap({ orders, legs, calendar }: RouteMap, now?: number): HTMLElement {
  const axis = new TimeAxis(calendar);
  const endTime = legs.reduce((maxTime, { arrivalTime }) => Math.max(maxTime, arrivalTime), 0);
  const vehicles = [...new Set(legs.map(({ vehicle }) => vehicle))];
  const colorsByVehicle = new Map(vehicles.map((vehicle) => [vehicle, getVehicleColor(vehicle)]));
  const domain = { type: "MultiPoint", coordinates: [[0, 0], ...orders.map(({ x, y }) => [x, y])] } as const;
  const radius = Math.max(1.3, Math.min(4, 60 / Math.sqrt(orders.length)));
  const labeledOrders = selectLabeledOrders(orders.length <= MAX_LABELED_ORDERS ? orders : []);
  const legendEntries = vehicles.length <= MAX_LEGEND_ENTRIES ? [...colorsByVehicle] : [];
  const timeSlider = createSlider("time", 1);

  return renderWithSliders(now === undefined ? [timeSlider] : [], () => {
    const time = now ?? endTime * timeSlider.input.valueAsNumber;
    const startedLegs = legs
      .filter(({ departureTime }) => departureTime <= time)
      .map((leg) => ({ ...leg, ...interpolatePosition(leg, time), color: colorsByVehicle.get(leg.vehicle) }));
    const positions = [...new Map(startedLegs.map((leg) => [leg.vehicle, leg])).values()].filter(
      ({ x, y }) => x !== 0 || y !== 0,
    );
    const releasedOrders = orders.filter(({ release }) => release <= time || time === endTime);
    const getOrderStatus = ({ start, isLate }: MapOrder) =>
      start === null ? "unserved" : start > time ? "waiting" : isLate ? "late" : "served";
    const plot = Plot.plot({
      width: CHART_WIDTH,
      height: HEIGHT,
      style: CHART_STYLE,
      ariaLabel: "Route map",
      projection: {
        type: "reflect-y",
        domain: (orders.length > 0 ? domain : EMPTY_DOMAIN) as Plot.ProjectionOptions["domain"],
        inset: 20,
      },
      color: { domain: Object.keys(STATUS_COLORS), range: Object.values(STATUS_COLORS), legend: true },
      marks: [
        Plot.link(now === undefined ? [] : legs, {
          x1: ({ from }) => from.x,
          y1: ({ from }) => from.y,
          x2: ({ to }) => to.x,
          y2: ({ to }) => to.y,
          curve: "linear",
          stroke: { value: ({ vehicle }: Leg) => colorsByVehicle.get(vehicle), scale: null },
          strokeDasharray: "4 4",
        }),
        Plot.link(startedLegs, {
          x1: ({ from }) => from.x,
          y1: ({ from }) => from.y,
          x2: "x",
          y2: "y",
          curve: "linear",
          stroke: { value: "color", scale: null },
          strokeWidth: radius / 2.2,
          strokeOpacity: 0.8,
        }),
        Plot.dot(releasedOrders, { x: "x", y: "y", r: radius, fill: getOrderStatus, title: "id", tip: true }),
        Plot.text(
          releasedOrders.filter((order) => labeledOrders.has(order)),
          {
            x: "x",
            y: "y",
            text: "id",
            dy: -10,
            fontSize: 10,
            fill: "#3d4450",
            stroke: "white",
          },
        ),
        Plot.dot([[0, 0]], { symbol: "square", r: 7, fill: "black", ariaDescription: "depot" }),
        Plot.dot(positions, {
          x: "x",
          y: "y",
          symbol: "triangle",
          r: 7,
          fill: { value: "color", scale: null },
          stroke: "black",
          title: "vehicle",
        }),
      ],
    });
    const caption = createElement(
      "p",
      "subtitle",
      `At ${axis.formatTime(time)}. The square is the depot, and triangles are vehicles.`,
    );
    const legend = Plot.legend({
      color: {
        type: "categorical",
        domain: legendEntries.map(([name]) => name),
        range: legendEntries.map(([, color]) => color),
      },
      swatchHeight: 3,
    });
    return createElement("div", "", caption, plot, legend);
  });
}
