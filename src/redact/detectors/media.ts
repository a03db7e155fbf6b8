// Detects base64 images, audio and files by their encoding, independently of the provider's message format.
import { type Detector, findMatchEnd } from './detector.js';
import { skipToRun } from './prefilters.js';
import { hasBothCases, isNamedAsId, isReadable, STARTS_AS_ID } from './randomness.js';

/** The standard and the URL-safe alphabet. */
const BASE64 = '\\w+/-';
/**
 * The run length is long enough to skip ordinary text quickly, and short enough for a small data URI with its header.
 */
const skipToLongRun = skipToRun(32, `;,:=.${BASE64}`);
const skipToPayload = skipToRun(16, BASE64);
const LINE = new RegExp(`[${BASE64}]*`, 'y');
const PADDING = /={1,2}/y;
const LINE_BREAK = /\r?\n[ \t]{0,64}/y;
/** The characters that may follow a payload's last line. A space is excluded, because it indicates an ordinary word. */
const TERMINATOR = /^$|[=\r\n"'`<)]/;

const DATA_URI = ';base64,';
/** A SHA-512 hash takes 88 characters. */
const MIN_LENGTH = 128;
/** Encoders wrap lines at 60, 64 or 76 characters. */
const MIN_WIDTH = 60;
const MAX_WIDTH = 76;

/** Returns the end offset of a line-wrapped payload whose first line ends at `firstEnd` and has length `firstWidth`. */
function findPayloadEnd(text: string, firstEnd: number, firstWidth: number): number {
  let end = firstEnd;
  let wrapped = false;
  for (let start; (start = findMatchEnd(LINE_BREAK, text, end)) > end; wrapped = true) {
    const lineEnd = findMatchEnd(LINE, text, start);
    const width = lineEnd - start;
    if (width < MIN_WIDTH) {
      const isLast = text[lineEnd] === '=' || ((wrapped || firstWidth <= MAX_WIDTH) && width > 0 && width % 4 === 0);
      return isLast && TERMINATOR.test(text.charAt(lineEnd)) ? lineEnd : end;
    }
    end = lineEnd;
  }
  return end;
}

/**
 * Whether a sample from the middle of `run` resembles base64 of binary data, as opposed to a hash, path or identifier.
 */
function isEncoded(run: string): boolean {
  const middle = Math.max((run.length - 2 * MIN_LENGTH) >> 1, 0);
  const sample = run.slice(middle, middle + 2 * MIN_LENGTH).replace(/\s/g, '');
  // Silence and blank images encode to long runs of `A` or `/`, which no word or hash contains.
  if (/A{24}|\/{8}/.test(sample)) return true;
  const mixesAlphabets = /[+/]/.test(sample) && /[_-]/.test(sample);
  if (mixesAlphabets || !hasBothCases(sample)) return false;
  const capitals = sample.replace(/[^A-Z]/g, '').length;
  return capitals > sample.length / 6 && !isReadable(sample.replace(/[+/]/g, 'A'));
}

export const media: Detector = {
  minLength: 32,
  find(text, from, key) {
    let start = skipToLongRun(text, from);
    for (let end; start >= 0 && (start = skipToPayload(text, start)) >= 0; start = end) {
      // The letter of an escape such as `\n` is not part of the run.
      if (text[start - 1] === '\\' && text[start] !== '/') start++;
      end = findMatchEnd(LINE, text, start);
      const isDataUri = text.endsWith(DATA_URI, start);
      if (isDataUri || end - start >= MIN_WIDTH) end = findPayloadEnd(text, end, end - start);
      if (!isDataUri) {
        if (end - start < MIN_LENGTH) continue;
        const run = text.slice(start, end);
        if (STARTS_AS_ID.test(run) || isNamedAsId(text, start, key) || !isEncoded(run)) continue;
      }
      return { start, end: findMatchEnd(PADDING, text, end) };
    }
    return undefined;
  },
};
