// Classifies a JSON value by its structure, and converts it to a `SavedRequest`.
import { OPEN_ARRAY } from '../../../json/chars.js';
import { getFieldSignal, isArrayOfRequests, inferJsonSignal } from '../../../otlp/infer-signal.js';
import { jsonToProtobuf } from '../../../otlp/json/from-json.js';
import { protobufToJson } from '../../../otlp/json/to-json.js';
import { encodeStringValue } from '../../../otlp/protobuf/values.js';
import { type Signal, SIGNALS } from '../../../otlp/signals.js';
import { UsageError } from '../../../util/errors.js';
import type { Value } from '../../../value/value.js';
import { WireValue } from '../../../value/wire-value.js';
import { NEWLINE } from './file-reader.js';
import { joinMembers, mergeRequests } from './merge-requests.js';
import { withErrorLocation, type SavedRequest } from './saved-request.js';
import { fromTempo, isTempoDialect } from './tempo.js';
import { isArrayOfDocuments, isDocument, isToolValue, createToolRequest } from './tool-file.js';

const isTelemetryWrapper = (key: string | undefined, value: Buffer): boolean =>
  (key === 'trace' || key === 'result') && inferJsonSignal(value) !== undefined;

const hasTelemetry = (key: string, value: Buffer): boolean =>
  getFieldSignal(key, value) !== undefined ||
  isTelemetryWrapper(key, value) ||
  (key === 'batches' && value[0] === OPEN_ARRAY);

const TELEMETRY_MEMBER = /"(?:resource_?(?:spans|logs|metrics)|batches)"\s*:\s*\[\s*\{/i;
const UNREADABLE_TELEMETRY = 'it contains telemetry under an unknown key or wrapper; write one request on each line';

const keepOtlp = (otlp: Buffer): Buffer => otlp;

/**
 * Converts the `signal` in `json` to protobuf. Any other telemetry in `json` is parsed as a separate object, and merged
 * into the result. `toDialect` converts the OTLP/JSON output back to the dialect of the input.
 */
function parseTelemetry(signal: Signal, json: Buffer, location: string, toDialect = keepOtlp): SavedRequest {
  const { requestType } = SIGNALS[signal];
  const otherMembers: Buffer[] = [];
  /** Adds the member to `otherMembers` if it has telemetry. Throws for profiles and for unreadable telemetry. */
  function collectTelemetry(key: string, value: Buffer): void {
    if (getFieldSignal(key, value) === 'profiles')
      throw new UsageError('it contains profiles, which are not supported');
    const member = Buffer.concat([Buffer.from(`"${key}":`), value]);
    if (hasTelemetry(key, value)) otherMembers.push(member);
    else if (TELEMETRY_MEMBER.test(member.toString('latin1'))) throw new UsageError(UNREADABLE_TELEMETRY);
  }
  const body = withErrorLocation(location, () => jsonToProtobuf(requestType, json, undefined, collectTelemetry));
  const encodeOutput = ([processed]: Buffer[]): Buffer =>
    Buffer.concat([toDialect(protobufToJson(requestType, processed!)), Buffer.of(NEWLINE)]);
  const request: SavedRequest = { content: 'telemetry', batches: [{ signal, body }], location, encodeOutput };
  if (otherMembers.length === 0) return request;
  // The byte offset in an error refers to the new object.
  return mergeRequests(request, parseJsonRequest(joinMembers(otherMembers), `${location}, without its ${signal}`));
}

/** Parses a trace in Tempo's JSON dialect. The request encodes its output in the same dialect. */
function parseTempoRequest(json: Buffer, location: string): SavedRequest {
  const { otlp, toTempo } = fromTempo(json);
  // The byte offset in a parse error refers to the converted text. Later messages use the original `location`.
  return { ...parseTelemetry('traces', otlp, `${location}, converted to OTLP/JSON`, toTempo), location };
}

/** Parses OTLP/JSON, including Tempo's dialect. Returns undefined if `json` is not OTLP/JSON. */
export function parseOtlpRequest(json: Buffer, location: string): SavedRequest | undefined {
  const signal = inferJsonSignal(json);
  if (signal === 'traces' && isTempoDialect(json)) return parseTempoRequest(json, location);
  return signal && parseTelemetry(signal, json, location);
}

/** Returns the payload if `value` is an envelope: Tempo's `trace`, or the `result` of JSON-RPC or Jaeger's API v3. */
function findPayload(value: Value): Value | undefined {
  const members = value.getMembers();
  const trace = members.get('trace');
  if (trace && inferJsonSignal(trace.getSource())) return trace;
  const result = members.get('result');
  const isEnvelope = [...members.keys()].every((key) => ['jsonrpc', 'id', 'result'].includes(key));
  return isEnvelope && result?.kind === 'map' ? result : undefined;
}

/** Returns a copy of `request` whose output is written inside `envelope`, as the replacement of `payload`. */
function wrapInEnvelope(request: SavedRequest, envelope: Value, payload: Value): SavedRequest {
  const prefix = envelope.bytes.subarray(envelope.start, payload.start);
  const suffix = envelope.bytes.subarray(payload.end, envelope.end);
  // The envelope is copied unchanged, so telemetry in it would bypass the policy.
  if ([prefix, suffix].some((text) => TELEMETRY_MEMBER.test(text.toString('latin1'))))
    throw new UsageError(`${request.location}: ${UNREADABLE_TELEMETRY}`);
  const encodeOutput = (bodies: Buffer[]): Buffer =>
    Buffer.concat([prefix, request.encodeOutput(bodies).subarray(0, -1), suffix, Buffer.of(NEWLINE)]);
  return { ...request, encodeOutput };
}

/** Returns the name of the tracing backend if `value` is in the native JSON format of Jaeger or Zipkin. */
function detectUnsupportedFormat(value: Value): string | undefined {
  const list = value.kind === 'list' ? value : value.getMembers().get('data');
  const members = (list?.getChild(0) ?? value).getMembers();
  if (members.has('traceID') && members.has('spans')) return 'Jaeger';
  return members.has('traceId') && members.has('id') ? 'Zipkin' : undefined;
}

/** Parses `json` as telemetry, a document or a tool list. Throws a `UsageError` for any other value. */
export function parseJsonRequest(json: Buffer, location: string): SavedRequest {
  const request = parseOtlpRequest(json, location);
  if (request) return request;

  const value = new WireValue(encodeStringValue(json)).unwrap(1);
  if (isArrayOfRequests(json) || isArrayOfDocuments(value))
    throw new UsageError(`${location} is an array of requests or replies; write one on each line, as jq -c '.[]' does`);
  if (value.getMembers().get('batches')?.kind === 'list') return parseTempoRequest(json, location);
  const payload = findPayload(value);
  const trace = payload && parseOtlpRequest(payload.getSource(), location);
  if (trace) return wrapInEnvelope(trace, value, payload);
  const backend = detectUnsupportedFormat(value);
  if (backend)
    throw new UsageError(
      `${location} is ${backend}'s own JSON, which toolsieve does not read; export the trace as OTLP`,
    );
  if (isDocument(value)) {
    // Under the key `result`, the processor would classify the tools as the result of a tool call.
    const request = createToolRequest('document', payload?.getSource() ?? json, location);
    return payload ? wrapInEnvelope(request, value, payload) : request;
  }
  if (isToolValue(value)) return createToolRequest('list', json, location);
  throw new UsageError(`${location}: no tool found; this JSON is not a tool list, a request to a model or OTLP`);
}
