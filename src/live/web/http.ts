import type { IncomingMessage, ServerResponse } from "node:http";
import { unescape as percentDecode } from "node:querystring";
import { Readable } from "node:stream";
import { pipeline } from "node:stream/promises";
import { setImmediate } from "node:timers/promises";
import getRawBody from "raw-body";
import { InputError, quoteValue } from "../../core/errors.js";
import { renderPage } from "../../core/page.js";
import type { Backend, MessageExchange } from "../backend.js";
import { createSiteViewModel, summarizeSite } from "../dashboard/view-model.js";
import type { Monitor } from "../monitor.js";
import type { Output } from "../outbox.js";
import { convertBinaryEvent } from "../protocol/binary-mode.js";
import { LIVE_LIMITS } from "../protocol/limits.js";
import type { MessagePayload, MessagePosition } from "../protocol/outgoing.js";
import { createSiteView } from "../site/view.js";
import { type AccessSettings, authorizeRequest, HttpError, hasToken, parseRequestUrl } from "./access-control.js";
import { readMessagePage, validateCursor } from "./resume.js";

const PAGE_SIZE = 1000;
/** A write to Kafka never completes if its partition has been reassigned to another process. */
const WRITE_TIMEOUT_MS = 10_000;
/** A message list is buffered up to this length, so that a corrupt message can still produce an error status. */
const MAX_BUFFERED_CHARACTERS = 2 ** 18;
const BATCH_CONTENT_TYPE = "application/cloudevents-batch+json";
const ROUTES =
  "GET /, /healthz, /readyz, /metrics, /sites, /sites/NAME, /sites/NAME/board, /sites/NAME/decisions and /sites/NAME/notices; POST /sites/NAME/events";

let dashboardHtml: Promise<string> | undefined;

export interface WebContext {
  readonly backend: Backend;
  readonly monitor: Monitor;
  readonly access: AccessSettings;
  isStopping: boolean;
}

export function getExchange({ backend, isStopping }: WebContext): MessageExchange {
  if (isStopping) throw new HttpError(503, "the service is stopping");
  if (backend.exchange === undefined)
    throw new HttpError(409, "this service reads its events from Kafka, and writes its decisions to Kafka");
  return backend.exchange;
}

/** @throws HttpError 503, so that senders keep their events until the site's journal has been restored. */
export function rejectDamagedSite({ backend }: WebContext, site: string): void {
  const reason = backend.exchange?.damagedSites.get(site);
  if (reason !== undefined) throw new HttpError(503, reason);
}

function sendResponse(
  response: ServerResponse,
  status: number,
  body: string | object,
  contentType = "application/json",
): void {
  response
    .writeHead(status, { "content-type": contentType })
    .end(typeof body === "string" ? body : JSON.stringify(body));
}

export async function handleRequest(
  context: WebContext,
  request: IncomingMessage,
  response: ServerResponse,
): Promise<void> {
  response.setHeader("x-content-type-options", "nosniff").setHeader("cache-control", "no-store");
  try {
    await routeRequest(context, request, response);
  } catch (caughtError) {
    const error = HttpError.from(caughtError);
    if (response.headersSent) response.destroy();
    else if (error instanceof HttpError) sendResponse(response, error.status, { error: error.message });
    else {
      context.monitor.log.error({ err: error }, "a request failed");
      sendResponse(response, 500, { error: "the request failed; see the service's log" });
    }
  }
}

async function routeRequest(context: WebContext, request: IncomingMessage, response: ServerResponse): Promise<void> {
  const { backend, monitor, access } = context;
  const { path, site, resource, after } = parseRequestUrl(request);
  const { method, headers } = request;
  authorizeRequest(request, access, !["/", "/healthz", "/readyz"].includes(path) && method !== "OPTIONS");
  if (headers.origin !== undefined) {
    response
      .setHeader("access-control-allow-origin", headers.origin)
      .setHeader(
        "access-control-allow-headers",
        headers["access-control-request-headers"] ?? "authorization, content-type",
      );
  }
  if (method === "OPTIONS") return sendResponse(response, 204, "");
  if (site !== undefined) rejectDamagedSite(context, site);
  if (site !== undefined && resource === "events" && method === "POST")
    return handlePostEvents(context, site, request, response);
  if (method !== "GET" && method !== "HEAD") throw new HttpError(405, `the supported routes are ${ROUTES}`);

  if (path === "/healthz") return sendResponse(response, 200, { status: "alive" });
  if (path === "/readyz") {
    const unavailableReason = context.isStopping ? "the service is stopping" : backend.unavailableReason;
    return sendResponse(response, unavailableReason === undefined ? 200 : 503, {
      status: unavailableReason ?? "ready",
    });
  }
  if (path === "/metrics")
    return sendResponse(response, 200, await monitor.registry.metrics(), monitor.registry.contentType);
  if (path === "/") {
    // The page contains no site data, and prompts for the token.
    dashboardHtml ??= renderPage("#dashboard-script");
    response.setHeader("content-security-policy", `frame-ancestors 'self' ${access.origins.join(" ")}`);
    return sendResponse(
      response,
      hasToken(request, access) ? 200 : 401,
      await dashboardHtml,
      "text/html; charset=utf-8",
    );
  }
  if (path === "/sites") {
    const damagedSites = Array.from(backend.exchange?.damagedSites ?? [], ([site, reason]) => ({ site, reason }));
    const sites = Array.from(backend.listSiteRunners(), summarizeSite);
    return sendResponse(response, 200, { sites, ...(damagedSites.length > 0 && { damagedSites }) });
  }
  if (site === undefined || !["", "board", "decisions", "notices"].includes(resource))
    throw new HttpError(404, `the supported routes are ${ROUTES}`);

  const siteRunner = backend.getSiteRunner(site);
  if (siteRunner === undefined) throw new HttpError(404, `site ${quoteValue(site)} is not open in this process`);
  if (resource === "decisions" || resource === "notices") {
    const exchange = getExchange(context);
    validateCursor(backend, exchange, site, after);
    return streamMessages(response, generateMessageChunks(exchange, site, after.position, resource === "decisions"));
  }
  if (resource === "board") siteRunner.activityLog.backfill((sequence) => readRecentMessages(backend, site, sequence));
  // The state includes uncommitted changes, so the response must wait until they are durable.
  const view = await siteRunner.encodeView(
    resource === "board" ? createSiteViewModel(siteRunner) : createSiteView(site, siteRunner.site),
  );
  await waitForWrite(backend, (resolve, rejectAsUnavailable) => {
    const timer = setTimeout(rejectAsUnavailable, WRITE_TIMEOUT_MS).unref();
    siteRunner.outbox.afterFlush(() => resolve(void clearTimeout(timer)));
  });
  sendResponse(response, 200, view);
}

/** Returns no messages on corruption, which is logged elsewhere and must not make the dashboard fail. */
function readRecentMessages({ exchange }: Backend, site: string, sequence: number): MessagePayload[] {
  try {
    return exchange?.readMessagesAfter(site, [sequence, 0], PAGE_SIZE).map(({ text }) => JSON.parse(text)) ?? [];
  } catch (error) {
    if (error instanceof InputError) return [];
    throw error;
  }
}

/** Waits until `startWait` resolves. Rejects with status 503 if the journal is or becomes unwritable. */
function waitForWrite(
  backend: Backend,
  startWait: (resolve: (value?: undefined) => void, rejectAsUnavailable: () => void) => void,
): Promise<void> {
  let unsubscribe: (() => void) | undefined;
  return new Promise<void>((resolve, reject) => {
    const rejectAsUnavailable = () =>
      reject(
        new HttpError(
          503,
          `${backend.unavailableReason ?? "the journal write timed out"}; send the same request again later`,
        ),
      );
    if (backend.exchange !== undefined && backend.unavailableReason !== undefined) return rejectAsUnavailable();
    unsubscribe = backend.exchange?.onUnavailable(rejectAsUnavailable);
    return startWait(resolve, rejectAsUnavailable);
  }).finally(() => unsubscribe?.());
}

/** Responds with the acknowledgements and, under the event clock, the resulting messages up to `sortie.settled`. */
async function handlePostEvents(
  context: WebContext,
  site: string,
  request: IncomingMessage,
  response: ServerResponse,
): Promise<void> {
  const body = await getRawBody(request, {
    limit: LIVE_LIMITS.messageBytes,
    length: request.headers["content-length"],
  }).catch((error) => {
    // Drain the rest of the body, or the sender would block before it reads the response.
    request.resume();
    throw new HttpError(
      error.status,
      error.status === 413 ? `a message may have at most ${LIVE_LIMITS.messageBytes} bytes` : error.message,
    );
  });
  const bytes = convertToStructuredMode(request, body);
  const exchange = getExchange(context);
  const outputs: Output[] = [];
  const unsubscribe = exchange.subscribe(site, (output) => {
    if (outputs[0]?.type === "sortie.accepted" && outputs.at(-1)?.type !== "sortie.settled") outputs.push(output);
  });
  await waitForWrite(context.backend, (onComplete) =>
    exchange.submit({ site, bytes, reply: (output) => outputs.push(output), onComplete }),
  ).finally(unsubscribe);
  sendResponse(
    response,
    outputs[0].type === "sortie.accepted" ? 200 : 400,
    `[${outputs.map(({ text }) => text)}]`,
    BATCH_CONTENT_TYPE,
  );
}

/** Converts a binary-mode CloudEvent to structured JSON. Returns any other `body` unchanged. */
function convertToStructuredMode({ headers }: IncomingMessage, body: Buffer): Uint8Array {
  if (headers["ce-specversion"] === undefined || /^application\/cloudevents/i.test(headers["content-type"] ?? ""))
    return body;
  const attributes = Object.entries(headers)
    .filter(([name]) => name.startsWith("ce-"))
    // Several SDKs do not encode values, so a "%" that starts no escape is kept.
    .map(([name, value]) => [name.slice("ce-".length), percentDecode(String(value))]);
  return convertBinaryEvent(Object.fromEntries(attributes), body);
}

async function streamMessages(response: ServerResponse, chunks: AsyncGenerator<string>): Promise<void> {
  let bufferedText = "";
  while (bufferedText.length < MAX_BUFFERED_CHARACTERS) {
    const { done, value } = await chunks.next();
    if (done) break;
    bufferedText += value;
  }
  response.writeHead(200, { "content-type": BATCH_CONTENT_TYPE }).write(bufferedText);
  await pipeline(Readable.from(chunks), response);
}

async function* generateMessageChunks(
  exchange: MessageExchange,
  site: string,
  after: MessagePosition,
  selectsDispatches: boolean,
): AsyncGenerator<string> {
  let position = after;
  let separator = "";
  yield "[";
  for (
    let page = readMessagePage(exchange, site, position, PAGE_SIZE);
    page.length > 0;
    page = readMessagePage(exchange, site, position, PAGE_SIZE)
  ) {
    position = page[page.length - 1].position;
    const texts = page.flatMap(({ position: [, noticeNumber], text }) =>
      (noticeNumber === 0) === selectsDispatches ? text : [],
    );
    if (texts.length > 0) {
      yield separator + texts.join();
      separator = ",";
    }
    // A long history with no match would otherwise block every other site.
    await setImmediate();
  }
  yield "]";
}
