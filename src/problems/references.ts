import { type Fault, quoteValue } from "../core/errors.js";
import { IdIndex } from "../core/id-index.js";
import { formatSuggestion } from "../core/suggestion.js";
import { formatPath } from "../core/validation.js";

/**
 * Collects the issues that a schema cannot express: repeated ids, unknown names, and fields that contradict each other.
 * The checks read raw input and skip malformed values, so that one run reports both schema and reference issues.
 */
export class ReferenceChecker {
  readonly issues: Fault[] = [];

  report(path: readonly PropertyKey[], message: string): void {
    this.issues.push({ path: formatPath(path), message });
  }

  /** Returns the first index of each name, and reports the duplicates. */
  checkUnique(names: readonly unknown[], getPath: (index: number) => PropertyKey[], label = "id"): IdIndex {
    return new IdIndex(names, (index, firstIndex) =>
      this.report(
        getPath(index),
        `repeated ${label} ${quoteValue(names[index])}, first at ${formatPath(getPath(firstIndex))}`,
      ),
    );
  }

  checkUniqueIds(owner: RawObject, key: string): IdIndex {
    return this.checkUnique(
      toRawArray(owner[key]).map((entry) => toRawObject(entry).id),
      (index) => [key, index, "id"],
    );
  }

  checkKnown(name: unknown, names: IdIndex, label: string, path: readonly PropertyKey[]): void {
    if (typeof name !== "string" || names.get(name) !== undefined) return;
    const hint =
      names.ids.length <= 1000 && this.issues.length < 100
        ? formatSuggestion(
            name,
            names.ids.filter((candidate) => typeof candidate === "string"),
          )
        : "";
    this.report(path, `unknown ${label} ${quoteValue(name)}${hint}`);
  }

  checkRelease(closes: unknown, { release }: RawObject, path: readonly PropertyKey[]): void {
    if (typeof closes === "number" && typeof release === "number" && release > closes) {
      this.report([...path, "release"], `is ${release}, after the scenario closes at ${closes}`);
    }
  }

  checkDisruptions(scenario: RawObject, workItems: LabeledIds, resources: LabeledIds): void {
    const entries = toRawArray(scenario.disruptions).map(toRawObject);
    for (const kind of ["cancel", "actual"]) {
      const ids = entries.map(({ type, id }) => (type === kind ? id : undefined));
      this.checkUnique(ids, (index) => ["disruptions", index, "id"], `${quoteValue(kind)} for`);
    }
    entries.forEach(({ type, id, at: time, until }, index) => {
      const { ids, label } = type === "down" ? resources : workItems;
      if (type === "down" || type === "cancel" || type === "actual")
        this.checkKnown(id, ids, label, ["disruptions", index, "id"]);
      if (typeof time === "number" && typeof until === "number" && until < time) {
        this.report(["disruptions", index, "until"], `is ${until}, before the outage starts at ${time}`);
      }
    });
  }
}

interface LabeledIds {
  readonly ids: IdIndex;
  readonly label: string;
}

export type RawObject = Readonly<Record<string, unknown>>;

/** Checks the references of one job or order against its site. */
export type WorkCheck = (workItem: RawObject, path: readonly PropertyKey[], checker: ReferenceChecker) => void;

/** Returns `value` if it is a non-array object, and otherwise an empty object. */
export function toRawObject(value: unknown): RawObject {
  return typeof value === "object" && value !== null && !Array.isArray(value) ? (value as RawObject) : {};
}

/** Returns `value` if it is an array, and otherwise an empty array. */
export function toRawArray(value: unknown): readonly unknown[] {
  return Array.isArray(value) ? value : [];
}
