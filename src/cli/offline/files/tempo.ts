// Grafana Tempo's JSON is a dialect of OTLP/JSON, which differs between Tempo's API and Grafana's download. Regular
// expressions can find its keys, because a quote inside a string is escaped and a client's attribute keys are values in
// OTLP.
import { getMessageSchema } from '../../../otlp/protobuf/schema.js';

interface DialectRule {
  /** Matches text that uses Tempo's form. */
  pattern: RegExp;
  toOtlp(text: string): string;
  /** Expects the compact text that `protobufToJson` writes. */
  toTempo(text: string): string;
}

/** Creates the rule that renames the key `tempo` to `otlp`, and back. */
function createKeyRule(tempo: string, otlp: string): DialectRule {
  const pattern = new RegExp(`"${tempo}"\\s*:`, 'g');
  return {
    pattern,
    toOtlp: (text) => text.replace(pattern, `"${otlp}":`),
    toTempo: (text) => text.replaceAll(`"${otlp}":`, `"${tempo}":`),
  };
}

/**
 * Creates the rule that restores the enum names of `field`. The OTLP/JSON reader accepts names, but the writer emits
 * numbers.
 */
function createEnumRule(message: string, field: string): DialectRule {
  const { enumValues } = getMessageSchema(message).fields.find(({ name }) => name === field)!;
  const names = new Map(Object.entries(enumValues!).map(([name, number]) => [String(number), `"${name}"`]));
  return {
    pattern: new RegExp(`"${field}"\\s*:\\s*"[A-Z]`),
    toOtlp: (text) => text,
    toTempo: (text) => text.replace(new RegExp(`(?<="${field}":)\\d+`, 'g'), (number) => names.get(number) ?? number),
  };
}

/** In base64, ids of 8 and 16 bytes end in padding, so this pattern never matches a hex id. */
const BASE64_ID = /("(?:trace|span|parentSpan)Id"\s*:\s*")([\w+/]+==?)"/g;
const HEX_ID = /("(?:trace|span|parentSpan)Id":")(\w+)"/g;

/** Converts the trace and span ids that match `pattern` from the encoding `from` to the encoding `to`. */
const convertIds = (text: string, pattern: RegExp, from: BufferEncoding, to: BufferEncoding): string =>
  text.replace(pattern, (_, key: string, id: string) => `${key}${Buffer.from(id, from).toString(to)}"`);

const createDialectRules = (): DialectRule[] => [
  createKeyRule('batches', 'resourceSpans'),
  createKeyRule('instrumentationLibrarySpans', 'scopeSpans'),
  createKeyRule('instrumentationLibrary', 'scope'),
  createEnumRule('Span', 'kind'),
  createEnumRule('Status', 'code'),
  {
    pattern: BASE64_ID,
    toOtlp: (text) => convertIds(text, BASE64_ID, 'base64', 'hex'),
    toTempo: (text) => convertIds(text, HEX_ID, 'hex', 'base64'),
  },
];

/**
 * A fast check of text that starts as OTLP/JSON: whether its first trace id is base64, or it has spans under the legacy
 * key, which the converter would skip as unknown.
 */
export function isTempoDialect(json: Buffer): boolean {
  const idOffset = Math.max(json.indexOf('traceId"') - 1, 0);
  return json.toString('latin1', idOffset, idOffset + 48).search(BASE64_ID) === 0 || json.includes('LibrarySpans"');
}

/** Converts Tempo's `json` to OTLP/JSON. The returned `toTempo` reverses only the rules that matched `json`. */
export function fromTempo(json: Buffer): { otlp: Buffer; toTempo: (otlp: Buffer) => Buffer } {
  const text = json.toString('latin1');
  const rules = createDialectRules().filter(({ pattern }) => text.search(pattern) >= 0);
  function applyRules(source: string, direction: 'toOtlp' | 'toTempo'): Buffer {
    const converted = rules.reduce((result, rule) => rule[direction](result), source);
    return Buffer.from(converted, 'latin1');
  }
  return { otlp: applyRules(text, 'toOtlp'), toTempo: (otlp) => applyRules(otlp.toString('latin1'), 'toTempo') };
}
