import { z } from "zod";
import { envelopeSchema, INCOMING_SCHEMAS } from "../src/live/protocol/incoming.js";
import { OUTGOING_SCHEMAS } from "../src/live/protocol/outgoing.js";
import { jobSchema } from "../src/problems/machines/schema.js";
import { orderSchema } from "../src/problems/routing/schema.js";
import { scenarioSchema } from "../src/problems/scenario.js";

/**
 * The service validates scenarios and work items in a second step, against the site, so `INCOMING_SCHEMAS` leaves those
 * fields untyped. The published document includes their schemas.
 */
const incomingSchemas = {
  ...INCOMING_SCHEMAS,
  "sortie.site.opened": INCOMING_SCHEMAS["sortie.site.opened"].extend({ site: scenarioSchema }),
  "sortie.work.arrived": INCOMING_SCHEMAS["sortie.work.arrived"].extend({
    jobs: z.array(jobSchema).optional(),
    orders: z.array(orderSchema).optional(),
  }),
};

const messages = Object.entries({ ...incomingSchemas, ...OUTGOING_SCHEMAS }).map(([type, data]) => {
  const { $schema: _, ...payload } = z.toJSONSchema(envelopeSchema.extend({ type: z.literal(type), data }), {
    io: "input",
    target: "draft-7",
  });
  return [type, { name: type, payload }];
});

const buildMessageRefs = (...schemaGroups: object[]) =>
  Object.fromEntries(
    schemaGroups.flatMap(Object.keys).map((type) => [type, { $ref: `#/components/messages/${type}` }]),
  );
const buildOperation = (action: string, channel: string, schemasByType: object) => ({
  action,
  channel: { $ref: `#/channels/${channel}` },
  messages: Object.keys(schemasByType).map((type) => ({ $ref: `#/channels/${channel}/messages/${type}` })),
});
const buildServerRefs = (name: string) => [{ $ref: `#/servers/${name}` }];

export const ASYNC_API = {
  asyncapi: "3.0.0",
  info: {
    title: "Sortie live dispatch",
    version: "1",
    description:
      "CloudEvents 1.0 in structured JSON. A JSON array of events is a batch, which is applied or rejected whole. HTTP and Kafka also take binary mode.",
  },
  defaultContentType: "application/cloudevents+json",
  servers: {
    websocket: { host: "127.0.0.1:8080", protocol: "ws" },
    kafka: { host: "127.0.0.1:9092", protocol: "kafka" },
  },
  channels: {
    site: {
      address: "/sites/{site}",
      description:
        "With ?after=N, the dispatches and notices after sequence N come first; with ?after=N-K, those after notice K. A position that the site has not reached is refused with 409.",
      parameters: { site: { description: "The site's name." } },
      servers: buildServerRefs("websocket"),
      messages: buildMessageRefs(incomingSchemas, OUTGOING_SCHEMAS),
    },
    events: {
      address: "sortie.events",
      description: "Keyed by site.",
      servers: buildServerRefs("kafka"),
      messages: buildMessageRefs(incomingSchemas),
    },
    decisions: {
      address: "sortie.decisions",
      description: "Keyed by site. Read it with read_committed.",
      servers: buildServerRefs("kafka"),
      messages: buildMessageRefs(OUTGOING_SCHEMAS),
    },
  },
  operations: {
    receiveOverWebSocket: buildOperation("receive", "site", incomingSchemas),
    sendOverWebSocket: buildOperation("send", "site", OUTGOING_SCHEMAS),
    receiveOverKafka: buildOperation("receive", "events", incomingSchemas),
    sendOverKafka: buildOperation("send", "decisions", OUTGOING_SCHEMAS),
  },
  components: { messages: Object.fromEntries(messages) },
};
