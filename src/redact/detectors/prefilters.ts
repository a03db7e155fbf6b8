// Fast scans that skip the text in which a detector's pattern cannot match.
import { findMatchEnd, type Prefilter } from './detector.js';

/** Creates a prefilter for matches that have `literal` at `offset`. It is fastest if the first character is rare. */
export function skipToText(literal: string, offset = 0): Prefilter {
  return (text, from) => text.indexOf(literal, from + offset) - offset;
}

/** Creates a prefilter for matches that contain `pattern`, ending at most `offset` characters after their start. */
export function skipToPattern(pattern: RegExp, offset: number): Prefilter {
  return (text, from) => {
    pattern.lastIndex = from;
    return pattern.test(text) ? Math.max(pattern.lastIndex - offset, from) : -1;
  };
}

/** Adds `code` to a rolling hash of three characters. Five bits each distinguish letters, ignoring case. */
const updateHash = (hash: number, code: number): number => ((hash << 5) | (code & 31)) & 0x7fff;

/**
 * Creates a prefilter for matches that start with one of `words`, or with the single character `symbol`. A table of the
 * words' first three letters is faster than a regular expression.
 */
export function createWordPrefilter(words: string[], symbol = ''): Prefilter {
  const symbolCode = symbol ? symbol.charCodeAt(0) : -1;
  const prefixTable = new Uint8Array(0x8000);
  for (const word of words) {
    const pair = updateHash(updateHash(0, word.charCodeAt(0)), word.charCodeAt(1));
    for (let third = 0; third < 32; third++) prefixTable[updateHash(pair, word[2] ? word.charCodeAt(2) : third)] = 1;
  }
  const pattern = new RegExp(words.join('|'), 'iy');
  return (text, from) => {
    for (let at = from, hash = 0; at <= text.length; at++) {
      // The loop runs one step past the end of `text`, to find a two-letter word there.
      const code = at < text.length ? text.charCodeAt(at) : 0;
      hash = updateHash(hash, code);
      if (prefixTable[hash] === 1 && at - 2 >= from && findMatchEnd(pattern, text, at - 2) > at - 2) return at - 2;
      if (code === symbolCode) return at;
    }
    return -1;
  };
}

/**
 * Creates a prefilter for runs of at least `length` of `characters`. It reads each window backwards, so it skips most
 * bytes of a text that has no such run.
 */
export function skipToRun(length: number, characters: string): Prefilter {
  const pattern = new RegExp(`[${characters}]`);
  const classTable = Uint8Array.from({ length: 256 }, (_, code) => Number(pattern.test(String.fromCharCode(code))));
  return (text, from) => {
    for (let start = from; start + length <= text.length;) {
      let last = start + length - 1;
      while (last >= start && classTable[text.charCodeAt(last)] === 1) last--;
      if (last < start) return start;
      start = last + 1;
    }
    return -1;
  };
}
