import { existsSync, readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { check, generate, solve, train } from "../../src/index.js";
import { readPlannerFile } from "../../src/planners/neural/models.js";
import { createTempDirectory, runCli } from "../support/builders.js";

const getTempPath = createTempDirectory();
const SMALL_OPTIONS = {
  planner: "attention",
  width: 16,
  heads: 4,
  layers: 1,
  hidden: 16,
  heldOutDays: 16,
  rate: 0.01,
  threads: 1,
};

test.each([
  ["imitation", "cvrp-15", "local"],
  ["imitation", "flowshop-6", "matnet"],
  ["imitation", "cvrp-20", "repair"],
  ["pomo", "tsp-15", "pomo"],
  ["pomo", "flowshop-6", "matnet"],
  ["rollout", "tsp-15", "am"],
  ["critic", "cvrp-15", "local"],
  ["critic", "cvrp-20", "repair"],
])(
  "%s on %s lowers the cost of the design %s, and the saved model gives a valid plan",
  async (method, preset, design) => {
    const outputPath = getTempPath(`${method}-${design}.safetensors`);
    const planner = design === "repair" ? "nlns" : "attention";
    const { curve, best } = await train({
      ...SMALL_OPTIONS,
      planner,
      method,
      design,
      days: [preset],
      steps: 80,
      rollouts: 6,
      labels: 64,
      labelWork: 1000,
      out: outputPath,
    });
    expect(best).toBeLessThan(0.9 * curve[0].heldOut);
    const scenario = generate(preset, 5);
    expect(check(scenario, await solve(scenario, { planner, model: outputPath, work: 50 })).violations).toEqual([]);
    if (design === "am")
      expect((await readPlannerFile(outputPath)).file.tensors.get("side0.layer0.fed.variance").values).not.toContain(1);
  },
);

test.each(["imitation", "rollout", "critic"])(
  "a resumed run of %s writes the same model as an uninterrupted run with another thread count",
  async (method) => {
    const options = { ...SMALL_OPTIONS, method, days: ["cvrp-10"], steps: 60, labels: 200, labelWork: 100 };
    const [uninterruptedPath, resumedPath] = [
      getTempPath(`uninterrupted-${method}.safetensors`),
      getTempPath(`resumed-${method}.safetensors`),
    ];
    await train({ ...options, out: uninterruptedPath, threads: 2 });
    const onProgress = ({ done }) => {
      if (done === 45) throw new Error("stopped");
    };
    await expect(train({ ...options, out: resumedPath, onProgress })).rejects.toThrow("stopped");
    await train({ ...options, out: resumedPath });
    expect(readFileSync(resumedPath).equals(readFileSync(uninterruptedPath))).toBe(true);
    expect([".checkpoint", ".labels"].filter((suffix) => existsSync(resumedPath + suffix))).toEqual([]);
  },
);

test.each([
  [["cvrp-10", "tsp-10", "--planner", "attention"], "a network supports one problem type"],
  [["routing-varied-20", "--planner", "attention"], "does not support"],
  [["machines-offline-10", "--planner", "nlns"], 'planner "nlns" is not for machines'],
  [["cvrp-10", "--planner", "attention", "--design", "matnet"], 'the design "matnet" does not support cvrp'],
  [["cvrp-10", "--planner", "attention", "--width", "20"], "width a multiple of 4 times heads"],
  [["cvrp-10", "--method", "pomo"], "give --planner"],
  [["cvrp-10", "--planner", "nlns", "--passes", "2"], "passes does not apply to training a planner"],
])("train %j is rejected", (args, message) => {
  expect(runCli("train", ...args, "--out", getTempPath("rejected.safetensors"))).toMatchObject({
    status: 2,
    stderr: expect.stringContaining(message),
  });
});
