import type { Logger } from "pino";
import { DEFAULT_TIMEOUT_MS, isModulePolicy } from "../../agents/external/names.js";
import { type BudgetLimit, getClockMs } from "../../core/budget.js";
import { InputError } from "../../core/errors.js";
import type { Kind } from "../../problems/scenario.js";
import type { Plan } from "./plan.js";
import { type PlanningThread, startHostedThread, startThread } from "./thread.js";
import type { PlannerReply, PlannerRequest, WorkerSettings } from "./worker.js";

/** The fallback rule decides once a plan exceeds `timeMs` by this or by 10% of `timeMs`, whichever is larger. */
const DEADLINE_GRACE_MS = 12;
/** A thread that exceeds the timeout of an external program by this margin is considered hung, and is replaced. */
const HANG_MARGIN_MS = 2000;
const RESTART_DELAY_MS = 200;
/** A plan that exceeds `timeMs` by this much has also delayed the worker's other sites. */
const OVERRUN_THRESHOLD_MS = 250;

export type PlannerWorkerSettings = WorkerSettings & { readonly timeMs: number };
export type PlanOutcome = Plan | "late" | "crashed";

/** How a plan request ended in the worker, possibly long after its deadline. "aborted" is a hang or a thread exit. */
export type CompletionStatus = "planned" | "overran" | "failed" | "aborted";

/** The interface of a site to its `PlannerWorker`. */
export interface PlannerClient {
  readonly siteName: string;
  /** Called when the request is dequeued, so that it includes all entries up to that time. */
  createRequest(): PlannerRequest | Promise<PlannerRequest>;
  onCompletion?(status: CompletionStatus): void;
}

interface QueuedRequest {
  readonly client: PlannerClient;
  /** Undefined for an update, which requests no plan. */
  readonly deadlineMs?: number;
  resolve?(outcome: PlanOutcome): void;
}

/**
 * One worker thread and its request queue. A plan's deadline starts at `requestPlan`, and the remaining time is divided
 * among the queued plan requests.
 */
export class PlannerWorker {
  /** Incremented when the thread exits, since its replacement has no replicas. */
  generation = 0;
  siteCount = 0;
  /** Resolves once the first thread is ready, with the reason for each kind that its policy does not support. */
  readonly startup: Promise<Partial<Record<Kind, string>>>;
  private thread?: PlanningThread;
  private readonly runsModule: boolean;
  private isReady = false;
  private isClosed = false;
  private readonly queue: QueuedRequest[] = [];
  private activeRequest?: QueuedRequest;
  private sentAtMs = 0;
  private watchdog?: NodeJS.Timeout;

  constructor(
    private readonly settings: PlannerWorkerSettings,
    private readonly log: Logger,
  ) {
    this.runsModule = [...Object.values(settings.policies), settings.planner ?? ""].some(isModulePolicy);
    this.startup = new Promise((resolve, reject) => this.startWorkerThread(resolve, reject));
    // No caller awaits a worker that is started on demand, and `startWorkerThread` logs the error.
    this.startup.catch(() => {});
  }

  /** Queues a request that updates or releases a replica, and has no reply. */
  sendUpdate(client: PlannerClient): void {
    this.queue.push({ client });
    this.processQueue();
  }

  requestPlan(client: PlannerClient): Promise<PlanOutcome> {
    const { work: workUnits, timeMs } = this.settings;
    const { promise, resolve } = Promise.withResolvers<PlanOutcome>();
    const queuedRequest: QueuedRequest = {
      client,
      deadlineMs: workUnits === undefined ? getClockMs() + timeMs : Infinity,
      resolve(outcome) {
        clearTimeout(timer);
        resolve(outcome);
      },
    };
    const onDeadline = () => {
      if (this.queue.includes(queuedRequest)) this.queue.splice(this.queue.indexOf(queuedRequest), 1);
      // `setImmediate` gives priority to a reply that arrived while the event loop was blocked.
      setImmediate(resolve, "late");
    };
    const timer =
      workUnits === undefined
        ? setTimeout(onDeadline, timeMs + Math.max(DEADLINE_GRACE_MS, timeMs / 10)).unref()
        : undefined;
    this.queue.push(queuedRequest);
    this.processQueue();
    return promise;
  }

  async close(): Promise<void> {
    this.isClosed = true;
    await this.thread?.terminate();
  }

  private startWorkerThread(
    onReady?: (unsupportedReasons: Partial<Record<Kind, string>>) => void,
    onFailure?: (error: Error) => void,
  ): void {
    let hasStarted = false;
    const onReply = (reply: PlannerReply) => {
      // A thread that is being terminated may still reply.
      if (hasStarted && !this.isReady) return undefined;
      if (reply.type === "warning") return this.log.warn({ site: reply.site }, reply.message);
      if (reply.type === "planned") {
        const hasOverrun = getClockMs() - this.sentAtMs > this.settings.timeMs + OVERRUN_THRESHOLD_MS;
        return this.completeRequest(reply.plan, hasOverrun ? "overran" : "planned");
      }
      if (reply.type === "failed") {
        this.log.error({ site: reply.site }, reply.message);
        return this.completeRequest("crashed", reply.isHung ? "aborted" : "failed");
      }
      this.isReady = true;
      hasStarted = true;
      onReady?.(reply.unsupportedReasons);
      return this.processQueue();
    };
    const onError = (error: Error) => {
      this.log.error({ site: this.activeRequest?.client.siteName, err: error }, "a planner crashed");
      onFailure?.(error);
    };
    const onExit = () => {
      onFailure?.(new InputError("the worker thread exited while loading the policy"));
      this.isReady = false;
      this.generation++;
      clearTimeout(this.watchdog);
      if (this.isClosed) return;
      // Queued requests wait for the replacement thread, unless this one failed to start.
      if (!hasStarted) for (const queuedRequest of this.queue.splice(0)) queuedRequest.resolve?.("crashed");
      this.completeRequest("crashed", "aborted");
      setTimeout(() => this.isClosed || this.startWorkerThread(), RESTART_DELAY_MS).unref();
    };
    this.thread = (this.runsModule ? startHostedThread : startThread)(this.settings, { onReply, onError, onExit });
  }

  private completeRequest(outcome: PlanOutcome, status: CompletionStatus): void {
    const { activeRequest } = this;
    clearTimeout(this.watchdog);
    this.activeRequest = undefined;
    activeRequest?.resolve?.(outcome);
    if (activeRequest?.resolve !== undefined) activeRequest.client.onCompletion?.(status);
    this.processQueue();
  }

  private processQueue(): void {
    while (this.isReady && this.activeRequest === undefined && this.queue.length > 0) {
      const queuedRequest = this.queue.shift() as QueuedRequest;
      this.activeRequest = queuedRequest;
      const request = queuedRequest.client.createRequest();
      if (request instanceof Promise) this.sendWhenEncoded(queuedRequest, request);
      else this.sendRequest(queuedRequest, request);
    }
  }

  private async sendWhenEncoded(queuedRequest: QueuedRequest, pendingRequest: Promise<PlannerRequest>): Promise<void> {
    try {
      const request = await pendingRequest;
      if (this.activeRequest === queuedRequest) this.sendRequest(queuedRequest, request);
      this.processQueue();
    } catch (error) {
      this.log.error({ site: queuedRequest.client.siteName, err: error }, "the site could not be sent to its planner");
      if (this.activeRequest === queuedRequest) this.completeRequest("crashed", "failed");
    }
  }

  private sendRequest({ client, deadlineMs }: QueuedRequest, request: PlannerRequest): void {
    if (deadlineMs === undefined) {
      this.thread?.post(request);
      this.activeRequest = undefined;
      return;
    }
    const { work: workUnits } = this.settings;
    const planRequestCount = this.queue.reduce((count, { resolve }) => (resolve ? count + 1 : count), 1);
    this.sentAtMs = getClockMs();
    const limit: BudgetLimit =
      workUnits === undefined
        ? { timeMs: Math.max(0, deadlineMs - this.sentAtMs) / planRequestCount }
        : { work: workUnits };
    this.thread?.post({ ...request, limit });
    const timeoutMs = this.getHangTimeoutMs(limit);
    if (timeoutMs === Infinity) return;
    this.watchdog = setTimeout(() => {
      this.log.error({ site: client.siteName, timeoutMs }, "the policy timed out; its worker is replaced");
      this.isReady = false;
      this.thread?.terminate();
    }, timeoutMs).unref();
  }

  /**
   * Returns the watchdog timeout. Under a `work` budget it is Infinity, except that a module policy is limited to
   * `timeoutMs`. An external program has a separate timer.
   */
  private getHangTimeoutMs({ timeMs }: BudgetLimit): number {
    const { timeoutMs = DEFAULT_TIMEOUT_MS } = this.settings;
    if (this.runsModule) return (timeMs ?? 0) + timeoutMs;
    return timeMs === undefined ? Infinity : timeMs + timeoutMs + HANG_MARGIN_MS;
  }
}
