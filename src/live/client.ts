import { randomUUID } from "node:crypto";
import { EventEmitter } from "node:events";
import type { IncomingMessage } from "node:http";
import { text } from "node:stream/consumers";
import WebSocket from "ws";
import type { z } from "zod";
import { type OptionKeys, rejectUnknownOptions } from "../core/options.js";
import type { JobInput } from "../problems/machines/schema.js";
import type { OrderInput } from "../problems/routing/schema.js";
import type { ScenarioInput } from "../problems/scenario.js";
import {
  type Cursor,
  computeMessageChecksum,
  DAMAGED_MESSAGE_CLOSE_CODE,
  formatCursor,
  isLater,
  parseCursor,
} from "./protocol/cursor.js";
import type { INCOMING_SCHEMAS, IncomingType } from "./protocol/incoming.js";
import { LIVE_LIMITS } from "./protocol/limits.js";
import type { Message, MessageData, MessagePosition } from "./protocol/outgoing.js";

export type { Message };
/** The `data` of a `sortie.dispatch` message: a job for a machine, or a trip for a vehicle. */
export type Dispatch = MessageData<"sortie.dispatch">;

type EventTiming = z.input<(typeof INCOMING_SCHEMAS)["sortie.clock.advanced"]>;

interface TypedData {
  "sortie.site.opened": EventTiming & { site: ScenarioInput };
  "sortie.work.arrived": EventTiming & ({ jobs: readonly JobInput[] } | { orders: readonly OrderInput[] });
}

/**
 * An event for `SiteClient.send`. `id` defaults to a random UUID. Set it if your program may resend the event after a
 * restart, so that the service detects the duplicate.
 */
export type SiteEvent = {
  [Type in IncomingType]: {
    type: Type;
    id?: string;
    data: Type extends keyof TypedData ? TypedData[Type] : z.input<(typeof INCOMING_SCHEMAS)[Type]>;
  };
}[IncomingType];

/** The options of the `SiteClient` constructor. */
export interface ClientOptions {
  /** The base URL of the service, such as http://127.0.0.1:8080. */
  readonly url: string;
  /** The name of the site. */
  readonly site: string;
  /** The CloudEvents `source`; "sortie-client" by default. The service deduplicates events by `source` and `id`. */
  readonly source?: string;
  /**
   * The `cursor` of an earlier client, to resume exactly after its last dispatch or notice. A sequence number resumes
   * after that dispatch, and includes all notices that followed it. The default, 0, receives all messages.
   */
  readonly after?: number | string;
  /** The bearer token, if the service requires one. */
  readonly token?: string;
}

const OPTION_KEYS: OptionKeys<ClientOptions> = { url: true, site: true, source: true, after: true, token: true };

/** The service rejected the events or the connection. The error is permanent: a retry would fail again. */
export class Rejection extends Error {
  /** The error name, for checks without `instanceof`. */
  override readonly name = "Rejection";
}

interface PendingBatch {
  readonly text: string;
  readonly ids: readonly string[];
  resolve(settledData: MessageData<"sortie.settled"> | undefined): void;
  reject(error: Error): void;
}

const RETRY_DELAY_MS = { initial: 50, max: 2000 };
const TOO_LARGE_CLOSE_CODE = 1009;
/** The service pings twice within this interval, so a connection without a ping for this long is terminated. */
const IDLE_TIMEOUT_MS = 65_000;

/** Encodes `events` as a JSON batch of CloudEvents. Returns the text and the event ids, generating missing ones. */
export function formatEvents(
  site: string,
  source: string,
  events: readonly SiteEvent[],
): { text: string; ids: string[] } {
  const messages = events.map(({ type, data, id = randomUUID() }) => ({
    specversion: "1.0",
    id,
    source,
    type,
    subject: site,
    data,
  }));
  return { text: JSON.stringify(messages), ids: messages.map(({ id }) => id) };
}

/** Returns the service's `error`, or the whole body of a proxy's response. */
async function readErrorMessage(response: IncomingMessage): Promise<string> {
  const body = await text(response).catch(() => "");
  try {
    return JSON.parse(body).error ?? body;
  } catch {
    return body;
  }
}

/**
 * A WebSocket client for one site. It reconnects with exponential backoff, resends unacknowledged batches, and emits
 * each dispatch and notice only once.
 */
export class SiteClient extends EventEmitter<{
  /** The service assigned a job to a machine, or orders to a vehicle. */
  dispatch: [Dispatch];
  /** A job or order cannot be served. `open` is true if it remains in the queue. */
  unassigned: [MessageData<"sortie.work.unassigned">];
  /** Stops were removed from a vehicle's route. The data holds the remaining route. */
  routeChanged: [MessageData<"sortie.route.changed">];
  /** The WebSocket opened, initially or after a reconnection. */
  connected: [];
  /** The connection failed or closed. The client will reconnect. */
  disconnected: [cause: Error];
  /**
   * The client closed permanently, for example on an invalid token or an `after` that the site has not reached. Without
   * a listener, this event terminates the process.
   */
  error: [Rejection];
}> {
  private lastCursor: Cursor;
  private readonly source: string;
  /** Unacknowledged batches in send order, keyed by the id of their last event. */
  private readonly pendingBatches = new Map<string, PendingBatch>();
  private socket?: WebSocket;
  private retryDelayMs = RETRY_DELAY_MS.initial;
  private retryTimer?: NodeJS.Timeout;
  private closeCause?: Error;

  /**
   * Starts connecting immediately.
   * @throws InputError for an unknown option or a malformed `after`.
   */
  constructor(private readonly options: ClientOptions) {
    super();
    rejectUnknownOptions(options, OPTION_KEYS);
    this.lastCursor = parseCursor(String(options.after ?? 0));
    this.source = options.source ?? "sortie-client";
    this.connect();
  }

  /** The sequence number of the last emitted dispatch; initially that of `after`. */
  get sequence(): number {
    return this.lastCursor.position[0];
  }

  /** Identifies the last emitted dispatch or notice; within a listener, the current one. Store it for `after`. */
  get cursor(): string {
    return formatCursor(this.lastCursor);
  }

  /**
   * Sends `events` as one batch, and resolves once they are durable. Under `--clock events` it resolves with the data
   * of `sortie.settled`, after the resulting dispatches have been emitted; otherwise with undefined.
   * @throws Rejection with the service's reason.
   */
  send(...events: [SiteEvent, ...SiteEvent[]]): Promise<MessageData<"sortie.settled"> | undefined> {
    const { text, ids } = formatEvents(this.options.site, this.source, events);
    const key = ids[ids.length - 1];
    return new Promise((resolve, reject) => {
      if (this.closeCause !== undefined) throw this.closeCause;
      if (this.pendingBatches.has(key))
        throw new Rejection(`a batch that ends with the event id "${key}" is already pending`);
      this.pendingBatches.set(key, { text, ids, resolve, reject });
      if (this.socket?.readyState === WebSocket.OPEN) this.socket.send(text);
    });
  }

  /** Closes the client, and rejects each pending `send` with `cause`. The service may have applied those batches. */
  close(cause = new Error("the client was closed")): void {
    this.closeCause ??= cause;
    clearTimeout(this.retryTimer);
    this.socket?.terminate();
    for (const { reject } of this.pendingBatches.values()) reject(cause);
    this.pendingBatches.clear();
  }

  private connect(): void {
    const { url, site, token } = this.options;
    const address = `${url.replace(/\/$/, "")}/sites/${encodeURIComponent(site)}?after=${this.cursor}`;
    const socket = new WebSocket(address, { headers: token === undefined ? {} : { authorization: `Bearer ${token}` } });
    const idleTimer = setTimeout(() => socket.terminate(), IDLE_TIMEOUT_MS).unref();
    let cause: Error | undefined;
    this.socket = socket;
    socket.on("open", () => {
      this.retryDelayMs = RETRY_DELAY_MS.initial;
      for (const pendingBatch of this.pendingBatches.values()) socket.send(pendingBatch.text);
      this.emit("connected");
    });
    socket.on("ping", () => idleTimer.refresh());
    socket.on("message", (bytes) => this.closeCause === undefined && this.onMessage(bytes as Buffer));
    socket.on("error", (error) => {
      cause ??= error;
    });
    socket.on("unexpected-response", async (_, response) => {
      const reason = `the service responded with ${response.statusCode}: ${await readErrorMessage(response)}`;
      if ((response.statusCode ?? 0) < 500) return this.closeWithRejection(reason);
      cause = new Error(reason);
      socket.terminate();
    });
    socket.on("close", (code, reason) => {
      clearTimeout(idleTimer);
      if (code === TOO_LARGE_CLOSE_CODE)
        this.closeWithRejection("a message exceeds the service's maximum message size");
      if (code === DAMAGED_MESSAGE_CLOSE_CODE) this.closeWithRejection(String(reason));
      if (this.closeCause !== undefined) return;
      this.retryTimer = setTimeout(() => this.connect(), this.retryDelayMs * (0.5 + Math.random()));
      this.retryDelayMs = Math.min(RETRY_DELAY_MS.max, 2 * this.retryDelayMs);
      this.emit("disconnected", cause ?? new Error("the connection was closed"));
    });
  }

  private closeWithRejection(reason: string): void {
    const rejection = new Rejection(reason);
    this.close(rejection);
    this.emit("error", rejection);
  }

  /** Moves the cursor to `position`. Returns false if the message at `position` has already been emitted. */
  private advanceCursor(position: MessagePosition, bytes: Buffer): boolean {
    if (!isLater(position, this.lastCursor.position)) return false;
    this.lastCursor = { position, checksum: computeMessageChecksum(bytes) };
    return true;
  }

  private onMessage(bytes: Buffer): void {
    const { id, type, data }: Message = JSON.parse(String(bytes));
    if (type === "sortie.dispatch") {
      if (this.advanceCursor([data.sequence, 0], bytes)) this.emit("dispatch", data);
    } else if (type === "sortie.work.unassigned" || type === "sortie.route.changed") {
      if (!this.advanceCursor([data.afterSequence, Number(id.replace("notice-", ""))], bytes)) return;
      if (type === "sortie.work.unassigned") this.emit("unassigned", data);
      else this.emit("routeChanged", data);
    } else if (type === "sortie.rejected") this.rejectPendingBatch(data);
    else if (type === "sortie.settled") this.removePendingBatch(data.cause)?.resolve(data);
    else if (data.clock === "wall") this.removePendingBatch(data)?.resolve(undefined);
  }

  private removePendingBatch({ source, id }: { source: string; id: string }): PendingBatch | undefined {
    const pendingBatch = source === this.source ? this.pendingBatches.get(id) : undefined;
    if (pendingBatch !== undefined) this.pendingBatches.delete(id);
    return pendingBatch;
  }

  /**
   * Rejects the batch whose first event has `id`; that event's `reason` states or quotes the cause. A null `id` means
   * that the service could not parse the message, and refers to the oldest pending batch.
   */
  private rejectPendingBatch({ id, reason }: MessageData<"sortie.rejected">): void {
    for (const [key, { ids, reject }] of this.pendingBatches) {
      if (id !== null && ids[0].slice(0, LIVE_LIMITS.nameLength) !== id) continue;
      this.pendingBatches.delete(key);
      reject(new Rejection(reason));
      return;
    }
  }
}
