// The encodings that plain text may use, each with a mapping from the decoded text back to the source.
import { BACKSLASH, parseHexDigit } from '../json/chars.js';
import { escapeString, isEscapeAt, mapSourceOffsets, unescapeString } from '../json/strings.js';

const PERCENT = 0x25;

interface Decoding {
  prefixByte: number;
  hasEscapeAt(text: Buffer, at: number): boolean;
  decode(text: Buffer): Buffer;
  /** Returns a function that maps offsets in the decoded text to offsets in `text`. Call it in ascending order. */
  createOffsetMapper(text: Buffer): (offset: number) => number;
  encode(replacement: Buffer): Buffer;
}

const BACKSLASH_ESCAPES: Decoding = {
  prefixByte: BACKSLASH,
  hasEscapeAt: isEscapeAt,
  decode: (text) => unescapeString(text, 0, text.length),
  createOffsetMapper: (text) => mapSourceOffsets(text, 0, text.length),
  encode: escapeString,
};

const percentEncode = (byte: string): string => `%${byte.charCodeAt(0).toString(16).padStart(2, '0')}`;

const PERCENT_ENCODING: Decoding = {
  prefixByte: PERCENT,
  hasEscapeAt: (text, at) =>
    text[at] === PERCENT && parseHexDigit(text[at + 1]!) >= 0 && parseHexDigit(text[at + 2]!) >= 0,
  decode(text) {
    const decoded = Buffer.allocUnsafe(text.length);
    let length = 0;
    for (let at = 0; at < text.length; at++) {
      decoded[length++] = this.hasEscapeAt(text, at)
        ? parseHexDigit(text[++at]!) * 16 + parseHexDigit(text[++at]!)
        : text[at]!;
    }
    return decoded.subarray(0, length);
  },
  createOffsetMapper(text) {
    let [source, decoded] = [0, 0];
    return (offset) => {
      for (; decoded < offset; decoded++) source += this.hasEscapeAt(text, source) ? 3 : 1;
      return source;
    };
  },
  // The part of a match that the `truncate` action preserves may contain any bytes.
  encode: (replacement) => Buffer.from(replacement.toString('latin1').replace(/[^\w*<>@.-]/g, percentEncode)),
};

/** Returns the outermost encoding that has an escape sequence in `text`, if any. */
export function detectDecoding(text: Buffer): Decoding | undefined {
  for (const decoding of [BACKSLASH_ESCAPES, PERCENT_ENCODING]) {
    const first = text.indexOf(decoding.prefixByte);
    for (let at = first; at >= 0 && at < text.length; at++)
      if (text[at] === decoding.prefixByte && decoding.hasEscapeAt(text, at)) return decoding;
  }
  return undefined;
}
