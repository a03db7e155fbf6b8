// Converts between the escaped contents of JSON strings and UTF-8 bytes.
import { ByteWriter } from './byte-writer.js';
import { APOSTROPHE, BACKSLASH, parseHexDigit, QUOTE } from './chars.js';
import { PackedText, countPlainBytes, createView, WORDWISE_BYTES } from './words.js';

const LETTER_U = 0x75;

/** Maps the letter of a one-letter escape, in JSON or a Python repr, to its byte. Other entries are 0. */
export const UNESCAPED = new Uint8Array(256);
for (const letter of '"\\/bfnrt')
  UNESCAPED[letter.charCodeAt(0)] = (JSON.parse(`"\\${letter}"`) as string).charCodeAt(0);
UNESCAPED[APOSTROPHE] = APOSTROPHE;

/** Marks the bytes that end a run of plain string content: the quote, the backslash and control characters. */
export const STRING_STOPS = new Uint8Array(256).fill(1, 0, 0x20);
STRING_STOPS[QUOTE] = STRING_STOPS[BACKSLASH] = 1;

const ESCAPED = Array.from(
  { length: BACKSLASH + 1 },
  (_, byte) => new PackedText(JSON.stringify(String.fromCharCode(byte)).slice(1, -1)),
);

/** Returns the code unit of the `\uXXXX` escape at offset `at`, or -1 if there is none. */
function readCodeUnit(bytes: Buffer, at: number, end: number): number {
  if (at + 6 > end || bytes[at] !== BACKSLASH || bytes[at + 1] !== LETTER_U) return -1;
  let unit = 0;
  for (let i = at + 2; i < at + 6; i++) unit = (unit << 4) | parseHexDigit(bytes[i]!);
  return Math.max(unit, -1);
}

/**
 * Returns the code point of the `\u` escape or surrogate pair at offset `at`, or -1 if there is none. An unpaired
 * surrogate has no UTF-8 encoding and becomes U+FFFD.
 */
function readCodePoint(bytes: Buffer, at: number, end: number): number {
  const high = readCodeUnit(bytes, at, end);
  if (high < 0xd800 || high > 0xdfff) return high;
  const low = readCodeUnit(bytes, at + 6, end);
  return high < 0xdc00 && low >= 0xdc00 && low <= 0xdfff ? 0x10000 + ((high - 0xd800) << 10) + low - 0xdc00 : 0xfffd;
}

/** Returns whether the backslash at offset `at` starts a valid escape sequence. */
export const isEscapeAt = (bytes: Buffer, at: number): boolean =>
  (UNESCAPED[bytes[at + 1]!] ?? 0) !== 0 || readCodeUnit(bytes, at, bytes.length) >= 0;

/** Returns the byte length of code point `point` as `\uXXXX` escapes; a surrogate pair needs two. */
const getEscapeWidth = (point: number): number => (point > 0xffff ? 12 : 6);
const getUtf8Width = (point: number): number => (point < 0x80 ? 1 : point < 0x800 ? 2 : point < 0x10000 ? 3 : 4);
const UTF8_LEAD = [0, 0, 0xc0, 0xe0, 0xf0];

/**
 * Copies `bytes` from `at` up to the next quote, backslash or control character, and returns the offset where it
 * stopped. `writer` must have three bytes of extra capacity, because whole words are written.
 */
function copyPlain(writer: ByteWriter, bytes: Buffer, view: DataView | undefined, at: number, end: number): number {
  const shift = writer.length - at;
  let plain = 4;
  if (view !== undefined) {
    for (const target = writer.view, last = bytes.length - 4; plain === 4 && at < end && at <= last; at += plain) {
      const word = view.getInt32(at, true);
      target.setInt32(at + shift, word, true);
      plain = countPlainBytes(word);
    }
    if (at > end) at = end;
  }
  for (; plain === 4 && at < end && STRING_STOPS[bytes[at]!] === 0; at++) writer.bytes[at + shift] = bytes[at]!;
  writer.length = at + shift;
  return at;
}

const createViewIfLong = (bytes: Buffer, length: number): DataView | undefined =>
  length >= WORDWISE_BYTES ? createView(bytes) : undefined;

/**
 * Writes `bytes[start, end)` with its escape sequences decoded. A backslash that starts no valid escape is copied
 * literally, so truncated strings and unstructured text can be decoded too.
 */
export function writeUnescaped(writer: ByteWriter, bytes: Buffer, start: number, end: number, view?: DataView): void {
  view ??= createViewIfLong(bytes, end - start);
  writer.reserve(end - start + 3);
  const target = writer.bytes;
  for (let at = start; (at = copyPlain(writer, bytes, view, at, end)) < end;) {
    const unescaped = bytes[at] === BACKSLASH && at + 1 < end ? UNESCAPED[bytes[at + 1]!]! : 0;
    const point = unescaped === 0 ? readCodePoint(bytes, at, end) : -1;
    if (point < 0) {
      target[writer.length++] = unescaped === 0 ? bytes[at]! : unescaped;
      at += unescaped === 0 ? 1 : 2;
      continue;
    }
    let remaining = getUtf8Width(point) - 1;
    target[writer.length++] = UTF8_LEAD[remaining + 1]! | (point >> (6 * remaining));
    while (remaining-- > 0) target[writer.length++] = 0x80 | ((point >> (6 * remaining)) & 0x3f);
    at += getEscapeWidth(point);
  }
}

/** Returns a copy of `bytes[start, end)` with its escape sequences decoded. */
export function unescapeString(bytes: Buffer, start: number, end: number): Buffer {
  const writer = new ByteWriter(end - start + 3);
  writeUnescaped(writer, bytes, start, end);
  return writer.finish();
}

/**
 * Returns a function that maps an offset in `unescapeString(bytes, start, end)` to the offset in `bytes`. The function
 * must be called with ascending offsets.
 */
export function mapSourceOffsets(bytes: Buffer, start: number, end: number): (offset: number) => number {
  let source = start;
  let decoded = 0;
  return (offset) => {
    while (decoded < offset) {
      const isEscape = bytes[source] === BACKSLASH;
      const point = isEscape ? readCodePoint(bytes, source, end) : -1;
      const isShortEscape = isEscape && source + 1 < end && UNESCAPED[bytes[source + 1]!] !== 0;
      source += point >= 0 ? getEscapeWidth(point) : isShortEscape ? 2 : 1;
      decoded += point >= 0 ? getUtf8Width(point) : 1;
    }
    return source;
  };
}

/** Writes `bytes[start, end)` as a JSON string, including the quotes. */
export function writeQuoted(writer: ByteWriter, bytes: Buffer, start: number, end: number, view?: DataView): void {
  view ??= createViewIfLong(bytes, end - start);
  writer.reserve(end - start + 5);
  writer.bytes[writer.length++] = QUOTE;
  for (let at = start; (at = copyPlain(writer, bytes, view, at, end)) < end; at++) {
    writer.writePacked(ESCAPED[bytes[at]!]!);
    writer.reserve(end - at + 3);
  }
  writer.bytes[writer.length++] = QUOTE;
}

/** Returns `bytes` as a JSON string, including the quotes. */
export function quoteString(bytes: Buffer): Buffer {
  const writer = new ByteWriter(bytes.length + 16);
  writeQuoted(writer, bytes, 0, bytes.length);
  return writer.finish();
}

/** Escapes `bytes` for a string delimited by `quoteMark`, a single or double quote. Adds no quotes. */
export function escapeString(bytes: Buffer, quoteMark = QUOTE): Buffer {
  if (bytes.every((byte) => STRING_STOPS[byte] === 0 && byte !== quoteMark)) return bytes;
  const escaped = quoteString(bytes).subarray(1, -1);
  if (quoteMark === QUOTE) return escaped;
  // Between single quotes `"` needs no escape, and in a shell command or SQL a backslash before it would be literal.
  return Buffer.from(escaped.toString('latin1').replaceAll('\\"', '"').replaceAll("'", "\\'"), 'latin1');
}

/** Returns the first `count` characters of the UTF-8 `text`, or `text` itself if it has no more than that. */
export function truncateChars(text: Buffer, count: number): Buffer {
  if (count >= text.length) return text;
  let at = 0;
  while (at < text.length && ((text[at]! & 0xc0) === 0x80 || count-- > 0)) at++;
  return at < text.length ? text.subarray(0, at) : text;
}
