import { spawnSync } from "node:child_process";
import { existsSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { afterAll } from "vitest";

export const ROOT = fileURLToPath(new URL("../..", import.meta.url));
/**
 * Directory of the public benchmark instances, which are not part of the project. Tests that need it are skipped if it
 * is missing.
 */
export const DATA_DIRECTORY = process.env.SORTIE_DATA ?? join(ROOT, "../shared/data");
export const hasData = existsSync(DATA_DIRECTORY);

export const buildMachinesScenario = (fields) => ({ format: 1, kind: "machines", machines: [{ id: "m1" }], ...fields });
export const buildRoutingScenario = (fields) => ({
  format: 1,
  kind: "routing",
  depot: { x: 0, y: 0 },
  vehicles: [{ id: "van" }],
  ...fields,
});
/** Builds an order on the x axis. */
export const buildOrder = (id, x, fields = {}) => ({ id, x, y: 0, ...fields });

export const getRoutes = ({ trips }) => trips.map(({ stops }) => stops.map(({ order }) => order));
export const omitTiming = ({ timing, ...rest }) => rest;

/**
 * Creates a directory that is deleted after the test file. Returns a function that returns the path of `name` in it,
 * and writes `content` to that path if given.
 */
export function createTempDirectory() {
  const directory = mkdtempSync(join(tmpdir(), "sortie-"));
  afterAll(() => rmSync(directory, { recursive: true }));
  return (name, content?) => {
    const path = join(directory, name);
    if (content !== undefined)
      writeFileSync(path, typeof content === "string" || Buffer.isBuffer(content) ? content : JSON.stringify(content));
    return path;
  };
}

export function runCli(...args) {
  const { status, stdout, stderr } = spawnSync(process.execPath, [join(ROOT, "dist/cli/main.js"), ...args], {
    encoding: "utf8",
    cwd: ROOT,
    maxBuffer: 2 ** 28,
  });
  return {
    status,
    stdout,
    stderr,
    json: () =>
      stdout
        .trim()
        .split("\n")
        .map((line) => JSON.parse(line)),
  };
}
