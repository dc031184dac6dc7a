import { spawn } from "node:child_process";
import type { Socket } from "node:net";

/** Windows has no process groups. There, Node's child processes exit with their parent. */
export const USES_PROCESS_GROUPS = process.platform !== "win32";

const REAPER_SCRIPT = 'while read -r line; do state=$line; done; [ "$state" = busy ] && kill -s KILL -- "-$0"';

/**
 * Kills a subprocess's process group if this thread exits while a request is pending. A hung subprocess never reads EOF
 * on stdin, and no handler in this thread runs on SIGKILL or `Worker.terminate`. A shell therefore reads a pipe from
 * this thread, which closes on any exit. An idle subprocess is left to exit on EOF.
 */
export class Reaper {
  private readonly pipe?: Socket;

  /** @param groupId the pid of the group's leader; undefined if the program did not start. */
  constructor(groupId: number | undefined) {
    if (!USES_PROCESS_GROUPS || groupId === undefined) return;
    const shell = spawn("/bin/sh", ["-c", REAPER_SCRIPT, `${groupId}`], {
      detached: true,
      stdio: ["pipe", "ignore", "ignore"],
    });
    shell.on("error", () => {}).unref();
    this.pipe = (shell.stdin as Socket).on("error", () => {}).unref();
  }

  setBusy(isBusy: boolean): void {
    this.pipe?.write(isBusy ? "busy\n" : "idle\n");
  }

  close(): void {
    this.pipe?.end();
  }
}
