import { z } from "zod";
import { UNASSIGNED_CODES } from "../../problems/common-schema.js";

const eventIdentityFields = { source: z.string(), id: z.string() };
const timeSchema = z.number().describe("Site time.");
const stopsSchema = z
  .array(z.object({ order: z.string(), start: z.number() }))
  .describe("The estimated service start time of each stop.");
const tripFields = {
  vehicle: z.string(),
  unit: z.int(),
  orders: z.array(z.string()),
  thenReturn: z.boolean(),
  stops: stopsSchema,
  end: z
    .number()
    .describe("The estimated time of the return to the depot or, without a return, of the end of the last service."),
};
const decisionFields = {
  sequence: z.int().describe("The dispatch number, consecutive from 1 for each site."),
  at: timeSchema,
  cause: z.object({ ...eventIdentityFields, type: z.string() }).describe("The last event before planning started."),
  policy: z.string().describe("The policy that decided."),
  delegatedBy: z.string().optional().describe("The service's policy, if it delegated this decision to `policy`."),
  fallback: z
    .enum(["late", "crashed", "unavailable"])
    .optional()
    .describe(
      "Why the fallback rule decided instead of the service's policy; unavailable if the policy does not support this restored site.",
    ),
};
const afterSequenceSchema = z.int().describe("The sequence number of the last dispatch before this notice.");

/** The `data` schema of each outgoing message type. */
export const OUTGOING_SCHEMAS = {
  "sortie.accepted": z.object({ ...eventIdentityFields, duplicate: z.boolean(), clock: z.enum(["wall", "events"]) }),
  "sortie.rejected": z.object({
    source: z.string().nullable(),
    id: z.string().nullable(),
    reason: z.string(),
    record: z
      .object({ partition: z.int(), offset: z.int() })
      .optional()
      .describe("Over Kafka, the partition and offset of the rejected record."),
  }),
  "sortie.dispatch": z.union([
    z.object({
      ...decisionFields,
      job: z.string(),
      machine: z.string(),
      setup: z.number(),
      end: z.number().describe("The estimated end time."),
    }),
    z.object({ ...decisionFields, ...tripFields }),
  ]),
  "sortie.work.unassigned": z.object({
    afterSequence: afterSequenceSchema,
    at: timeSchema,
    id: z.string(),
    code: z.enum(UNASSIGNED_CODES),
    reason: z.string(),
    open: z.boolean().describe("Whether the work remains queued, and may still be dispatched. Cancel it to remove it."),
  }),
  "sortie.route.changed": z
    .object({ afterSequence: afterSequenceSchema, at: timeSchema, ...tripFields })
    .describe("The remaining route of a vehicle after stops were removed from it."),
  "sortie.settled": z.object({
    at: timeSchema,
    sequence: z.int(),
    wakeAt: z.number().optional().describe("When to send sortie.clock.advanced, unless another event is sent first."),
    cause: z.object(eventIdentityFields).describe("The last event of the message that this responds to."),
  }),
};
export type OutgoingType = keyof typeof OUTGOING_SCHEMAS;
export type MessageData<Type extends OutgoingType> = z.output<(typeof OUTGOING_SCHEMAS)[Type]>;

/** The type and data of a message. */
export type MessagePayload<Types extends OutgoingType = OutgoingType> = {
  [Type in Types]: { type: Type; data: MessageData<Type> };
}[Types];

/** A CloudEvent from the service. `type` determines the shape of `data`, and `subject` is the site's name. */
export type Message = MessagePayload & { specversion: "1.0"; id: string; source: string; subject: string };

/** The position of a stored message: the latest sequence number, and the notice number or 0 for the dispatch itself. */
export type MessagePosition = readonly [sequence: number, noticeNumber: number];

export function formatMessageId([sequence, noticeNumber]: MessagePosition): string {
  return noticeNumber === 0 ? `dispatch-${sequence}` : `notice-${noticeNumber}`;
}

/**
 * Returns the JSON of a `Message`. A template avoids serializing the constant attributes for each message.
 * @param id must not require JSON escaping.
 */
export function formatMessage(site: string, id: string, { type, data }: MessagePayload): string {
  const source = `/sortie/sites/${encodeURIComponent(site)}`;
  return `{"specversion":"1.0","id":"${id}","source":"${source}","type":"${type}","subject":${JSON.stringify(site)},"data":${JSON.stringify(data)}}`;
}
