import { randomBytes } from "node:crypto";
import { rmSync, type Stats } from "node:fs";
import {
  access,
  constants,
  type FileHandle,
  mkdir,
  open,
  readFile,
  readlink,
  realpath,
  rename,
  stat,
  writeFile,
} from "node:fs/promises";
import { basename, dirname, isAbsolute, join, sep } from "node:path";
import { buffer } from "node:stream/consumers";
import { getSystemErrorMap } from "node:util";
import { InputError } from "./errors.js";
import { onTermination } from "./termination.js";

const MAX_FILE_BYTES = 500 * 2 ** 20;

/** Returns a handler that rethrows a system error as an `InputError` for `path`, and any other error unchanged. */
export function createFileErrorHandler(action: string, path: string) {
  return (error: NodeJS.ErrnoException): never => {
    const cause = getSystemErrorMap().get(error.errno ?? 0)?.[1];
    throw cause === undefined ? error : new InputError(`cannot be ${action}: ${cause}`, path);
  };
}

/**
 * Reads a file, or standard input if `path` is "-".
 * @throws InputError if it is unreadable or exceeds `maxBytes`.
 */
export async function readBytes(path: string, maxBytes = MAX_FILE_BYTES): Promise<Buffer> {
  const checkSize = (byteCount: number) => {
    if (byteCount > maxBytes) throw new InputError(`is larger than the limit of ${maxBytes / 2 ** 20} MiB`, path);
  };
  if (path !== "-") checkSize((await stat(path).catch(createFileErrorHandler("read", path))).size);
  const bytes = await (path === "-" ? buffer(process.stdin) : readFile(path)).catch(
    createFileErrorHandler("read", path),
  );
  checkSize(bytes.length);
  return bytes;
}

export async function readText(path: string): Promise<string> {
  const bytes = await readBytes(path);
  try {
    return new TextDecoder("utf-8", { fatal: true }).decode(bytes);
  } catch {
    throw new InputError("is not UTF-8 text; save it as UTF-8", path);
  }
}

/** Returns the status of the file that `path` resolves to, or undefined if there is none. */
function statIfExists(path: string): Promise<Stats | undefined> {
  return stat(path).catch((error) => (error.code === "ENOENT" ? undefined : Promise.reject(error)));
}

/** Returns the real path of the file that a write to `path` creates or replaces. Follows dangling symbolic links too. */
export async function resolveOutputPath(path: string): Promise<string> {
  return realpath(path).catch(async (error) => {
    if (error.code !== "ENOENT" || path === "" || path.endsWith(sep)) throw error;
    const directory = await realpath(dirname(path));
    const target = await readlink(path).catch(() => undefined);
    if (target === undefined) return join(directory, basename(path));
    // `join` would collapse "link/.." without resolving the link.
    return resolveOutputPath(isAbsolute(target) ? target : `${directory}${sep}${target}`);
  });
}

/** Throws an `InputError` if `path` is not writable, so that a command can fail before a long computation. */
export async function ensureWritable(path: string): Promise<void> {
  const throwInputError = createFileErrorHandler("written", path);
  const stats = await statIfExists(path).catch(throwInputError);
  if (stats?.isDirectory()) throw new InputError("cannot be written: it is a directory", path);
  if (stats !== undefined) await access(path, constants.W_OK).catch(throwInputError);
  if (stats !== undefined && !stats.isFile()) return;
  const directory = dirname(await resolveOutputPath(path).catch(throwInputError));
  await access(directory, constants.W_OK).catch(throwInputError);
}

/** Creates the directory with mode 0700 if it does not exist, and checks that it is writable. Returns its real path. */
export async function ensureDirectory(path: string): Promise<string> {
  await mkdir(path, { recursive: true, mode: 0o700 }).catch(createFileErrorHandler("created", path));
  await access(path, constants.W_OK).catch(createFileErrorHandler("written", path));
  return realpath(path);
}

/** Copies owner, group and mode. Only root may change the owner; a different group gets the permissions of other users. */
async function copyPermissions(file: FileHandle, { uid, gid, mode }: Stats): Promise<void> {
  await file
    .chown(uid, gid)
    .catch(() => file.chown(-1, gid))
    .catch(() => {});
  const groupBits = (await file.stat()).gid === gid ? mode & 0o070 : (mode & 0o007) << 3;
  // File systems without modes, such as FAT, reject this. The file then keeps its creation mode.
  await file.chmod((mode & 0o707) | groupBits).catch(() => {});
}

/** Creates a file that does not exist yet, with the permissions of `templatePath` if that is a regular file. */
export async function createFile(path: string, templatePath: string): Promise<FileHandle> {
  const template = await statIfExists(templatePath);
  const file = await open(path, "wx", template?.isFile() ? 0o600 : 0o666);
  if (template?.isFile()) await copyPermissions(file, template);
  return file;
}

async function replaceRegularFile(realPath: string, content: string | Uint8Array, templatePath: string): Promise<void> {
  const temporaryPath = join(dirname(realPath), `.sortie-${randomBytes(6).toString("hex")}.tmp`);
  const removeTemporaryFile = () => rmSync(temporaryPath, { force: true });
  using cleanup = new DisposableStack();
  cleanup.use(onTermination(removeTemporaryFile));
  cleanup.defer(removeTemporaryFile);
  {
    await using file = await createFile(temporaryPath, templatePath);
    await file.writeFile(content);
    await file.sync();
  }
  await rename(temporaryPath, realPath);
  // Makes the rename durable. Windows and some file systems cannot sync a directory.
  await using directory = await open(dirname(realPath)).catch(() => undefined);
  await directory?.sync().catch(() => {});
}

/**
 * Replaces the content of `path` atomically: after a failure, signal or crash it is either the old or the new content.
 * Follows symbolic links, and keeps the mode and owner. A FIFO or device is written directly.
 * @param templatePath the file whose permissions `path` gets if it does not exist yet.
 * @throws InputError that names `path` and the system error.
 */
export async function replaceFile(path: string, content: string | Uint8Array, templatePath = path): Promise<void> {
  await ensureWritable(path);
  try {
    const stats = await statIfExists(path);
    if (stats !== undefined && !stats.isFile()) await writeFile(path, content);
    else await replaceRegularFile(await resolveOutputPath(path), content, stats === undefined ? templatePath : path);
  } catch (error) {
    createFileErrorHandler("written", path)(error as NodeJS.ErrnoException);
  }
}
