import { z } from "zod";
import { DOMAINS } from "../agents/domains.js";
import { type ActionDescription, EXTRA_ACTION_COUNT } from "../core/decision-process.js";
import { InputError, quoteValue } from "../core/errors.js";
import { range } from "../core/lists.js";
import { type OptionKeys, rejectUnknownOptions } from "../core/options.js";
import { validateInput } from "../core/validation.js";
import { checkHistory, toHistoryDocuments } from "../formats/history.js";
import { type FeatureLayout, type GraphParts, unpackGraph } from "../graph/graph.js";
import { parseOnlineScenario, type Result, type ScenarioInput } from "../problems/scenario.js";
import type { SimulateOptions } from "./simulate.js";
import { type EpisodeInput, SteppedEpisode } from "./stepped-episode.js";

const optionsSchema = z.object({ breadth: z.int().min(1).max(1000).default(32) });

/** Options of `Environment`. */
export interface EnvironmentOptions extends Pick<SimulateOptions, "history"> {
  /** Maximum number of job-machine pairs, or of orders, among the actions of a step. 32 by default. */
  readonly breadth?: number;
}

const OPTION_KEYS: OptionKeys<EnvironmentOptions> = { breadth: true, history: true };

/** The state of an `Environment` at one decision. */
export interface Observation {
  /** Current time, in the scenario's unit. */
  readonly now: number;
  /** The legal actions by index, sorted by a dispatching rule with its best first. Empty at the end of the episode. */
  readonly actions: readonly ActionDescription[];
  /** Whether each action is legal. Its length is always the environment's `actionCount`. */
  readonly mask: readonly boolean[];
  /** The state encoded as the input of SOLO's network. Undefined at the end of the episode. */
  readonly graph: GraphParts | undefined;
}

/** The result of `Environment.reset` or `Environment.step`. */
export interface Step {
  /** The state at the next decision. */
  readonly observation: Observation;
  /**
   * The negated cost since the previous step. An episode's rewards sum to the negated total of its cost and a penalty
   * for unserved work, which ranks by weight and then by count.
   */
  readonly reward: number;
  /** Whether the episode has ended. */
  readonly done: boolean;
  /** The result of the run. Defined once `done` is true. */
  readonly result: Result | undefined;
}

/**
 * A reinforcement learning environment for a scenario. It runs the simulator, so observations have only released work.
 */
export class Environment {
  /** The size of the action space. */
  readonly actionCount: number;
  /** The layout of the features in `Observation.graph`. */
  readonly layout: FeatureLayout;
  private readonly input: EpisodeInput;
  private readonly breadth: number;
  private steppedEpisode: SteppedEpisode | undefined;
  private actionHistory: number[] = [];
  private chargedCost = 0;

  /** @throws InputError for an invalid scenario or option. */
  constructor(scenario: ScenarioInput, options: EnvironmentOptions = {}) {
    rejectUnknownOptions(options, OPTION_KEYS);
    const parsedScenario = parseOnlineScenario(scenario);
    this.input = {
      scenario: parsedScenario,
      history: checkHistory(toHistoryDocuments(options.history), parsedScenario),
    };
    this.breadth = validateInput(optionsSchema, options, "options").breadth;
    this.actionCount = this.breadth + EXTRA_ACTION_COUNT;
    this.layout = DOMAINS[parsedScenario.kind].encoder.layout;
  }

  /** Starts a new episode and runs to its first decision. If it has none, the returned step is `done`. */
  async reset(): Promise<Step> {
    this.steppedEpisode = await SteppedEpisode.start(this.input, {
      ruleParameters: DOMAINS[this.input.scenario.kind].ruleParameters,
      breadth: this.breadth,
    });
    this.actionHistory = [];
    this.chargedCost = 0;
    return this.createStep(this.steppedEpisode);
  }

  /**
   * Applies `action`, an index into `Observation.actions`, and runs to the next decision or the end of the episode.
   * @throws InputError if `action` is not legal, or no episode is in progress.
   */
  async step(action: number): Promise<Step> {
    const { steppedEpisode } = this;
    if (steppedEpisode === undefined || steppedEpisode.isDone)
      throw new InputError("no episode is in progress; reset the environment first");
    const { actionCount } = steppedEpisode.decisionProcess;
    if (!Number.isInteger(action) || action < 0 || action >= actionCount)
      throw new InputError(`action ${quoteValue(action)} is invalid; expected an integer from 0 to ${actionCount - 1}`);
    this.actionHistory.push(action);
    await steppedEpisode.step(action);
    return this.createStep(steppedEpisode);
  }

  /**
   * Returns an independent environment in the same state. It replays the episode so far, at some microseconds per step.
   */
  async copy(): Promise<Environment> {
    const copy: Environment = Object.assign(Object.create(Environment.prototype), this);
    if (this.steppedEpisode === undefined) return copy;
    await copy.reset();
    for (const action of this.actionHistory) await copy.steppedEpisode?.step(action);
    return Object.assign(copy, { actionHistory: this.actionHistory.slice(), chargedCost: this.chargedCost });
  }

  private createStep({ decisionProcess, isDone, result, cost, now }: SteppedEpisode): Step {
    const legalActionCount = isDone ? 0 : decisionProcess.actionCount;
    // The cost incurred before the first decision is charged to the first step.
    const reward = this.actionHistory.length === 0 && !isDone ? 0 : this.chargedCost - cost;
    this.chargedCost -= reward;
    const graph = isDone
      ? undefined
      : unpackGraph(DOMAINS[this.input.scenario.kind].encoder.encode(decisionProcess), this.layout);
    const mask = range(this.actionCount).map((action) => action < legalActionCount);
    return {
      observation: {
        now,
        actions: range(legalActionCount).map((action) => decisionProcess.describeAction(action)),
        mask,
        graph,
      },
      reward,
      done: isDone,
      result,
    };
  }
}
