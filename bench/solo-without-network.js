// Ablation baseline: `solo` with the bundled model's rule parameters but without its network, as a policy module.
import { DOMAINS } from "../dist/agents/domains.js";
import { getBundledModelPath } from "../dist/agents/evaluator.js";
import { createTreeSearchPolicy } from "../dist/agents/solo.js";
import { readModel } from "../dist/nn/model-file.js";

export async function createPolicy() {
  const parametersByKind = {};
  for (const [kind, domain] of Object.entries(DOMAINS))
    parametersByKind[kind] = (await readModel(getBundledModelPath(kind), domain)).model.ruleParameters;
  let policy;
  return (state, context) => {
    policy ??= createTreeSearchPolicy(DOMAINS[state.kind], state, {}, { ruleParameters: parametersByKind[state.kind] });
    return policy(state, context);
  };
}
