import type { MachinesImport } from "./machines.js";
import type { RoutingImport } from "./routing.js";

// Dynamic imports defer loading the spreadsheet readers until the first call.

/**
 * Converts CSV or xlsx tables of jobs and machines to scenarios.
 * @throws InputError that lists every invalid cell.
 */
export const importMachines = async (options: MachinesImport) =>
  (await import("./machines.js")).importMachines(options);

/**
 * Converts CSV or xlsx tables of orders and vehicles to scenarios.
 * @throws InputError that lists every invalid cell.
 */
export const importRouting = async (options: RoutingImport) => (await import("./routing.js")).importRouting(options);
