// The data model of a report. It is built in Node, serialised as JSON, and rendered by the script in `page/`.

export type Cell = string | number | null;

export interface Table {
  readonly type: "table";
  readonly head: readonly string[];
  readonly rows: readonly (readonly Cell[])[];
}

/** Maps a scenario time to the epoch time `originMs + time * unitMs`, displayed in `timeZone`. */
export interface Calendar {
  readonly originMs: number;
  readonly unitMs: number;
  readonly timeZone: string;
}

export interface Bar {
  readonly lane: number;
  readonly from: number;
  readonly to: number;
  readonly kind: "work" | "late" | "setup" | "pause" | "down" | "travel";
  readonly id?: string;
  readonly note?: string;
}

export interface Gantt {
  readonly type: "gantt";
  readonly lanes: readonly string[];
  readonly bars: readonly Bar[];
  readonly calendar?: Calendar;
}

export interface Point {
  readonly x: number;
  readonly y: number;
}

export interface MapOrder extends Point {
  readonly id: string;
  readonly release: number;
  /** The start time of its service, or null if it is unserved. */
  readonly start: number | null;
  readonly isLate: boolean;
}

export interface Leg {
  readonly vehicle: string;
  readonly from: Point;
  readonly to: Point;
  readonly departureTime: number;
  readonly arrivalTime: number;
}

/** A map of orders and legs, in coordinates with the depot at the origin. */
export interface RouteMap {
  readonly type: "map";
  readonly orders: readonly MapOrder[];
  readonly legs: readonly Leg[];
  readonly calendar?: Calendar;
}

export interface LinePoint {
  readonly series: string;
  readonly x: number;
  readonly y: number;
  readonly low?: number | null;
  readonly high?: number | null;
  /** If set, the point is drawn with a cross that has this text as its tooltip. */
  readonly flag?: string;
}

export interface LineChart {
  readonly type: "lines";
  readonly title?: string;
  readonly x: string;
  readonly y: string;
  readonly points: readonly LinePoint[];
  /** Whether the series are step functions of time: each `y` applies until the next point. */
  readonly isStepped?: boolean;
  readonly calendar?: Calendar;
}

/** A chart with one row per pair of policies: a mean, its confidence interval, and the sample values. */
export interface DifferenceChart {
  readonly type: "differences";
  readonly x: string;
  readonly rows: readonly {
    readonly label: string;
    readonly mean: number;
    readonly low: number | null;
    readonly high: number | null;
    readonly values: readonly number[];
  }[];
}

export type Block =
  Table | Gantt | RouteMap | LineChart | DifferenceChart | { readonly type: "text"; readonly text: string };

export interface Section {
  readonly heading: string;
  readonly blocks: readonly Block[];
  /** Whether the charts are laid out in two columns. */
  readonly isCompact?: boolean;
}

export interface Report {
  readonly title: string;
  readonly subtitle: string;
  readonly sections: readonly Section[];
}

export const createTextBlock = (text: string): Block => ({ type: "text", text });
