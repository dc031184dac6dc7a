import type { AnyDomain, AnyPolicy } from "../agents/domains.js";
import { createAgent } from "../agents/policies.js";
import { Budget } from "../core/budget.js";
import { type AnyDecisionProcess, DEFAULT_BREADTH, type RuleParameters } from "../core/decision-process.js";
import { argmin, mean, range } from "../core/lists.js";
import type { Random } from "../core/random.js";
import type { Graph } from "../graph/graph.js";
import { type Heuristic, WORK_UNITS_PER_EVALUATION } from "../planners/mcts/contracts.js";
import { Mcts } from "../planners/mcts/mcts.js";
import { getWorkEntries, type Scenario } from "../problems/scenario.js";
import { Episode } from "../sim/episode.js";
import { planInHindsight } from "../sim/hindsight.js";
import { runWithAgent } from "../sim/simulate.js";
import { type EpisodeInput, SteppedEpisode } from "../sim/stepped-episode.js";
import type { Example } from "./examples.js";
import type { Teacher } from "./options.js";

export interface TeacherContext {
  readonly instance: EpisodeInput;
  readonly domain: AnyDomain;
  readonly ruleParameters: RuleParameters;
  /** Evaluates the network with its weights from the start of the round. */
  readonly heuristic: Heuristic;
  readonly random: Random;
  /** The completed fraction of the training steps. */
  readonly progress: number;
  readonly futureCount: number;
  readonly usesShaping: boolean;
}

/**
 * Most episodes evaluate only the network's top actions. With `FULL_BREADTH_PROBABILITY` an episode evaluates all, so
 * that an underrated action can be corrected.
 */
const TOP_ACTION_COUNT = 4;
const FULL_BREADTH_PROBABILITY = 0.25;
const EPSILON_SCHEDULE = { decayFraction: 0.3, finalEpsilon: 0.1 };
/** Search budgets in work units: per job or order of a hindsight plan, and per future of a lookahead decision. */
const HINDSIGHT_WORK_UNITS = 100;
const LOOKAHEAD_WORK_UNITS = 3000;

/**
 * Runs an episode under tree search with the current network, and returns the search's action costs at each decision.
 */
async function collectMctsExamples({
  instance,
  domain,
  ruleParameters,
  heuristic,
  random,
  futureCount,
}: TeacherContext): Promise<Example[]> {
  const episode = await SteppedEpisode.start(instance, { ruleParameters });
  const { decisionProcess } = episode;
  const topK = random.real() < FULL_BREADTH_PROBABILITY ? DEFAULT_BREADTH : TOP_ACTION_COUNT;
  const search = new Mcts(decisionProcess, { topK }, heuristic);
  const examples: Example[] = [];
  while (!episode.isDone) {
    const { forecast, state } = decisionProcess;
    const rolloutCount = forecast.expected(state.now, state.now + decisionProcess.getHorizon()) > 0 ? futureCount : 1;
    const workUnits = WORK_UNITS_PER_EVALUATION + rolloutCount * Math.min(topK + 1, decisionProcess.actionCount);
    const action = await search.selectAction(decisionProcess, Budget.fromLimit({ work: workUnits }), random);
    search.clearTree();
    const scale = decisionProcess.getCostScale();
    const costs = Float32Array.from(search.costs, (cost) => clampCost((cost - search.costs[action]) / scale));
    examples.push({ graph: domain.encoder.encode(decisionProcess), costs });
    await episode.step(action);
  }
  return examples;
}

/**
 * Clamps a normalised cost, since the penalty for an unserved order is far outside the range that the network must fit.
 */
const clampCost = (cost: number) => Math.max(-8, Math.min(8, cost));

/** Runs an episode under an epsilon-greedy policy on the network, and returns each step as a transition. */
async function collectDqnExamples({
  instance,
  domain,
  ruleParameters,
  heuristic,
  random,
  progress,
  futureCount,
  usesShaping,
}: TeacherContext): Promise<Example[]> {
  const episode = await SteppedEpisode.start(instance, { ruleParameters });
  const { decisionProcess } = episode;
  const epsilon = Math.max(EPSILON_SCHEDULE.finalEpsilon, 1 - progress / EPSILON_SCHEDULE.decayFraction);
  const encodeState = () => (episode.isDone ? undefined : domain.encoder.encode(decisionProcess));
  const examples: Example[] = [];
  for (let graph: Graph | undefined = encodeState(); graph !== undefined;) {
    const [values] = await heuristic([decisionProcess]);
    const action = random.real() < epsilon ? random.below(values.length) : argmin(values);
    const scale = decisionProcess.getCostScale();
    const costBefore = episode.cost;
    const shapedCost = usesShaping ? estimateAdvantage(decisionProcess, action, futureCount, random) : undefined;
    await episode.step(action);
    const nextGraph = encodeState();
    const cost = shapedCost === undefined ? (episode.cost - costBefore) / scale : clampCost(shapedCost / scale);
    examples.push({ graph, action, cost, nextGraph, scaleRatio: decisionProcess.getCostScale() / scale });
    graph = nextGraph;
  }
  return examples;
}

/**
 * Returns the cost of `action` minus that of the rule's action, with the rule completing both rollouts on the same
 * futures. This shapes costs by the rule's cost-to-go, since raw costs vary far more between states than between
 * actions.
 */
function estimateAdvantage(
  decisionProcess: AnyDecisionProcess,
  action: number,
  futureCount: number,
  random: Random,
): number {
  if (action === 0) return 0;
  const { forecast, state } = decisionProcess;
  const endTime = state.now + decisionProcess.getHorizon();
  const rollout = decisionProcess.createEmpty();
  return mean(range(forecast.expected(state.now, endTime) > 0 ? futureCount : 1), () => {
    const future = forecast.sample(state.now, endTime, random);
    const [actionCost, ruleCost] = [action, 0].map((firstAction) => {
      rollout.fork(decisionProcess, future);
      rollout.step(firstAction, true);
      return rollout.runToEnd();
    });
    return actionCost - ruleCost;
  });
}

/**
 * Runs `episode` under `policy`, and returns each of its answers as the sequence of expert actions that produces it.
 */
async function imitatePolicy(
  { instance, domain, ruleParameters, random }: TeacherContext,
  episode: Episode,
  policy: AnyPolicy,
  workUnits: number,
): Promise<Example[]> {
  const decisionProcess = domain.createProcess(episode.state, { ruleParameters });
  const examples: Example[] = [];
  const recordingPolicy: AnyPolicy = async (state, policyContext) => {
    const answer = await policy(state, policyContext);
    decisionProcess.load(state, policyContext.forecast);
    for (let stepCount = 0; decisionProcess.actionCount > 0; stepCount++) {
      const expertAction = decisionProcess.findMatchingAction(answer, stepCount);
      if (expertAction < 0) break;
      if (decisionProcess.actionCount > 1)
        examples.push({ graph: domain.encoder.encode(decisionProcess), expertAction });
      decisionProcess.step(expertAction);
    }
    return answer;
  };
  await runWithAgent(episode, { policy: recordingPolicy }, { seed: random.bits(), work: workUnits }, instance.history);
  return examples;
}

async function collectLookaheadExamples(context: TeacherContext): Promise<Example[]> {
  const episode = new Episode(context.instance.scenario);
  const { policy } = await createAgent("lookahead", episode.scenario, episode.state, { threads: 1 });
  return imitatePolicy(context, episode, policy, LOOKAHEAD_WORK_UNITS * context.futureCount);
}

async function collectHindsightExamples(context: TeacherContext): Promise<Example[]> {
  const { instance, random } = context;
  // Disruptions are removed, since a plan that anticipates them cannot be learned from the state that a policy
  // observes.
  const episode = new Episode({ ...instance.scenario, disruptions: [] });
  const budget = Budget.fromLimit({ work: HINDSIGHT_WORK_UNITS * getWorkEntries(instance.scenario).length });
  const { policy } = await planInHindsight(episode, { budget, random, threads: 1 });
  return imitatePolicy(context, episode, policy, 0);
}

/**
 * Returns the teachers for `scenario`, in rotation order. On machines, a hindsight plan adds information that the
 * rule's rollouts lack, unless setups must be reserved for future arrivals. Routing has too many equally good plans for
 * a hindsight plan's actions to be predictable from the state.
 */
export function getDefaultTeachers(scenario: Scenario): readonly Teacher[] {
  const shouldUseHindsight =
    scenario.kind === "machines" && (scenario.closes === 0 || scenario.objective !== "weighted-flow-time");
  return shouldUseHindsight ? ["hindsight", "mcts", "hindsight"] : ["mcts"];
}

export const TEACHERS_BY_NAME: Readonly<Record<Teacher, (context: TeacherContext) => Promise<Example[]>>> = {
  mcts: collectMctsExamples,
  dqn: collectDqnExamples,
  lookahead: collectLookaheadExamples,
  hindsight: collectHindsightExamples,
};
