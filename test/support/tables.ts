import { afterEach, beforeEach, vi } from "vitest";
import { importMachines, importRouting } from "../../src/index.js";
import { createTempDirectory } from "./builders.js";

/** Fixes the current time and the system time zone, on which the import defaults depend, for each test of a file. */
export function useFixedClock(now = "2027-01-08T10:30:45Z") {
  beforeEach(() => {
    vi.useFakeTimers({ toFake: ["Date"], now: new Date(now) });
    vi.stubEnv("TZ", "UTC");
  });
  afterEach(() => {
    vi.useRealTimers();
    vi.unstubAllEnvs();
  });
}

/** Returns functions that import tables given as CSV text, or as the bytes of a workbook. */
export function createImporters() {
  const writeFile = createTempDirectory();
  const writeTables = (tables) =>
    Object.fromEntries(
      Object.entries(tables).map(([name, content]) => [
        name,
        writeFile(`${name}.${typeof content === "string" ? "csv" : "xlsx"}`, content),
      ]),
    );
  const importRoutingDays = async (tables, options = {}) =>
    (await importRouting({ ...writeTables({ vehicles: "id,x,y\nvan,0,0", ...tables }), ...options })).scenarios;
  return {
    writeFile,
    importRoutingDays,
    importRoutingScenario: async (tables, options = {}) => (await importRoutingDays(tables, options))[0],
    importMachinesScenario: async (tables, options = {}) =>
      (await importMachines({ ...writeTables({ machines: "id\nm1\nm2", ...tables }), ...options })).scenarios[0],
  };
}
