import { spawnSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { createTempDirectory } from "../support/builders.js";
import { buildArrival, buildOpenEvent } from "../support/local-service.js";
import { CLI_COMMAND, startService, waitUntil } from "../support/service.js";

const getTempPath = createTempDirectory();
const MAX_FILE_BYTES = 400_000;

test.skipIf(spawnSync("prlimit", ["--version"]).status !== 0)(
  "the service recovers from a full disk that also stores its log, and no log line is truncated",
  async () => {
    // Only part of the service's first log line fits under the file size limit.
    const logPath = getTempPath("service.log", `${" ".repeat(MAX_FILE_BYTES - 20)}\n`);
    const command = [
      "prlimit",
      `--fsize=${MAX_FILE_BYTES}:unlimited`,
      "sh",
      "-c",
      'exec "$@" 2>>"$0"',
      logPath,
      ...CLI_COMMAND,
    ];
    const { url, pid, post, get, kill } = await startService(["--state", getTempPath("state"), "--policy", "fifo"], {
      command,
    });
    await post("s", buildOpenEvent());
    let arrival: object;
    let arrivalCount = 0;
    do arrival = buildArrival(undefined, `${arrivalCount++}`.padEnd(900, "."));
    while ((await post("s", arrival)).status === 200);
    expect([(await fetch(`${url}/readyz`)).status, (await fetch(`${url}/healthz`)).status]).toEqual([503, 200]);

    spawnSync("prlimit", ["--pid", `${pid}`, "--fsize=unlimited"]);
    await waitUntil(async () => expect((await post("s", arrival)).status).toBe(200));
    expect((await get("/sites/s")).waiting).toHaveLength(arrivalCount - 1);
    expect(await kill("SIGTERM")).toBe(0);
    expect(
      readFileSync(logPath, "utf8")
        .trim()
        .split("\n")
        .map((line) => JSON.parse(line).msg),
    ).toEqual([
      "serving",
      "site opened",
      expect.stringMatching(/cannot be written/),
      "the journal can be written again",
      "stopped",
    ]);
  },
);
