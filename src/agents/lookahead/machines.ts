import { Budget } from "../../core/budget.js";
import type { Answer, PolicyContext } from "../../core/contracts.js";
import { mean, range } from "../../core/lists.js";
import { Mcts } from "../../planners/mcts/mcts.js";
import {
  createMachinesProblem,
  type MachinesPlan,
  type MachinesProblem,
} from "../../planners/search/machines/problem.js";
import { machinesSearch } from "../../planners/search/methods.js";
import { getAvailableThreadCount } from "../../planners/search/threads.js";
import { MachinesDecisionProcess } from "../../problems/machines/process.js";
import type { MachinesRuleParameters } from "../../problems/machines/rollout-rule.js";
import type { Job } from "../../problems/machines/site.js";
import type { Assignment, MachinesState } from "../../problems/machines/state.js";
import type { MachinesPolicy } from "../domains.js";
import type { Evaluator } from "../evaluator.js";
import { createMachinesReoptPolicy, getSearchBudget } from "../reopt.js";
import { estimateWorkUnits, FuturePool, runSearchTasks, type SampledFuture, type SearchSettings } from "./futures.js";
import { type Candidate, MachineDecision } from "./machine-decision.js";

/** Cost per time unit of a machine that is busy beyond the horizon, as a fraction of the mean job weight. */
const TERMINAL_COST_WEIGHT = 0.8;
/** Work units per job of a future, summed over all searches of one decision. */
const WORK_UNITS_PER_JOB = 60;
/**
 * Rollouts decide for queues up to this length, or up to the machine count. Sequencing then matters less than keeping
 * suitable setups in reserve, which a plan with perfect information does not do.
 */
const MAX_ROLLOUT_QUEUE_LENGTH = 32;
/** Approximate cost of one rollout, in work units of the search. */
const WORK_UNITS_PER_ROLLOUT = 10;
const MIN_FUTURES = 4;
const MAX_FUTURES = 96;
const VOTING_SHARE = 0.35;
/** A candidate with at least this vote share is selected without evaluation. */
const CONSENSUS_THRESHOLD = 0.95;
const VOTING_COOLING_RANGE = [0.3, 1] as const;
const EVALUATION_COOLING_RANGE = [0.45, 1] as const;

/**
 * Returns a policy that plans the waiting jobs together with each of many sampled futures. The first moves of those
 * plans are the candidates. Sequential halving forces each candidate in the same futures, and selects the one with the
 * lowest mean cost.
 * @param evaluator if given, short queues are delegated to the tree search of `solo`.
 */
export function createMachinesLookaheadPolicy(
  initialState: MachinesState,
  maxThreads: number,
  evaluator?: Evaluator,
  horizon?: number,
): MachinesPolicy {
  const decisionProcess = new MachinesDecisionProcess(initialState.site, {
    ruleParameters: evaluator?.ruleParameters as MachinesRuleParameters | undefined,
  });
  const search = evaluator && new Mcts(decisionProcess, { horizon }, evaluator.heuristic);
  const futurePool = new FuturePool<Job, Job[][]>();
  let reoptPolicy: MachinesPolicy | undefined;

  /** Returns undefined to delegate to `reopt`, which plans the known work only. */
  const decideByLookahead = async (state: MachinesState, context: PolicyContext<Job>): Promise<Answer<Assignment>> => {
    const { now, waiting } = state;
    const { forecast, random } = context;
    const until = now + (horizon ?? decisionProcess.getHorizon());
    const expectedCount = forecast.expected(now, until);
    if (expectedCount === 0) return undefined;
    const budget = getSearchBudget(context.budget).share(1 / Math.sqrt(decisionProcess.estimateChoiceCount()));
    if (search !== undefined && waiting.length <= Math.max(MAX_ROLLOUT_QUEUE_LENGTH, state.machines.length)) {
      context.reportDelegate("solo");
      const rolloutBudget = new Budget(Math.ceil(budget.work / WORK_UNITS_PER_ROLLOUT), budget.deadlineMs);
      if (budget.counted) budget.spend(budget.work);
      const action =
        decisionProcess.actionCount === 1 ? 0 : await search.selectAction(decisionProcess, rolloutBudget, random);
      const job = decisionProcess.actionJobs[action];
      return job
        ? { job, machine: state.machines[decisionProcess.actionMachines[action]] }
        : { waitUntil: decisionProcess.waitUntil };
    }

    const threadCount = budget.counted ? maxThreads : await getAvailableThreadCount(maxThreads, context.budget);
    const affordableCount =
      estimateWorkUnits(budget, machinesSearch.workUnitsPerMs, threadCount) /
      (WORK_UNITS_PER_JOB * (waiting.length + expectedCount));
    if (affordableCount < MIN_FUTURES) return undefined;
    const futureCount = Math.min(MAX_FUTURES, Math.floor(affordableCount));
    const futures = futurePool.update(now, until, futureCount, context, ({ duration }) => duration < Infinity);
    const jobLists = futures.map(({ arrivals }) => [...waiting, ...arrivals]);
    const loadAfterHorizon =
      forecast.expected(until, until + 3 * decisionProcess.getTimeScale()) / 3 / state.machines.length;
    const terminalCost = {
      from: until,
      rate: TERMINAL_COST_WEIGHT * mean(jobLists.flat(), ({ weight }) => weight) * Math.min(1, loadAfterHorizon),
    };
    const votingSettings = {
      budget: budget.share(VOTING_SHARE),
      random,
      threads: threadCount,
      coolingRange: VOTING_COOLING_RANGE,
    };
    const plans = await planFutures(
      futures,
      jobLists,
      { ...createMachinesProblem(state, []), terminalCost },
      votingSettings,
    );

    const decision = new MachineDecision(state, context, decisionProcess.getTimeScale(), jobLists, plans);
    const candidates = decision.listCandidates();
    if (candidates.length === 0) return undefined;
    if (candidates[0].voteCount >= CONSENSUS_THRESHOLD * futureCount) candidates.length = 1;
    const evaluationSettings = { budget, random, threads: threadCount, coolingRange: EVALUATION_COOLING_RANGE };
    const { assignment } = await selectBestCandidate(
      candidates,
      decision,
      futureCount,
      terminalCost,
      decisionProcess,
      evaluationSettings,
    );
    return assignment ?? { waitUntil: decision.waitUntil };
  };

  return async (state, context) => {
    const expectsArrivals = context.forecast.expected(state.now, Infinity) > 0;
    if (expectsArrivals) decisionProcess.load(state, context.forecast);
    if (expectsArrivals && decisionProcess.actionCount === 0) return undefined;
    const answer = expectsArrivals ? await decideByLookahead(state, context) : undefined;
    // Discards the `reopt` policy after a lookahead decision, which invalidates its plan.
    reoptPolicy = answer === undefined ? (reoptPolicy ?? createMachinesReoptPolicy(maxThreads)) : undefined;
    if (reoptPolicy === undefined) return answer;
    context.reportDelegate("reopt");
    return reoptPolicy(state, context);
  };
}

/** Improves each future's plan, and stores it as that future's `lastPlan`. */
async function planFutures(
  futures: readonly SampledFuture<Job, Job[][]>[],
  jobLists: readonly Job[][],
  baseProblem: MachinesProblem,
  settings: SearchSettings,
): Promise<MachinesPlan[]> {
  const tasks = futures.map((future, index) => ({
    problem: { ...baseProblem, jobs: jobLists[index] },
    initialPlan: toInitialPlan(future, jobLists[index]),
  }));
  const plans = await runSearchTasks(machinesSearch, tasks, settings);
  for (const [index, { sequences }] of plans.entries())
    futures[index].lastPlan = sequences.map((sequence) => sequence.map((jobIndex) => jobLists[index][jobIndex]));
  return plans;
}

/**
 * Runs sequential halving on the first `futureCount` futures. `decisionProcess` supplies the penalty for unplaced jobs.
 */
async function selectBestCandidate(
  allCandidates: readonly Candidate[],
  decision: MachineDecision,
  futureCount: number,
  terminalCost: MachinesProblem["terminalCost"],
  decisionProcess: MachinesDecisionProcess,
  settings: SearchSettings,
): Promise<Candidate> {
  const { budget } = settings;
  const getMeanCost = ({ costs }: Candidate) => mean(costs, (cost) => cost);
  let candidates = allCandidates;
  for (
    let testedCount = 0, remainingRounds = Math.ceil(Math.log2(allCandidates.length));
    remainingRounds > 0 && !budget.exhausted;
    remainingRounds--
  ) {
    const batch = range(Math.ceil((futureCount - testedCount) / remainingRounds)).map((index) => testedCount + index);
    const trials = batch.flatMap((futureIndex) =>
      candidates.map((candidate) => ({ candidate, ...decision.forceCandidate(candidate, futureIndex) })),
    );
    const tasks = trials.map(({ task }) => ({ ...task, problem: { ...task.problem, terminalCost } }));
    const results = await runSearchTasks(machinesSearch, tasks, {
      ...settings,
      budget: budget.share(remainingRounds > 1 ? 0.62 : 1),
    });
    for (const [index, { cost, unplaced }] of results.entries()) {
      const { candidate, sunkCost, task } = trials[index];
      candidate.costs.push(
        sunkCost + cost + decisionProcess.getPenalty(unplaced.map((jobIndex) => task.problem.jobs[jobIndex])),
      );
    }
    testedCount += batch.length;
    candidates = candidates
      .toSorted((first, second) => getMeanCost(first) - getMeanCost(second))
      .slice(0, Math.ceil(candidates.length / 2));
  }
  return candidates[0];
}

function toInitialPlan({ lastPlan }: SampledFuture<Job, Job[][]>, jobs: readonly Job[]): MachinesPlan | undefined {
  const indexByJob = new Map(jobs.map((job, index) => [job, index]));
  return (
    lastPlan && {
      sequences: lastPlan.map((queue) => queue.flatMap((job) => indexByJob.get(job) ?? [])),
      unplaced: [],
      unservedWeight: 0,
      cost: Infinity,
    }
  );
}
