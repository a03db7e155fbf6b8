// A fragment of compact JSON with its media masked, whose string values can be truncated to any length.
import { QUOTE } from '../../json/chars.js';
import { Edits } from '../../json/edits.js';
import { JsonScanner } from '../../json/scanner.js';
import { MASK } from '../../value/decision.js';
import { media } from '../detectors/media.js';

/** Matches bytes or an embedding, serialized as a list of numbers. */
const NUMBER_LIST = /\[(?:-?\d[\d.e+-]{0,24},){64}[\d.,e+-]*\]/g;
const ELLIPSIS = '…';

/** Removes from the end of `head` an escape or a surrogate pair that truncation has split. */
function trimPartialChar(head: string): string {
  const tail = /\\+(?:u[\da-f]{0,3})?$|[\ud800-\udbff]$/i.exec(head.slice(-8));
  if (!tail) return head;
  const last = tail[0][0] === '\\' ? head.lastIndexOf('\\') : head.length - 1;
  let first = last;
  while (head[first] === '\\' && head[first - 1] === '\\') first--;
  return (last - first) % 2 === 0 ? head.slice(0, last) : head;
}

/** Masks the base64 media in `text`. Returns the same buffer if there is none. */
export function maskMedia(text: Buffer): Buffer {
  const latin1 = text.toString('latin1');
  const edits = new Edits();
  for (let range, from = 0; (range = media.find(latin1, from, '')); from = range.end)
    edits.replace(range.start, range.end, MASK);
  return edits.count > 0 ? edits.apply(text) : text;
}

/** Masks the media in `escaped`, the contents of a JSON string, and returns the result in escaped form. */
function maskMediaInString(escaped: string): string {
  if (escaped.length < media.minLength) return escaped;
  const text = Buffer.from(escaped.includes('\\') ? (JSON.parse(`"${escaped}"`) as string) : escaped);
  const masked = maskMedia(text);
  return masked === text ? escaped : JSON.stringify(masked.toString()).slice(1, -1);
}

export class ShrinkableJson {
  /** Odd indexes contain the contents of a string, and even indexes the text between strings. */
  private readonly parts: string[] = [];

  /** Stops reading `json` once it has more strings than could fit in `maxChars`. Such a fragment never fits. */
  constructor(json: Buffer, maxChars: number) {
    const { parts } = this;
    for (const scanner = new JsonScanner(json); parts.length <= maxChars + 2;) {
      const { position: from } = scanner;
      const start = json.indexOf(QUOTE, from);
      parts.push(json.toString('latin1', from, start < 0 ? json.length : start).replace(NUMBER_LIST, '[]'));
      scanner.position = start;
      if (start < 0 || !scanner.scanString()) break;
      parts.push(maskMediaInString(json.toString('utf8', start + 1, scanner.position - 1)));
    }
  }

  /** Returns the serialized length with each string value truncated to `cap` characters. */
  measure(cap: number): number {
    return this.parts.reduce(
      (sum, part, index) => sum + (index % 2) * 2 + (this.isValue(index) ? Math.min(part.length, cap) : part.length),
      0,
    );
  }

  /**
   * Returns the JSON with each string value truncated to `cap` characters. With `preservesTail`, the middle of a string
   * is removed instead of its end, because a question often follows its context.
   */
  serialize(cap: number, preservesTail = false): string {
    /** Truncates `part` to `cap` characters with an ellipsis, keeping its last words if `preservesTail`. */
    const truncateString = (part: string): string => {
      if (part.length <= cap) return part;
      // The tail starts at a space, which is never inside an escape.
      const tail = preservesTail ? (/ .*/s.exec(part.slice(-(cap >> 1)))?.[0] ?? '') : '';
      return trimPartialChar(part.slice(0, cap - tail.length - ELLIPSIS.length)) + ELLIPSIS + tail;
    };
    return this.parts
      .map((part, index) => (index % 2 === 0 ? part : `"${this.isValue(index) ? truncateString(part) : part}"`))
      .join('');
  }

  /** Whether the part at `index` is a string value, as opposed to a key or the text between strings. */
  private isValue(index: number): boolean {
    return index % 2 === 1 && this.parts[index + 1]?.[0] !== ':';
  }
}
