// Reads the frame structure of zstd data (RFC 8878). Depending on its version, Node's decoder accepts a truncated frame
// or ignores the bytes after a frame, either of which would silently lose telemetry.

const FRAME_MAGIC = 0xfd2fb528;
/** A skippable frame starts with this number, with any value in its lowest four bits. */
const SKIPPABLE_MAGIC = 0x184d2a50;
const BLOCK_HEADER_BYTES = 3;
const RLE_BLOCK = 1;

/** The limit for HTTP in RFC 9659. Only compression levels above 19 and long-distance matching exceed it. */
export const MAX_WINDOW_BYTES = 8 * 1024 * 1024;
/** Each frame costs a round trip to another thread. */
const MAX_FRAMES = 1024;
/** Bounds the time for which reading the block headers occupies the event loop. A full block is 128 KiB. */
const MAX_BLOCKS = 262_144;

interface Frame {
  bytes: Buffer;
  /** The decompressed size, or 0 if the header omits it. */
  contentBytes: number;
  /** The amount of output that the decoder retains for back-references. */
  windowBytes: number;
}

/** Returns the little-endian integer of `length` bytes at `offset`. Throws if `data` ends before it. */
function readInteger(data: Buffer, offset: number, length: number): number {
  if (offset + length > data.length) throw new Error('unexpected end of file');
  let value = 0;
  for (let index = length - 1; index >= 0; index--) value = value * 256 + data[offset + index]!;
  return value;
}

/** Returns the frame at the start of `data`. Throws if it is invalid or truncated. Adds its blocks to `totals`. */
function readFrame(data: Buffer, totals: { blockCount: number }): Frame {
  let offset = 0;
  /** Returns the next `length` bytes as an integer, and advances `offset`. */
  const readNext = (length: number): number => readInteger(data, (offset += length) - length, length);
  /** Returns the frame, which ends `remainingBytes` after `offset`. */
  const finishFrame = (remainingBytes: number, contentBytes: number, windowBytes: number): Frame => {
    readInteger(data, offset + remainingBytes, 0);
    return { bytes: data.subarray(0, offset + remainingBytes), contentBytes, windowBytes };
  };

  const magic = readNext(4);
  if (magic >>> 4 === SKIPPABLE_MAGIC >>> 4) return finishFrame(readNext(4), 0, 0);
  if (magic !== FRAME_MAGIC) throw new Error('not a zstd frame');
  const descriptor = readNext(1);
  const isSingleSegment = (descriptor & 0x20) !== 0;
  const checksumBytes = descriptor & 0x04 ? 4 : 0;
  const windowDescriptor = isSingleSegment ? 0 : readNext(1);
  // Skip the dictionary ID.
  offset += [0, 1, 2, 4][descriptor & 0x03]!;
  const sizeFieldBytes = [isSingleSegment ? 1 : 0, 2, 4, 8][descriptor >> 6]!;
  const contentBytes = readNext(sizeFieldBytes) + (sizeFieldBytes === 2 ? 256 : 0);
  const windowBytes = isSingleSegment
    ? contentBytes
    : 2 ** (7 + (windowDescriptor >> 3)) * (8 + (windowDescriptor & 7));
  for (let isLastBlock = false; !isLastBlock;) {
    if (++totals.blockCount > MAX_BLOCKS) throw new Error(`it has more than ${MAX_BLOCKS} zstd blocks`);
    const header = readNext(BLOCK_HEADER_BYTES);
    isLastBlock = (header & 1) === 1;
    offset += ((header >> 1) & 3) === RLE_BLOCK ? 1 : header >> 3;
  }
  return finishFrame(checksumBytes, contentBytes, windowBytes);
}

/** Splits `data` into frames. Throws if a frame is invalid or truncated, or if `data` exceeds a limit. */
export function splitZstdFrames(data: Buffer): Frame[] {
  const frames: Frame[] = [];
  const totals = { blockCount: 0 };
  for (let offset = 0; offset < data.length;) {
    const frame = readFrame(data.subarray(offset), totals);
    if (frame.windowBytes > MAX_WINDOW_BYTES)
      throw new Error(`its zstd window exceeds ${MAX_WINDOW_BYTES} bytes. Use a compression level below 20.`);
    if (frames.push(frame) > MAX_FRAMES) throw new Error(`it has more than ${MAX_FRAMES} zstd frames`);
    offset += frame.bytes.length;
  }
  return frames;
}
