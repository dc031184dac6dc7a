import type { ServeOptions, Service } from "./serve.js";

/**
 * Starts the live dispatch service, and resolves once it is ready. Its dependencies are imported on the first call.
 * @throws InputError for an invalid option, a state directory or port that is in use, or an unreachable broker.
 */
export async function serve(options: ServeOptions): Promise<Service> {
  return (await import("./serve.js")).serve(options);
}
