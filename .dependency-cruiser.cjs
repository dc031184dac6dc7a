/** The directories of `src` by layer, highest first. A directory may import only from itself and from lower layers. */
const layers = [
  ["cli"],
  ["report"],
  ["live", "experiments", "train"],
  ["sim"],
  ["agents"],
  ["planners"],
  ["nn"],
  ["graph", "formats"],
  ["problems"],
  ["core"],
];

const buildPathPattern = (names) => `^src/(${names.join("|")})/`;
const createRule = (name, from, to) => ({ name, severity: "error", from, to });

module.exports = {
  forbidden: [
    ...layers.flatMap((layer, layerIndex) =>
      layer.map((directory) =>
        createRule(
          `${directory}-imports-downward`,
          { path: buildPathPattern([directory]) },
          { path: "^src/", pathNot: buildPathPattern([directory, ...layers.slice(layerIndex + 1).flat()]) },
        ),
      ),
    ),
    createRule("no-cycles", {}, { circular: true }),
    createRule("tfjs-only-in-nn", { pathNot: buildPathPattern(["nn"]) }, { path: "@tensorflow" }),
    createRule(
      "kafkajs-only-in-kafka-client",
      { pathNot: "^src/live/kafka/client/" },
      { path: "node_modules/kafkajs" },
    ),
    createRule("rxjs-only-in-sim", { pathNot: buildPathPattern(["sim"]) }, { path: "node_modules/rxjs" }),
    createRule(
      "mcts-independent-of-problems",
      { path: "^src/planners/mcts" },
      { path: buildPathPattern(["problems"]) },
    ),
    createRule(
      "checkers-independent-of-simulator",
      { path: "^src/problems/checker/" },
      {
        path: "^src/",
        pathNot: "checker/|schema|scenario|^src/core/(errors|validation)",
        dependencyTypesNot: ["type-only"],
      },
    ),
  ],
  options: {
    doNotFollow: { path: "node_modules" },
    tsPreCompilationDeps: true,
    tsConfig: { fileName: "tsconfig.json" },
  },
};
