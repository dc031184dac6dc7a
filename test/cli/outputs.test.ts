import { execFileSync, spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import {
  chmodSync,
  chownSync,
  existsSync,
  linkSync,
  lstatSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  statSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { range } from "../../src/core/lists.js";
import { generate } from "../../src/index.js";
import { buildMachinesScenario, createTempDirectory, ROOT } from "../support/builders.js";

const CLI_PATH = join(ROOT, "dist/cli/main.js");
const OLD_CONTENT = "old content\n";
const getTempPath = createTempDirectory();
let directoryCount = 0;

const formatJsonLines = (values) => values.map((value) => `${JSON.stringify(value)}\n`).join("");
const buildScenario = (jobCount) =>
  buildMachinesScenario({ jobs: range(jobCount).map((index) => ({ id: `job-${index}`, duration: 1 })) });

/** Creates a working directory with `day.json` and `files`. In `runShell`, `sortie` is the built command. */
function createWorkspace(files = {}) {
  const cwd = getTempPath(`workspace-${directoryCount++}`);
  mkdirSync(cwd);
  const getPath = (name) => join(cwd, name);
  for (const [name, content] of Object.entries({ "day.json": JSON.stringify(buildScenario(100)), ...files }))
    writeFileSync(getPath(name), content);
  return {
    getPath,
    readFile: (name) => readFileSync(getPath(name), "utf8"),
    listFiles: () => readdirSync(cwd).sort(),
    runShell: (script) =>
      spawnSync("bash", ["-o", "pipefail", "-c", `sortie() { "$NODE" "$MAIN" "$@"; }; ${script}`], {
        cwd,
        encoding: "utf8",
        env: { ...process.env, NODE: process.execPath, MAIN: CLI_PATH },
        timeout: 60_000,
      }),
    /** Runs the CLI, and sends it `signal` after the first output on `stream`. */
    async runUntilOutput(commandLine, signal, stream = "stdout") {
      const child = spawn(process.execPath, [CLI_PATH, ...commandLine.split(" ")], { cwd });
      let stderr = "";
      child.stderr.on("data", (text) => (stderr += text));
      child.stdout.resume();
      child[stream].once("data", () => child.kill(signal));
      const [status, terminationSignal] = await once(child, "close");
      return { exit: status ?? terminationSignal, stderr };
    },
  };
}

describe("standard output", () => {
  const tables = {
    "jobs.csv": `id,duration\n${range(200)
      .map((index) => `job-${index},5`)
      .join("\n")}`,
    "machines.csv": "id\nm1",
  };

  test.each(["import machines --jobs jobs.csv --machines machines.csv", "simulate day.json --policy fifo --json"])(
    "a short write fails `%s`",
    (command) => {
      expect(createWorkspace(tables).runShell(`ulimit -f 1; sortie ${command} > output.json`)).toMatchObject({
        status: 2,
        stderr: expect.stringContaining("standard output: cannot be written: file too large"),
      });
    },
  );

  test
    .skipIf(!existsSync("/dev/full"))
    .each([
      "--help",
      "generate cvrp-10",
      "check day.json empty.json",
      "environment machines-offline-6 < /dev/null",
      "train machines-offline-6 --steps 0 --generations 0 --held-out-days 1 --threads 1 --out model.safetensors",
    ])("a full device fails `%s`", (command) => {
    const { status, stderr } = createWorkspace({ "empty.json": '{"schedule":[]}' }).runShell(
      `sortie ${command} > /dev/full`,
    );
    expect(status).toBe(2);
    expect(stderr).toMatch(/^standard output: cannot be written: no space left on device$/m);
  });

  test.skipIf(!existsSync("/dev/full"))("--out is written even if standard output fails", () => {
    const { runShell, readFile } = createWorkspace();
    expect(runShell("sortie simulate day.json --policy fifo --json --out plan.json > /dev/full").status).toBe(2);
    expect(JSON.parse(readFile("plan.json")).schedule).toHaveLength(100);
  });

  test("the exit code includes plans that are checked after the pipe has closed", () => {
    const schedule = [{ job: "job-0", machine: "m1" }];
    const results = formatJsonLines([...range(5000).map(() => ({ schedule })), { schedule: [] }]);
    const { runShell } = createWorkspace({ "day.json": JSON.stringify(buildScenario(1)), "results.jsonl": results });
    expect(runShell("sortie check day.json results.jsonl | head -1")).toMatchObject({ status: 1, stderr: "" });
  });

  test("a closed pipe does not prevent --out", () => {
    const scenarioLines = formatJsonLines(range(40).map(() => buildScenario(100)));
    const { runShell, readFile, listFiles } = createWorkspace({
      "days.jsonl": scenarioLines,
      "plans.jsonl": OLD_CONTENT,
    });
    const run = runShell("sortie simulate days.jsonl --policy fifo --json --out plans.jsonl | head -1");
    expect(run).toMatchObject({ status: 0, stderr: "" });
    expect(readFile("plans.jsonl").trim().split("\n")).toHaveLength(40);
    expect(listFiles()).toEqual(["day.json", "days.jsonl", "plans.jsonl"]);
  });

  test("a closed pipe ends a command that has no other output", () => {
    expect(createWorkspace().runShell("sortie generate cvrp-10 --count 1000000000 | head -1").status).toBe(0);
  });
});

describe("an output file", () => {
  const SIMULATE_COMMAND = "sortie simulate day.json --policy fifo --out plan.json";

  test("keeps its mode, owner and symbolic link", () => {
    const { runShell, readFile, getPath } = createWorkspace({ "target.json": OLD_CONTENT });
    chmodSync(getPath("target.json"), 0o640);
    if (process.getuid() === 0) chownSync(getPath("target.json"), 1234, 5678);
    symlinkSync("target.json", getPath("plan.json"));
    const { mode, uid, gid } = statSync(getPath("target.json"));
    expect(runShell(SIMULATE_COMMAND).status).toBe(0);
    expect(lstatSync(getPath("plan.json")).isSymbolicLink()).toBe(true);
    expect(statSync(getPath("target.json"))).toMatchObject({ mode, uid, gid });
    expect(JSON.parse(readFile("target.json")).policy).toBe("fifo");
  });

  test("is created at the target of a dangling link", () => {
    const { runShell, readFile, getPath } = createWorkspace();
    symlinkSync("target.json", getPath("plan.json"));
    expect(runShell(SIMULATE_COMMAND).status).toBe(0);
    expect(JSON.parse(readFile("target.json")).policy).toBe("fifo");
  });

  test("may be a FIFO", () => {
    const { runShell, readFile, getPath } = createWorkspace();
    execFileSync("mkfifo", [getPath("plan.json")]);
    expect(runShell(`timeout 30 cat plan.json > copy.json & ${SIMULATE_COMMAND} && wait`).status).toBe(0);
    expect(lstatSync(getPath("plan.json")).isFIFO()).toBe(true);
    expect(JSON.parse(readFile("copy.json")).policy).toBe("fifo");
  });

  test("is unchanged after a failed write, which leaves no temporary file", () => {
    const { runShell, readFile, listFiles } = createWorkspace({ "plan.json": OLD_CONTENT });
    expect(runShell(`ulimit -f 1; ${SIMULATE_COMMAND}`)).toMatchObject({
      status: 2,
      stderr: "plan.json: cannot be written: file too large\n",
    });
    expect([readFile("plan.json"), listFiles()]).toEqual([OLD_CONTENT, ["day.json", "plan.json"]]);
  });

  test("is unchanged after a signal during the write, which leaves no temporary file", () => {
    const script = `import { replaceFile } from ${JSON.stringify(join(ROOT, "dist/core/files.js"))};
      await replaceFile("plan.json", (async function* () {
        yield "new content";
        process.kill(process.pid, "SIGTERM");
        await new Promise((resolve) => setTimeout(resolve, 30_000));
      })());`;
    const { runShell, readFile, listFiles } = createWorkspace({ "plan.json": OLD_CONTENT, "write.mjs": script });
    expect(runShell('"$NODE" write.mjs; echo $?').stdout).toBe("143\n");
    expect([readFile("plan.json"), listFiles()]).toEqual([OLD_CONTENT, ["day.json", "plan.json", "write.mjs"]]);
  });
});

test.each([
  ["simulate day.json --out symbolic.json", "the input day.json"],
  ["solve symbolic.json --out day.json", "the input symbolic.json"],
  ["solve day.json --report hard.json", "the input day.json"],
  ["solve day.json --out linked/day.json", "the input day.json"],
  ["solve - --out day.json < day.json", "standard input"],
  ["solve day.json --json >> day.json", "the input day.json"],
  ["solve day.json --out new.json > new.json", "standard output"],
  ["solve day.json --out new.json --report linked/new.json", "the output new.json"],
  ["simulate day.json --policy reopt --planner ./policy.js --report policy.js", "the input ./policy.js"],
  ["simulate day.json --policy 'exec:node policy.js' --report policy.js", "the input policy.js"],
  ["compare day.json --policies fifo,edd --csv linked/day.json", "the input day.json"],
  ["stress day.json --report symbolic.json", "the input day.json"],
  ["train day.json --force --out symbolic.json", "the input day.json"],
  ["train day.json --history model.curve.jsonl --out model.safetensors", "the input model.curve.jsonl"],
  ["train cvrp-10 --out new.safetensors --report new.curve.jsonl", "the output new.curve.jsonl"],
])("`%s` is rejected, since an output is %s", (command, description) => {
  const files = { "policy.js": "export default () => [];", "model.curve.jsonl": OLD_CONTENT };
  const { runShell, readFile, getPath } = createWorkspace(files);
  symlinkSync("day.json", getPath("symbolic.json"));
  symlinkSync(".", getPath("linked"));
  linkSync(getPath("day.json"), getPath("hard.json"));
  const readInputs = () => ["day.json", ...Object.keys(files)].map(readFile);
  const inputsBefore = readInputs();
  expect(runShell(`sortie ${command}`)).toMatchObject({
    status: 2,
    stderr: expect.stringContaining(`it is the same file as ${description}`),
  });
  expect(readInputs()).toEqual(inputsBefore);
});

describe("an unfinished series of runs", () => {
  /** The first scenario finishes immediately, and each later one takes many seconds. */
  const files = {
    "days.jsonl": formatJsonLines([
      buildScenario(0),
      ...range(19).map((seed) => generate("routing-online-waiting-50", seed)),
    ]),
    "plans.jsonl": OLD_CONTENT,
  };

  test.each([
    ["solve --time 300ms", "SIGINT", 130],
    ["solve --time 300ms", "SIGTERM", "SIGTERM"],
    ["simulate --policy mcts --time 50ms", "SIGINT", "SIGINT"],
  ])(
    "`%s` on %s keeps the old file, and prints the path of the partial results",
    async (command, signal, expectedExit) => {
      const { runUntilOutput, readFile, getPath } = createWorkspace({ ...files, "plans.partial.jsonl": OLD_CONTENT });
      chmodSync(getPath("plans.jsonl"), 0o600);
      const { exit, stderr } = await runUntilOutput(
        `${command} days.jsonl --threads 1 --json --out plans.jsonl`,
        signal,
      );
      expect(exit).toBe(expectedExit);
      expect([readFile("plans.jsonl"), readFile("plans.partial.jsonl")]).toEqual([OLD_CONTENT, OLD_CONTENT]);
      const results = readFile("plans.partial-2.jsonl")
        .trim()
        .split("\n")
        .map((line) => JSON.parse(line));
      expect(results.length).toBeLessThan(20);
      expect(stderr).toContain(
        `plans.jsonl was not written; ${results.length} of 20 results are in plans.partial-2.jsonl`,
      );
      expect(statSync(getPath("plans.partial-2.jsonl")).mode & 0o777).toBe(0o600);
    },
  );

  test("can be interrupted while a policy module loops, and prints the path of the partial results in advance", async () => {
    const { runUntilOutput, readFile } = createWorkspace({
      ...files,
      "loop.js": "export default () => { for (;;); };",
    });
    const run = await runUntilOutput("simulate day.json --policy fifo,./loop.js --json --out plans.jsonl", "SIGINT");
    expect(run).toEqual({ exit: "SIGINT", stderr: expect.stringContaining("plans.partial.jsonl") });
    expect([readFile("plans.jsonl"), JSON.parse(readFile("plans.partial.jsonl")).policy]).toEqual([
      OLD_CONTENT,
      "fifo",
    ]);
  });

  test("keeps the finished results if a policy throws", () => {
    const { runShell, readFile } = createWorkspace({ ...files, "throw.js": "export default () => { throw 1; };" });
    expect(runShell("sortie simulate day.json --policy fifo,./throw.js --out plans.jsonl")).toMatchObject({
      status: 2,
      stderr: expect.stringContaining("1 of 2 results are in plans.partial.jsonl"),
    });
    expect([readFile("plans.jsonl"), JSON.parse(readFile("plans.partial.jsonl")).policy]).toEqual([
      OLD_CONTENT,
      "fifo",
    ]);
  });
});

test("an interrupted `solve` writes its best plan to a partial file if the output exists, and otherwise to the output", async () => {
  // The note on --rounding is the last output before the search starts.
  const scenarioJson = JSON.stringify(generate("cvrp-100"));
  const { runUntilOutput, runShell, readFile } = createWorkspace({ "day.json": scenarioJson, "plan.csv": OLD_CONTENT });
  const command = "solve day.json --time 20s --threads 1 --rounding none --out plan.csv --report plan.html";
  const { exit, stderr } = await runUntilOutput(command, "SIGINT", "stderr");
  expect([exit, readFile("plan.csv")]).toEqual([130, OLD_CONTENT]);
  expect(stderr).toMatch(/plan.csv is unchanged; the best plan so far is in plan.partial.csv\n.* is in plan.html/);
  expect(runShell("sortie check day.json plan.partial.csv").status).toBe(0);
});
