import { z } from "zod";
import { InputError, quoteValue } from "../../core/errors.js";
import { parseJsonInSlices } from "../../core/json-slices.js";
import { formatSuggestion } from "../../core/suggestion.js";
import type { Task } from "../../core/tasks.js";
import { compileLazily, createStrictSchema, validateInput } from "../../core/validation.js";
import { amount, id, LIMITS } from "../../problems/common-schema.js";
import { toRawObject } from "../../problems/references.js";
import { computeEventDigest } from "./digest.js";
import { LIVE_LIMITS } from "./limits.js";

export const nameSchema = z.string().min(1).max(LIVE_LIMITS.nameLength);
const timeSchema = amount.optional().describe("Site time. It advances the site's clock only under --clock events.");
const confirmTimeJumpSchema = z
  .boolean()
  .optional()
  .describe("Confirms a large jump in site time or, on the wall clock, a step of the service's system clock.");
const timingFields = { at: timeSchema, confirmTimeJump: confirmTimeJumpSchema };
const workItemsSchema = z.array(z.unknown()).max(LIVE_LIMITS.openWorkCount).optional();
const workEventSchema = createStrictSchema({ ...timingFields, id });
const resourceEventSchema = createStrictSchema({
  ...timingFields,
  id,
  unit: z.int().min(0).max(LIMITS.unitCount).default(0),
});

/** The `data` schema of each incoming event type. Scenarios, jobs and orders are validated by separate schemas. */
export const INCOMING_SCHEMAS = {
  "sortie.site.opened": createStrictSchema({
    ...timingFields,
    site: z.unknown().describe("A scenario with no jobs, orders or disruptions."),
  }),
  "sortie.work.arrived": createStrictSchema({ ...timingFields, jobs: workItemsSchema, orders: workItemsSchema }),
  "sortie.work.completed": workEventSchema,
  "sortie.work.cancelled": workEventSchema,
  "sortie.resource.down": resourceEventSchema,
  "sortie.resource.up": resourceEventSchema,
  "sortie.vehicle.returned": resourceEventSchema,
  "sortie.clock.advanced": createStrictSchema(timingFields),
};
export type IncomingType = keyof typeof INCOMING_SCHEMAS;
const INCOMING_TYPES = Object.keys(INCOMING_SCHEMAS);

/** Not strict, since CloudEvents allows extension attributes. */
export const envelopeSchema = z.object({
  specversion: z.literal("1.0"),
  id: nameSchema,
  source: nameSchema,
  type: z.string(),
  subject: nameSchema.optional(),
});

const EVENT_SCHEMAS = new Map(
  Object.entries(INCOMING_SCHEMAS).map(([type, dataSchema]) => [
    type,
    compileLazily(envelopeSchema.extend({ data: z.prefault<z.ZodType>(dataSchema, {}) })),
  ]),
);

/** The attributes that identify an event within a site. */
export interface EventIdentity {
  readonly source: string;
  readonly id: string;
}

export type IncomingEvent = {
  [Type in IncomingType]: EventIdentity & {
    type: Type;
    subject?: string;
    data: z.output<(typeof INCOMING_SCHEMAS)[Type]>;
    digest: string;
  };
}[IncomingType];

/**
 * Parses one message into its unvalidated events.
 * @throws InputError if it is not JSON or exceeds `LIVE_LIMITS`.
 */
export function* parseEventBatch(bytes: Uint8Array): Task<unknown[]> {
  if (bytes.length > LIVE_LIMITS.messageBytes)
    throw new InputError(`a message may have at most ${LIVE_LIMITS.messageBytes} bytes, not ${bytes.length}`);
  let value: unknown;
  try {
    value = yield* parseJsonInSlices(bytes);
  } catch (error) {
    if (error instanceof RangeError) throw new InputError(`the message exceeds a limit: ${error.message}`);
    throw new InputError(`the message is not JSON in UTF-8: ${(error as Error).message}`);
  }
  if (!Array.isArray(value)) return [value];
  if (value.length === 0 || value.length > LIVE_LIMITS.batchEventCount) {
    throw new InputError(`a batch must have from 1 to ${LIVE_LIMITS.batchEventCount} events, not ${value.length}`);
  }
  return value;
}

/** Decodes `data_base64`, which the CloudEvents SDKs use for data that is supplied as bytes. */
function* decodeBase64Data(input: Record<string, unknown>, base64: string): Task<Record<string, unknown>> {
  try {
    return { ...input, data: yield* parseJsonInSlices(Uint8Array.fromBase64(base64)) };
  } catch (error) {
    throw new InputError(`is not JSON in UTF-8 and base64: ${(error as Error).message}`, "data_base64");
  }
}

/**
 * Validates one event that was sent to `site`, and computes its digest.
 * @throws InputError if it is invalid.
 */
export function* readEvent(input: unknown, site: string): Task<IncomingEvent> {
  const attributes = toRawObject(input);
  const schema = EVENT_SCHEMAS.get(attributes.type as string);
  if (schema === undefined) {
    const { type } = validateInput(envelopeSchema, input);
    throw new InputError(
      `unknown type ${quoteValue(type)}${formatSuggestion(type, INCOMING_TYPES) || `; the types are ${INCOMING_TYPES.join(", ")}`}`,
      "type",
    );
  }
  const { data, data_base64: base64 } = attributes;
  const decodedInput =
    typeof base64 === "string" && data === undefined ? yield* decodeBase64Data(attributes, base64) : attributes;
  const event = validateInput<z.ZodType>(schema, decodedInput) as IncomingEvent;
  if ((event.subject ?? site) !== site)
    throw new InputError(
      `is ${quoteValue(event.subject)}, but the event was sent to site ${quoteValue(site)}`,
      "subject",
    );
  event.digest = yield* computeEventDigest(event.type, toRawObject(decodedInput.data));
  return event;
}

/** Returns the truncated `source` and `id` of an unvalidated event, with null for each that is not a string. */
export function getEventIdentity(input: unknown): { source: string | null; id: string | null } {
  const toTruncatedString = (value: unknown) =>
    typeof value === "string" ? value.slice(0, LIVE_LIMITS.nameLength) : null;
  return { source: toTruncatedString(toRawObject(input).source), id: toTruncatedString(toRawObject(input).id) };
}

export function validateSiteName(site: string): void {
  if (site === "" || site.length > LIVE_LIMITS.nameLength || /\p{Cc}|\p{Cs}/u.test(site)) {
    throw new InputError(
      `a site's name (over Kafka, the record's key) must have from 1 to ${LIVE_LIMITS.nameLength} characters, and no control characters`,
    );
  }
}
