/**
 * Converts a binary-mode CloudEvent to structured JSON without parsing `data`. Parsing the result reports any errors.
 * @param attributes the header values, keyed by header name without the prefix `ce-` or `ce_`.
 * @param data JSON in UTF-8, or empty.
 */
export function convertBinaryEvent(
  attributes: Readonly<Record<string, string | undefined>>,
  data: Uint8Array,
): Uint8Array {
  const { specversion, id, source, type, subject } = attributes;
  const envelope = JSON.stringify({ specversion: specversion ?? null, id, source, type, subject });
  if (data.length === 0) return Buffer.from(envelope);
  // The attributes come last, so that malformed data cannot override them.
  return Buffer.concat([Buffer.from('{"data":'), data, Buffer.from(`,${envelope.slice(1)}`)]);
}
