import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";

/** Directory of the public benchmark instances, which are not part of the project. */
const DATA_DIRECTORY = process.env.SORTIE_DATA ?? fileURLToPath(new URL("../../shared/data", import.meta.url));

export function getDataPath(...parts: string[]): string {
  const path = join(DATA_DIRECTORY, ...parts);
  if (!existsSync(path))
    throw new Error(`${path} is missing; set SORTIE_DATA to the directory of the public benchmark instances`);
  return path;
}

/** Returns the paths of the files that match `pattern`, in natural sort order: X-n101 precedes X-n1001. */
export function listDataFiles(directory: string, pattern: RegExp): string[] {
  const names = readdirSync(getDataPath(directory)).filter((name) => pattern.test(name));
  return names
    .sort((first, second) => first.localeCompare(second, "en", { numeric: true }))
    .map((name) => getDataPath(directory, name));
}

/** Returns the rows of a CSV file without quoted fields, keyed by column name. */
export function readRows(...parts: string[]): Record<string, string>[] {
  const [header, ...rows] = readFileSync(getDataPath(...parts), "utf8")
    .trim()
    .split(/\r?\n/)
    .map((line) => line.split(","));
  return rows.map((row) => Object.fromEntries(header.map((name, columnIndex) => [name, row[columnIndex]])));
}
