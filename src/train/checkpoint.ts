import { createHash } from "node:crypto";
import { existsSync, statSync } from "node:fs";
import { rm } from "node:fs/promises";
import { extname, parse } from "node:path";
import { formatDecimal, InputError } from "../core/errors.js";
import { readBytes, replaceFile } from "../core/files.js";
import { checkNoOverwrite } from "../core/overwrite-guard.js";
import { isFilePath } from "../formats/read-scenarios.js";
import type { WeightFile } from "../nn/safetensors.js";
import { TrainingError } from "./errors.js";
import type { CurvePoint, TrainResult } from "./options.js";
import { parseTrainingState, serializeTrainingState, type TrainingState } from "./state-format.js";

/** Saves and reads the models of one type. */
export interface ModelStore<Model> {
  /** @param templatePath the file whose permissions are copied to a new file. */
  save(path: string, model: Model, extras: Partial<WeightFile>, templatePath: string): Promise<void>;
  /** @throws InputError unless the file holds a model that can be evaluated on this run's held-out scenarios. */
  read(path: string): Promise<{ model: Model; file: WeightFile }>;
}

interface FileConfig {
  readonly days: readonly string[];
  readonly history?: string;
  readonly model?: string;
  readonly steps: number;
}

/** Returns the cost of `model` on this run's held-out scenarios. */
type Evaluate<Model> = (model: Model) => Promise<number>;

/** The held-out cost above which training has failed, and its description for a message. */
interface CostLimit {
  readonly cost: number;
  readonly description: string;
}

/** Returns the path of each file that a run with `outputPath` may write. */
export function getRunPaths(outputPath: string) {
  const extension = extname(outputPath);
  const stem = outputPath.slice(0, outputPath.length - extension.length);
  return {
    out: outputPath,
    curve: `${stem}.curve.jsonl`,
    candidate: `${stem}.candidate${extension}`,
    candidateCurve: `${stem}.candidate.curve.jsonl`,
    checkpoint: `${outputPath}.checkpoint`,
    labels: `${outputPath}.labels`,
  };
}

/** Returns the SHA-256 of each scenario or history file, by path. */
async function hashInputs({ days, history }: FileConfig): Promise<Record<string, string>> {
  const hashesByPath: Record<string, string> = {};
  for (const path of [...days.filter(isFilePath), ...(history === undefined ? [] : [history])])
    hashesByPath[path] = createHash("sha256")
      .update(await readBytes(path))
      .digest("hex");
  return hashesByPath;
}

/**
 * The files of one run: the best model, the learning curve, and a checkpoint that is deleted when the run finishes.
 * If `out` exists when a run starts, its model and curve go to the candidate paths, and replace `out` only in `finish`.
 */
export class RunFiles<Model> {
  readonly paths: ReturnType<typeof getRunPaths>;
  private inputHashes: Record<string, string> = {};
  private writesCandidate = false;
  /** The held-out cost of the model at `modelPath`. */
  private bestCost = Infinity;

  /** @param isWarmStart whether the weights at step 0 are trained already. */
  constructor(
    outputPath: string,
    private readonly config: FileConfig,
    private readonly isWarmStart: boolean,
    private readonly store: ModelStore<Model>,
  ) {
    this.paths = getRunPaths(outputPath);
  }

  /** The path of this run's best model so far. */
  get modelPath(): string {
    return this.writesCandidate ? this.paths.candidate : this.paths.out;
  }

  /**
   * Validates the paths, and returns the checkpoint of an unfinished run, or undefined if the run starts at step 0.
   * @throws InputError if continuing would overwrite an input or the output of another run.
   */
  async open(force: boolean) {
    const { paths, config } = this;
    await checkNoOverwrite(Object.values(paths), [...config.days, config.history, config.model]);
    const outputStats = statSync(paths.out, { throwIfNoEntry: false });
    if (outputStats?.isFile() === false)
      throw new InputError("must be a regular file, since training reads it", paths.out);
    this.inputHashes = await hashInputs(config);
    if (!force && existsSync(paths.checkpoint)) return this.readCheckpoint();
    if (!force && outputStats !== undefined)
      throw new InputError("exists already; give --force to replace it", paths.out);
    this.writesCandidate = outputStats !== undefined;
    return undefined;
  }

  private async readCheckpoint() {
    const { checkpoint } = this.paths;
    const { model, file } = await this.store.read(checkpoint);
    const storedConfig = JSON.parse(file.metadata.training) as Record<string, unknown>;
    const currentConfig: Record<string, unknown> = { ...this.config };
    const changedKeys = Object.keys({ ...storedConfig, ...currentConfig }).filter(
      (key) => JSON.stringify(storedConfig[key]) !== JSON.stringify(currentConfig[key]),
    );
    if (changedKeys.length > 0) {
      const settings = changedKeys.map((key) => `${key} ${JSON.stringify(storedConfig[key] ?? null)}`).join(", ");
      throw new InputError(
        `belongs to an unfinished run with ${settings}; give the same settings to resume it, or --force to restart`,
        checkpoint,
      );
    }
    const storedHashes = JSON.parse(file.metadata.inputHashes ?? "{}") as Record<string, string>;
    const changedPath = Object.keys(storedHashes).find((path) => storedHashes[path] !== this.inputHashes[path]);
    if (changedPath !== undefined)
      throw new InputError(
        `belongs to an unfinished run, but ${changedPath} has changed, which changes the held-out scenarios; restore that file to resume, or give --force to restart`,
        checkpoint,
      );
    this.writesCandidate = file.metadata.writesCandidate === "true";
    return {
      model,
      trainingState: parseTrainingState(file.metadata.standing),
      getTensorValues: (name: string) => file.tensors.get(name)?.values ?? [],
      /** False if the scenarios come from files and the checkpoint has no hashes, as in release 0.2.0. */
      hasVerifiedInputs: Object.keys(this.inputHashes).every((path) => path in storedHashes),
    };
  }

  /**
   * Evaluates the best model of a resumed run again, since its stored cost may be from other scenarios or another
   * release.
   */
  async restoreBestCost({ curve }: TrainingState, evaluate: Evaluate<Model>): Promise<void> {
    // A candidate that this run has not written yet is left over from an earlier run.
    const isStale = this.writesCandidate && !curve.some((point) => this.isEligible(point));
    if (!isStale && existsSync(this.modelPath))
      this.bestCost = await evaluate((await this.store.read(this.modelPath)).model);
  }

  /** @param valuesByName the other tensors that resuming needs, such as the optimiser's moments. */
  saveCheckpoint(model: Model, state: TrainingState, valuesByName: Record<string, Float32Array>): Promise<void> {
    const metadata = {
      training: JSON.stringify(this.config),
      standing: serializeTrainingState(state),
      inputHashes: JSON.stringify(this.inputHashes),
      writesCandidate: String(this.writesCandidate),
    };
    const tensors = Object.entries(valuesByName).map(
      ([name, values]) => [name, { shape: [values.length], values }] as const,
    );
    return this.store.save(this.paths.checkpoint, model, { metadata, tensors: new Map(tensors) }, this.paths.out);
  }

  /** Appends `point` to `curve` and saves the curve, and `model` too if it is the best so far. */
  async recordEvaluation(model: Model, point: CurvePoint, curve: CurvePoint[]): Promise<void> {
    if (this.isEligible(point) && point.heldOut < this.bestCost) {
      await this.saveBest(model, point);
      this.bestCost = point.heldOut;
    }
    curve.push(point);
    const curvePath = this.writesCandidate ? this.paths.candidateCurve : this.paths.curve;
    await replaceFile(curvePath, curve.map((curvePoint) => `${JSON.stringify(curvePoint)}\n`).join(""), this.paths.out);
  }

  /**
   * Moves a candidate to `out` if it is trained and no worse than the model there, and deletes the checkpoint.
   * @throws TrainingError if the best model exceeds `limit`, or does not replace `out`.
   */
  async finish(summary: Omit<TrainResult, "best">, evaluate: Evaluate<Model>, limit: CostLimit): Promise<TrainResult> {
    const { paths, bestCost, writesCandidate } = this;
    const result = { ...summary, best: bestCost };
    const cause = await this.findRejectionCause(evaluate, limit);
    const promotesCandidate = writesCandidate && cause === undefined;
    if (promotesCandidate) {
      await replaceFile(paths.out, await readBytes(paths.candidate));
      await replaceFile(paths.curve, await readBytes(paths.candidateCurve), paths.out);
    }
    await this.deleteCheckpoint();
    if (promotesCandidate) for (const path of [paths.candidate, paths.candidateCurve]) await rm(path);
    if (cause === undefined) return result;
    const lines = [
      `${paths.out}: ${writesCandidate ? "was not replaced" : "training failed"}: ${cause}`,
      ...(bestCost < Infinity ? [`The new model is in ${this.modelPath}.`] : []),
    ];
    throw new TrainingError(lines.join("\n"), result);
  }

  async deleteCheckpoint(): Promise<void> {
    for (const path of [this.paths.checkpoint, this.paths.labels]) await rm(path, { force: true });
  }

  private async findRejectionCause(evaluate: Evaluate<Model>, limit: CostLimit) {
    const { bestCost } = this;
    if (bestCost === Infinity) return "no trained model had a finite held-out cost; try a lower --rate";
    if (this.config.steps === 0 && !this.isWarmStart)
      return this.writesCandidate ? "with --steps 0 the new network is untrained" : undefined;
    if (bestCost > limit.cost)
      return `the best held-out cost, ${formatDecimal(bestCost)}, is above ${limit.description}; try more --steps or a lower --rate`;
    if (!this.writesCandidate) return undefined;
    const existingFile = await this.store
      .read(this.paths.out)
      .catch((error) => (error instanceof InputError ? undefined : Promise.reject(error)));
    const existingCost = existingFile === undefined ? Infinity : await evaluate(existingFile.model);
    return bestCost > existingCost
      ? `its model costs ${formatDecimal(existingCost)} on this run's held-out scenarios, and the new model ${formatDecimal(bestCost)}`
      : undefined;
  }

  /**
   * Returns whether the model at a curve point may be saved. Random initial weights may be only if `config.steps` is 0.
   */
  private isEligible({ step }: CurvePoint): boolean {
    return step > 0 || this.isWarmStart || this.config.steps === 0;
  }

  /** Saves `model` as the best. Its metadata has file names without directories, since model files may be shared. */
  private saveBest(model: Model, { step, heldOut }: CurvePoint): Promise<void> {
    const { days, history, model: initialModelPath } = this.config;
    const getFileName = (path?: string) => path && parse(path).base;
    const trainingMetadata = {
      ...this.config,
      days: days.map(getFileName),
      history: getFileName(history),
      model: getFileName(initialModelPath),
      step,
      heldOut,
    };
    return this.store.save(
      this.modelPath,
      model,
      { metadata: { training: JSON.stringify(trainingMetadata) } },
      this.paths.out,
    );
  }
}
