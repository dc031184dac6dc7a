import { type Fault, InputError, quoteValue } from "../core/errors.js";
import { LIMITS } from "../problems/common-schema.js";
import type { Rounding } from "../problems/routing/schema.js";
import {
  type BenchmarkInstance,
  findDepotIssues,
  type NumberPair,
  parseDecimal,
  ROUNDING_DESCRIPTIONS,
  splitContentLines,
} from "./benchmark-instance.js";
import { countMatrixEntries, DISTANCE_FUNCTIONS, expandMatrix, MATRIX_FORMATS } from "./tsplib-distances.js";

const TOUR_TYPES = ["TSP", "ATSP", "TSPTW"];
const PROBLEM_TYPES = [...TOUR_TYPES, "VRP", "CVRP", "ACVRP", "DCVRP", "VRPTW", "CVRPTW"];
const KEYWORDS = [
  "NAME",
  "COMMENT",
  "TYPE",
  "DIMENSION",
  "CAPACITY",
  "VEHICLES",
  "DISTANCE",
  "SERVICE_TIME",
  "EDGE_WEIGHT_TYPE",
  "EDGE_WEIGHT_FORMAT",
  "NODE_COORD_TYPE",
  "DISPLAY_DATA_TYPE",
];
const SECTIONS = [
  "NODE_COORD",
  "EDGE_WEIGHT",
  "DEMAND",
  "TIME_WINDOW",
  "SERVICE_TIME",
  "RELEASE_TIME",
  "DEPOT",
  "DISPLAY_DATA",
].map((name) => `${name}_SECTION`);
/** `EUC_2D` is omitted because its rounding differs between benchmark sets. */
const ROUNDING_BY_EDGE_WEIGHT_TYPE: ReadonlyMap<string, Rounding> = new Map([
  ["EXACT_2D", "none"],
  ["CEIL_2D", "up"],
]);

interface Entry {
  readonly line: number;
  readonly value: string;
  readonly rows: { readonly line: number; readonly numbers: number[] }[];
}

/** The parsed keywords and sections of a file, and the validation issues collected so far. */
class VrplibFile {
  readonly issues: Fault[] = [];
  private readonly entriesByKey = new Map<string, Entry>();

  constructor(text: string) {
    let section: Entry | undefined;
    let isSupported = true;
    for (const { lineNumber: line, text: content } of splitContentLines(text)) {
      const [, keyword, value] = /^([A-Za-z]\w*)\s*:?\s*(.*)$/s.exec(content) ?? [];
      if (keyword === undefined) {
        const tokens = content.split(/\s+/);
        const numbers = tokens.map(parseDecimal);
        const invalidToken = tokens[numbers.findIndex(Number.isNaN)];
        if (section === undefined) this.reportLine(line, `${quoteValue(content)} is outside any section`);
        else if (invalidToken !== undefined && isSupported)
          this.reportLine(line, `${quoteValue(invalidToken)} is not a number`);
        section?.rows.push({ line, numbers });
        continue;
      }
      const key = keyword.toUpperCase();
      if (key === "EOF") break;
      const entry = { line, value, rows: [] };
      section = key.endsWith("_SECTION") ? entry : undefined;
      isSupported = KEYWORDS.includes(key) || SECTIONS.includes(key);
      if (!isSupported) this.reportLine(line, `${key} is not supported`);
      else if (this.entriesByKey.has(key) && key !== "COMMENT") this.reportLine(line, `${key} is repeated`);
      else if (section !== undefined && value !== "")
        this.reportLine(line, `the data of ${key} must start on the next line`);
      this.entriesByKey.set(key, entry);
    }
  }

  reportLine(line: number | undefined, message: string): undefined {
    this.issues.push({ path: line === undefined ? "" : `line ${line}`, message });
  }

  has(key: string): boolean {
    return this.entriesByKey.has(key);
  }

  reportKey(key: string, message: string): undefined {
    return this.reportLine(this.entriesByKey.get(key)?.line, `${key} ${message}`);
  }

  getText(key: string): string | undefined {
    return this.entriesByKey.get(key)?.value;
  }

  /** Returns the first token of the value of `key`, in upper case. */
  getFirstToken(key: string): string | undefined {
    return this.getText(key)?.split(/\s/)[0].toUpperCase();
  }

  readNumber(key: string, requiresInteger = false): number | undefined {
    const text = this.getText(key);
    if (text === undefined) return undefined;
    const value = parseDecimal(text);
    if (value >= 0 && (!requiresInteger || Number.isInteger(value))) return value;
    return this.reportKey(
      key,
      `must be a non-negative ${requiresInteger ? "integer" : "number"}, not ${quoteValue(text)}`,
    );
  }

  /** Returns all numbers of the section `key` as a flat list. */
  getSectionNumbers(key: string): number[] | undefined {
    return this.entriesByKey.get(key)?.rows.flatMap(({ numbers }) => numbers);
  }

  /** Returns the number of the first node in the section `key`: 0 if it has a node 0, otherwise 1. */
  getFirstNode(key: string): number {
    return this.entriesByKey.get(key)?.rows.some(({ numbers }) => numbers[0] === 0) ? 0 : 1;
  }

  /**
   * Reads a section with one row per node: the node number, then `valueCount` values. Returns the values in node order,
   * or undefined if the section is missing or invalid.
   */
  readNodeTable(key: string, nodeCount: number, valueCount: number): number[][] | undefined {
    const rows = this.entriesByKey.get(key)?.rows;
    if (rows === undefined) return undefined;
    if (rows.length !== nodeCount) return this.reportKey(key, `has ${rows.length} rows, but DIMENSION is ${nodeCount}`);
    const firstNode = this.getFirstNode(key);
    const table = new Array<number[]>(nodeCount);
    const previousIssueCount = this.issues.length;
    for (const {
      line,
      numbers: [node, ...values],
    } of rows) {
      if (values.length !== valueCount)
        this.reportLine(
          line,
          `a row of ${key} has ${values.length} values after the node number; expected ${valueCount}`,
        );
      else if (!Number.isInteger(node) || node < firstNode || node >= nodeCount + firstNode)
        this.reportLine(line, `${key} names node ${node}, but DIMENSION is ${nodeCount}`);
      else if (table[node - firstNode] !== undefined) this.reportLine(line, `${key} repeats node ${node}`);
      else table[node - firstNode] = values;
    }
    return this.issues.length === previousIssueCount ? table : undefined;
  }
}

/**
 * Parses a VRPLIB or TSPLIB file.
 * @throws InputError that names each unsupported or invalid keyword and section.
 */
export function readVrplib(text: string, source: string, rounding?: Rounding): BenchmarkInstance {
  const file = new VrplibFile(text);
  const type = file.getFirstToken("TYPE");
  if (type !== undefined && !PROBLEM_TYPES.includes(type))
    file.reportKey("TYPE", `${type} is not supported; Sortie reads ${PROBLEM_TYPES.join(", ")}`);
  if (!file.has("DIMENSION")) file.reportKey("DIMENSION", "is missing");
  const nodeCount = file.readNumber("DIMENSION", true);
  if (nodeCount === 0 || (nodeCount ?? 0) > LIMITS.unitCount)
    file.reportKey("DIMENSION", `must be from 1 to ${LIMITS.unitCount}`);
  if (!nodeCount || nodeCount > LIMITS.unitCount) throw new InputError(file.issues, source);

  const depotIndex = readDepotIndex(file, nodeCount);
  const moveDepotFirst = <Item>(items: readonly Item[]) => [items[depotIndex], ...items.toSpliced(depotIndex, 1)];
  const readColumn = (key: string) => {
    const rows = file.readNodeTable(key, nodeCount, 1);
    return rows && moveDepotFirst(rows.flat());
  };
  const windowsInFileOrder = file.readNodeTable("TIME_WINDOW_SECTION", nodeCount, 2) as NumberPair[] | undefined;
  const windows = windowsInFileOrder && moveDepotFirst(windowsInFileOrder);
  for (const [node, [windowStart, windowEnd]] of windowsInFileOrder?.entries() ?? []) {
    if (windowStart > windowEnd)
      file.reportKey(
        "TIME_WINDOW_SECTION",
        `gives node ${node + 1} a window that closes at ${windowEnd}, before it opens at ${windowStart}`,
      );
  }
  const serviceTime = file.readNumber("SERVICE_TIME");
  if (serviceTime !== undefined && file.has("SERVICE_TIME_SECTION"))
    file.reportKey("SERVICE_TIME", "and SERVICE_TIME_SECTION are both given");
  const services =
    serviceTime === undefined
      ? readColumn("SERVICE_TIME_SECTION")
      : Array.from({ length: nodeCount }, (_, node) => (node === 0 ? 0 : serviceTime));
  const columns = { demands: readColumn("DEMAND_SECTION"), releases: readColumn("RELEASE_TIME_SECTION"), services };
  file.issues.push(...findDepotIssues(columns));

  if (file.has("DISTANCE") && (windows || columns.releases))
    file.reportKey("DISTANCE", "is not supported together with time windows or release times");
  if (type?.includes("CVRP"))
    for (const key of ["CAPACITY", "DEMAND_SECTION"])
      if (!file.has(key)) file.reportKey(key, `is missing from a ${type} file`);
  if (type?.endsWith("TW") && PROBLEM_TYPES.includes(type) && !file.has("TIME_WINDOW_SECTION"))
    file.reportKey("TIME_WINDOW_SECTION", `is missing from a ${type} file`);

  const isTour = type === undefined ? !file.has("CAPACITY") : TOUR_TYPES.includes(type);
  const vehicleCount = file.readNumber("VEHICLES", true) ?? (isTour ? 1 : undefined);
  const limits = { capacity: file.readNumber("CAPACITY"), maxRouteDuration: file.readNumber("DISTANCE") };
  const travel = readDistances(file, nodeCount, rounding ?? (windows ? "tenth-down" : "nearest"));
  if (travel === undefined || file.issues.length > 0) throw new InputError(file.issues, source);
  const distances =
    "points" in travel.distances
      ? { ...travel.distances, points: moveDepotFirst(travel.distances.points) }
      : {
          matrix:
            depotIndex === 0 ? travel.distances.matrix : moveDepotFirst(travel.distances.matrix).map(moveDepotFirst),
        };
  return {
    name: file.getText("NAME"),
    nodeCount,
    vehicleCount,
    windows,
    ...limits,
    ...columns,
    distanceRule: travel.distanceRule,
    distances,
  };
}

/** Returns the depot's 0-based node index, or 0 if the file specifies no depot. */
function readDepotIndex(file: VrplibFile, nodeCount: number): number {
  const depots = file.getSectionNumbers("DEPOT_SECTION")?.filter((node) => node !== -1) ?? [];
  if (depots.length > 1) file.reportKey("DEPOT_SECTION", `names ${depots.length} depots, but Sortie supports one`);
  if (depots.length !== 1 || depots[0] === 0) return 0;
  const index = depots[0] - Math.min(file.getFirstNode("NODE_COORD_SECTION"), file.getFirstNode("DEMAND_SECTION"));
  if (Number.isInteger(index) && index >= 0 && index < nodeCount) return index;
  file.reportKey("DEPOT_SECTION", `names node ${depots[0]}, but DIMENSION is ${nodeCount}`);
  return 0;
}

function readDistances(
  file: VrplibFile,
  nodeCount: number,
  defaultRounding: Rounding,
): Pick<BenchmarkInstance, "distances" | "distanceRule"> | undefined {
  const type = file.getFirstToken("EDGE_WEIGHT_TYPE");
  if (type === undefined) return file.reportKey("EDGE_WEIGHT_TYPE", "is missing");
  const rounding = type === "EUC_2D" ? defaultRounding : ROUNDING_BY_EDGE_WEIGHT_TYPE.get(type);
  const computeDistance = DISTANCE_FUNCTIONS.get(type);
  if (rounding === undefined && computeDistance === undefined && type !== "EXPLICIT")
    return file.reportKey("EDGE_WEIGHT_TYPE", `${type} is not supported`);
  if (rounding === undefined && nodeCount > LIMITS.placeCount)
    return file.reportKey("EDGE_WEIGHT_TYPE", `${type} is supported for at most ${LIMITS.placeCount} nodes`);

  if (type === "EXPLICIT") {
    const format = file.getFirstToken("EDGE_WEIGHT_FORMAT");
    if (format === undefined || !MATRIX_FORMATS.has(format))
      return file.reportKey("EDGE_WEIGHT_FORMAT", format ? `${format} is not supported` : "is missing");
    const values = file.getSectionNumbers("EDGE_WEIGHT_SECTION");
    if (values === undefined) return file.reportKey("EDGE_WEIGHT_SECTION", "is missing");
    const expectedCount = countMatrixEntries(format, nodeCount);
    if (values.length !== expectedCount)
      return file.reportKey(
        "EDGE_WEIGHT_SECTION",
        `has ${values.length} numbers, but ${format} of ${nodeCount} nodes has ${expectedCount}`,
      );
    return {
      distances: { matrix: expandMatrix(format, nodeCount, values) },
      distanceRule: "the file's matrix, not rounded (EXPLICIT)",
    };
  }

  if (file.has("EDGE_WEIGHT_SECTION"))
    return file.reportKey("EDGE_WEIGHT_SECTION", `needs the EDGE_WEIGHT_TYPE EXPLICIT, not ${type}`);
  if (!file.has("NODE_COORD_SECTION")) return file.reportKey("NODE_COORD_SECTION", "is missing");
  const points = file.readNodeTable("NODE_COORD_SECTION", nodeCount, 2) as NumberPair[] | undefined;
  if (points === undefined) return undefined;
  if (rounding !== undefined) return { distances: { points, rounding }, distanceRule: ROUNDING_DESCRIPTIONS[rounding] };
  const matrix = points.map((from) => points.map((to) => (from === to ? 0 : (computeDistance?.(from, to) as number))));
  return { distances: { matrix }, distanceRule: `TSPLIB's formula and rounding (${type})` };
}
