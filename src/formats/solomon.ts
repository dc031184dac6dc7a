import { type Fault, InputError, quoteValue } from "../core/errors.js";
import type { Rounding } from "../problems/routing/schema.js";
import {
  type BenchmarkInstance,
  findDepotIssues,
  type NumberPair,
  parseDecimal,
  ROUNDING_DESCRIPTIONS,
  splitContentLines,
} from "./benchmark-instance.js";

const HEADING_PATTERN = /^(vehicle|number\s+capacity|customer|cust\s*no\b.*)$/i;

export function isSolomon(text: string): boolean {
  return /^[ \t]*number[ \t]+capacity[ \t]*$/im.test(text.slice(0, 2000));
}

/**
 * Parses a Solomon file: a name, the vehicle count and capacity, and one row per node with its number, x, y, demand,
 * ready time, due date and service time.
 */
export function readSolomon(text: string, source: string, rounding: Rounding = "tenth-down"): BenchmarkInstance {
  const lines = splitContentLines(text);
  const firstHeadingIndex = lines.findIndex((line) => HEADING_PATTERN.test(line.text));
  const issues: Fault[] = [];
  const [fleetRow, ...rows] = lines
    .slice(firstHeadingIndex)
    .filter((line) => !HEADING_PATTERN.test(line.text))
    .map(({ lineNumber, text: content }, index) => {
      const tokens = content.split(/\s+/);
      const numbers = tokens.map(parseDecimal);
      const reportIssue = (message: string) => issues.push({ path: `line ${lineNumber}`, message });
      const expectedCount = index === 0 ? 2 : 7;
      if (numbers.some(Number.isNaN))
        reportIssue(`${quoteValue(tokens[numbers.findIndex(Number.isNaN)])} is not a number`);
      else if (numbers.length !== expectedCount)
        reportIssue(`has ${numbers.length} numbers; expected ${expectedCount}`);
      else if (index > 0 && numbers[0] !== index - 1)
        reportIssue(`is customer ${numbers[0]}, where ${index - 1} was expected`);
      else if (numbers[4] > numbers[5])
        reportIssue(`the due date ${numbers[5]} is before the ready time ${numbers[4]}`);
      return numbers;
    });
  const columns = { demands: rows.map((row) => row[3]), services: rows.map((row) => row[6]) };
  if (rows.length === 0) issues.push({ path: "", message: "has no customer rows; expected at least the depot row" });
  issues.push(...findDepotIssues(columns));
  if (issues.length > 0) throw new InputError(issues, source);
  return {
    name: lines[firstHeadingIndex - 1]?.text,
    nodeCount: rows.length,
    distances: { points: rows.map((row): NumberPair => [row[1], row[2]]), rounding },
    distanceRule: ROUNDING_DESCRIPTIONS[rounding],
    vehicleCount: fleetRow[0],
    capacity: fleetRow[1],
    windows: rows.map((row): NumberPair => [row[4], row[5]]),
    ...columns,
  };
}
