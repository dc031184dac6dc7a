import { on } from "node:events";
import { stat } from "node:fs/promises";
import { join } from "node:path";
import { type MessagePort, parentPort, workerData } from "node:worker_threads";
import { isExternalPolicy, isModulePolicy, isProgramPolicy } from "../../agents/external/names.js";
import { createForecast } from "../../agents/forecast.js";
import { createAgent, type PlannerName, type PolicyName } from "../../agents/policies.js";
import type { BudgetLimit } from "../../core/budget.js";
import { InputError, PolicyError } from "../../core/errors.js";
import { readHistory } from "../../formats/history.js";
import { isNeuralPlanner } from "../../planners/neural/names.js";
import { generate } from "../../problems/generate.js";
import { extractSite, type Kind, parseOnlineScenario, type WorkEntry } from "../../problems/scenario.js";
import { Episode } from "../../sim/episode.js";
import type { RunOptions } from "../../sim/options.js";
import { runEpisode } from "../../sim/simulate.js";
import type { JournalEntry, OpenEntry } from "../site/journal.js";
import { Site } from "../site/site.js";
import { foldEntries, restoreSite } from "../site/snapshot.js";
import { createPlanFunction, type Plan } from "./plan.js";

// The entry point of a planning thread. It holds site replicas, each with a policy instance that keeps its state
// between decisions.

export interface WorkerSettings extends Omit<RunOptions, "threads"> {
  readonly policies: Partial<Record<Kind, PolicyName>>;
  readonly planner?: PlannerName;
  readonly seed: number;
  /** The path of one history file for all sites, or of a directory with a file NAME.jsonl for each site. */
  readonly history?: string;
}

/**
 * Updates a site's replica from `snapshot` or `entries`, and requests a plan if `limit` is set. Both are JSON text,
 * since a structured clone of a large site would block the sender.
 */
export interface PlannerRequest {
  readonly site: string;
  readonly snapshot?: string;
  readonly entries?: string;
  /** The name of a rule that plans instead of the thread's policy. */
  readonly rule?: string;
  /** True if the site has moved to another thread, and its replica must be freed. */
  readonly isReleased?: boolean;
  readonly limit?: BudgetLimit;
}

export type PlannerReply =
  | { readonly type: "ready"; readonly unsupportedReasons: Partial<Record<Kind, string>> }
  | { readonly type: "planned"; readonly plan: Plan }
  | { readonly type: "failed"; readonly site: string; readonly message: string; readonly isHung: boolean }
  | { readonly type: "warning"; readonly site?: string; readonly message: string };

const WARM_UP_PRESETS = { machines: "machines-varied-30", routing: "routing-varied-12" };
const NEURAL_WARM_UP_PRESET = "routing-online-20";
const settings: WorkerSettings = workerData;
const port = parentPort as MessagePort;
const sendReply = (message: PlannerReply) => port.postMessage(message);
// Node's default listener would write plain text into the JSON log.
process
  .removeAllListeners("warning")
  .on("warning", (warning) => sendReply({ type: "warning", message: String(warning) }));

/**
 * Runs each policy once, so that loading weights and JIT compilation do not count against a deadline. Returns the
 * reason for each kind that its policy does not support.
 */
async function warmUpPolicies(): Promise<Partial<Record<Kind, string>>> {
  const unsupportedReasons: Partial<Record<Kind, string>> = {};
  for (const [kind, policy] of Object.entries(settings.policies) as [Kind, PolicyName][]) {
    if (isProgramPolicy(policy)) continue;
    // A module policy may depend on the user's sites, so it runs on a scenario without work, which only loads it.
    const scenarioInput = generate(
      kind === "routing" && isNeuralPlanner(settings.planner ?? "") ? NEURAL_WARM_UP_PRESET : WARM_UP_PRESETS[kind],
    );
    const scenario = parseOnlineScenario(scenarioInput);
    await runEpisode(new Episode(isModulePolicy(policy) ? extractSite(scenario) : scenario), {
      ...settings,
      policy,
      ...(policy !== "reopt" && { planner: undefined, decode: undefined }),
      history: [],
      work: undefined,
      timeMs: 4,
      threads: 1,
    }).catch((error) => {
      if (!(error instanceof InputError)) throw error;
      unsupportedReasons[kind] = error.message;
    });
  }
  return unsupportedReasons;
}

async function loadHistory(siteName: string, { scenario }: OpenEntry): Promise<WorkEntry[][]> {
  const { history } = settings;
  if (history === undefined) return [];
  try {
    const path = (await stat(history)).isDirectory() ? join(history, `${encodeURIComponent(siteName)}.jsonl`) : history;
    return (await readHistory(path))(scenario);
  } catch (error) {
    sendReply({
      type: "warning",
      site: siteName,
      message: `the history cannot be loaded, so the forecast uses only the site's arrivals: ${(error as Error).message}`,
    });
    return [];
  }
}

async function createReplica({ site: siteName, snapshot, rule }: PlannerRequest, entries: readonly JournalEntry[]) {
  const site = snapshot === undefined ? new Site(entries[0] as OpenEntry) : restoreSite(JSON.parse(snapshot));
  const { domain, state } = site;
  const policyName = rule ?? (settings.policies[domain.kind] as string);
  const forecast = createForecast(domain, state, await loadHistory(siteName, site.openEntry));
  if (rule === undefined) site.onRelease = (workItem) => forecast.observe(workItem);
  const startPlanner = async () => {
    const agent = await createAgent(policyName, site.openEntry.scenario, state, { ...settings, threads: 1 });
    // The name of an external policy is a command or a path, which must not be exposed to clients.
    return {
      agent,
      plan: createPlanFunction(
        site,
        isExternalPolicy(policyName) ? "own" : policyName,
        agent.policy,
        forecast,
        settings.seed,
      ),
    };
  };
  let planner: Awaited<ReturnType<typeof startPlanner>> | undefined = await startPlanner();
  const releasePlanner = () => {
    planner?.agent.release?.();
    planner = undefined;
  };

  /** Computes a plan. A failed policy restarts at the site's next decision, without affecting other sites. */
  const computePlan = async (limit: BudgetLimit): Promise<PlannerReply> => {
    planner ??= await startPlanner();
    try {
      return { type: "planned", plan: await planner.plan(limit) };
    } catch (error) {
      // A neural planner throws InputError for work that it does not support.
      if (!(error instanceof PolicyError || error instanceof InputError)) throw error;
      releasePlanner();
      const isHung = error instanceof PolicyError && error.failure === "hung";
      return { type: "failed", site: siteName, message: error.message, isHung };
    }
  };
  return { site, computePlan, releasePlanner };
}

const replicasBySite = new Map<string, Awaited<ReturnType<typeof createReplica>>>();
const requests = on(port, "message") as AsyncIterable<[PlannerRequest]>;
sendReply({ type: "ready", unsupportedReasons: await warmUpPolicies() });

// Any other error terminates the thread. The service then uses the fallback rule, and starts a new thread.
for await (const [request] of requests) {
  if (request.isReleased || request.snapshot !== undefined) {
    replicasBySite.get(request.site)?.releasePlanner();
    replicasBySite.delete(request.site);
  }
  if (request.isReleased) continue;
  const entries: JournalEntry[] = JSON.parse(request.entries ?? "[]");
  const replica = replicasBySite.get(request.site) ?? (await createReplica(request, entries));
  replicasBySite.set(request.site, replica);
  foldEntries(replica.site, entries);
  if (request.limit !== undefined) sendReply(await replica.computePlan(request.limit));
}
