import { join } from "node:path";
import { open } from "lmdb";
import { InputError } from "../../core/errors.js";

const lockedDirectories = new Set<string>();

/**
 * Locks `directory` for this process, and returns the release function. The lock is a slot in the reader table of an
 * LMDB file. The OS ties that slot to the process with a file lock, so a crash never leaves a stale lock.
 * @throws InputError if `directory` is already locked.
 */
export async function lockDirectory(directory: string): Promise<() => Promise<void>> {
  const inUseError = new InputError(
    "is in use by another sortie serve; stop that process, or specify another --state directory",
    directory,
  );
  if (lockedDirectories.has(directory)) throw inUseError;
  const lockFile = open({ path: join(directory, "owner.mdb"), overlappingSync: false });
  const readTransaction = lockFile.useReadTransaction();
  const releaseLock = () => {
    lockedDirectories.delete(directory);
    readTransaction.done();
    return lockFile.close();
  };
  lockFile.readerCheck();
  const readerPids = lockFile.readerList().match(/^ *\d+/gm) ?? [];
  if (readerPids.some((pid) => Number(pid) !== process.pid)) {
    await releaseLock();
    throw inUseError;
  }
  lockedDirectories.add(directory);
  return releaseLock;
}
