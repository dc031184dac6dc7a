import { execFile, execFileSync } from "node:child_process";
import { existsSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { availableParallelism, tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import type { Result, Verdict } from "sortie";

export const getProjectPath = (path: string) => fileURLToPath(new URL(`../${path}`, import.meta.url));
export const CLI_PATH = getProjectPath("dist/cli/main.js");
const PYTHON_PATH = getProjectPath("bench/.venv/bin/python");

export const TEMP_DIRECTORY = mkdtempSync(join(tmpdir(), "sortie-bench-"));
process.on("exit", () => rmSync(TEMP_DIRECTORY, { recursive: true, force: true }));
let tempFileCount = 0;

export function writeTempFile(extension: string, content: string): string {
  const path = join(TEMP_DIRECTORY, `${tempFileCount++}${extension}`);
  writeFileSync(path, content);
  return path;
}

export function runProgram(program: string, args: readonly string[]) {
  return promisify(execFile)(program, args, { maxBuffer: 2 ** 30, env: { ...process.env, OMP_NUM_THREADS: "1" } });
}

/** Runs a script in `peers/` and returns its standard output. Installs the Python dependencies if they are outdated. */
export async function runPeerScript(script: string, ...args: string[]): Promise<string> {
  const python = process.env.SORTIE_BENCH_PYTHON ?? installPeers();
  return (await runProgram(python, [getProjectPath(`bench/peers/${script}`), ...args])).stdout;
}

/** Returns the interpreter of a virtual environment that has the peers. */
function installPeers(): string {
  const stampPath = getProjectPath("bench/.venv/installed");
  const pythonVersion = readFileSync(getProjectPath(".python-version"), "utf8").trim();
  const expectedStamp = `${pythonVersion}\n${readFileSync(getProjectPath("bench/peers/requirements.txt"), "utf8")}`;
  if (!existsSync(stampPath) || readFileSync(stampPath, "utf8") !== expectedStamp) {
    execFileSync(`python${pythonVersion}`, ["-m", "venv", "--clear", getProjectPath("bench/.venv")], {
      stdio: "inherit",
    });
    execFileSync(PYTHON_PATH, ["-m", "pip", "install", "-qr", getProjectPath("bench/peers/requirements.txt")], {
      stdio: "inherit",
    });
    writeFileSync(stampPath, expectedStamp);
  }
  return PYTHON_PATH;
}

/** Returns the checker's cost of a solution, or Infinity if it violates a constraint or has unserved work. */
export async function getCheckedCost(instancePath: string, solutionPath: string, ...flags: string[]): Promise<number> {
  const args = [CLI_PATH, "check", instancePath, solutionPath, "--json", ...flags];
  const { stdout } = await runProgram(process.execPath, args).catch((error) =>
    error.code === 1 ? error : Promise.reject(error),
  );
  const { valid: isValid, unserved: unservedCount, cost }: Verdict = JSON.parse(stdout);
  return isValid && unservedCount === 0 ? cost : Infinity;
}

const REPORT_MEMORY_MODULE =
  "data:text/javascript,process.on('exit',()=>console.error(process.resourceUsage().maxRSS))";

/** Runs `sortie solve` in a new process, so that the measurement includes JIT warm-up. */
export async function solveInSubprocess(instancePath: string, timeLimit: string, threadCount = 1) {
  const args = [
    "--import",
    REPORT_MEMORY_MODULE,
    CLI_PATH,
    "solve",
    instancePath,
    "--time",
    timeLimit,
    "--threads",
    `${threadCount}`,
    "--json",
  ];
  const { stdout, stderr } = await runProgram(process.execPath, args);
  const { timing }: Result = JSON.parse(stdout);
  const peakMegabytes = Number(stderr.trim().split("\n").at(-1)) / 1024;
  return {
    cost: await getCheckedCost(instancePath, writeTempFile(".json", stdout)),
    elapsedMs: timing.totalMs,
    peakMegabytes,
  };
}

/** Maps `items` with one concurrent task per core. Each task should use one thread. */
export async function mapInParallel<Item, Output>(
  items: readonly Item[],
  runTask: (item: Item) => Promise<Output>,
): Promise<Output[]> {
  const outputs: Output[] = [];
  const queue = items.entries();
  const runWorker = async () => {
    for (const [index, item] of queue) outputs[index] = await runTask(item);
  };
  await Promise.all(Array.from({ length: availableParallelism() }, runWorker));
  return outputs;
}
