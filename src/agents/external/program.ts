import { z } from "zod";
import { InputError, PolicyError, quoteValue } from "../../core/errors.js";
import { createStrictSchema, validateInput } from "../../core/validation.js";
import { extractSite, type Scenario } from "../../problems/scenario.js";
import type { AnyDomain, AnyPolicy, AnyState, Instruction } from "../domains.js";
import { createDecideRequest } from "./requests.js";
import { PolicySubprocess } from "./subprocess.js";

const waitSchema = createStrictSchema({ waitUntil: z.number().nullish() });
const DISPATCH_SCHEMAS = {
  machines: createStrictSchema({ job: z.string(), machine: z.string() }),
  routing: createStrictSchema({
    vehicle: z.string(),
    unit: z.int().default(0),
    orders: z.array(z.string()),
    thenReturn: z.boolean().default(true),
  }),
};

/** A subprocess that completed a run without failure is reused for the next, because startup may be slow. */
const idleSubprocessesByCommand = new Map<string, PolicySubprocess[]>();

/**
 * Returns a policy that exchanges JSON lines with `command` over stdio. See `docs/custom-policies.md` for the protocol.
 */
export function createProgramPolicy(
  command: string,
  domain: AnyDomain,
  scenario: Scenario,
  seed: number,
  timeoutMs: number,
) {
  if (command.trim() === "") throw new InputError('"exec:" needs a command after it');
  const idleSubprocesses = (idleSubprocessesByCommand.get(command) ?? []).filter(
    ({ failure }) => failure === undefined,
  );
  const subprocess = idleSubprocesses.pop() ?? new PolicySubprocess(command);
  idleSubprocessesByCommand.set(command, idleSubprocesses);
  subprocess.send({ type: "start", protocol: 1, seed, site: extractSite(scenario) });

  const policy: AnyPolicy = async (state, { budget }) => {
    const line = await subprocess.request(
      createDecideRequest(state),
      timeoutMs + (budget.counted ? 0 : Math.max(0, budget.remainingMs)),
    );
    try {
      return parseResponse(line, domain, state);
    } catch (error) {
      const cause =
        error instanceof SyntaxError
          ? "it is not JSON; write all other output to standard error"
          : (error as Error).message;
      subprocess.stop(new PolicyError(`the program answered ${quoteValue(line)}: ${cause}`));
      throw subprocess.failure;
    }
  };
  return { policy, release: () => idleSubprocessesByCommand.get(command)?.push(subprocess) };
}

function parseResponse(line: string, domain: AnyDomain, state: AnyState) {
  const response = JSON.parse(line) ?? {};
  if (Object.keys(response).every((key) => key === "waitUntil")) {
    const { waitUntil } = validateInput(waitSchema, response);
    return typeof waitUntil === "number" ? { waitUntil } : undefined;
  }
  const instruction: Instruction = validateInput(DISPATCH_SCHEMAS[domain.kind], response);
  const dispatch = domain.resolveInstruction(state, instruction);
  const referencedIds =
    "job" in instruction ? [instruction.job, instruction.machine] : [instruction.vehicle, ...instruction.orders];
  const missingIndex = Object.values(dispatch).flat().indexOf(undefined);
  if (missingIndex >= 0)
    throw new PolicyError(`${quoteValue(referencedIds[missingIndex])} is not an id in the request`);
  return dispatch;
}
