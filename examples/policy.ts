// A policy as a module: sortie simulate scenarios/press-shop.json --policy examples/policy.ts
import type { MachinesPolicy } from "sortie";

/** Dispatches to the first free machine the job with the shortest setup, and breaks ties by the highest weight. */
const sameFamilyPolicy: MachinesPolicy = (state) => {
  for (const machine of state.freeMachines()) {
    const [job] = state.waiting
      .filter((candidate) => state.workTime(candidate, machine) < Infinity)
      .sort(
        (first, second) => state.setup(first, machine) - state.setup(second, machine) || second.weight - first.weight,
      );
    if (job !== undefined) return { job, machine };
  }
  return undefined;
};

export default sameFamilyPolicy;
