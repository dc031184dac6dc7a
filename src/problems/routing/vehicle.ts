import type { Order, VehicleType } from "./site.js";
import type { Location } from "./travel.js";

export const NO_ORDERS: readonly Order[] = [];

/** The current state of one unit of a vehicle type. Its arrays are replaced and never mutated, so copies share them. */
export class Vehicle {
  /** The id of the scenario's vehicle entry, shared by all of its units. */
  readonly id: string;
  /** The current activity. `standing` is idle away from the depot, which only `bulk` loading allows. */
  activity: "depot" | "serving" | "standing" | "returning" = "depot";
  /**
   * At the depot: the earliest departure time. En route: the expected end of the current leg, including its service.
   */
  busyUntil: number;
  /** The last visited location. */
  location: Location;
  /** The orders of the current dispatch, in visiting order. */
  route = NO_ORDERS;
  /** The index in `route` of the first unserved order, which is in progress while `serving`. */
  stopIndex = 0;
  /** Whether the vehicle returns to the depot after `route`. */
  thenReturn = false;
  /** Whether the rest of `route` must be revalidated at the next stop. */
  isRerouted = false;
  /** The demand served so far on this trip. */
  servedDemand = 0;
  /** The number of trips started. */
  tripCount = 0;
  /** Parcels on board that a disruption removed from `route`. They are requeued when the vehicle returns. */
  undeliveredOrders = NO_ORDERS;
  /** Whether the vehicle is in an outage. */
  down = false;
  /** The start time of the current or last outage. */
  downSince = 0;

  constructor(
    /** The vehicle entry of the scenario, with its capacity, shift and skills. */
    readonly type: VehicleType,
    /** The unit number within `type`, from 0. */
    readonly unit: number,
    /** The index in the state's `vehicles`. */
    readonly index: number,
    depot: Location,
  ) {
    this.id = type.id;
    this.busyUntil = type.shiftStart;
    this.location = depot;
  }

  /** Whether it is at the depot or dispatched to return there, with no trips left. */
  get isRetired(): boolean {
    return this.tripCount >= this.type.maxTrips && (this.activity === "depot" || this.thenReturn);
  }

  /** Whether the activity is `serving` or `returning`. */
  get isEnRoute(): boolean {
    return this.activity === "serving" || this.activity === "returning";
  }

  /** Overwrites the mutable fields with those of `other`. */
  copyFrom(other: Vehicle): void {
    this.activity = other.activity;
    this.busyUntil = other.busyUntil;
    this.location = other.location;
    this.route = other.route;
    this.stopIndex = other.stopIndex;
    this.thenReturn = other.thenReturn;
    this.isRerouted = other.isRerouted;
    this.servedDemand = other.servedDemand;
    this.tripCount = other.tripCount;
    this.undeliveredOrders = other.undeliveredOrders;
    this.down = other.down;
    this.downSince = other.downSince;
  }
}
