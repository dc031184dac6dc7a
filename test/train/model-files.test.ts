import { appendFileSync, copyFileSync, existsSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { range } from "../../src/core/lists.js";
import { generate, train } from "../../src/index.js";
import { getRunPaths } from "../../src/train/checkpoint.js";
import { createTempDirectory, ROOT, runCli } from "../support/builders.js";

const getTempPath = createTempDirectory();
const formatJsonLines = (values) => values.map((value) => `${JSON.stringify(value)}\n`).join("");

const Q_NETWORK_OPTIONS = { generations: 0, width: 4, passes: 1, batch: 8, heldOutDays: 8, threads: 1 };
const PLANNER_OPTIONS = {
  planner: "attention",
  width: 16,
  heads: 4,
  layers: 1,
  hidden: 16,
  batch: 8,
  heldOutDays: 8,
  threads: 1,
};

/** Trains until the first evaluation at `minStep` or later. */
async function interruptTraining(options, minStep) {
  const onProgress = ({ point }) => {
    if (point?.step >= minStep) throw new Error("interrupted");
  };
  await expect(train({ ...options, onProgress })).rejects.toThrow("interrupted");
}

describe.each([
  ["q-network", "machines-offline-8", { ...Q_NETWORK_OPTIONS, steps: 260, rate: 0.01 }, { steps: 60, rate: 0.01 }],
  [
    "planner",
    "cvrp-10",
    { ...PLANNER_OPTIONS, steps: 40, rate: 0.01, labels: 64, labelWork: 100 },
    { steps: 10, rate: 0.003 },
  ],
])("the files of a %s", (name, preset, settings, weakSettings) => {
  const createRun = (stem) => {
    const paths = getRunPaths(getTempPath(`${name}-${stem}.safetensors`));
    const readOutputs = () => [paths.out, paths.curve].map((path) => readFileSync(path, "latin1"));
    return { paths, readOutputs, options: { ...settings, days: [preset], out: paths.out } };
  };

  test("never hold the random initial weights", async () => {
    const { paths, options } = createRun("initial");
    await interruptTraining(options, 0);
    expect([existsSync(paths.out), existsSync(paths.checkpoint)]).toEqual([false, true]);
  });

  test("inherit the mode of an existing out", async () => {
    const { paths, options } = createRun("mode");
    writeFileSync(paths.out, "", { mode: 0o600 });
    await interruptTraining({ ...options, ...weakSettings, force: true }, 1);
    const writtenPaths = Object.values(paths).filter((path) => existsSync(path));
    expect(writtenPaths).toEqual(expect.arrayContaining([paths.checkpoint, paths.candidate, paths.candidateCurve]));
    for (const path of writtenPaths) expect(statSync(path).mode & 0o777, path).toBe(0o600);
  });

  test("are unchanged by a forced run that is interrupted or worse, and are replaced by a better run", async () => {
    const { paths, readOutputs, options } = createRun("forced");
    await train({ ...options, ...weakSettings });
    const firstOutputs = readOutputs();
    for (const minStep of [0, 1]) {
      await interruptTraining({ ...options, force: true }, minStep);
      expect(readOutputs()).toEqual(firstOutputs);
    }
    await train(options);
    const betterOutputs = readOutputs();
    expect(betterOutputs[0]).not.toEqual(firstOutputs[0]);
    expect([paths.candidate, paths.candidateCurve, paths.checkpoint].filter(existsSync)).toEqual([]);

    await expect(train({ ...options, ...weakSettings, force: true })).rejects.toThrow(
      /was not replaced: its model costs .*\nThe new model is in .*candidate.safetensors/,
    );
    expect(readOutputs()).toEqual(betterOutputs);
    expect(readFileSync(paths.candidate, "latin1")).toEqual(firstOutputs[0]);
  });

  test("keep the better model on resume, by evaluating the stored one again", async () => {
    const [goodRun, weakRun] = [createRun("good"), createRun("weak")];
    const { best } = await train(goodRun.options);
    await interruptTraining({ ...weakRun.options, ...weakSettings }, 0);
    copyFileSync(goodRun.paths.out, weakRun.paths.out);
    expect((await train({ ...weakRun.options, ...weakSettings })).best).toBe(best);
    expect(weakRun.readOutputs()[0]).toEqual(goodRun.readOutputs()[0]);
  });

  test("are not resumed after the scenario file has changed", async () => {
    const scenariosPath = getTempPath(
      `${name}.jsonl`,
      formatJsonLines(range(10).map((seed) => generate(preset, seed))),
    );
    const options = { ...createRun("changed").options, days: [scenariosPath] };
    await interruptTraining(options, 0);
    appendFileSync(scenariosPath, formatJsonLines([generate(preset, 10)]));
    await expect(train(options)).rejects.toThrow(`${scenariosPath} has changed`);
  });
});

describe("with a history", () => {
  const buildDay = (index) => ({ jobs: generate("machines-offline-8", 8, 0, index + 1).jobs });
  const createOptions = (stem) => ({
    days: [getTempPath("site.json", generate("machines-offline-8", 8))],
    history: getTempPath(`${stem}.jsonl`, formatJsonLines(range(5).map(buildDay))),
    generations: 0,
    steps: 1,
    threads: 1,
    out: getTempPath(`${stem}.safetensors`),
  });

  test("an architecture other than the bundled model's requires fromScratch", async () => {
    const options = createOptions("warm-start");
    await expect(train({ ...options, width: 64 })).rejects.toThrow(/has width 32, not 64.*--from-scratch/);
    const defaultRun = await train(options);
    expect(await train({ ...options, width: 32, force: true })).toEqual(defaultRun);
    const scratchOptions = { ...createOptions("scratch"), width: 8, steps: 50, fromScratch: true };
    expect((await train(scratchOptions)).curve[0].heldOut).toBeGreaterThan(defaultRun.curve[0].heldOut);
  });

  test("a run is not resumed after the history has changed", async () => {
    const options = createOptions("growing");
    await interruptTraining(options, 0);
    appendFileSync(options.history, formatJsonLines([buildDay(5)]));
    await expect(train(options)).rejects.toThrow(`${options.history} has changed`);
  });
});

test("a model that costs more than twice the rule gives exit code 1", () => {
  const args = "machines-offline-8 --width 4 --passes 1 --generations 0 --steps 1 --held-out-days 8 --threads 1".split(
    " ",
  );
  const { status, stdout, stderr } = runCli("train", ...args, "--out", getTempPath("rejected.safetensors"));
  expect([status, stdout.includes("holds the best model")]).toEqual([1, false]);
  expect(stderr).toMatch(/training failed: the best held-out cost, \S+, is above twice the plain rule's/);
});

test("a checkpoint of release 0.2.0 is resumed", async () => {
  const paths = getRunPaths(getTempPath("stored.safetensors"));
  copyFileSync(join(ROOT, "test/fixtures/format-1/training.safetensors.checkpoint"), paths.checkpoint);
  const { curve, best } = await train({
    ...Q_NETWORK_OPTIONS,
    days: ["machines-offline-6"],
    steps: 260,
    out: paths.out,
  });
  expect(curve.map(({ step }) => step)).toEqual([0, 250, 260]);
  expect(best).toBeLessThan(0.8 * curve[0].heldOut);
  expect([existsSync(paths.out), existsSync(paths.checkpoint)]).toEqual([true, false]);
});

test("an unknown option is rejected", async () => {
  await expect(train({ days: ["cvrp-10"], out: getTempPath("unused.safetensors"), step: 1 })).rejects.toThrow(
    'unknown option "step"',
  );
});
