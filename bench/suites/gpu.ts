import { mean, range } from "../../src/core/lists.js";
import { generate, type SolveOptions, solveBatch } from "../../src/index.js";
import { startBackend } from "../../src/nn/backend.js";
import type { TensorStore } from "../../src/nn/webgpu/tensor-store.js";
import { NetworkSet } from "../../src/planners/neural/models.js";
import { runPeerScript } from "../subprocesses.js";
import { getVerifiedCost, type Suite } from "../suite.js";

/** The greedy rollout, and 100 starts in each of 8 augmentations. */
const POMO_OPTIONS: SolveOptions = { planner: "attention", decode: "pomo", work: 801, threads: 1 };
const CPU_INSTANCE_COUNT = 16;

/**
 * Times POMO on a batch of CVRP100 on a GPU, beside one core and PyTorch on that GPU. Sortie's times are of whole calls,
 * from the scenarios to the results. `SORTIE_BENCH_PYTHON` can name a Python whose PyTorch has CUDA.
 */
export const gpu: Suite = async (isQuick) => {
  const instanceCount = isQuick ? CPU_INSTANCE_COUNT : 256;
  const scenarios = range(instanceCount).map((index) => generate("cvrp-100", 17, index));
  const { counts } = ((await startBackend("webgpu")).deviceStore as TensorStore).device;
  const measureBatch = async (count: number, backend: SolveOptions["backend"]) => {
    const [startMs, { readBacks, dispatches }] = [performance.now(), { ...counts }];
    const results = await solveBatch(scenarios.slice(0, count), { ...POMO_OPTIONS, backend });
    return {
      seconds: (performance.now() - startMs) / 1000,
      readBackCount: counts.readBacks - readBacks,
      dispatchCount: counts.dispatches - dispatches,
      costs: results.map((result, index) => getVerifiedCost(scenarios[index], result)),
    };
  };
  const measureMedian = async (...args: Parameters<typeof measureBatch>) => {
    const runs = [await measureBatch(...args), await measureBatch(...args), await measureBatch(...args)];
    return runs.sort((first, second) => first.seconds - second.seconds)[1];
  };

  const coldRun = await measureBatch(1, "webgpu");
  const singleRun = await measureMedian(1, "webgpu");
  const batchRun = await measureMedian(instanceCount, "webgpu");
  const cpuRun = await measureMedian(CPU_INSTANCE_COUNT, "wasm");
  const { architecture } = (await NetworkSet.load(["cvrp"], {})).get("cvrp");
  const peer = JSON.parse(await runPeerScript("pomo_gpu.py", JSON.stringify({ ...architecture, instanceCount })));
  const [gpuRate, cpuRate] = [instanceCount / batchRun.seconds, CPU_INSTANCE_COUNT / cpuRun.seconds];
  const equalCostShare = mean(
    range(CPU_INSTANCE_COUNT),
    (index) => +(Math.abs(batchRun.costs[index] - cpuRun.costs[index]) < 1e-9),
  );
  return [
    { name: "one CVRP100, with shader compilation, s", value: coldRun.seconds },
    { name: "one CVRP100, s", value: singleRun.seconds },
    { name: `${instanceCount} CVRP100, s`, value: batchRun.seconds },
    { name: "read-backs for that batch", value: batchRun.readBackCount, maxValue: 2 },
    { name: "dispatches for that batch", value: batchRun.dispatchCount },
    { name: "share of instances with the cost that wasm finds", value: equalCostShare },
    { name: "wasm on one core, instances a second", value: cpuRate },
    { name: "speedup over one core", value: gpuRate / cpuRate, minValue: 100 },
    { name: `PyTorch on ${peer.device}, s`, value: peer.medianSeconds },
    { name: "speedup over PyTorch", value: peer.medianSeconds / batchRun.seconds, minValue: 2 },
  ];
};
