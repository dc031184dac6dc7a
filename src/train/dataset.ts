import { InputError } from "../core/errors.js";
import { range } from "../core/lists.js";
import { Random } from "../core/random.js";
import { readHistory } from "../formats/history.js";
import { isFilePath, readOnlineScenarios } from "../formats/read-scenarios.js";
import { generate } from "../problems/generate.js";
import {
  createScenarioVariant,
  getWorkEntries,
  type Kind,
  parseOnlineScenario,
  type WorkEntry,
} from "../problems/scenario.js";
import type { EpisodeInput } from "../sim/stepped-episode.js";
import type { TrainingConfig } from "./config.js";
import { TRAINING_MIXES } from "./options.js";

const GENERATED_HISTORY_DAYS = 8;
const MAX_HISTORY_DAYS = 50;
/** One in this many of a file's scenarios or history days is held out. */
const HELD_OUT_INTERVAL = 5;

/** An unbounded sequence of training scenarios, and a separate set of held-out scenarios. */
interface ScenarioSource {
  readonly name: string;
  readonly maxHeldOutCount: number;
  getInstance(index: number, isHeldOut: boolean): EpisodeInput;
}

/**
 * The scenarios of a training configuration. Each is determined by its index, so any thread can generate any of them.
 */
export class ScenarioDataset {
  readonly kind: Kind;
  /** The dataset indices of the held-out scenarios, which are negative. */
  readonly heldOutIndices: readonly number[];

  private constructor(
    private readonly sources: readonly ScenarioSource[],
    heldOutCount: number,
  ) {
    const kinds = new Set(sources.map((source) => source.getInstance(0, true).scenario.kind));
    if (kinds.size > 1)
      throw new InputError("a network supports one scenario kind, but the sources mix machines and routing");
    [this.kind] = kinds;
    this.heldOutIndices = range(Math.max(heldOutCount, sources.length))
      .filter((index) => Math.floor(index / sources.length) < sources[index % sources.length].maxHeldOutCount)
      .map((index) => -1 - index);
  }

  static async open({
    days: sourceNames,
    history,
    seed,
    heldOutDays: heldOutCount,
  }: TrainingConfig): Promise<ScenarioDataset> {
    const names = sourceNames.flatMap((name) => (Object.hasOwn(TRAINING_MIXES, name) ? TRAINING_MIXES[name] : name));

    if (history !== undefined && (names.length > 1 || !isFilePath(names[0])))
      throw new InputError("--history needs one scenario file, which defines the machines or vehicles for its days");
    const sources = names.map((name) =>
      isFilePath(name) ? readFileSource(name, history, seed) : createPresetSource(name, seed),
    );
    return new ScenarioDataset(await Promise.all(sources), heldOutCount);
  }

  /** The number of sources. Consecutive indices cycle through them. */
  get sourceCount(): number {
    return this.sources.length;
  }

  /**
   * Returns an instance and the name of its source.
   * @param datasetIndex non-negative for training, or one of `heldOutIndices`.
   */
  getInstance(datasetIndex: number): EpisodeInput & { readonly source: string } {
    const index = datasetIndex < 0 ? -1 - datasetIndex : datasetIndex;
    const source = this.sources[index % this.sourceCount];
    // A preset uses the dataset-wide index, so that a preset that is listed twice generates different scenarios.
    const indexInSource = source.maxHeldOutCount === Infinity ? index : Math.floor(index / this.sourceCount);
    return { ...source.getInstance(indexInSource, datasetIndex < 0), source: source.name };
  }
}

function createPresetSource(name: string, seed: number): ScenarioSource {
  return {
    name,
    maxHeldOutCount: Infinity,
    getInstance(index, isHeldOut) {
      // Negative indices keep these scenarios disjoint from those that `sortie generate` writes.
      const generateScenario = (dayIndex: number) =>
        parseOnlineScenario(generate(name, seed, -1 - 2 * index - Number(isHeldOut), dayIndex));
      const scenario = generateScenario(0);
      // Half of the online scenarios have a history, so that the network is trained on both forecast types.
      const hasHistory = scenario.closes !== 0 && new Random(index).below(2) === 0;
      return {
        scenario,
        history: range(hasHistory ? GENERATED_HISTORY_DAYS : 0).map((dayIndex) =>
          getWorkEntries(generateScenario(dayIndex + 1)),
        ),
      };
    },
  };
}

async function readFileSource(path: string, historyPath: string | undefined, seed: number): Promise<ScenarioSource> {
  const scenarios = (await readOnlineScenarios(path)).map(({ scenario }) => scenario);
  if (historyPath === undefined) {
    const [trainingSet, heldOutSet] = splitHeldOut(
      scenarios,
      path,
      "scenarios; give more, or past days with --history",
    );
    const getInstance = (index: number, isHeldOut: boolean) => ({
      scenario: isHeldOut ? heldOutSet[index] : trainingSet[index % trainingSet.length],
      history: [],
    });
    return { name: path, maxHeldOutCount: heldOutSet.length, getInstance };
  }

  const [baseScenario] = scenarios;
  const [trainingSet, heldOutSet] = splitHeldOut((await readHistory(historyPath))(baseScenario), historyPath, "days");
  const workItemPool = trainingSet.flat();
  const history = trainingSet.slice(-MAX_HISTORY_DAYS);
  const createInstance = (workItems: readonly WorkEntry[]) => ({
    scenario: createScenarioVariant(baseScenario, workItems),
    history,
  });
  // The network would overfit a few history days, so each training scenario is resampled from their pooled work items.
  const sampleWorkItems = (index: number) => {
    const random = new Random(seed, `day ${index}`);
    return range(random.pick(trainingSet).length).map(() => random.pick(workItemPool));
  };
  return {
    name: historyPath,
    maxHeldOutCount: heldOutSet.length,
    getInstance: (index, isHeldOut) => createInstance(isHeldOut ? heldOutSet[index] : sampleWorkItems(index)),
  };
}

/**
 * Splits `items` into a training set and a held-out set, which is the last fifth, rounded up.
 * @throws InputError if there are fewer than two items.
 */
export function splitHeldOut<Item>(items: readonly Item[], path: string, itemDescription: string): [Item[], Item[]] {
  if (items.length < 2)
    throw new InputError(`training uses a held-out set, so it needs at least two ${itemDescription}`, path);
  const heldOutCount = Math.ceil(items.length / HELD_OUT_INTERVAL);
  return [items.slice(0, -heldOutCount), items.slice(-heldOutCount)];
}
