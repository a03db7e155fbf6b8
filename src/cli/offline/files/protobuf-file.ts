// Streams OTLP protobuf: concatenated requests, or length-prefixed requests as the Collector writes them.
import { inferProtobufSignal } from '../../../otlp/infer-signal.js';
import { FieldReader } from '../../../otlp/protobuf/wire.js';
import type { Signal } from '../../../otlp/signals.js';
import { UsageError } from '../../../util/errors.js';
import { CHUNK_BYTES, type FileReader } from './file-reader.js';
import { withErrorLocation, type SavedRequestStream } from './saved-request.js';

export const LENGTH_BYTES = 4;

const formatLocation = ({ name }: FileReader, offset: number): string =>
  offset > 0 ? `${name}, counting from byte ${offset}` : name;

/** Returns the byte length of the complete resources at the start of `bytes`. That prefix is a valid request. */
function measureCompleteResources(bytes: Buffer): number {
  const reader = new FieldReader(bytes);
  try {
    while (reader.next());
    return bytes.length;
  } catch {
    return reader.fieldStart;
  }
}

/** Yields a file of concatenated requests in parts that end at a resource boundary. Detects `signal` if not set. */
export async function* readProtobufFile(reader: FileReader, signal?: Signal): SavedRequestStream {
  for (let offset = 0, pending = await reader.readAtLeast(CHUNK_BYTES); pending.length > 0;) {
    // Doubling the buffer keeps the copying linear when one resource is most of the file.
    const completeLength = measureCompleteResources(pending);
    const nextChunk = await reader.readAtLeast(completeLength > 0 ? CHUNK_BYTES : pending.length);
    const body = nextChunk.length > 0 ? pending.subarray(0, completeLength) : pending;
    const location = formatLocation(reader, offset);
    if (body.length > 0) {
      signal ??= withErrorLocation(location, () => inferProtobufSignal(body));
      yield { content: 'telemetry', batches: [{ signal, body }], location, encodeOutput: ([processed]) => processed! };
    }
    offset += body.length;
    pending = Buffer.concat([pending.subarray(body.length), nextChunk]);
  }
}

function addLengthPrefix(body: Buffer): Buffer {
  const length = Buffer.alloc(LENGTH_BYTES);
  length.writeUInt32BE(body.length);
  return Buffer.concat([length, body]);
}

/**
 * Yields the length-prefixed requests in a file. Pipelines of several signals can share one such file, so the signal is
 * detected for each request unless `forcedSignal` is set.
 */
export async function* readFramedFile(reader: FileReader, forcedSignal?: Signal): SavedRequestStream {
  for (let offset = 0, prefix; (prefix = await reader.readExactly(LENGTH_BYTES)).length > 0;) {
    const length = prefix.length === LENGTH_BYTES ? prefix.readUInt32BE() : Infinity;
    const body = await reader.readExactly(length);
    if (body.length < length) {
      const cause = 'it is truncated, or is still being written';
      throw new UsageError(`${reader.name} ends inside the request at byte ${offset}; ${cause}`);
    }
    const location = formatLocation(reader, offset + LENGTH_BYTES);
    const signal = forcedSignal ?? withErrorLocation(location, () => inferProtobufSignal(body));
    const batches = [{ signal, body }];
    yield { content: 'telemetry', batches, location, encodeOutput: ([processed]) => addLengthPrefix(processed!) };
    offset += LENGTH_BYTES + length;
  }
}
