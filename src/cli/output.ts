import { writeFileSync } from "node:fs";
import { Socket } from "node:net";
import { stripVTControlCharacters } from "node:util";
import Table from "cli-table3";
import { createFileErrorHandler } from "../core/files.js";
import { checkNoOverwrite, STANDARD_OUTPUT } from "../core/overwrite-guard.js";
import type { Cell } from "../report/model.js";

/** Returns the paths that an argument may refer to: itself, and for `exec:COMMAND` each argument of the command. */
function getReferencedPaths(argument: string): string[] {
  if (!argument.startsWith("exec:")) return [argument];
  const tokens = argument.slice("exec:".length).matchAll(/"([^"]*)"|'([^']*)'|([^\s"'=<]+)/g);
  return Array.from(tokens, ([, doubleQuoted, singleQuoted, unquoted]) => doubleQuoted ?? singleQuoted ?? unquoted);
}

/**
 * Checks, before any long computation, that each output is writable, and that none is the same file as an input or
 * another output. Standard output counts as an output.
 * @param inputs paths, "-" for standard input, and names of policies or planners.
 */
export async function checkOutputs(
  outputs: readonly (string | undefined)[],
  inputs: readonly (string | undefined)[],
): Promise<void> {
  const inputPaths = inputs.filter((input) => input !== undefined).flatMap(getReferencedPaths);
  await checkNoOverwrite([STANDARD_OUTPUT, ...outputs], inputPaths);
}

let isPipeClosed = false;

/** Returns whether the reader of standard output has closed the pipe, as `head` does. */
export function isOutputClosed(): boolean {
  return isPipeClosed;
}

/**
 * Writes a line to standard output. Waits for a slow reader, so that unwritten lines do not accumulate in memory.
 * After EPIPE lines are discarded, so that the command can still write its files and set its exit code.
 * @throws InputError on any other write error, such as a full disk.
 */
export async function printLine(line: string): Promise<void> {
  if (isPipeClosed) return;
  const text = `${line}\n`;
  try {
    // If standard output is a file, `process.stdout` ignores short writes; `writeFileSync` completes them.
    if (process.stdout instanceof Socket) {
      const error = await new Promise((resolve) => process.stdout.write(text, resolve));
      if (error) throw error;
    } else writeFileSync(1, text);
  } catch (error) {
    const systemError = error as NodeJS.ErrnoException;
    if (systemError.code !== "EPIPE") createFileErrorHandler("written", "standard output")(systemError);
    isPipeClosed = true;
  }
}

/** Removes terminal escape sequences from user-supplied `text`, and replaces other control characters with spaces. */
export function sanitizeText(text: string): string {
  return stripVTControlCharacters(text).replace(/\p{Cc}/gu, " ");
}

export function formatNumber(value: number): string {
  const magnitude = Math.abs(value);
  return value.toLocaleString("en-US", {
    maximumFractionDigits: magnitude >= 100_000 ? 0 : magnitude >= 1000 ? 1 : magnitude >= 10 ? 2 : 3,
  });
}

const BORDERS = [
  "top",
  "top-mid",
  "top-left",
  "top-right",
  "bottom",
  "bottom-mid",
  "bottom-left",
  "bottom-right",
  "left",
  "left-mid",
  "mid",
  "mid-mid",
  "right",
  "right-mid",
];

/** Formats a borderless table with sanitised cells. Columns that contain numbers are right-aligned. */
export function formatTable(head: readonly string[], rows: readonly (readonly Cell[])[]): string {
  const table = new Table({
    head: head.map(sanitizeText),
    chars: { ...Object.fromEntries(BORDERS.map((name) => [name, ""])), middle: "  " },
    style: { head: [], border: [], "padding-left": 0, "padding-right": 0 },
    colAligns: head.map((_, column) => (rows.some((row) => typeof row[column] === "number") ? "right" : "left")),
  });
  table.push(
    ...rows.map((row) =>
      row.map((cell) => (typeof cell === "number" ? formatNumber(cell) : sanitizeText(cell ?? "-"))),
    ),
  );
  return table.toString().replace(/ +$/gm, "");
}
