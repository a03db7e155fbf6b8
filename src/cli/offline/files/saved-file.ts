// Detects the format of a file from its first bytes.
import type { Signal } from '../../../otlp/signals.js';
import { UsageError } from '../../../util/errors.js';
import { CHUNK_BYTES, type FileReader, NEWLINE } from './file-reader.js';
import { readJsonFile } from './json-file.js';
import { readFramedFile, LENGTH_BYTES, readProtobufFile } from './protobuf-file.js';
import type { SavedRequestStream } from './saved-request.js';

const TAB = 0x09;
const MAGIC_BYTES = 4;

const FRAMED_ZSTD_ADVICE = "which zstd -d cannot undo; turn off compression in the Collector's file exporter";

const COMPRESSION_FORMATS: [magic: RegExp, advice: string][] = [
  [/^1f8b/, 'with gzip; pipe it through gunzip'],
  [/^28b52ffd/, 'with zstd; pipe it through zstd -dc'],
  [/^.{8}28b52ffd/, `with zstd, a request at a time, ${FRAMED_ZSTD_ADVICE}`],
];

/** A protobuf request starts with 0x0a, and so may text. Only protobuf contains control bytes other than whitespace. */
const isProtobuf = (head: Buffer): boolean =>
  head[0] === NEWLINE && head.some((byte) => byte < TAB || (byte > 0x0d && byte < 0x20));

/**
 * Whether `head` is a length prefix, followed by a request or by another prefix. No text starts with a byte below TAB.
 */
const isFramed = (head: Buffer): boolean =>
  head.length >= LENGTH_BYTES && head[0]! < TAB && (head[LENGTH_BYTES] === NEWLINE || head.readUInt32BE() === 0);

/**
 * Yields the requests in a file of any supported format. `signal` overrides the detection of a protobuf file's signal.
 */
export async function* readSavedRequests(reader: FileReader, signal?: Signal): SavedRequestStream {
  let head = await reader.peek(LENGTH_BYTES + MAGIC_BYTES);
  const advice = COMPRESSION_FORMATS.find(([magic]) => magic.test(head.toString('hex')))?.[1];
  if (advice) throw new UsageError(`${reader.name} is compressed ${advice}`);
  if (isFramed(head)) return yield* readFramedFile(reader, signal);
  if (head[0] === NEWLINE) head = await reader.peek(CHUNK_BYTES);
  yield* isProtobuf(head) ? readProtobufFile(reader, signal) : readJsonFile(reader);
}
