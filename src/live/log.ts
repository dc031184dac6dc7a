import { fstatSync, writeSync } from "node:fs";
import { type DestinationStream, destination, type LevelWithSilent, type Logger, pino } from "pino";

const STDERR_FD = 2;
/** New lines are dropped while this many bytes are buffered. */
const MAX_BACKLOG_BYTES = 2 ** 20;
const RETRY_DELAY_MS = 1000;

const ignoreError = () => {};

/** Retries after a failed or short write, as on a full disk. Pino's own destination throws then, and again at exit. */
class FileDestination implements DestinationStream {
  private backlog = Buffer.alloc(0);
  private retryTimer?: NodeJS.Timeout;

  write(line: string): void {
    if (this.backlog.length < MAX_BACKLOG_BYTES) this.backlog = Buffer.concat([this.backlog, Buffer.from(line)]);
    this.flushBacklog();
  }

  private flushBacklog(): void {
    clearTimeout(this.retryTimer);
    try {
      while (this.backlog.length > 0) this.backlog = this.backlog.subarray(writeSync(STDERR_FD, this.backlog));
    } catch {
      this.retryTimer = setTimeout(() => this.flushBacklog(), RETRY_DELAY_MS).unref();
    }
  }
}

/** Creates a JSON logger on standard error. A failed write neither throws nor blocks. */
export function createLogger(level: LevelWithSilent): Logger {
  // Node's warnings and LMDB's diagnostics are written to `process.stderr`, and must not throw either.
  process.stderr.off("error", ignoreError).on("error", ignoreError);
  const hasReader = fstatSync(STDERR_FD).isFIFO() || fstatSync(STDERR_FD).isSocket() || process.stderr.isTTY;
  // A pipe, socket or terminal may be read slowly, so writes to it are asynchronous.
  const stream = hasReader
    ? destination({ dest: STDERR_FD, sync: false, maxLength: MAX_BACKLOG_BYTES }).on("error", ignoreError)
    : new FileDestination();
  return pino({ level }, stream);
}
