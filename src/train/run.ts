import { setImmediate } from "node:timers/promises";
import { type AnyDomain, DOMAINS } from "../agents/domains.js";
import { getBundledModelPath } from "../agents/evaluator.js";
import { InputError } from "../core/errors.js";
import { range, sum } from "../core/lists.js";
import { Random } from "../core/random.js";
import { validateInput } from "../core/validation.js";
import { startBackend } from "../nn/backend.js";
import { type Model, readModel, saveModel } from "../nn/model-file.js";
import { getQNetworkSlots } from "../nn/q-architecture.js";
import { initializeWeights } from "../nn/slots.js";
import { RunFiles } from "./checkpoint.js";
import { runOptionsSchema, type TrainingConfig, trainingConfigSchema } from "./config.js";
import { ScenarioDataset } from "./dataset.js";
import { runGeneration, SCENARIOS_PER_GENERATION } from "./fit-rule.js";
import { Learner } from "./learner.js";
import { TRAIN_DEFAULTS, type TrainOptions, type TrainResult } from "./options.js";
import { createScenarioPool, type ScenarioPool, sumCostsBySource } from "./scenario-pool.js";
import { createTrainingState, type TrainingState } from "./state-format.js";
import type { ScenarioCosts } from "./worker.js";

const SCENARIOS_PER_ROUND = 64;
const EVALUATION_COUNT = 16;
const MIN_EVALUATION_INTERVAL = 250;
/** Held-out costs are ratios to the plain rule's. A network usually reaches about 1 within a few dozen steps. */
const COST_LIMIT = { cost: 2, description: "twice the plain rule's" };

/** Trains the model of `qnet` and `solo`, or resumes an unfinished run. */
export async function runTraining(options: TrainOptions): Promise<TrainResult> {
  const config = validateInput(trainingConfigSchema, options, "options");
  const {
    out: outputPath,
    force,
    backend: backendName,
    threads: threadCount,
  } = validateInput(runOptionsSchema, options, "options");
  const dataset = await ScenarioDataset.open(config);
  const domain = DOMAINS[dataset.kind];
  const files = new RunFiles<Model>(outputPath, config, getInitialModelPath(config, domain) !== undefined, {
    save: saveModel,
    read: (path) => readModel(path, domain),
  });
  const checkpoint = await files.open(force);
  const model = checkpoint?.model ?? (await createInitialModel(config, domain));
  const learner = new Learner(await startBackend(backendName), model, config);
  const state = checkpoint?.trainingState ?? createTrainingState();
  if (checkpoint) learner.optimizer.restoreState(state.step, checkpoint.getTensorValues);

  const pool = createScenarioPool(config, threadCount);
  try {
    return await new TrainingRun(
      config,
      dataset,
      files,
      pool,
      learner,
      model,
      state,
      options.onProgress,
    ).trainToCompletion(checkpoint !== undefined);
  } finally {
    learner.dispose();
    await pool.close();
  }
}

/** Returns the path of the model that training starts from, or undefined for random weights. */
function getInitialModelPath({ model, history, fromScratch }: TrainingConfig, domain: AnyDomain): string | undefined {
  if (model !== undefined && fromScratch) throw new InputError("give either --model or --from-scratch");
  return model ?? (history === undefined || fromScratch ? undefined : getBundledModelPath(domain.kind));
}

async function createInitialModel(config: TrainingConfig, domain: AnyDomain): Promise<Model> {
  const { seed, width, passes, dueling } = config;
  const path = getInitialModelPath(config, domain);
  if (path !== undefined) {
    const { model } = await readModel(path, domain);
    const { width, passCount, isDueling } = model.architecture;
    const modelOptions = { width, passes: passCount, dueling: isDueling };
    const mismatchedKey = (["width", "passes", "dueling"] as const).find(
      (name) => config[name] !== undefined && config[name] !== modelOptions[name],
    );
    if (mismatchedKey === undefined) return model;
    const [source, remedy] =
      config.model === undefined
        ? ["with --history, training starts from the bundled model", "give --from-scratch"]
        : [`training starts from ${path}`, "omit --model"];
    throw new InputError(
      `${source}, which has ${mismatchedKey} ${modelOptions[mismatchedKey]}, not ${config[mismatchedKey]}; omit that option, or ${remedy} to start from random weights`,
    );
  }
  const architecture = {
    layout: domain.encoder.layout,
    width: width ?? TRAIN_DEFAULTS.width,
    passCount: passes ?? TRAIN_DEFAULTS.passes,
    isDueling: dueling ?? true,
  };
  return {
    kind: domain.kind,
    architecture,
    weights: initializeWeights(getQNetworkSlots(architecture), new Random(seed, "weights")),
    ruleParameters: domain.ruleParameters,
  };
}

/**
 * Fits the rule, and then the network in rounds. While the learner trains on one round, the workers collect the next
 * with the current weights.
 */
class TrainingRun {
  /** The plain rule's costs on the held-out scenarios, which are the denominators of all relative costs. */
  private baselineCosts: ScenarioCosts[] = [];
  private loss = 0;

  constructor(
    private readonly config: TrainingConfig,
    private readonly dataset: ScenarioDataset,
    private readonly files: RunFiles<Model>,
    private readonly pool: ScenarioPool,
    private readonly learner: Learner,
    private model: Model,
    private readonly state: TrainingState,
    private readonly onProgress: TrainOptions["onProgress"],
  ) {}

  async trainToCompletion(isResumed: boolean): Promise<TrainResult> {
    const { pool, dataset, state, files } = this;
    await files.saveCheckpoint(this.model, state, this.learner.optimizer.getMomentTensors());
    this.baselineCosts = await pool.runTasks("evaluateRules", dataset.heldOutIndices, { candidates: [undefined] });
    const evaluate = async (model: Model) => (await this.evaluateModel(model)).heldOut;
    if (isResumed) await files.restoreBestCost(state, evaluate);
    if (state.curve.length === 0) await this.evaluateAndSave();
    await this.fitRule();
    await this.fitNetwork();
    const { heldOut: ruleCost } = this.computeRelativeCosts(
      await pool.runTasks("evaluateRules", dataset.heldOutIndices, { candidates: [this.model.ruleParameters] }),
    );
    return files.finish({ curve: state.curve, rule: ruleCost }, evaluate, COST_LIMIT);
  }

  private async evaluateModel(model: Model) {
    return this.computeRelativeCosts(await this.pool.runTasks("evaluateModel", this.dataset.heldOutIndices, { model }));
  }

  private takeScenarioIndices(count: number): number[] {
    return range(count).map(() => this.state.nextScenarioIndex++);
  }

  private async fitRule(): Promise<void> {
    const { state } = this;
    const { generations: generationCount, seed, steps: stepCount } = this.config;
    while (state.generation < generationCount) {
      const random = new Random(seed, `generation ${state.generation}`);
      const scenarioIndices = this.takeScenarioIndices(SCENARIOS_PER_GENERATION);
      const ruleParameters = await runGeneration(
        this.model.ruleParameters,
        this.pool,
        scenarioIndices,
        state.generation++ / generationCount,
        random,
      );
      this.model = { ...this.model, ruleParameters };
      if (stepCount === 0 && state.generation === generationCount) await this.evaluateAndSave();
      await this.files.saveCheckpoint(this.model, state, this.learner.optimizer.getMomentTensors());
      this.onProgress?.({ stage: "rule", done: state.generation, total: generationCount });
    }
  }

  private async fitNetwork(): Promise<void> {
    const { state, learner } = this;
    const { steps: stepCount, seed, batch: batchSize, reuse: reuseRatio } = this.config;
    const random = new Random(seed, `replay ${state.step}`);
    const evaluationInterval = Math.max(MIN_EVALUATION_INTERVAL, Math.ceil(stepCount / EVALUATION_COUNT));
    const startRound = () => {
      const pendingExamples = this.pool.runTasks("collectExamples", this.takeScenarioIndices(SCENARIOS_PER_ROUND), {
        model: this.model,
        progress: state.step / stepCount,
      });
      // Prevents an unhandled rejection; the error is thrown where the round is awaited.
      pendingExamples.catch(() => {});
      return pendingExamples;
    };
    for (let round = state.step < stepCount ? startRound() : undefined; round !== undefined;) {
      const examples = (await round).flat();
      if (examples.length === 0)
        throw new InputError("the training scenarios are too small: no decision has more than one action");
      for (const example of examples) learner.replayBuffer.add(example);
      state.exampleCount += examples.length;
      const lastStep = Math.min(stepCount, state.step + Math.ceil((reuseRatio * examples.length) / batchSize));
      round = lastStep < stepCount ? startRound() : undefined;
      while (state.step < lastStep) {
        const loss = await learner.step(random);
        this.loss += (loss - this.loss) / (this.loss === 0 ? 1 : 100);
        if (++state.step % evaluationInterval === 0 || state.step === stepCount) await this.evaluateAndSave();
        else this.onProgress?.({ stage: "network", done: state.step, total: stepCount });
        // Yields to the event loop, so that the pool can dispatch its next tasks.
        await setImmediate();
      }
    }
  }

  private async evaluateAndSave(): Promise<void> {
    const { state, files, model } = this;
    const { step, exampleCount, curve } = state;
    const point = {
      step,
      examples: exampleCount,
      loss: this.loss,
      ...(await this.evaluateModel(model)),
    };
    await files.recordEvaluation(model, point, curve);
    await files.saveCheckpoint(model, state, this.learner.optimizer.getMomentTensors());
    this.onProgress?.({ stage: "network", done: step, total: this.config.steps, point, modelPath: files.modelPath });
  }

  private computeRelativeCosts(costs: readonly ScenarioCosts[]) {
    const baselineTotals = sumCostsBySource(this.baselineCosts, 0);
    const rows = [...sumCostsBySource(costs, 0)].map(([source, { total, share }]) => {
      const baselineTotal = baselineTotals.get(source)?.total as number;
      // If the plain rule's total is 0, the ratio is undefined, so any positive cost counts as above 1.
      return { source, share, ratio: baselineTotal > 0 ? total / baselineTotal : 1 + total };
    });
    return {
      heldOut: sum(rows, ({ share, ratio }) => share * ratio),
      bySource: Object.fromEntries(rows.map(({ source, ratio }) => [source, ratio])),
    };
  }
}
