// Encodes and decodes export responses. All signals use the same field numbers: 1 partial_success { 1 rejected count, 2
// message }.
import { jsonToProtobuf } from './json/from-json.js';
import { protobufToJson } from './json/to-json.js';
import { type Accepted, ACCEPTED, MalformedError } from './outcome.js';
import { WireWriter } from './protobuf/wire-writer.js';
import { FieldReader, LENGTH, VARINT } from './protobuf/wire.js';
import { type Signal, SIGNALS } from './signals.js';
import { toWireMessage } from './status.js';

const PARTIAL_SUCCESS = 1;
const REJECTED = 1;
const MESSAGE = 2;

const FULL_SUCCESS = { protobuf: Buffer.alloc(0), json: Buffer.from('{}') };

/** Encodes a full or partial success, as OTLP/JSON if `json` is set and otherwise as protobuf. */
export function encodeResponse(signal: Signal, { rejected, message }: Accepted, json: boolean): Buffer {
  if (!rejected && !message) return json ? FULL_SUCCESS.json : FULL_SUCCESS.protobuf;
  const writer = new WireWriter();
  const partial = writer.begin(PARTIAL_SUCCESS);
  writer.writeTag(REJECTED, VARINT);
  writer.writeVarint(rejected);
  writer.writeField(MESSAGE, Buffer.from(toWireMessage(message)));
  writer.end(partial);
  return json ? protobufToJson(SIGNALS[signal].responseType, writer.finish()) : writer.finish();
}

/** Decodes a success response. Some backends send a `body` that is not OTLP, which counts as a full success. */
export function decodeResponse(signal: Signal, body: Buffer, json: boolean): Accepted {
  if (body.length === 0) return ACCEPTED;
  const outcome = { ...ACCEPTED };
  try {
    const response = new FieldReader(json ? jsonToProtobuf(SIGNALS[signal].responseType, body) : body);
    while (response.next()) {
      if (response.field !== PARTIAL_SUCCESS) continue;
      for (const partial = response.readMessage(); partial.next();) {
        const { field, wireType } = partial;
        if (field === MESSAGE && wireType === LENGTH) outcome.message = partial.readText();
        if (field === REJECTED && wireType === VARINT) outcome.rejected = Number(partial.readInt64());
      }
    }
  } catch (error) {
    if (error instanceof MalformedError) return ACCEPTED;
    throw error;
  }
  outcome.rejected = Math.min(Math.max(outcome.rejected, 0), Number.MAX_SAFE_INTEGER);
  return outcome;
}
