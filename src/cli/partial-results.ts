import { ftruncateSync, statSync, writeFileSync } from "node:fs";
import { type FileHandle, rm } from "node:fs/promises";
import { extname } from "node:path";
import { createFile, createFileErrorHandler } from "../core/files.js";
import { onTermination } from "../core/termination.js";

/**
 * Creates NAME.partial.EXT in the directory of `outputPath`, with its permissions. If that exists, creates
 * NAME.partial-2.EXT, and so on.
 */
async function createPartialFile(outputPath: string, extension: string): Promise<{ path: string; file: FileHandle }> {
  const stem = outputPath.slice(0, outputPath.length - extname(outputPath).length);
  for (let suffix = 1; ; suffix++) {
    const path = `${stem}.partial${suffix === 1 ? "" : `-${suffix}`}${extension}`;
    const file = await createFile(path, outputPath).catch((error) =>
      error.code === "EEXIST" ? undefined : createFileErrorHandler("written", path)(error),
    );
    if (file !== undefined) return { path, file };
  }
}

/**
 * Writes the result of an interrupted run to `outputPath`, or to a partial file if `outputPath` is an existing regular
 * file, and prints the path used.
 */
export async function writeInterruptedResult(
  outputPath: string,
  write: (path: string) => Promise<void>,
): Promise<void> {
  if (!statSync(outputPath, { throwIfNoEntry: false })?.isFile()) {
    await write(outputPath);
    return console.error(`Interrupted: the best plan so far is in ${outputPath}`);
  }
  const { path, file } = await createPartialFile(outputPath, extname(outputPath));
  await file.close();
  await write(path).catch((error) => rm(path).then(() => Promise.reject(error)));
  console.error(`Interrupted: ${outputPath} is unchanged; the best plan so far is in ${path}`);
}

/**
 * Appends the results of a series of runs to a JSON Lines file next to the output, so that they persist if the process
 * is killed. Unless `discard` was called, disposal and termination print its path.
 */
export class PartialResults implements AsyncDisposable {
  private partialFile: { path: string; file: FileHandle } | undefined;
  private resultCount = 0;
  private byteCount = 0;
  private isDiscarded = false;
  private readonly terminationHook: Disposable | undefined;

  /**
   * @param blocksEventLoop whether a run may block the event loop for long. A signal listener would then disable Ctrl-C,
   * so the path is printed in advance instead.
   */
  constructor(
    private readonly outputPath: string,
    private readonly runCount: number,
    private readonly blocksEventLoop: boolean,
  ) {
    this.terminationHook = blocksEventLoop ? undefined : onTermination(() => this.printStatus());
  }

  async append(result: object): Promise<void> {
    if (this.partialFile === undefined) {
      this.partialFile = await createPartialFile(this.outputPath, ".jsonl");
      if (this.blocksEventLoop)
        console.error(`Results are kept in ${this.partialFile.path} until all ${this.runCount} runs are finished`);
    }
    const { path, file } = this.partialFile;
    const line = Buffer.from(`${JSON.stringify(result)}\n`);
    try {
      // Synchronous, so that a signal listener never runs while a line is partly written.
      writeFileSync(file.fd, line);
    } catch (error) {
      ftruncateSync(file.fd, this.byteCount);
      createFileErrorHandler("written", path)(error as NodeJS.ErrnoException);
    }
    this.byteCount += line.length;
    this.resultCount++;
  }

  /** Deletes the partial file. Call this once the output holds all results. */
  async discard(): Promise<void> {
    this.isDiscarded = true;
    await this.partialFile?.file.close();
    if (this.partialFile !== undefined) await rm(this.partialFile.path, { force: true });
  }

  async [Symbol.asyncDispose](): Promise<void> {
    this.terminationHook?.[Symbol.dispose]();
    this.printStatus();
    await (this.resultCount === 0 ? this.discard() : this.partialFile?.file.close());
  }

  private printStatus(): void {
    if (this.isDiscarded || this.resultCount === 0) return;
    console.error(
      `${this.outputPath} was not written; ${this.resultCount} of ${this.runCount} results are in ${this.partialFile?.path}`,
    );
  }
}
