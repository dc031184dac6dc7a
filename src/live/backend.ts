import type { Output } from "./outbox.js";
import type { MessagePosition } from "./protocol/outgoing.js";
import type { Submission } from "./site-registry.js";
import type { SiteRunner } from "./site-runner.js";

/** A stored dispatch or notice. `text` is exactly the JSON that was sent. */
export interface StoredMessage {
  readonly position: MessagePosition;
  readonly text: string;
}

/** The storage of a service's sites: a local directory or Kafka. */
export interface Backend {
  /** The reason why events cannot be acknowledged, or undefined while the backend is available. */
  readonly unavailableReason: string | undefined;
  listSiteRunners(): Iterable<SiteRunner>;
  /** Returns undefined unless this process runs the site. */
  getSiteRunner(siteName: string): SiteRunner | undefined;
  /** Undefined if events and messages pass only through the Kafka broker. */
  readonly exchange?: MessageExchange;
  /** Commits the accepted events, and releases the storage. */
  close(): Promise<void>;
}

/** The backend operations that the HTTP and WebSocket transports use to submit events and read messages. */
export interface MessageExchange {
  submit(submission: Submission): void;
  /** Registers `listener` for every output of `site` that has no `reply`. Returns the unsubscribe function. */
  subscribe(site: string, listener: (output: Output) => void): () => void;
  /**
   * Returns up to `limit` durable dispatches and notices after `position`. Only an empty page marks the end.
   * @throws InputError if the next message is corrupt.
   */
  readMessagesAfter(site: string, position: MessagePosition, limit: number): StoredMessage[];
  /** Returns undefined if the site has sent no message at `position`. */
  getMessageText(site: string, position: MessagePosition): string | undefined;
  /** The recovery error of each site that could not be recovered, by site name. Callers must not submit to these. */
  readonly damagedSites: ReadonlyMap<string, string>;
  /** Calls `listener` after each failed journal write. Returns the unsubscribe function. */
  onUnavailable(listener: () => void): () => void;
}
