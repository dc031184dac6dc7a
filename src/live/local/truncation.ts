import { spawnSync } from "node:child_process";
import { statSync } from "node:fs";
import { createRequire } from "node:module";
import type { RootDatabase } from "lmdb";

/** Reads the pages of every table and, in write mode, of the free list. It does not modify the file. */
const PROBE_SCRIPT = `
  const [lmdbPath, path, mode] = process.argv.slice(1);
  const { ABORT, open } = require(lmdbPath);
  const root = open({ path, readOnly: mode === "read", overlappingSync: false });
  for (const name of [...root.getKeys()])
    for (const _ of root.openDB({ name, encoding: "binary", keyEncoding: "binary" }).getRange());
  if (mode === "write") root.transactionSync(() => (root.put("probe", ""), ABORT));`;

/**
 * Returns whether the file lacks pages that are in use, as after an interrupted copy. Reading such a page raises
 * SIGBUS, which cannot be caught. An intact file may also end before its last free pages, so a short file is probed in
 * a child process.
 */
export function isTruncated(root: RootDatabase<string, string>, path: string, readOnly: boolean): boolean {
  const { lastPageNumber, pageSize } = root.getStats() as { lastPageNumber: number; pageSize: number };
  if (statSync(path).size >= (lastPageNumber + 1) * pageSize) return false;
  const args = ["-e", PROBE_SCRIPT, createRequire(import.meta.url).resolve("lmdb"), path, readOnly ? "read" : "write"];
  return spawnSync(process.execPath, args, { stdio: "ignore" }).signal === "SIGBUS";
}
