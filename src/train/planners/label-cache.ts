import { existsSync } from "node:fs";
import { appendFile } from "node:fs/promises";
import { createFileErrorHandler, readText, replaceFile } from "../../core/files.js";
import type { Label } from "./dataset.js";

/** The plans that `search` has found, by dataset index. They are saved as JSON Lines until the run finishes. */
export class LabelCache {
  private constructor(
    private readonly path: string,
    private readonly labelsByIndex: Map<number, Label>,
    private readonly computeLabels: (indices: readonly number[]) => Promise<Label[]>,
  ) {}

  static async open(
    { labels: path, out: outputPath }: { labels: string; out: string },
    isResumed: boolean,
    computeLabels: LabelCache["computeLabels"],
  ): Promise<LabelCache> {
    const text = isResumed && existsSync(path) ? await readText(path) : "";
    // An interrupted run may have left an incomplete last line.
    const completeLines = text.slice(0, text.lastIndexOf("\n") + 1);
    await replaceFile(path, completeLines, outputPath);
    return new LabelCache(
      path,
      new Map(
        completeLines
          .split("\n")
          .slice(0, -1)
          .map((line) => JSON.parse(line)),
      ),
      computeLabels,
    );
  }

  get(datasetIndex: number): Label | undefined {
    return this.labelsByIndex.get(datasetIndex);
  }

  async ensureLabels(indices: readonly number[]): Promise<void> {
    const missingIndices = [...new Set(indices)].filter((datasetIndex) => !this.labelsByIndex.has(datasetIndex));
    if (missingIndices.length === 0) return;
    const entries = (await this.computeLabels(missingIndices)).map(
      (label, index) => [missingIndices[index], label] as const,
    );
    for (const [datasetIndex, label] of entries) this.labelsByIndex.set(datasetIndex, label);
    await appendFile(this.path, entries.map((entry) => `${JSON.stringify(entry)}\n`).join("")).catch(
      createFileErrorHandler("written", this.path),
    );
  }
}
