import { createStepwisePolicy } from "../agents/solo.js";
import { type AnyDecisionProcess, NO_FORECAST, type ProcessOptions } from "../core/decision-process.js";
import { getWeightFactor } from "../core/unserved-penalty.js";
import type { Result, Scenario, WorkEntry } from "../problems/scenario.js";
import { Episode } from "./episode.js";
import { runWithAgent } from "./simulate.js";

/** A scenario, with the history days for its forecast. */
export interface EpisodeInput {
  readonly scenario: Scenario;
  readonly history: readonly (readonly WorkEntry[])[];
}

/** A simulation that pauses at each decision until `step` supplies an action. Used by training and `Environment`. */
export class SteppedEpisode {
  /** The process at the current decision. It contains only released work. */
  readonly decisionProcess: AnyDecisionProcess;
  /** Defined once the episode has ended. */
  result: Result | undefined;
  /** The cost so far. At the end it is `result.cost` plus the penalty for unserved work. */
  cost = 0;
  private readonly episode: Episode;
  private submitAction: (action: number) => void = () => {};
  private pauseResolvers = { resolve() {}, reject(_: unknown) {} };

  private constructor(scenario: Scenario, options: ProcessOptions) {
    this.episode = new Episode(scenario);
    this.decisionProcess = this.episode.domain.createProcess(this.episode.state, options);
  }

  /** Creates an episode and runs it to its first decision. */
  static async start({ scenario, history }: EpisodeInput, options: ProcessOptions): Promise<SteppedEpisode> {
    const steppedEpisode = new SteppedEpisode(scenario, options);
    await steppedEpisode.runUntilPause(() =>
      steppedEpisode.run(history).then(
        () => steppedEpisode.pauseResolvers.resolve(),
        (error) => steppedEpisode.pauseResolvers.reject(error),
      ),
    );
    return steppedEpisode;
  }

  get now(): number {
    return this.episode.state.now;
  }

  get isDone(): boolean {
    return this.result !== undefined;
  }

  /** Applies an action of `decisionProcess`, and runs to the next decision or to the end. */
  step(action: number): Promise<void> {
    return this.runUntilPause(() => this.submitAction(action));
  }

  private runUntilPause(resume: () => void): Promise<void> {
    return new Promise((resolve, reject) => {
      this.pauseResolvers = { resolve, reject };
      resume();
    });
  }

  private async run(history: EpisodeInput["history"]): Promise<void> {
    const { episode, decisionProcess } = this;
    const policy = createStepwisePolicy(episode.domain, decisionProcess, () => {
      this.cost = decisionProcess.cost;
      this.pauseResolvers.resolve();
      return new Promise((resolve) => {
        this.submitAction = resolve;
      });
    });
    const timing = await runWithAgent(episode, { policy }, { seed: 0, work: 0 }, history);
    this.result = await episode.createResult("own", 0, timing);
    this.cost = this.result.cost + this.getUnservedPenalty(this.result);
  }

  /** Scales the penalty by all the scenario's work, so that the scale is independent of the actions taken. */
  private getUnservedPenalty({ metrics }: Result): number {
    if (metrics.unserved === 0) return 0;
    const { domain, state } = this.episode;
    const workItems = this.episode.getAllWorkItems();
    const decisionProcess = domain.createProcess(state);
    for (const workItem of workItems) decisionProcess.state.arrive(workItem);
    decisionProcess.load(decisionProcess.state.copy(), NO_FORECAST);
    return decisionProcess.penalty * (metrics.unserved + getWeightFactor(workItems) * metrics.unservedWeight);
  }
}
