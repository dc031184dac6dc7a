import type { VehicleType } from "./site.js";
import type { Vehicle } from "./vehicle.js";

/** Up to this vehicle count, a scan is faster than the index, which each rollout would rebuild. */
const MAX_SCANNED_VEHICLES = 64;

/** The listed units of one vehicle type. */
interface TypeUnits {
  readonly vehiclesByUnit: Map<number, Vehicle>;
  /** A superset of the vehicles that have not started a trip; `findMissingSpare` prunes it. */
  readonly unusedVehicles: Set<Vehicle>;
  /** All lower unit numbers are listed. */
  firstUnlistedUnit: number;
}

/**
 * Indexes a state's `vehicles` by type and unit. The list is append-only, and new entries are indexed at each query.
 */
export class UnitIndex {
  private readonly unitsByType: (TypeUnits | undefined)[] = [];
  private indexedCount = 0;

  constructor(private readonly vehicles: readonly Vehicle[]) {}

  /** Clears the index. It must be called when the list or its vehicles are overwritten. */
  invalidate(): void {
    if (this.indexedCount === 0) return;
    this.unitsByType.length = 0;
    this.indexedCount = 0;
  }

  find(type: VehicleType, unit: number): Vehicle | undefined {
    return this.getListedUnits(type).get(unit);
  }

  /** Returns the listed vehicles of `type` by unit number. */
  getListedUnits(type: VehicleType): ReadonlyMap<number, Vehicle> {
    return this.getUnits(type).vehiclesByUnit;
  }

  /** Returns the lowest unlisted unit of `type`, if there is one and every listed unit is used or down. */
  findMissingSpare(type: VehicleType): number | undefined {
    if (this.vehicles.length <= MAX_SCANNED_VEHICLES) return this.scanForMissingSpare(type);
    const units = this.getUnits(type);
    for (const vehicle of units.unusedVehicles) {
      if (vehicle.tripCount > 0) units.unusedVehicles.delete(vehicle);
      else if (!vehicle.down) return undefined;
    }
    while (units.vehiclesByUnit.has(units.firstUnlistedUnit)) units.firstUnlistedUnit++;
    return units.vehiclesByUnit.size < type.count ? units.firstUnlistedUnit : undefined;
  }

  private scanForMissingSpare(type: VehicleType): number | undefined {
    let listedCount = 0;
    let highestUnit = -1;
    for (const vehicle of this.vehicles) {
      if (vehicle.type !== type) continue;
      if (vehicle.tripCount === 0 && !vehicle.down) return undefined;
      listedCount++;
      highestUnit = Math.max(highestUnit, vehicle.unit);
    }
    if (listedCount >= type.count) return undefined;
    if (highestUnit < listedCount) return listedCount;
    let unit = 0;
    while (this.find(type, unit) !== undefined) unit++;
    return unit;
  }

  private getUnits(type: VehicleType): TypeUnits {
    while (this.indexedCount < this.vehicles.length) {
      const vehicle = this.vehicles[this.indexedCount++];
      const { vehiclesByUnit, unusedVehicles } = this.getOrCreateUnits(vehicle.type);
      vehiclesByUnit.set(vehicle.unit, vehicle);
      unusedVehicles.add(vehicle);
    }
    return this.getOrCreateUnits(type);
  }

  private getOrCreateUnits({ index }: VehicleType): TypeUnits {
    this.unitsByType[index] ??= { vehiclesByUnit: new Map(), unusedVehicles: new Set(), firstUnlistedUnit: 0 };
    return this.unitsByType[index];
  }
}
