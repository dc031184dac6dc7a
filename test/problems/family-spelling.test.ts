import { expect, test } from "vitest";
import { createWorkReader, parseScenario } from "../../src/problems/scenario.js";

const buildScenario = (knownFamily, family, extraSetups = []) => ({
  format: 1,
  kind: "machines",
  machines: [{ id: "m1" }],
  setups: [{ from: "walnut", to: knownFamily, duration: 5 }, ...extraSetups],
  jobs: [{ id: "a", family, duration: 1 }],
});

test.each([
  ["pine", "Pine"],
  ["pine", "pine "],
  ["pine", "pine."],
  ["pine", "pnie"],
  ["pine", "pne"],
  ["F1", "f-1"],
  ["ABS-black", "ABS-blak"],
  ["ABS-black", "ABS-blacck"],
  ["ABS-black", "abs_black"],
  ["WHITE", "WHTE"],
  ["PP-yellow-2", "PP-yellov-2"],
])("with a setup for %j, the family %j is rejected as a misspelling", (knownFamily, family) => {
  const hint = `no setup names "${family}"; did you mean "${knownFamily}"?`;
  expect(() => parseScenario(buildScenario(knownFamily, family))).toThrow(`jobs[0].family: ${hint}`);
  const reader = createWorkReader(parseScenario(buildScenario(knownFamily, knownFamily)));
  expect(() => reader.readEntry({ id: "b", family, duration: 1 }, "arrival")).toThrow(hint);
});

test.each([
  ["F1", "F2"],
  ["family-10", "family-11"],
  ["family-12", "family-21"],
  ["1-12", "11-2"],
  ["grade A", "grade B"],
  ["gradeA", "gradeB"],
  ["A+", "A-"],
  ["pine", "pink"],
  ["HDPE", "LDPE"],
  ["LDPE", "LLDPE"],
  ["PET", "PETG"],
  ["PP-red", "PE-red"],
])("with a setup for %j, the family %j is accepted as distinct", (knownFamily, family) => {
  expect(parseScenario(buildScenario(knownFamily, family)).jobs[0].family).toBe(family);
});

test.each([
  { from: "*", to: "*", duration: 10 },
  { from: "Pine", to: "pine", duration: 0 },
])("a similar family is accepted if the setup %j covers it", (setup) => {
  expect(parseScenario(buildScenario("pine", "Pine", [setup])).jobs[0].family).toBe("Pine");
});
