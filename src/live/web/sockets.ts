import { type IncomingMessage, STATUS_CODES } from "node:http";
import type { Duplex } from "node:stream";
import { type WebSocket, WebSocketServer } from "ws";
import type { MessageExchange, StoredMessage } from "../backend.js";
import type { Output } from "../outbox.js";
import { DAMAGED_MESSAGE_CLOSE_CODE, isLater } from "../protocol/cursor.js";
import { LIVE_LIMITS } from "../protocol/limits.js";
import { formatMessageId, type MessagePosition } from "../protocol/outgoing.js";
import { authorizeRequest, HttpError, parseRequestUrl } from "./access-control.js";
import { getExchange, rejectDamagedSite, type WebContext } from "./http.js";
import { readMessagePage, validateCursor } from "./resume.js";

const PAGE_SIZE = 500;
/** A socket is paused while its unacknowledged messages exceed either limit (backpressure). */
const IN_FLIGHT_LIMITS = { messageCount: 1000, byteCount: 4 * 2 ** 20 };
const PING_INTERVAL_MS = 30_000;
const GOING_AWAY_CLOSE_CODE = 1001;

/**
 * Returns whether the request upgrades to WebSocket. Other upgrades, such as the `h2c` of Java's HttpClient, are
 * ignored, and the request is served as HTTP/1.1.
 */
export function isWebSocketUpgrade({ headers }: IncomingMessage): boolean {
  return headers.upgrade?.toLowerCase() === "websocket";
}

/** The WebSocket endpoint of a service. */
export class SocketServer {
  private readonly server = new WebSocketServer({
    noServer: true,
    maxPayload: LIVE_LIMITS.messageBytes,
    skipUTF8Validation: true,
  });

  constructor(private readonly context: WebContext) {}

  get connectionCount(): number {
    return this.server.clients.size;
  }

  handleUpgrade(request: IncomingMessage, stream: Duplex, head: Buffer): void {
    try {
      authorizeRequest(request, this.context.access);
      const { site, resource, after } = parseRequestUrl(request);
      if (site === undefined || resource !== "") throw new HttpError(404, "connect to /sites/NAME");
      const exchange = getExchange(this.context);
      rejectDamagedSite(this.context, site);
      validateCursor(this.context.backend, exchange, site, after);
      this.server.handleUpgrade(
        request,
        stream,
        head,
        (socket) => new Connection(this.context, exchange, site, after.position, socket, stream),
      );
    } catch (caughtError) {
      const error = HttpError.from(caughtError);
      if (!(error instanceof HttpError)) throw error;
      const body = JSON.stringify({ error: error.message });
      const headerLines = [
        `HTTP/1.1 ${error.status} ${STATUS_CODES[error.status]}`,
        "connection: close",
        "content-type: application/json",
        `content-length: ${Buffer.byteLength(body)}`,
      ];
      stream
        .on("error", () => stream.destroy())
        .end(`${headerLines.join("\r\n")}\r\n\r\n${body}`, () => stream.destroy());
    }
  }

  close(): void {
    for (const socket of this.server.clients) socket.close(GOING_AWAY_CLOSE_CODE, "the service is stopping");
  }

  terminate(): void {
    for (const socket of this.server.clients) socket.terminate();
  }
}

/** One client of one site. It receives the stored messages after its cursor, and then new messages, without a gap. */
class Connection {
  /** The unstored outputs that arrived during catch-up. Undefined once all stored messages have been sent. */
  private deferredOutputs: Output[] | undefined = [];
  private readonly inFlight = { messageCount: 0, byteCount: 0 };

  constructor(
    private readonly context: WebContext,
    private readonly exchange: MessageExchange,
    private readonly site: string,
    private position: MessagePosition,
    private readonly socket: WebSocket,
    private readonly stream: Duplex,
  ) {
    const unsubscribe = exchange.subscribe(site, this.send);
    // Pings keep proxies from closing an idle connection, and detect a broken one.
    const pingTimer = setInterval(() => socket.ping(), PING_INTERVAL_MS).unref();
    socket.on("message", (bytes: Buffer) => this.onMessage(bytes));
    socket.on("error", (error) => context.monitor.log.warn({ site, reason: error.message }, "a connection was closed"));
    socket.on("close", () => {
      unsubscribe();
      clearInterval(pingTimer);
    });
    this.sendStoredMessages();
  }

  private sendStoredMessages(): void {
    const { socket } = this;
    if (socket.readyState !== socket.OPEN || this.context.isStopping) return;
    let page: StoredMessage[];
    try {
      page = readMessagePage(this.exchange, this.site, this.position, PAGE_SIZE);
    } catch (error) {
      this.context.monitor.log.error({ site: this.site }, (error as Error).message);
      // A close reason is limited to 123 bytes.
      socket.close(
        DAMAGED_MESSAGE_CLOSE_CODE,
        `the journal is damaged: the message after ${formatMessageId(this.position)} cannot be read`,
      );
      return;
    }
    for (const [index, { position, text }] of page.entries()) {
      this.position = position;
      socket.send(text, index === page.length - 1 ? () => this.sendStoredMessages() : undefined);
    }
    if (page.length > 0) return;
    const { deferredOutputs = [] } = this;
    this.deferredOutputs = undefined;
    deferredOutputs.forEach(this.send);
  }

  private onMessage(bytes: Buffer): void {
    const { socket, inFlight } = this;
    if (this.context.isStopping) return;
    const updateInFlight = (messageDelta: number) => {
      inFlight.messageCount += messageDelta;
      inFlight.byteCount += messageDelta * bytes.length;
      if (inFlight.messageCount > IN_FLIGHT_LIMITS.messageCount || inFlight.byteCount > IN_FLIGHT_LIMITS.byteCount)
        socket.pause();
      else if (socket.isPaused) socket.resume();
    };
    updateInFlight(1);
    this.exchange.submit({ site: this.site, bytes, reply: this.send, onComplete: () => updateInFlight(-1) });
  }

  private readonly send = (output: Output): void => {
    const { socket, stream, deferredOutputs } = this;
    const { position, text } = output;
    if (socket.readyState !== socket.OPEN) return;
    if (socket.bufferedAmount + PAGE_SIZE * (deferredOutputs?.length ?? 0) > LIVE_LIMITS.unreadBytes) {
      this.context.monitor.log.warn(
        { site: this.site },
        "a slow reader was disconnected; it can resume from its cursor",
      );
      socket.terminate();
    } else if (deferredOutputs !== undefined) {
      if (position === undefined) deferredOutputs.push(output);
    } else if (position === undefined || isLater(position, this.position)) {
      this.position = position ?? this.position;
      // Corking sends all outputs of one commit in one write.
      if (stream.writableCorked === 0) {
        stream.cork();
        process.nextTick(() => stream.uncork());
      }
      socket.send(text);
    }
  };
}
