import { type BigIntStats, fstatSync } from "node:fs";
import { stat } from "node:fs/promises";
import { InputError } from "./errors.js";
import { ensureWritable, resolveOutputPath } from "./files.js";

/** The file descriptor, as an entry of `outputs`. */
export const STANDARD_OUTPUT = 1;

/** Only regular files have content to lose, so a FIFO or a device such as /dev/null may be named several times. */
function getFileIdentity(stats: BigIntStats | undefined): string | undefined {
  return stats?.isFile() ? `${stats.dev}:${stats.ino}` : undefined;
}

async function getOutputIdentity(output: string | typeof STANDARD_OUTPUT): Promise<string | undefined> {
  if (output === STANDARD_OUTPUT) return getFileIdentity(fstatSync(output, { bigint: true }));
  await ensureWritable(output);
  return stat(output, { bigint: true }).then(getFileIdentity, () => resolveOutputPath(output));
}

/**
 * Compares files by device and inode, which covers symbolic links, hard links and linked directories.
 * @param inputs paths, or "-" for standard input. Those that do not exist are ignored.
 * @throws InputError if an output is not writable, or is the same file as an input or another output.
 */
export async function checkNoOverwrite(
  outputs: readonly (string | typeof STANDARD_OUTPUT | undefined)[],
  inputs: readonly (string | undefined)[],
): Promise<void> {
  const descriptionsByIdentity = new Map<string, string>();
  for (const path of inputs) {
    if (path === undefined) continue;
    const identity = getFileIdentity(
      path === "-" ? fstatSync(0, { bigint: true }) : await stat(path, { bigint: true }).catch(() => undefined),
    );
    if (identity !== undefined)
      descriptionsByIdentity.set(identity, path === "-" ? "standard input" : `the input ${path}`);
  }
  for (const output of outputs) {
    const identity = output === undefined ? undefined : await getOutputIdentity(output);
    if (identity === undefined) continue;
    const name = output === STANDARD_OUTPUT ? "standard output" : output;
    const description = descriptionsByIdentity.get(identity);
    if (description !== undefined)
      throw new InputError(`would overwrite another file of this command: it is the same file as ${description}`, name);
    descriptionsByIdentity.set(identity, output === STANDARD_OUTPUT ? "standard output" : `the output ${output}`);
  }
}
