import type { AnyDomain } from "../agents/domains.js";
import type { Graph } from "../graph/graph.js";
import type { QNetwork } from "../nn/q-network.js";
import type { Heuristic } from "../planners/mcts/contracts.js";

/**
 * Maps `items` with `runItem` concurrently. Once every running call is waiting for its heuristic, `network` evaluates
 * all their graphs in one batch.
 */
export function mapWithBatchedInference<Item, Outcome>(
  items: readonly Item[],
  { encoder }: AnyDomain,
  network: QNetwork,
  runItem: (item: Item, heuristic: Heuristic) => Promise<Outcome>,
): Promise<Outcome[]> {
  let runningCount = items.length;
  const pendingRequests: { graphs: Graph[]; resolve(values: Promise<Float32Array[]>): void }[] = [];
  const flushIfAllPending = () => {
    if (runningCount === 0 || pendingRequests.length < runningCount) return;
    const values = network.evaluate(pendingRequests.flatMap(({ graphs }) => graphs));
    let graphCount = 0;
    for (const { graphs, resolve } of pendingRequests.splice(0)) {
      const startIndex = graphCount;
      graphCount += graphs.length;
      resolve(values.then((allValues) => allValues.slice(startIndex, startIndex + graphs.length)));
    }
  };
  const heuristic: Heuristic = (decisionProcesses) =>
    new Promise((resolve) => {
      pendingRequests.push({
        graphs: decisionProcesses.map((decisionProcess) => encoder.encode(decisionProcess)),
        resolve,
      });
      flushIfAllPending();
    });
  return Promise.all(
    items.map((item) =>
      runItem(item, heuristic).finally(() => {
        runningCount--;
        flushIfAllPending();
      }),
    ),
  );
}
