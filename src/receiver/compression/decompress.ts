import type { Transform } from 'node:stream';
import zlib from 'node:zlib';
import { MalformedError } from '../../otlp/outcome.js';
import { splitZstdFrames } from './zstd-frames.js';

const MIN_CHUNK_BYTES = 16 * 1024;
/** Each decompressed chunk costs a round trip to another thread, and becomes garbage once it is copied. */
const MAX_CHUNK_BYTES = 256 * 1024;
/** The compression ratio that is assumed if the data does not specify its decompressed size. */
const TYPICAL_RATIO = 16;

type CreateDecoder = (options: { chunkSize: number }) => Transform;

/** Undefined before Node 22.15. */
const { createZstdDecompress } = zlib as { createZstdDecompress?: CreateDecoder };

export const ENCODINGS = ['identity', 'gzip', 'deflate', 'zlib', ...(createZstdDecompress ? ['zstd'] : [])];

export interface CompressedData {
  /** The decompressed size that the data declares, which may be wrong, or 0. */
  declaredLength: number;
  /** The decoder retains a copy of at most this much of its output. gzip's 32 KiB window is not counted. */
  windowBytes: number;
  /** Decompresses off the main thread, until the data ends or `onChunk` returns false. */
  decompressChunks(onChunk: (chunk: Buffer) => boolean): Promise<void>;
}

const toMalformedError = ({ message }: Error): MalformedError =>
  new MalformedError(`The body cannot be decompressed: ${message}`);

/** Writes `inputs` to a new decoder, and passes its output to `onChunk` until that returns false. */
function runDecoder(
  createDecoder: CreateDecoder,
  inputs: Buffer[],
  expectedBytes: number,
  onChunk: (chunk: Buffer) => boolean,
): Promise<void> {
  return new Promise((resolve, reject) => {
    if (inputs.length === 0) return resolve();
    const decoder = createDecoder({
      chunkSize: Math.min(Math.max(expectedBytes + 1, MIN_CHUNK_BYTES), MAX_CHUNK_BYTES),
    });
    decoder.on('data', (chunk: Buffer) => onChunk(chunk) || decoder.destroy());
    decoder.on('error', (error) => reject(toMalformedError(error)));
    decoder.on('close', resolve);
    for (const input of inputs.slice(0, -1)) decoder.write(input);
    decoder.end(inputs.at(-1));
  });
}

/** Opens gzip or zlib data. Only gzip declares its size, in a four-byte trailer. */
function openDeflate(bytes: Buffer): CompressedData {
  const declaredLength = bytes.length > 4 && bytes[0] === 0x1f ? bytes.readUInt32LE(bytes.length - 4) : 0;
  const expectedBytes = declaredLength || bytes.length * TYPICAL_RATIO;
  const decompressChunks: CompressedData['decompressChunks'] = (onChunk) =>
    runDecoder(zlib.createUnzip, [bytes], expectedBytes, onChunk);
  return { declaredLength, windowBytes: 0, decompressChunks };
}

/** Opens zstd data. Each frame is a separate write, because some versions of Node decode only one frame per write. */
function openZstd(bytes: Buffer): CompressedData {
  const frames = splitZstdFrames(bytes);
  const declaredLength = frames.reduce((sum, frame) => sum + frame.contentBytes, 0);
  const expectedBytes = declaredLength || bytes.length * TYPICAL_RATIO;
  const inputs = frames.map((frame) => frame.bytes);
  return {
    declaredLength,
    windowBytes: Math.max(0, ...frames.map((frame) => frame.windowBytes)),
    decompressChunks: (onChunk) => runDecoder(createZstdDecompress!, inputs, expectedBytes, onChunk),
  };
}

/** Reads the headers of `bytes`, whose `encoding` is one of `ENCODINGS`. Throws a `MalformedError` if they are invalid. */
export function openCompressed(bytes: Buffer, encoding: string): CompressedData {
  try {
    return encoding === 'zstd' ? openZstd(bytes) : openDeflate(bytes);
  } catch (error) {
    throw toMalformedError(error as Error);
  }
}
