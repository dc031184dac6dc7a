import { createHash, timingSafeEqual } from "node:crypto";
import type { IncomingMessage } from "node:http";
import { isIPv4 } from "node:net";
import { InputError, quoteValue } from "../../core/errors.js";
import { parseCursor } from "../protocol/cursor.js";
import { validateSiteName } from "../protocol/incoming.js";

export interface AccessSettings {
  /** If set, the bearer token that all requests need, except health checks, CORS preflights and the dashboard page. */
  readonly token?: string;
  /** The origins of other web pages that may use the service. */
  readonly origins: readonly string[];
}

export class HttpError extends Error {
  constructor(
    readonly status: number,
    message: string,
  ) {
    super(message);
  }

  /** Converts an InputError or URIError to status 400. Returns any other error unchanged. */
  static from(error: unknown): unknown {
    return error instanceof InputError || error instanceof URIError ? new HttpError(400, error.message) : error;
  }
}

export function isLoopback(host: string): boolean {
  return ["localhost", "::1", "[::1]"].includes(host) || (isIPv4(host) && host.startsWith("127."));
}

const computeDigest = (text: string) => createHash("sha256").update(text).digest();

/** Returns whether the request has the service's token, or the service has no token. Compares in constant time. */
export function hasToken({ headers }: IncomingMessage, { token }: AccessSettings): boolean {
  return (
    token === undefined ||
    timingSafeEqual(computeDigest((headers.authorization ?? "").replace(/^bearer +/i, "")), computeDigest(token))
  );
}

/**
 * Checks the request's `Host`, `Origin` and token. The `Origin` check blocks cross-site requests from web pages, and
 * the `Host` check blocks DNS rebinding. A service with a token accepts any `Host`, since such a page lacks the token.
 * @throws HttpError 403 for a disallowed host or origin, and 401 for a missing or invalid token.
 */
export function authorizeRequest(request: IncomingMessage, access: AccessSettings, needsToken = true): void {
  const { host = "", origin } = request.headers;
  const { token, origins } = access;
  if (token === undefined && !isLoopback(host.toLowerCase().replace(/:\d*$/, ""))) {
    throw new HttpError(
      403,
      `host ${quoteValue(host)} is refused; without a token the service accepts only loopback host names`,
    );
  }
  if (origin !== undefined && ![`http://${host}`, `https://${host}`, ...origins].includes(origin)) {
    throw new HttpError(403, `origin ${quoteValue(origin)} is refused; allow it with --allow-origin`);
  }
  if (needsToken && !hasToken(request, access)) {
    throw new HttpError(401, "send the service's token in the header Authorization: Bearer TOKEN");
  }
}

/** Parses `/sites/NAME/RESOURCE?after=CURSOR`. `site` is undefined for any other path. */
export function parseRequestUrl({ url = "" }: IncomingMessage) {
  const [path, query] = url.split("?", 2);
  const [, encodedSite, resource = ""] = /^\/sites\/([^/]+)(?:\/([^/]*))?$/.exec(path) ?? [];
  const site = encodedSite === undefined ? undefined : decodeURIComponent(encodedSite);
  if (site !== undefined) validateSiteName(site);
  return { path, site, resource, after: parseCursor(new URLSearchParams(query).get("after") ?? "0") };
}
