import { expect, test } from "vitest";
import { createArrivalForecast, createForecast, createHistoryForecast } from "../../src/agents/forecast.js";
import { mean, range } from "../../src/core/lists.js";
import { Random } from "../../src/core/random.js";

const createWorkItem = (release) => ({ id: "w", release, weight: 1, due: release + 5 });
const shiftRelease = (workItem, release) => ({ ...workItem, release, due: workItem.due + release - workItem.release });

test("the history forecast samples the history's release times at its mean rate, and none after closes", () => {
  const forecast = createHistoryForecast(
    [[10, 10, 20, 90].map(createWorkItem), [0, 20, 20, 20].map(createWorkItem)],
    50,
    shiftRelease,
  );
  const random = new Random(1);
  const futures = range(2000).map(() => forecast.sample(0, 100, random));
  expect(forecast.expected(0, 100)).toBe(3);
  expect(mean(futures, ({ length }) => length)).toBeCloseTo(3, 0.5);
  expect(new Set(futures.flat().map(({ release }) => release))).toEqual(new Set([10, 20]));
});

test("the arrival forecast resamples observed batches, and predicts no arrivals from the initial backlog", () => {
  const forecast = createArrivalForecast(55, shiftRelease);
  for (const release of [0, 0, 0, 0, 0]) forecast.observe(createWorkItem(release));
  expect([forecast.expected(0, 50), forecast.sample(0, 50, new Random(1))]).toEqual([0, []]);
  for (const release of [10, 10, 20, 20]) forecast.observe(createWorkItem(release));
  expect(forecast.sample(24, 100, new Random(1))).toEqual([30, 30, 40, 40, 50, 50].map(createWorkItem));
  expect(forecast.expected(24, 44)).toBe(4);
});

const createBatches = (gap, size, weight = 1) =>
  range(10 * size).map((index) => ({
    ...createWorkItem(gap * Math.floor(index / size)),
    weight: weight + (index % 2),
  }));

test.each([
  ["similar arrivals", createBatches(100, 5), true],
  ["a much higher arrival count", createBatches(100, 20), false],
  ["a much lower arrival count", createBatches(100, 1), false],
  ["higher weights", createBatches(100, 5, 4), false],
  ["different release times", createBatches(110, 5), false],
])("the history is used only while the observed arrivals match it: %s", (_, todayItems, isHistoryUsed) => {
  const domain = {
    shiftWorkItem: shiftRelease,
    createWorkItem: (_, entry) => entry,
    createFeatureExtractor: () => ({ extract: (workItem) => [workItem.weight] }),
  };
  const state = { now: 450, site: { closes: 5000 } };
  const forecast = createForecast(domain, state, [createBatches(100, 5), createBatches(100, 5), createBatches(100, 5)]);
  for (const workItem of todayItems) if (workItem.release <= state.now) forecast.observe(workItem);
  // Only the history forecast expects no arrivals after time 900.
  expect(forecast.expected(1000, 2000) === 0).toBe(isHistoryUsed);
});
