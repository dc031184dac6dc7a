import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { DOMAINS } from "../../src/agents/domains.js";
import { range } from "../../src/core/lists.js";
import { Random } from "../../src/core/random.js";
import { generate, simulate, train } from "../../src/index.js";
import { startBackend } from "../../src/nn/backend.js";
import { readModel } from "../../src/nn/model-file.js";
import { getQNetworkSlots } from "../../src/nn/q-architecture.js";
import { QNetwork } from "../../src/nn/q-network.js";
import { initializeWeights } from "../../src/nn/slots.js";
import { Learner } from "../../src/train/learner.js";
import { ReplayBuffer } from "../../src/train/replay-buffer.js";
import { createTempDirectory, runCli } from "../support/builders.js";
import { CLI_COMMAND } from "../support/service.js";

const getTempPath = createTempDirectory();
const SMALL_OPTIONS = { generations: 0, width: 16, passes: 1, batch: 32, rate: 0.005, heldOutDays: 48, force: true };

test.each([
  ["mcts", "machines-offline-12", {}],
  ["mcts", "routing-offline-12", {}],
  ["hindsight", "machines-offline-12", {}],
  ["hindsight", "cvrp-12", {}],
  ["lookahead", "machines-offline-12", { futures: 1 }],
  ["dqn", "machines-offline-12", { priority: 0.5, steps: 900 }],
])("a network trained with the teacher %s on %s costs less than the plain rule", async (teacher, preset, options) => {
  const outputPath = getTempPath(`${teacher}-${preset}.safetensors`);
  const { curve, best } = await train({
    ...SMALL_OPTIONS,
    days: [preset],
    teachers: [teacher],
    steps: 400,
    out: outputPath,
    ...options,
  });
  expect([curve[0].heldOut > 1, best < 0.99]).toEqual([true, true]);
  expect(JSON.parse((await readModel(outputPath, DOMAINS[generate(preset).kind])).file.metadata.training).heldOut).toBe(
    best,
  );
  expect((await simulate(generate(preset), { policy: "solo", model: outputPath, work: 20 })).unassigned).toEqual([]);
});

test("the paper's DQN, on raw costs with no dueling and no double, improves on its initial weights", async () => {
  const paperOptions = {
    teachers: ["dqn"],
    shaping: false,
    dueling: false,
    double: false,
    discount: 1,
    targetPeriod: 50,
  };
  const { curve, best } = await train({
    ...SMALL_OPTIONS,
    ...paperOptions,
    days: ["machines-offline-6", "machines-offline-8"],
    steps: 1000,
    out: getTempPath("paper.safetensors"),
  });
  expect(best).toBeLessThan(0.9 * curve[0].heldOut);
});

test.each([true, false])(
  "DQN with double %s backs up the minimum next value, discounted and rescaled",
  async (isDouble) => {
    const architecture = {
      layout: { version: 0, node: 1, edge: 2, global: 2 },
      width: 16,
      passCount: 0,
      isDueling: true,
    };
    // Two nodes joined by two edges, which are the actions. The global features distinguish the two states.
    const [firstGraph, lastGraph] = [0, 1].map((state) =>
      Float32Array.of(2, 2, state, 1 - state, 1, 1, 1, 0, 0, 1, 0, 0, 1, 1, 0, 1),
    );
    const weights = initializeWeights(getQNetworkSlots(architecture), new Random(1));
    const backend = await startBackend();
    const learner = new Learner(
      backend,
      { architecture, weights },
      {
        steps: 700,
        batch: 16,
        rate: 0.02,
        replay: 4,
        priority: 0.5,
        discount: 0.5,
        targetPeriod: 20,
        double: isDouble,
      },
    );
    for (const [action, cost] of [2, 1].entries()) {
      learner.replayBuffer.add({ graph: lastGraph, action, cost, nextGraph: undefined, scaleRatio: 1 });
      learner.replayBuffer.add({ graph: firstGraph, action, cost: action, nextGraph: lastGraph, scaleRatio: 3 });
    }
    for (const step of range(700)) await learner.step(new Random(step));
    const values = await new QNetwork(backend, architecture, weights).evaluate([firstGraph, lastGraph]);
    expect(values.flatMap((actionValues) => [...actionValues])).toEqual(
      [1.5, 2.5, 2, 1].map((value) => expect.closeTo(value, 1)),
    );
  },
);

test("the replay buffer samples by priority, returns importance weights, and evicts the oldest item", () => {
  const replayBuffer = new ReplayBuffer(3, 1);
  for (const item of "abcd") replayBuffer.add(item);
  for (const [slot, error] of [1, 2, 5].entries()) replayBuffer.updatePriority(slot, error);
  const samples = replayBuffer.sample(8000, 1, new Random(1));
  const samplesBySlot = range(3).map((slot) => samples.filter((sample) => sample.slot === slot));
  expect(replayBuffer.items).toEqual(["d", "b", "c"]);
  expect(samplesBySlot.map(({ length }) => length / 8000)).toEqual(
    [1 / 8, 2 / 8, 5 / 8].map((share) => expect.closeTo(share, 1.5)),
  );
  expect(samplesBySlot.map(([{ weight }]) => weight)).toEqual(
    [1, 1 / 2, 1 / 5].map((weight) => expect.closeTo(weight, 4)),
  );
});

test("fitting the rule lowers its cost, with identical results on any number of threads", async () => {
  const runTraining = (generationCount, threadCount) =>
    train({
      ...SMALL_OPTIONS,
      days: ["routing-varied-12"],
      heldOutDays: 200,
      steps: 10,
      generations: generationCount,
      threads: threadCount,
      out: getTempPath(`rule-${generationCount}-${threadCount}.safetensors`),
    });
  const [baselineResult, oneThreadResult, twoThreadResult] = [
    await runTraining(0, 1),
    await runTraining(3, 1),
    await runTraining(3, 2),
  ];
  expect(oneThreadResult.rule).toBeLessThan(baselineResult.rule);
  expect(twoThreadResult).toEqual(oneThreadResult);
});

test("a killed run resumes from its checkpoint, and only under the same settings", async () => {
  const outputPath = getTempPath("resumed.safetensors");
  const args = [
    "train",
    "machines-offline-10",
    "--out",
    outputPath,
    "--generations",
    "1",
    "--width",
    "8",
    "--held-out-days",
    "16",
    "--json",
    "--steps",
  ];
  const child = spawn(CLI_COMMAND[0], [...CLI_COMMAND.slice(1), ...args, "1500"]);
  child.stdout.on("data", (text) => text.includes('"step":250') && child.kill("SIGKILL"));
  await once(child, "close");
  expect(runCli(...args, "99")).toMatchObject({
    status: 2,
    stderr: expect.stringContaining("unfinished run with steps 1500"),
  });

  const resumedPoints = runCli(...args, "1500").json();
  const curve = readFileSync(getTempPath("resumed.curve.jsonl"), "utf8")
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line));
  expect(resumedPoints[0].step).toBeGreaterThan(250);
  expect(curve.map(({ step }) => step)).toEqual(range(7).map((evaluationIndex) => 250 * evaluationIndex));
  // The lower loss shows that the run resumed from the checkpoint's weights, not from new random weights.
  expect(resumedPoints[0].loss).toBeLessThan(curve[1].loss);
  expect([existsSync(`${outputPath}.checkpoint`), runCli(...args, "1500").stderr]).toEqual([
    false,
    expect.stringContaining("exists already"),
  ]);
});

test("training on a history starts from the bundled model, and keeps it unless a later model is better", async () => {
  const scenarioPath = getTempPath("site.json", generate("machines-online-3", 8));
  const historyPath = getTempPath(
    "history.jsonl",
    range(10)
      .map((dayIndex) => JSON.stringify({ jobs: generate("machines-online-3", 8, 0, dayIndex + 1).jobs }))
      .join("\n"),
  );
  const options = {
    days: [scenarioPath],
    history: historyPath,
    steps: 30,
    generations: 0,
    futures: 1,
    force: true,
    out: getTempPath("fine-tuned.safetensors"),
  };
  const { curve, best } = await train(options);
  expect(curve[0].heldOut).toBeLessThan(0.97);
  expect([best <= curve[0].heldOut, curve[1].examples > 1000]).toEqual([true, true]);
  expect(readFileSync(options.out, "latin1")).not.toContain(historyPath);
  await expect(train({ ...options, history: getTempPath("one.jsonl", { jobs: [] }) })).rejects.toThrow(
    "needs at least two days",
  );
  await expect(train({ ...options, days: ["machines-online-3"] })).rejects.toThrow("--history needs one scenario file");
});
