// The detector interface and shared search helpers. Text is UTF-8 decoded as Latin-1, so an index is a byte offset.
// Every search takes linear time: each repetition is bounded, or nothing after it can fail and it is not read again.
import { toWords } from '../../conventions/words.js';

export interface Range {
  start: number;
  end: number;
}

export interface Detector {
  /** Shorter text cannot match. Checking the length first skips most JSON strings. */
  minLength: number;
  /** Returns the first range to mask at or after `from`. `key` names the attribute or member that contains `text`. */
  find: (text: string, from: number, key: string) => Range | undefined;
}

/** Returns the first offset at or after `from` where a match is possible, or -1. Far cheaper than the full pattern. */
export type Prefilter = (text: string, from: number) => number;

/** Returns the range to mask for `match`, or undefined if it is a false positive. */
type MatchValidator = (match: RegExpExecArray, key: string) => Range | undefined;

export const ALPHANUMERIC = 'A-Za-z0-9';

/**
 * Returns a pattern for at least `count` of `characters`. V8 runs `*` without a stack, whereas `{20,}` overflows the
 * stack on megabytes of base64.
 */
export const buildRun = (count: number, characters: string): string => `[${characters}]{${count}}[${characters}]*`;

export const toRange = ({ index, 0: text }: RegExpExecArray): Range => ({ start: index, end: index + text.length });

/** Returns the end offset of the match of `sticky` at `start`, or `start` if there is no match. */
export function findMatchEnd(sticky: RegExp, text: string, start: number): number {
  sticky.lastIndex = start;
  return sticky.test(text) ? sticky.lastIndex : start;
}

/**
 * Creates a `find` function that returns the first match of the global `pattern` that `validate` accepts. After a false
 * positive the search resumes at `pattern.lastIndex`, which `validate` may change.
 */
export function createFinder(prefilter: Prefilter, pattern: RegExp, validate: MatchValidator): Detector['find'] {
  return (text, from, key) => {
    for (let next = from; (next = prefilter(text, next)) >= 0; next = pattern.lastIndex) {
      pattern.lastIndex = next;
      const match = pattern.exec(text);
      if (!match) break;
      const range = validate(match, key);
      // A range may start before its match, so it can overlap the previous range or lie within it.
      if (range && range.end > from) return range.start < from ? { start: from, end: range.end } : range;
    }
    return undefined;
  };
}

// A number with an ambiguous format is a match only if a nearby label identifies it.

/** Long enough for a label and a few words, as in "credit card. Its number is". */
const LABEL_WINDOW_CHARS = 40;

/** Words that change a label's meaning: `card_id` is not a card number, nor `phone_call_duration` a phone number. */
const UNRELATED_SUFFIX = '(?:ids?|count|time|timestamp|duration|date|created|updated|order|tokens|bytes|size|ms|ns)\\b';

/**
 * Creates a test for one of `labels` shortly before `start`, with no other number in between. `key` is treated as text
 * that precedes `text`.
 */
export function createLabelTest(labels: string): (text: string, start: number, key: string) => boolean {
  const prefilter = new RegExp(labels.replaceAll(' ', '.?'), 'i');
  const pattern = new RegExp(`\\b${labels}(?: (?!${UNRELATED_SUFFIX})[a-z]+){0,3}$`);
  return (text, start, key) => {
    const before =
      start < LABEL_WINDOW_CHARS ? `${key} ${text.slice(0, start)}` : text.slice(start - LABEL_WINDOW_CHARS, start);
    return prefilter.test(before) && pattern.test(toWords(before.replace(/^[^]*\d\d/, '')));
  };
}
