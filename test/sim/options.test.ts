import { join } from "node:path";
import { expect, test } from "vitest";
import {
  compare,
  Environment,
  generate,
  importMachines,
  importRouting,
  serve,
  simulate,
  solve,
  solveBatch,
  stress,
  train,
} from "../../src/index.js";
import { buildMachinesScenario, createTempDirectory, ROOT, runCli } from "../support/builders.js";

const getTempPath = createTempDirectory();
const SCENARIO = buildMachinesScenario({ jobs: [{ id: "a", duration: 1, due: 5 }], objective: "weighted-tardiness" });
const getModelPath = (name) => join(ROOT, `models/${name}.safetensors`);

test.each([
  ["simulate", () => simulate(SCENARIO, { polcy: "wspt" }), '"polcy"; did you mean "policy"?'],
  ["solve", () => solve(SCENARIO, { policy: "wspt" }), '"policy"'],
  ["solveBatch", () => solveBatch([SCENARIO], { time: 5 }), '"time"'],
  ["compare", () => compare([SCENARIO], { policies: ["wspt"], repeat: 2 }), '"repeat"; did you mean "repeats"?'],
  ["an entry of compare", () => compare([{ scenario: SCENARIO, histroy: [] }], { policies: ["wspt"] }), '"histroy"'],
  ["stress", () => stress(SCENARIO, { required: {} }), '"required"; did you mean "require"?'],
  ["Environment", async () => new Environment(SCENARIO, { breath: 3 }), '"breath"'],
  ["train", () => train({ days: ["no-such-preset"], out: getTempPath("model"), step: 1 }), '"step"'],
  ["serve", () => serve({ state: getTempPath("state"), port: 0, policy: "wspt" }), '"policy"'],
  ["importMachines", () => importMachines({ jobs: getTempPath("jobs.csv"), timezone: "UTC" }), '"timezone"'],
  ["importRouting", () => importRouting({ orders: getTempPath("orders.csv"), vehicle: "v.csv" }), '"vehicle"'],
])("%s rejects an unknown option", (_, callEntryPoint, message) =>
  expect(callEntryPoint()).rejects.toThrow(`unknown option ${message}`),
);

test.each([["simulate"], ["solve"], ["compare", "--policies", "wspt,lookahead"], ["stress", "--no-search"]])(
  "%s rejects a model that is missing, or that no policy would load",
  (command, ...args) => {
    const runWithModel = (model) => runCli(command, getTempPath("scenario.json", SCENARIO), ...args, "--model", model);
    expect(runWithModel(getTempPath("missing.safetensors"))).toMatchObject({
      status: 2,
      stderr: expect.stringContaining("no such file"),
    });
    expect(runWithModel(getModelPath("machines"))).toMatchObject({
      status: 2,
      stderr: expect.stringContaining("would not be used by"),
    });
  },
);

test("a model is accepted if one of several policies loads it, and one of the wrong kind is rejected before any run", () => {
  const runWithModel = (model) =>
    runCli(
      "simulate",
      getTempPath("scenario.json", SCENARIO),
      "--policy",
      "wspt,qnet",
      "--json",
      "--model",
      getModelPath(model),
    );
  expect(runWithModel("machines").json()).toHaveLength(2);
  expect(runWithModel("routing")).toMatchObject({
    status: 2,
    stdout: "",
    stderr: expect.stringContaining('is a network for "routing"'),
  });
});

test("the library rejects a model that its policy would not load", async () => {
  await expect(simulate(generate("cvrp-5"), { model: getModelPath("routing") })).rejects.toThrow(
    "would not be used by lookahead",
  );
  await expect(solve(generate("cvrp-5"), { model: getModelPath("cvrp") })).rejects.toThrow(
    "would not be used by search",
  );
});
