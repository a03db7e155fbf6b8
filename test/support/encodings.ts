// Converts OTLP's two encodings with protobufjs, so that test clients and downstreams share no codec with the product.
import { getMessageType } from '../../src/otlp/protobuf/schema.js';

export const PROTOCOLS = ['grpc', 'http/protobuf', 'http/json'] as const;
export const REJECTED_FIELD = { traces: 'rejectedSpans', logs: 'rejectedLogRecords', metrics: 'rejectedDataPoints' };

const ID_KEY = /^(traceId|spanId|parentSpanId)$/;
/** Returns a JSON replacer or reviver that converts trace and span ids from the encoding `from` to `to`. */
const createIdConverter = (from, to) => (key, value) =>
  ID_KEY.test(key) ? Buffer.from(value, from).toString(to) : value;

export function encodeMessage(typeName: string, object): Buffer {
  const type = getMessageType(typeName);
  return Buffer.from(type.encode(type.fromObject(object)).finish());
}

export function decodeMessage(typeName: string, bytes: Uint8Array): any {
  const type = getMessageType(typeName);
  return type.toObject(type.decode(bytes), { longs: String, bytes: String, json: true });
}

export const toJson = (typeName: string, bytes: Uint8Array) =>
  Buffer.from(JSON.stringify(decodeMessage(typeName, bytes), createIdConverter('base64', 'hex')));

export const fromJson = (typeName: string, json: Buffer) =>
  encodeMessage(typeName, JSON.parse(json.toString(), createIdConverter('hex', 'base64')));
