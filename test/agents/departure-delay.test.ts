import { describe, expect, test } from "vitest";
import { range } from "../../src/core/lists.js";
import { simulate } from "../../src/index.js";
import { buildOrder, buildRoutingScenario } from "../support/builders.js";

const history = [{ orders: range(4).map((index) => buildOrder(`h${index}`, -5, { release: 20 + index })) }];

describe.each([
  ["reopt", {}],
  ["lookahead", {}],
  ["lookahead", { history }],
])("%s", (policy, options) => {
  const getDeparture = async (window, fields) => {
    const scenario = buildRoutingScenario({ orders: [buildOrder("afternoon", 20, { window })], ...fields });
    const { trips } = await simulate(scenario, { policy, work: 20_000, threads: 1, ...options });
    expect(trips).toHaveLength(1);
    return trips[0].depart;
  };
  const variants = ["parcel", "bulk"].flatMap((loading) =>
    [0, 30].flatMap((closes) => [0, 1].map((waiting) => ({ loading, closes, costs: { waiting } }))),
  );

  test.each(variants)("delays departure to arrive when the window opens, with %j", async (fields) => {
    expect(await getDeparture([400, 480], fields)).toBe(380);
  });

  test.each(variants)("keeps a margin before a narrow window closes, with %j", async (fields) => {
    expect(await getDeparture([400, 401], fields)).toBe(376);
  });
});
