import { resolve } from "node:path";
import { createJiti } from "jiti";
import { InputError, PolicyError } from "../../core/errors.js";
import { readBytes } from "../../core/files.js";
import type { AnyPolicy } from "../domains.js";

interface PolicyModule {
  readonly default?: unknown;
  readonly createPolicy?: unknown;
}

const factoriesByPath = new Map<string, Promise<() => AnyPolicy>>();

/** Converts an error thrown by a custom policy to a `PolicyError` with its message and top stack frame. */
function toCrashError(error: unknown): PolicyError {
  const [message, stackFrame = ""] = (error instanceof Error ? (error.stack ?? error.message) : String(error)).split(
    /\n\s+(?=at )/,
  );
  return new PolicyError(`the policy threw ${message} ${stackFrame}`.trim(), "crashed");
}

async function loadPolicyFactory(path: string): Promise<() => AnyPolicy> {
  await readBytes(path);
  // The file system cache would leave the user's compiled code in a shared directory.
  const jiti = createJiti(import.meta.url, { fsCache: false });
  const moduleExports = await jiti.import<PolicyModule>(resolve(path)).catch((error) => {
    throw new InputError(`does not load: ${error instanceof Error ? error.message : error}`, path);
  });
  const { createPolicy, default: policy = moduleExports } = moduleExports;
  if (typeof createPolicy === "function") return createPolicy as () => AnyPolicy;
  if (typeof policy === "function") return () => policy as AnyPolicy;
  throw new InputError("must export a policy as its default, or a function createPolicy that returns one", path);
}

/**
 * Loads the policy of a JavaScript or TypeScript module, for one run.
 * @throws InputError if the module fails to load, or exports no policy.
 */
export async function loadModulePolicy(path: string): Promise<AnyPolicy> {
  const factoryPromise = factoriesByPath.get(path) ?? loadPolicyFactory(path);
  factoriesByPath.set(path, factoryPromise);
  const createPolicy = await factoryPromise;
  let policy: AnyPolicy | undefined;
  return async (state, context) => {
    try {
      policy ??= await createPolicy();
      return await policy(state, context);
    } catch (error) {
      throw toCrashError(error);
    }
  };
}
