// Reads and writes 32-bit words, which V8 does about as fast as single bytes.

export const createView = (bytes: Buffer): DataView => new DataView(bytes.buffer, bytes.byteOffset, bytes.length);

/** The minimum text length for word access. For shorter text, creating a DataView costs more than it saves. */
export const WORDWISE_BYTES = 96;

/**
 * Returns the number of bytes in `word` before the first quote, backslash or control character, or 4 if it has none.
 */
export function countPlainBytes(word: number): number {
  // The subtractions set a byte's top bit if the byte is one of those three kinds, or if the bit was already set.
  const stops = ((word ^ 0x22222222) - 0x01010101) | ((word ^ 0x5c5c5c5c) - 0x01010101) | (word - 0x20202020);
  const stopBits = stops & ~word & 0x80808080;
  return stopBits === 0 ? 4 : (31 - Math.clz32(stopBits & -stopBits)) >> 3;
}

/** Constant ASCII text packed into 32-bit words, so that it can be written or matched four bytes at a time. */
export class PackedText {
  readonly length: number;
  /** The last word is padded with zeros, which `lastMask` excludes from comparisons. */
  readonly words: number[] = [];
  private readonly lastMask: number;

  constructor(text: string) {
    this.length = text.length;
    const padded = Buffer.from(`${text}\0\0\0`);
    for (let at = 0; at < text.length; at += 4) this.words.push(padded.readInt32LE(at));
    this.lastMask = -1 >>> (8 * (-text.length & 3));
  }

  /**
   * Returns whether the text occurs at offset `at` of `view`. Returns false if its last word would extend past `end`.
   */
  matchesAt(view: DataView, at: number, end: number): boolean {
    const { words } = this;
    const last = words.length - 1;
    if (at + words.length * 4 > end) return false;
    for (let i = 0; i < last; i++) if (view.getInt32(at + i * 4, true) !== words[i]) return false;
    return (view.getInt32(at + last * 4, true) & this.lastMask) === words[last];
  }
}
