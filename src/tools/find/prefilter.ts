// A fast scan for the keys that every tool definition needs. Only a value that has such a key is parsed.
import { PREFILTER_WORDS } from '../../conventions/tool-fields.js';
import { EQUALS, SPACE } from '../../json/chars.js';
import { createView } from '../../json/words.js';

const LOWER_CASE = 0x20;

/** The bytes that can follow a key: a quote, escaped or not, `=`, `:`, or in protobuf the tag of the next field. */
const AFTER_KEY = new Uint8Array(256).fill(1, 0, SPACE);
for (const byte of Buffer.from('"\'\\=:')) AFTER_KEY[byte] = 1;

/** Shorter text cannot contain both a keyword and content to strip. */
export const MIN_PREFILTER_BYTES = 20;

/** Hashes the low three bytes of `word`, ignoring ASCII case, to a 13-bit index into DISTANCES. */
const computeSlot = (word: number): number => Math.imul((word & 0xffffff) | 0x202020, 0x9e3779b1) >>> 19;

/**
 * The scan samples three of every four bytes, so one sample falls within the first six bytes of a keyword. For the hash
 * of each such sample, this table has a bit mask of the distances at which a keyword would end.
 */
const DISTANCES = new Uint16Array(1 << 13);
for (const word of PREFILTER_WORDS) {
  for (const byte of AFTER_KEY.keys()) {
    if (AFTER_KEY[byte] === 0 && byte !== SPACE) continue;
    const text = Buffer.from(`${word}${String.fromCharCode(byte)}\0\0`, 'latin1');
    for (let at = 0; at < 4; at++) DISTANCES[computeSlot(text.readInt32LE(at))]! |= 1 << (word.length - at);
  }
}

const getDistances = (view: DataView, at: number): number => DISTANCES[computeSlot(view.getInt32(at, true))]!;

/** Whether the bytes from `start` to `end` contain a key that ends with one of `PREFILTER_WORDS`. */
export function hasToolKeyword(bytes: Buffer, start: number, end: number, view?: DataView): boolean {
  if (end - start < MIN_PREFILTER_BYTES) return false;
  view ??= createView(bytes);
  for (let at = start; (at = findCandidate(view, at, end)) < end; at += 4) {
    for (let bits = getDistances(view, at); bits !== 0; bits &= bits - 1) {
      if (isKeywordEnd(bytes, at + 31 - Math.clz32(bits & -bits), end)) return true;
    }
  }
  // A structured value may end with a key, if the key is encoded after its value.
  return isKeywordEnd(bytes, end, end);
}

/**
 * Returns the next offset from `at` whose sample may be part of a keyword, or `end`. Testing four samples per branch,
 * in a separate loop, is twice as fast in V8.
 */
function findCandidate(view: DataView, at: number, end: number): number {
  for (; at <= end - 16; at += 16) {
    const firstPair = getDistances(view, at) | getDistances(view, at + 4);
    const secondPair = getDistances(view, at + 8) | getDistances(view, at + 12);
    if ((firstPair | secondPair) !== 0) break;
  }
  for (; at <= end - 4; at += 4) if (getDistances(view, at) !== 0) return at;
  return end;
}

/** Whether one of `PREFILTER_WORDS` ends at offset `at`, followed by a key delimiter or `end`. */
function isKeywordEnd(bytes: Buffer, at: number, end: number): boolean {
  if (at > end || (at < end && AFTER_KEY[bytes[at]!] === 0 && !(bytes[at] === SPACE && bytes[at + 1] === EQUALS)))
    return false;
  for (const word of PREFILTER_WORDS) {
    const start = at - word.length;
    let index = word.length - 1;
    while (index >= 0 && (bytes[start + index]! | LOWER_CASE) === (word.charCodeAt(index) | LOWER_CASE)) index--;
    if (index < 0) return true;
  }
  return false;
}
