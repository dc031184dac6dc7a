import { type ChildProcessWithoutNullStreams, spawn } from "node:child_process";
import type { Socket } from "node:net";
import killTree from "tree-kill";
import { PolicyError, quoteValue } from "../../core/errors.js";
import { Reaper, USES_PROCESS_GROUPS } from "./reaper.js";

const MAX_RESPONSE_LENGTH = 2 ** 26;
const MAX_STDERR_LENGTH = 2000;

/** An external program that responds to each request with one line. It cannot be used once `failure` is set. */
export class PolicySubprocess {
  failure: PolicyError | undefined;
  private readonly process: ChildProcessWithoutNullStreams;
  private readonly reaper: Reaper;
  private partialLine = "";
  private stderrTail = "";
  private pendingRequest: { resolve(line: string): void; reject(error: PolicyError): void } | undefined;

  constructor(command: string) {
    this.process = spawn(command, { shell: true, detached: USES_PROCESS_GROUPS });
    this.reaper = new Reaper(this.process.pid);
    const { stdin, stdout, stderr } = this.process;
    // A write to an exited subprocess fails with EPIPE; the "close" handler reports the exit.
    stdin.on("error", () => {});
    stdout.setEncoding("utf8").on("data", (text: string) => this.onOutput(text));
    stderr.setEncoding("utf8").on("data", (text: string) => {
      process.stderr.write(text);
      this.stderrTail = (this.stderrTail + text).slice(-MAX_STDERR_LENGTH);
    });
    this.process.on("error", (error) =>
      this.stop(new PolicyError(`the program did not start: ${error.message}`, "crashed")),
    );
    this.process.on("close", (code, signal) => {
      this.reaper.close();
      const lastErrorLine = this.stderrTail.trim().split("\n").at(-1);
      this.stop(
        new PolicyError(
          `the program ended with ${signal ?? `code ${code}`}${lastErrorLine ? `: ${lastErrorLine}` : ""}`,
          "crashed",
        ),
      );
    });
    // Only a pending request's timer keeps the event loop alive. When this process exits, the subprocess reads EOF.
    for (const handle of [this.process, ...([stdin, stdout, stderr] as Socket[])]) handle.unref();
  }

  send(message: object): void {
    this.process.stdin.write(`${JSON.stringify(message)}\n`);
  }

  async request(message: object, timeoutMs: number): Promise<string> {
    if (this.failure !== undefined) throw this.failure;
    const timeoutMessage = `the program gave no answer in ${Number((timeoutMs / 1000).toFixed(1))} s; it must write and flush one line for each request`;
    const timer = setTimeout(() => this.stop(new PolicyError(timeoutMessage, "hung")), timeoutMs);
    const response = new Promise<string>((resolve, reject) => {
      this.pendingRequest = { resolve, reject };
    });
    this.reaper.setBusy(true);
    this.send(message);
    const line = await response.finally(() => clearTimeout(timer));
    this.reaper.setBusy(false);
    return line;
  }

  /** Kills the process tree and rejects the pending request with `failure`. Later calls have no effect. */
  stop(failure: PolicyError): void {
    if (this.failure !== undefined) return;
    this.failure = failure;
    const { pid, exitCode, signalCode, stdout } = this.process;
    const { pendingRequest } = this;
    stdout.destroy();
    if (pid === undefined || (exitCode ?? signalCode) !== null) pendingRequest?.reject(failure);
    else killTree(pid, "SIGKILL", () => pendingRequest?.reject(failure));
  }

  private onOutput(text: string): void {
    const lines = text.split("\n");
    lines[0] = this.partialLine + lines[0];
    this.partialLine = lines.pop() as string;
    if (this.partialLine.length > MAX_RESPONSE_LENGTH)
      this.stop(new PolicyError("the program's response exceeds the maximum of 64 MiB"));
    for (const line of lines) {
      if (line.trim() === "") continue;
      if (this.pendingRequest === undefined)
        this.stop(
          new PolicyError(
            `the program wrote ${quoteValue(line)} with no request pending; write all other output to standard error`,
          ),
        );
      this.pendingRequest?.resolve(line);
      this.pendingRequest = undefined;
    }
  }
}
