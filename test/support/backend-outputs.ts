// Prints, as JSON, what the networks compute on a back end. Arguments: the back end, and a directory for trained models.
import { join } from "node:path";
import { generate, simulate, solveBatch, train } from "../../src/index.js";
import { startBackend } from "../../src/nn/backend.js";
import { QNetwork } from "../../src/nn/q-network.js";
import { createPlannerFixture, createQNetworkFixture, PLANNER_DESIGNS, Q_NETWORK_KINDS } from "./networks.js";

const [backendName, outputDirectory] = process.argv.slice(2);
const backend = await startBackend(backendName);
const outputs = { backendName: backend.name, values: {}, gradients: {}, results: {}, curves: {} };

async function recordGradient(name, { slots, computeGradient }) {
  const { loss, gradient } = await computeGradient(backend);
  const bySlot = Object.fromEntries(slots.map(({ name, from, to }) => [name, [...gradient.subarray(from, to)]]));
  outputs.gradients[name] = { loss, bySlot };
}

for (const kind of Q_NETWORK_KINDS) {
  const fixture = await createQNetworkFixture(kind);
  const network = new QNetwork(backend, fixture.architecture, fixture.weights);
  outputs.values[kind] = (await network.evaluate(fixture.graphs)).flatMap((actionValues) => [...actionValues]);
  await recordGradient(kind, fixture);
}
for (const design of PLANNER_DESIGNS) await recordGradient(design, await createPlannerFixture(design));

const options = { backend: backendName, threads: 1 };
for (const [preset, method, work] of [
  ["cvrp-14", "greedy", 1],
  ["cvrp-14", "pomo", 200],
  ["cvrp-10", "sgbs", 200],
  ["tsp-12", "pomo", 200],
  ["flowshop-4", "greedy", 1],
  ["cvrp-20", "nlns", 48],
]) {
  const planner = method === "nlns" ? { planner: method } : { planner: "attention", decode: method };
  const scenarios = [0, 1].map((index) => generate(preset, 5, index));
  outputs.results[`${method} on ${preset}`] = await solveBatch(scenarios, { ...options, ...planner, work });
}
for (const preset of ["machines-offline-10", "routing-online-20"])
  outputs.results[`qnet on ${preset}`] = [await simulate(generate(preset, 5), { ...options, policy: "qnet" })];

for (const [name, settings] of Object.entries({
  qnet: { days: ["machines-offline-10"], generations: 0, steps: 30, width: 8, batch: 16, rate: 0.01 },
  attention: { days: ["cvrp-8"], planner: "attention", steps: 5, width: 16, layers: 1, hidden: 16, batch: 4 },
})) {
  const out = join(outputDirectory, `${backendName}-${name}.safetensors`);
  outputs.curves[name] = (await train({ ...options, ...settings, heldOutDays: 4, out })).curve;
}

console.log(JSON.stringify(outputs));
