import type { Observable, Subscription } from "rxjs";
import { InputError, quoteValue } from "../core/errors.js";
import { createWorkReader, getWorkEntries, type Scenario, type WorkEntry } from "../problems/scenario.js";

/** Merges the scenario's work with that of an optional stream, in order of release. */
export class Arrivals {
  /** The next release time, or Infinity if no further arrival is known. */
  nextTime = Infinity;
  private readonly scenarioEntries: readonly WorkEntry[];
  private scenarioIndex = 0;
  private streamedEntries: WorkEntry[] = [];
  private streamedIndex = 0;
  private isStreamOpen = false;
  private failure?: { error: unknown };
  private notifyChange?: () => void;
  private readonly subscription?: Subscription;

  constructor(scenario: Scenario, stream?: Observable<unknown>) {
    const entries = getWorkEntries(scenario);
    const isSorted = entries.every((entry, index) => index === 0 || entries[index - 1].release <= entry.release);
    this.scenarioEntries = isSorted ? entries : entries.toSorted((first, second) => first.release - second.release);
    this.nextTime = getReleaseTime(this.scenarioEntries, 0);
    if (stream === undefined) return;

    const reader = createWorkReader(scenario);
    const ids = new Set(entries.map(({ id }) => id));
    let latestRelease = 0;
    const endStream = (failure?: { error: unknown }) => {
      this.failure ??= failure;
      this.isStreamOpen = false;
      this.notifyChange?.();
    };
    const acceptArrival = (input: unknown) => {
      const source = `arrival ${ids.size - entries.length + 1}`;
      const entry = reader.readEntry(input, source);
      if (ids.has(entry.id)) throw new InputError(`repeated id ${quoteValue(entry.id)}`, source);
      if (entry.release < latestRelease)
        throw new InputError(`is released at ${entry.release}, but follows one released at ${latestRelease}`, source);
      ids.add(entry.id);
      latestRelease = entry.release;
      this.streamedEntries.push(entry);
      this.nextTime = Math.min(this.nextTime, entry.release);
      this.notifyChange?.();
    };
    this.isStreamOpen = true;
    this.subscription = stream.subscribe({
      next: (input) => {
        try {
          acceptArrival(input);
        } catch (error) {
          endStream({ error });
        }
      },
      error: (error) => endStream({ error }),
      complete: endStream,
    });
  }

  /** Whether `nextTime` is final. Time must not advance until the stream has emitted its next arrival or completed. */
  get isNextTimeKnown(): boolean {
    if (this.failure) throw this.failure.error;
    return !this.isStreamOpen || this.streamedIndex < this.streamedEntries.length;
  }

  /** Resolves on the stream's next value, error or completion, or on `close`. */
  waitForChange(): Promise<void> {
    return new Promise((resolve) => {
      this.notifyChange = resolve;
    });
  }

  take(): WorkEntry {
    const isFromScenario =
      this.scenarioIndex < this.scenarioEntries.length &&
      this.scenarioEntries[this.scenarioIndex].release === this.nextTime;
    const entry = isFromScenario
      ? this.scenarioEntries[this.scenarioIndex++]
      : this.streamedEntries[this.streamedIndex++];
    if (!isFromScenario && this.streamedIndex === this.streamedEntries.length) {
      this.streamedEntries = [];
      this.streamedIndex = 0;
    }
    this.nextTime = Math.min(
      getReleaseTime(this.scenarioEntries, this.scenarioIndex),
      getReleaseTime(this.streamedEntries, this.streamedIndex),
    );
    return entry;
  }

  close(): void {
    this.subscription?.unsubscribe();
    this.isStreamOpen = false;
    this.notifyChange?.();
  }
}

function getReleaseTime(entries: readonly WorkEntry[], index: number): number {
  return index < entries.length ? entries[index].release : Infinity;
}
