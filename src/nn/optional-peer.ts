import { existsSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";
import { InputError } from "../core/errors.js";

/** Returns the directory of the optional peer dependency `packageName`, or undefined if it is not installed. */
export const findOptionalPeer = (packageName: string) =>
  createRequire(import.meta.url)
    .resolve.paths(packageName)
    ?.map((directory) => join(directory, packageName))
    .find(existsSync);

/** Imports an optional peer dependency. Returns undefined if `packageName` is not installed. */
export async function importOptionalPeer(packageName: string) {
  if (findOptionalPeer(packageName) === undefined) return undefined;
  return import(packageName).catch((error: Error) => {
    throw new InputError(`${packageName} is installed, but does not load: ${error.message}`);
  });
}
