import { availableParallelism, cpus } from "node:os";
import { Argument, program } from "commander";
import { formatTable } from "../src/cli/output.js";
import type { Suite } from "./suite.js";
import { campaigns } from "./suites/campaigns.js";
import { gpu } from "./suites/gpu.js";
import { imports } from "./suites/imports.js";
import { learning } from "./suites/learning.js";
import * as live from "./suites/live.js";
import * as neural from "./suites/neural.js";
import * as offlineMachines from "./suites/offline-machines.js";
import * as offlineRouting from "./suites/offline-routing.js";
import * as online from "./suites/online.js";
import { ortec } from "./suites/ortec.js";
import * as solo from "./suites/solo.js";
import * as speed from "./suites/speed.js";

const SUITES: Record<string, Suite> = {
  ...speed,
  ...offlineRouting,
  ...offlineMachines,
  ...online,
  ortec,
  ...solo,
  learning,
  ...neural,
  campaigns,
  imports,
  ...live,
  gpu,
};
/** `gpu` needs a CUDA GPU, so it runs only when it is named. */
const DEFAULT_SUITE_NAMES = Object.keys(SUITES).filter((name) => name !== "gpu");

program
  .name("npm run bench --")
  .description("benchmark Sortie against other solvers, and check every solution; exits with 1 if a target is missed")
  .addArgument(new Argument("[suites...]", "all except gpu by default").choices(Object.keys(SUITES)))
  .option("--quick", "run only a sample of each suite's instances")
  .parse();

console.log(`${cpus()[0].model}, ${availableParallelism()} cores, Node ${process.versions.node}`);
for (const name of program.args.length > 0 ? program.args : DEFAULT_SUITE_NAMES) {
  const measurements = await SUITES[name](program.opts().quick === true);
  const rows = measurements.map(({ name: label, value, maxValue, minValue }) => {
    const bound = maxValue ?? minValue;
    if (bound === undefined) return [label, value, "", ""];
    const isMet = maxValue === undefined ? value >= bound : value <= bound;
    if (!isMet) process.exitCode = 1;
    return [
      label,
      value,
      `${maxValue === undefined ? "≥" : "≤"} ${Number(bound.toPrecision(bound < 1000 ? 3 : 6))}`,
      isMet ? "met" : "MISSED",
    ];
  });
  console.log(`\n${formatTable([name, "measured", "target", ""], rows)}`);
}
