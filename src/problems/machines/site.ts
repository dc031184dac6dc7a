import { randomUUID } from "node:crypto";
import { deserialize, serialize } from "node:v8";
import type { Work } from "../../core/contracts.js";
import { mergePauses, type Pauses } from "../../core/pauses.js";
import type { JobEntry, MachinesScenario, Objective } from "./schema.js";

export const NO_FAMILY = -1;

/** A job as policies see it. It is immutable. */
export interface Job extends Work {
  /** An index into the site's `families`, or -1 (`NO_FAMILY`). */
  readonly family: number;
  /** The shortest planned duration on any machine; Infinity if none can run the job. */
  readonly duration: number;
  /** The duration by machine index, Infinity where the job cannot run; undefined if the job has a single duration. */
  readonly durations: Float64Array | undefined;
}

export function getJobDuration(job: Job, machineIndex: number): number {
  return job.durations === undefined ? job.duration : job.durations[machineIndex];
}

/** Returns the maximum duration over the machines that can run the job. */
export function getMaxDuration({ duration, durations }: Job): number {
  let maxDuration = duration;
  if (durations) for (const value of durations) if (value < Infinity && value > maxDuration) maxDuration = value;
  return maxDuration;
}

/** Returns the job's term in a summed objective if it ends at `end`; 0 for makespan. */
export function computeJobCost(objective: Objective, job: Job, end: number): number {
  if (objective === "weighted-flow-time") return job.weight * (end - job.release);
  return objective === "weighted-tardiness" && end > job.due ? job.weight * (end - job.due) : 0;
}

/** The static fields of a machines scenario, without jobs and disruptions. */
export type MachinesLayout = Pick<MachinesScenario, "machines" | "setups" | "objective" | "closes">;

/** Setup durations by `from`, then by `to`. `ANY_FAMILY` represents "*". */
type SetupEntries = Map<number, Map<number, number>>;
const ANY_FAMILY = -2;

/** A serialized `MachinesLayout` in shared memory, with a unique key for caching. */
export interface SharedLayout {
  readonly key: string;
  readonly bytes: Uint8Array;
}

/** Caches the last site, so that this thread does not rebuild it for each search. */
let lastSharedSite: MachinesSite | undefined;

/** The static data of a machines scenario, compiled for lookup by machine and family index. */
export class MachinesSite {
  readonly layout: MachinesLayout;
  readonly objective: Objective;
  readonly closes: number;
  readonly pauses: readonly Pauses[];
  readonly hasPauses: boolean;
  /** Whether any machine becomes permanently unavailable. */
  readonly hasFinalPauses: boolean;
  readonly maxSetup: number;
  /** Family names by index. Those in `setups` come first; `internFamily` appends the others. */
  readonly families: string[] = [];
  readonly machineIndexById: ReadonlyMap<string, number>;

  private readonly familyIndexByName = new Map<string, number>();
  /** Families at or above this index are in no setup entry, and share one row and one column. */
  private readonly namedFamilyCount: number;
  private readonly generalEntries: SetupEntries = new Map();
  private readonly machineEntries: (SetupEntries | undefined)[];
  /** Setup rows by machine and `from`, built lazily. Machines without specific entries share their rows. */
  private readonly setupRows: (Float64Array | undefined)[][];

  private sharedLayout?: SharedLayout;

  constructor({ machines, setups, objective, closes }: MachinesLayout) {
    this.layout = { machines, setups, objective, closes };
    this.objective = objective;
    this.closes = closes ?? Infinity;
    this.machineIndexById = new Map(machines.map(({ id }, index) => [id, index]));
    this.pauses = machines.map(({ unavailable = [] }) =>
      mergePauses(unavailable.map(([from, until]) => [from, until ?? Infinity])),
    );

    this.hasPauses = this.pauses.some(({ length }) => length > 0);
    this.hasFinalPauses = this.pauses.some((pauses) => pauses.at(-1) === Infinity);

    this.maxSetup = setups.reduce((maxSetup, { duration }) => Math.max(maxSetup, duration), 0);
    this.machineEntries = machines.map(() => undefined);
    for (const { from, to, duration, machine } of setups) {
      let entries = this.generalEntries;
      if (machine !== undefined)
        entries = this.machineEntries[this.machineIndexById.get(machine) as number] ??= new Map();
      const [fromIndex, toIndex] = [from, to].map((name) => (name === "*" ? ANY_FAMILY : this.internFamily(name)));
      entries.set(fromIndex, (entries.get(fromIndex) ?? new Map()).set(toIndex, duration));
    }
    this.namedFamilyCount = this.families.length;
    const createEmptyRows = () => Array.from<Float64Array | undefined>({ length: this.namedFamilyCount + 1 });
    const sharedRows = createEmptyRows();
    this.setupRows = this.machineEntries.map((entries) => (entries ? createEmptyRows() : sharedRows));
  }

  /** Returns the input of `fromSharedLayout`, which can be sent to another thread without copying. */
  getSharedLayout(): SharedLayout {
    if (this.sharedLayout === undefined) {
      const bytes = serialize(this.layout);
      this.sharedLayout = { key: randomUUID(), bytes: new Uint8Array(new SharedArrayBuffer(bytes.length)) };
      this.sharedLayout.bytes.set(bytes);
    }
    lastSharedSite = this;
    return this.sharedLayout;
  }

  static fromSharedLayout(sharedLayout: SharedLayout): MachinesSite {
    if (lastSharedSite?.sharedLayout?.key !== sharedLayout.key) {
      lastSharedSite = new MachinesSite(deserialize(sharedLayout.bytes));
      lastSharedSite.sharedLayout = sharedLayout;
    }
    return lastSharedSite;
  }

  /** Returns the index of the family `name`, which is added to `families` if new; `NO_FAMILY` for undefined. */
  internFamily(name: string | undefined): number {
    if (name === undefined) return NO_FAMILY;
    let index = this.familyIndexByName.get(name);
    if (index === undefined) {
      index = this.families.push(name) - 1;
      this.familyIndexByName.set(name, index);
    }
    return index;
  }

  createJob({ id, release, weight, due = Infinity, family, duration }: JobEntry): Job {
    if (typeof duration === "number") {
      return { id, release, weight, due, family: this.internFamily(family), duration, durations: undefined };
    }
    const durations = new Float64Array(this.pauses.length).fill(Infinity);
    let minDuration = Infinity;
    for (const [machineId, value] of Object.entries(duration)) {
      durations[this.machineIndexById.get(machineId) as number] = value;
      minDuration = Math.min(minDuration, value);
    }
    return { id, release, weight, due, family: this.internFamily(family), duration: minDuration, durations };
  }

  /** Returns whether the machine has no machine-specific setups and no pauses. */
  isGeneric(machineIndex: number): boolean {
    return this.machineEntries[machineIndex] === undefined && this.pauses[machineIndex].length === 0;
  }

  hasSpecificSetups(machineIndex: number): boolean {
    return this.machineEntries[machineIndex] !== undefined;
  }

  /** Returns a lower bound on the setup from `from` to any family from `firstFamily` to `lastFamily`; exact for one family. */
  getMinSetup(machineIndex: number, from: number, firstFamily: number, lastFamily: number): number {
    if (firstFamily === lastFamily) return this.getSetupTime(machineIndex, from, firstFamily);
    if (from < 0 || firstFamily < 0 || (firstFamily <= from && from <= lastFamily)) return 0;
    const lastDistinctFamily = Math.max(firstFamily, Math.min(lastFamily, this.namedFamilyCount));
    let minSetup = Infinity;
    for (let to = firstFamily; to <= lastDistinctFamily && minSetup > 0; to++)
      minSetup = Math.min(minSetup, this.getSetupTime(machineIndex, from, to));
    return minSetup;
  }

  /** Returns the setup time on the machine between the family indices `from` and `to`; 0 if either is `NO_FAMILY`. */
  getSetupTime(machineIndex: number, from: number, to: number): number {
    const { namedFamilyCount } = this;
    if (from < 0 || to < 0 || (from === to && from >= namedFamilyCount)) return 0;
    const rowIndex = Math.min(from, namedFamilyCount);
    const row = this.setupRows[machineIndex][rowIndex] ?? this.buildRow(machineIndex, rowIndex);
    return row[Math.min(to, namedFamilyCount)];
  }

  /** Builds a setup row. Entries are written in order of increasing specificity, so the most specific one applies. */
  private buildRow(machineIndex: number, from: number): Float64Array {
    const row = new Float64Array(this.namedFamilyCount + 1);
    let sameFamilySetup = 0;
    for (const entries of [this.generalEntries, this.machineEntries[machineIndex]]) {
      const wildcardEntries = entries?.get(ANY_FAMILY);
      const familyEntries = entries?.get(from);
      const defaultSetup = familyEntries?.get(ANY_FAMILY) ?? wildcardEntries?.get(ANY_FAMILY);
      if (defaultSetup !== undefined) row.fill(defaultSetup);
      for (const [to, duration] of [...(wildcardEntries ?? []), ...(familyEntries ?? [])])
        if (to !== ANY_FAMILY) row[to] = duration;
      sameFamilySetup = familyEntries?.get(from) ?? sameFamilySetup;
    }
    if (from < this.namedFamilyCount) row[from] = sameFamilySetup;
    this.setupRows[machineIndex][from] = row;
    return row;
  }
}

/** Returns a copy of the job that is released at `time`, with `due` shifted by the same offset. */
export function shiftJob({ id, release, weight, due, family, duration, durations }: Job, time: number): Job {
  return { id, release: time, weight, due: due + (time - release), family, duration, durations };
}
