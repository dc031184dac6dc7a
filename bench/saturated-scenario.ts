import { generate, type MachinesScenarioInput } from "sortie";
import { range } from "../src/core/lists.js";
import { Random } from "../src/core/random.js";

/**
 * Generates ten machines with setups and Poisson arrivals. A mean interarrival time of 7 gives nearly full utilization.
 */
export function generateSaturatedScenario(jobCount: number, seed = 1) {
  const { machines, setups } = generate("machines-online-10", seed) as MachinesScenarioInput;
  const random = new Random(seed, "busy shop");
  let release = 0;
  const generateJob = (index: number) => {
    release += Math.round(7 * random.exponential());
    return {
      id: `j${index}`,
      release,
      family: `f${random.between(1, 5)}`,
      weight: random.between(1, 10),
      duration: random.between(1, 100),
    };
  };
  return {
    format: 1,
    kind: "machines",
    machines,
    setups,
    jobs: range(jobCount).map(generateJob),
  } satisfies MachinesScenarioInput;
}
