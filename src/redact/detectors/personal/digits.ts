// Finds numbers whose digits and separators may be of any common script, and converts them to ASCII.
// The patterns match UTF-8 bytes.
import type { Detector, Range } from '../detector.js';
import { DOTTED } from './ip-address.js';

/** ASCII, full-width, Arabic, Persian, Devanagari or Bengali. */
export const DIGIT =
  '(?:\\d|\\xef\\xbc[\\x90-\\x99]|\\xd9[\\xa0-\\xa9]|\\xdb[\\xb0-\\xb9]|\\xe0[\\xa5\\xa7][\\xa6-\\xaf])';
/** Includes the no-break, thin and ideographic spaces. */
export const SPACE = '(?: |\\xc2\\xa0|\\xe2\\x80[\\x89\\xaf]|\\xe3\\x80\\x80)';
/** Includes typographic dashes, the minus sign, the full-width hyphen and the Japanese long vowel mark. */
export const DASH = '(?:-|\\xe2\\x80[\\x90-\\x95]|\\xe2\\x88\\x92|\\xef\\xbc\\x8d|\\xe3\\x83\\xbc)';
export const SEPARATOR = `(?:${SPACE}|${DASH}|\\.)`;

const NON_ASCII = /[\x80-\xff]/;

/** Decodes the UTF-8 `bytes`, which are given as Latin-1. */
export const decodeUtf8 = (bytes: string): string =>
  NON_ASCII.test(bytes) ? Buffer.from(bytes, 'latin1').toString() : bytes;

/** Returns the ASCII form of a number that matched the patterns above. */
export function toAsciiNumber(bytes: string): string {
  if (!NON_ASCII.test(bytes)) return bytes;
  return decodeUtf8(bytes)
    .normalize('NFKC')
    .replace(/[٠-۹]/g, (digit) => `${digit.charCodeAt(0) % 16}`)
    .replace(/[०-৯]/g, (digit) => `${(digit.charCodeAt(0) % 16) - 6}`)
    .replace(/[^ -~]/g, '-');
}

/** The bytes that may start a digit, and those that a number may contain. Classes are far faster than `DIGIT`. */
const DIGIT_START = '\\d\\xd9\\xdb\\xe0\\xef';
const NUMBER_BYTE = `[${DIGIT_START} ()./\\x80-\\xbf\\xc2\\xe2\\xe3-]`;
/** An Italian fiscal code has letters between its digits, and a Mexican CURP has only six digits. */
const RUN_REST = `${NUMBER_BYTE}{6}|\\d[A-Za-z]\\d\\d[A-Za-z]|\\d{5}`;
/** Matches the first byte of a run, unless it continues a number or starts an IPv4 address. */
const DIGIT_RUN = new RegExp(`[${DIGIT_START}](?=${RUN_REST})(?<!\\d[.-]?.|(?=${DOTTED}(?![.-]?\\d)).)`, 'g');

/** Bounds the memory that `lastTextWithoutRun` retains. */
const MAX_CACHED_LENGTH = 64 * 1024;
/** Three detectors search each text in turn, and most texts have no run. Only the first one then scans it. */
let lastTextWithoutRun = '';

/** Returns the offset of the first run of digits at or after `from`, or -1. */
function findDigitRun(text: string, from: number): number {
  if (text === lastTextWithoutRun) return -1;
  DIGIT_RUN.lastIndex = from;
  const index = DIGIT_RUN.test(text) ? DIGIT_RUN.lastIndex - 1 : -1;
  if (index < 0 && from === 0 && text.length <= MAX_CACHED_LENGTH) lastTextWithoutRun = text;
  return index;
}

/**
 * Creates a `find` function that tries the sticky `pattern` only where a run of digits starts, which is several
 * times faster than searching with it. `prefix` matches what may precede the first digit of a candidate.
 */
export function createNumberFinder(
  prefix: string,
  pattern: RegExp,
  validate: (match: RegExpExecArray, key: string) => Range | undefined,
): Detector['find'] {
  const prefixPattern = new RegExp(`(?<=(${prefix}))`, 'y');
  return (text, from, key) => {
    for (let next = from, runStart; (runStart = findDigitRun(text, next)) >= 0;) {
      prefixPattern.lastIndex = runStart;
      const start = Math.max(runStart - (prefixPattern.exec(text)?.[1]!.length ?? 0), from);
      next = runStart + 1;
      // The prefix may belong to the surrounding text, as an opening parenthesis often does.
      for (let index = start; index <= runStart; index++) {
        pattern.lastIndex = index;
        const match = pattern.exec(text);
        if (!match) continue;
        next = Math.max(pattern.lastIndex, next);
        const range = validate(match, key);
        if (range) return range;
        break;
      }
    }
    return undefined;
  };
}
