import { InputError, quoteValue } from "../../core/errors.js";
import { mean, range } from "../../core/lists.js";
import { Random } from "../../core/random.js";
import { estimateMean } from "../../core/statistics.js";
import { validateInput } from "../../core/validation.js";
import { Adam } from "../../nn/adam.js";
import { type Backend, startBackend } from "../../nn/backend.js";
import type { BackendName } from "../../nn/backend-names.js";
import { Muon } from "../../nn/muon.js";
import { DESIGNS, type DesignName, getPlannerSlots, isKernelCompatible } from "../../nn/planning/architecture.js";
import { getCriticSlots } from "../../nn/planning/critic.js";
import { type PlannerModel, savePlannerModel } from "../../nn/planning/planner-file.js";
import { initializeWeights } from "../../nn/slots.js";
import { addInPlace } from "../../planners/neural/decoding/gradient.js";
import { LAYOUTS, readPlannerFile } from "../../planners/neural/models.js";
import { RunFiles } from "../checkpoint.js";
import { runOptionsSchema } from "../config.js";
import type { TrainOptions, TrainResult } from "../options.js";
import { createTrainingState, type TrainingState } from "../state-format.js";
import { WorkerPool } from "../worker-pool.js";
import { type PlannerTrainingConfig, plannerConfigSchema } from "./config.js";
import { Dataset } from "./dataset.js";
import { LabelCache } from "./label-cache.js";
import * as handlers from "./worker.js";

const INSTANCES_PER_TASK = 8;
const EVALUATION_COUNT = 16;
const MIN_EVALUATION_INTERVAL = 20;
const WARM_UP_STEPS = 50;
const LEARNING_RATES = { imitation: 0.003, pomo: 0.0006, rollout: 0.0006, critic: 0.0006 };
const CRITIC_LEARNING_RATE = 0.005;
/** A planner has no rule as its baseline, so training has failed if it ends this far above its initial held-out cost. */
const MAX_COST_RATIO = 1.2;
/**
 * The decay of the moving averages of the loss, which is the warm-up baseline of `rollout`, and of the batch
 * normalisation statistics.
 */
const MOVING_AVERAGE_DECAY = { loss: 0.8, statistics: 0.9 };

/** Trains the network of `options.planner`, or resumes an unfinished run. */
export async function trainPlanner(options: TrainOptions): Promise<TrainResult> {
  const config = validateInput(plannerConfigSchema, options, "options");
  const {
    out: outputPath,
    force,
    backend: backendName,
    threads: threadCount,
  } = validateInput(runOptionsSchema, options, "options");
  const dataset = await Dataset.open(config);
  const files = new RunFiles<PlannerModel>(outputPath, config, config.model !== undefined, {
    save: savePlannerModel,
    read: (path) => readCompatiblePlanner(dataset, path),
  });
  const checkpoint = await files.open(force);
  const model = checkpoint?.model ?? (await createInitialModel(config, dataset));
  const backend = await startBackend(backendName);
  // Other back ends use one thread: a GPU is a single device, and libtensorflow has its own thread pool.
  const pool = new WorkerPool(
    "#planner-training-worker",
    handlers,
    config,
    INSTANCES_PER_TASK,
    backendName === "wasm" ? threadCount : 1,
  );
  try {
    // A new run deletes any earlier checkpoint, since `LabelCache.open` discards the labels that belong to it.
    if (checkpoint === undefined) await files.deleteCheckpoint();
    const labels = await LabelCache.open(files.paths, checkpoint?.hasVerifiedInputs === true, (indices) =>
      pool.runTasks("computeLabels", indices, {}),
    );
    const state = checkpoint?.trainingState ?? createTrainingState();
    const run = new PlannerTrainingRun(config, dataset, files, pool, labels, backend, model, state);
    if (checkpoint) await run.resume(checkpoint.getTensorValues, checkpoint.hasVerifiedInputs);
    return await run.trainToCompletion(options.onProgress);
  } finally {
    await pool.close();
  }
}

async function readCompatiblePlanner({ problemType }: Dataset, path: string): ReturnType<typeof readPlannerFile> {
  const { model, file } = await readPlannerFile(path);
  if (model.problemType !== problemType)
    throw new InputError(`is a network for ${model.problemType}, but this run is for ${problemType}`, path);
  return { model, file };
}

async function createInitialModel(config: PlannerTrainingConfig, dataset: Dataset): Promise<PlannerModel> {
  const { problemType } = dataset;
  const { model: path, seed, width, heads, layers, hidden } = config;
  if (path !== undefined) {
    if ((config.design ?? width ?? heads ?? layers ?? hidden) !== undefined)
      throw new InputError("the initial model defines the architecture; omit design, width, heads, layers and hidden");
    return (await readCompatiblePlanner(dataset, path)).model;
  }
  const designs = Object.keys(LAYOUTS[problemType]) as DesignName[];
  const { design = designs[0] } = config;
  const layout = LAYOUTS[problemType][design];
  if (layout === undefined)
    throw new InputError(
      `the design ${quoteValue(design)} does not support ${problemType}; choose from ${designs.join(", ")}`,
    );
  const { sizes } = DESIGNS[design];
  const architecture = {
    design,
    layout,
    width: width ?? sizes.width,
    headCount: heads ?? sizes.headCount,
    layerCount: layers ?? sizes.layerCount,
    hiddenWidth: hidden ?? sizes.hiddenWidth,
  };
  if (!isKernelCompatible(architecture))
    throw new InputError(
      `heads must be a multiple of 4, and width a multiple of 4 times heads; got heads ${architecture.headCount} and width ${architecture.width}`,
    );
  return {
    problemType,
    architecture,
    weights: initializeWeights(getPlannerSlots(architecture), new Random(seed, "weights")),
  };
}

class PlannerTrainingRun {
  private readonly optimizer: Muon;
  private readonly criticOptimizer: Adam;
  private readonly frozenWeights: Float32Array;
  private loss = 0;

  constructor(
    private readonly config: PlannerTrainingConfig,
    private readonly dataset: Dataset,
    private readonly files: RunFiles<PlannerModel>,
    private readonly pool: WorkerPool<typeof handlers>,
    private readonly labels: LabelCache,
    private readonly backend: Backend,
    private readonly model: PlannerModel,
    private readonly state: TrainingState,
  ) {
    this.optimizer = new Muon(backend, getPlannerSlots(model.architecture), model.weights, Infinity);
    this.criticOptimizer = new Adam(
      initializeWeights(getCriticSlots(model.architecture.layout), new Random(config.seed, "critic")),
      0,
      Infinity,
    );
    this.frozenWeights = model.weights.slice();
  }

  async resume(getTensorValues: (name: string) => ArrayLike<number>, hasVerifiedInputs: boolean): Promise<void> {
    this.optimizer.restoreState(this.state.step, getTensorValues);
    this.criticOptimizer.restoreState(this.state.step, getTensorValues, "critic.adam");
    this.criticOptimizer.weights.set(getTensorValues("critic"));
    this.frozenWeights.set(getTensorValues("frozen"));
    await this.files.restoreBestCost(this.state, this.evaluateModel);
    if (!hasVerifiedInputs && this.state.frozenCosts !== undefined) {
      const costs = await this.evaluateHeldOut({ ...this.model, weights: this.frozenWeights });
      this.state.frozenCosts = costs.map(({ greedyCost }) => greedyCost);
    }
  }

  async trainToCompletion(onProgress: TrainOptions["onProgress"]): Promise<TrainResult> {
    const { state, files } = this;
    const { steps: stepCount } = this.config;
    const evaluationInterval = Math.max(MIN_EVALUATION_INTERVAL, Math.ceil(stepCount / EVALUATION_COUNT));
    const reportProgress = (isEvaluated: boolean) =>
      onProgress?.({
        stage: "network",
        done: state.step,
        total: stepCount,
        ...(isEvaluated && { point: state.curve.at(-1), modelPath: files.modelPath }),
      });
    if (state.curve.length === 0) await this.evaluateAndSave().then(() => reportProgress(true));
    while (state.step < stepCount) {
      await this.step();
      const isEvaluated = state.step % evaluationInterval === 0 || state.step === stepCount;
      if (isEvaluated) await this.evaluateAndSave();
      reportProgress(isEvaluated);
    }
    const { curve } = state;
    const description = `${MAX_COST_RATIO} times that of the initial weights`;
    return files.finish({ curve }, this.evaluateModel, { cost: MAX_COST_RATIO * curve[0].heldOut, description });
  }

  private async evaluateHeldOut(model: PlannerModel) {
    const indices = range(this.config.heldOutDays).map((index) => -1 - index);
    return this.pool.runTasks(
      "evaluateModel",
      indices,
      await this.createRequestBuilder(indices, this.dataset.problemType === "nlns", model),
    );
  }

  private readonly evaluateModel = async (model: PlannerModel) =>
    mean(await this.evaluateHeldOut(model), ({ bestCost }) => bestCost);

  private async createRequestBuilder(indices: readonly number[], needsLabels: boolean, model = this.model) {
    if (needsLabels) await this.labels.ensureLabels(indices);
    const { labels } = this;
    const backendName = this.backend.name as BackendName;
    return (taskIndices: readonly number[]) => ({
      model,
      backend: backendName,
      labels: taskIndices.map((datasetIndex) => labels.get(datasetIndex)),
    });
  }

  private async step(): Promise<void> {
    const { config, state, dataset } = this;
    const { method, batch: batchSize, steps: stepCount, rate: learningRate = LEARNING_RATES[method] } = config;
    const { step } = state;
    const indices = range(batchSize).map(
      (index) => (step * batchSize + index) % (dataset.needsLabels ? config.labels : Infinity),
    );
    const buildRequest = await this.createRequestBuilder(indices, dataset.needsLabels);
    const baseline = method !== "rollout" ? undefined : state.frozenCosts ? this.frozenWeights : state.meanLoss;
    const criticWeights = method === "critic" ? this.criticOptimizer.weights : undefined;
    const [totalResult, ...otherResults] = await this.pool.runTasks("computeGradients", indices, (taskIndices) => ({
      ...buildRequest(taskIndices),
      step,
      baseline,
      critic: criticWeights,
    }));
    for (const { gradient, criticGradient } of otherResults) {
      addInPlace(totalResult.gradient, gradient);
      if (criticGradient) addInPlace(totalResult.criticGradient as Float32Array, criticGradient);
    }
    await this.optimizer.applyGradient(
      totalResult.gradient,
      learningRate * Math.min((step + 1) / Math.min(WARM_UP_STEPS, stepCount / 5), 1, 1.5 * (1 - step / stepCount)),
    );
    if (totalResult.criticGradient) this.criticOptimizer.step(totalResult.criticGradient, CRITIC_LEARNING_RATE);
    const { weights, architecture } = this.model;
    for (const { name, from: offset } of totalResult.statistics.size > 0 ? getPlannerSlots(architecture) : [])
      for (const [index, value] of totalResult.statistics.get(name)?.entries() ?? [])
        weights[offset + index] += (1 - MOVING_AVERAGE_DECAY.statistics) * (value - weights[offset + index]);

    const loss = mean([totalResult, ...otherResults], (taskResult) => taskResult.loss);
    this.loss += (loss - this.loss) / (this.loss === 0 ? 1 : 50);
    state.meanLoss = MOVING_AVERAGE_DECAY.loss * (state.meanLoss ?? loss) + (1 - MOVING_AVERAGE_DECAY.loss) * loss;
    state.exampleCount += batchSize;
    state.step++;
  }

  private async evaluateAndSave(): Promise<void> {
    const { config, state, files, model, dataset, criticOptimizer, frozenWeights } = this;
    const { step, exampleCount, curve } = state;
    const costs = await this.evaluateHeldOut(model);
    const computeMeanCost = (instanceCosts: typeof costs) => mean(instanceCosts, ({ bestCost }) => bestCost);
    const costsBySource = Object.fromEntries(
      config.days.map((name, sourceIndex) => [
        name,
        computeMeanCost(costs.filter(({ datasetIndex }) => dataset.getSourceIndex(datasetIndex) === sourceIndex)),
      ]),
    );
    const point = {
      step,
      examples: exampleCount,
      loss: this.loss,
      heldOut: computeMeanCost(costs),
      bySource: costsBySource,
    };
    await files.recordEvaluation(model, point, curve);

    // The frozen baseline is replaced once a one-sided paired t-test at the 5% level shows that the network is better.
    const { frozenCosts } = state;
    const isBetter = frozenCosts
      ? (estimateMean(
          costs.map(({ greedyCost }, index) => greedyCost - frozenCosts[index]),
          0.9,
        ).high as number) < 0
      : step > 0;
    if (config.method === "rollout" && isBetter) {
      frozenWeights.set(model.weights);
      state.frozenCosts = costs.map(({ greedyCost }) => greedyCost);
    }
    await files.saveCheckpoint(model, state, {
      ...this.optimizer.getMomentTensors(),
      ...criticOptimizer.getMomentTensors("critic.adam"),
      critic: criticOptimizer.weights,
      frozen: this.frozenWeights,
    });
  }
}
