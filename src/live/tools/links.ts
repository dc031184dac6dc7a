import { InputError } from "../../core/errors.js";
import { type ClientOptions, type Dispatch, formatEvents, Rejection, SiteClient, type SiteEvent } from "../client.js";
import type { KafkaSettings } from "../kafka/cluster.js";
import type { Message, MessageData } from "../protocol/outgoing.js";

const EVENT_SOURCE = "sortie-drive";
/** The timeout of the first connection. Reconnection has no timeout, since the service may be restarting. */
const CONNECT_TIMEOUT_MS = 5000;

/** The connection of `driveSite` to one site of a service. */
export interface SiteLink {
  /** The received dispatches that the caller has not yet removed. */
  readonly dispatches: Dispatch[];
  /** Resolves as `SiteClient.send` does. */
  send(...events: [SiteEvent, ...SiteEvent[]]): Promise<MessageData<"sortie.settled"> | undefined>;
  close(): unknown;
}

export function createSocketLink(options: ClientOptions): SiteLink {
  if (!URL.canParse(options.url) || !/^(http|ws)s?:/.test(options.url))
    throw new InputError("must be a URL such as http://127.0.0.1:8080", options.url);
  const client = new SiteClient({ ...options, source: EVENT_SOURCE });
  const dispatches: Dispatch[] = [];
  let deadlineMs = Date.now() + CONNECT_TIMEOUT_MS;
  client.on("dispatch", (dispatch) => dispatches.push(dispatch));
  client.on("connected", () => {
    deadlineMs = Infinity;
  });
  client.on(
    "disconnected",
    ({ message }) =>
      Date.now() > deadlineMs && client.close(new InputError(`cannot be reached: ${message}`, options.url)),
  );
  // The pending `send` rejects with the same error.
  client.on("error", () => {});
  return { dispatches, send: (...events) => client.send(...events), close: () => client.close() };
}

export async function createKafkaLink(settings: KafkaSettings, site: string): Promise<SiteLink> {
  const cluster = new (await import("../kafka/cluster.js")).Cluster(settings);
  const { events: eventsTopic, decisions: decisionsTopic } = cluster.topics;
  await cluster.connect(false);
  const dispatches: Dispatch[] = [];
  let pendingRequest:
    | { ids: string[]; resolve(settledData?: MessageData<"sortie.settled">): void; reject(error: Error): void }
    | undefined;
  let failure: Rejection | undefined;
  const onFailure = ({ message }: Error) => {
    failure = new Rejection(message);
    pendingRequest?.reject(failure);
  };
  const onMessage = ({ type, data }: Message) => {
    if (type === "sortie.dispatch") dispatches.push(data);
    else if (type === "sortie.settled" && pendingRequest?.ids.includes(data.cause.id)) pendingRequest.resolve(data);
    else if (type === "sortie.accepted" && data.clock === "wall" && pendingRequest?.ids.includes(data.id))
      pendingRequest.resolve();
    else if (type === "sortie.rejected" && pendingRequest?.ids.includes(data.id as string))
      pendingRequest.reject(new Rejection(data.reason));
  };
  const [produceRecords] = await Promise.all([
    cluster.createProducer(),
    cluster.readTopic(
      decisionsTopic,
      await cluster.getOffsetRanges(decisionsTopic),
      ({ key, value }) => String(key) === site && onMessage(JSON.parse(String(value))),
      onFailure,
    ),
  ]);
  return {
    dispatches,
    send: (...events) =>
      new Promise((resolve, reject) => {
        const { text, ids } = formatEvents(site, EVENT_SOURCE, events);
        if (failure !== undefined) throw failure;
        pendingRequest = { ids, resolve, reject };
        produceRecords(eventsTopic, [{ key: site, value: text }]).catch(onFailure);
      }),
    close: () => cluster.close(),
  };
}
