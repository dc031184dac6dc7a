// The JSON data of the dashboard. The browser bundle imports these types, so this file must have no imports.

export interface SiteSummary {
  readonly site: string;
  readonly kind: string;
  readonly at: number;
  readonly sequence: number;
  readonly open: number;
  readonly waiting: number;
}

export interface JobViewModel {
  readonly id: string;
  readonly lane: number;
  readonly start: number;
  readonly setup: number;
  /** An estimate while the job is running. */
  readonly end: number;
  readonly isLate: boolean;
}

export interface MachinesViewModel {
  readonly lanes: readonly string[];
  readonly jobs: readonly JobViewModel[];
  readonly downtimes: readonly {
    readonly lane: number;
    readonly from: number;
    readonly to: number;
    readonly kind: "pause" | "down";
  }[];
}

/** Projected coordinates, with the depot at the origin. */
export interface Point {
  readonly x: number;
  readonly y: number;
}

export interface RoutesViewModel {
  readonly orders: readonly (Point & {
    readonly id: string;
    readonly start: number | null;
    readonly isDone: boolean;
    readonly isLate: boolean;
  })[];
  /** The remaining legs of each vehicle. A stationary vehicle has one leg of zero length. */
  readonly legs: readonly {
    readonly vehicle: string;
    readonly from: Point;
    readonly to: Point;
    readonly departureTime: number;
    readonly arrivalTime: number;
  }[];
}

export interface SiteViewModel extends SiteSummary {
  readonly calendar?: { readonly originMs: number; readonly unitMs: number; readonly timeZone: string };
  readonly machines?: MachinesViewModel;
  readonly routes?: RoutesViewModel;
  readonly backlog: readonly (readonly [time: number, waitingCount: number])[];
  /** Sorted by descending `sequence`. */
  readonly decisions: readonly {
    readonly sequence: number;
    readonly time: number;
    readonly description: string;
    readonly cause: string;
    readonly policyLabel: string;
  }[];
  readonly unserved: readonly { readonly id: string; readonly time: number; readonly reason: string }[];
  /** The latency of each recent decision, from the start of planning until its dispatches were durable. */
  readonly latenciesMs: readonly number[];
}
