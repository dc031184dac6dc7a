import type { Instruction } from "../../agents/domains.js";
import { InputError } from "../../core/errors.js";
import type { Scenario, WorkEntry } from "../../problems/scenario.js";
import type { MessageData } from "../protocol/outgoing.js";

/** The format version of entries and snapshots. An incompatible change requires a new version and a migration. */
export const JOURNAL_FORMAT = 2;

export function validateJournalFormat(format: number, source: string): void {
  if (format !== 1 && format !== JOURNAL_FORMAT)
    throw new InputError(
      `contains a journal of format ${format}, but this release of Sortie reads formats 1 and ${JOURNAL_FORMAT}`,
      source,
    );
}

export type Cause = MessageData<"sortie.dispatch">["cause"];

/** The first entry of a site's journal. */
export interface OpenEntry {
  readonly type: "opened";
  readonly at: number;
  readonly cause: Cause;
  /** The digest of the event's content. Absent in format 1. */
  readonly digest?: string;
  readonly scenario: Scenario;
  /** The epoch time in milliseconds of site time 0. Set only if the site follows the wall clock. */
  readonly originMs?: number;
}

/** The plan that a policy returned at one time. Journaling it lets recovery run without search. */
export interface DecisionEntry
  extends Pick<MessageData<"sortie.dispatch">, "at" | "cause" | "policy" | "delegatedBy" | "fallback"> {
  readonly type: "decided";
  /** A dispatch has a `policy` only if it differs from the entry's `policy`. */
  readonly dispatches: readonly (Instruction & { readonly policy?: string })[];
  readonly wakeAt?: number;
  /** True if events were applied during planning, so that another plan is required. */
  readonly overtaken?: boolean;
}

/** An applied event. Only the entries of the service's timer have neither `cause` nor `digest`. */
export type EventEntry = { readonly at: number; readonly cause?: Cause; readonly digest?: string } & (
  | { readonly type: "arrived"; readonly work: readonly WorkEntry[] }
  | { readonly type: "completed" | "cancelled"; readonly id: string }
  | { readonly type: "down" | "up" | "returned"; readonly id: string; readonly unit: number }
  | { readonly type: "advanced" }
);

/** A site is a fold over its entries. They are stored as JSON, so their keys must not be renamed. */
export type JournalEntry = OpenEntry | EventEntry | DecisionEntry;
