// Finds and replaces the ranges that `free_text` redacts in a text that it otherwise preserves: a URL or a name.
import { splitUrl } from '../../conventions/url-scanner.js';
import type { Range } from '../detectors/detector.js';

/** A path with a query. A `?` without a `=` after it is usually part of a route, as in `/users/:id?/posts`. */
const PATH_WITH_QUERY = /^[^?/]*\/[^?]*\?[^=]*=/;
const MAX_PATH_LENGTH = 2048;

/**
 * Returns the ranges of the user info, query values and fragment of `url`, each shifted by `offset`. With `isQuery`,
 * `url` is only a query string.
 */
export function findUrlRanges(url: string, isQuery: boolean, offset = 0): Range[] {
  const ranges: Range[] = [];
  let queryStart = 0;
  if (!isQuery) {
    const schemeLength = /^[\w+.-]+:\/\//.exec(url)?.[0].length ?? 0;
    const { userInfo, address } = splitUrl(url, schemeLength, 'standalone');
    if (userInfo) ranges.push({ start: offset + schemeLength, end: offset + schemeLength + userInfo.length - 1 });
    queryStart = schemeLength + userInfo.length + address.length + 1;
  }
  for (const { 0: parameter, 1: value, index } of url.slice(queryStart).matchAll(/(?:[^&#=]*=)?([^&#]*)/g)) {
    const end = offset + queryStart + index + parameter.length;
    if (value) ranges.push({ start: end - value.length, end });
  }
  return ranges;
}

/** Returns the `findUrlRanges` of each word of `name` that is a path with a query. */
export function findQueryRanges(name: string): Range[] {
  if (!name.includes('?')) return [];
  return [...name.matchAll(/\S+/g)].flatMap(({ 0: word, index }) =>
    PATH_WITH_QUERY.test(word.slice(0, MAX_PATH_LENGTH)) ? findUrlRanges(word, false, index) : [],
  );
}

/** Returns `ranges` sorted, and merged where they touch. Modifies its argument. */
export function mergeRanges(ranges: Range[]): Range[] {
  const merged: Range[] = [];
  for (const range of ranges.sort((a, b) => a.start - b.start)) {
    const last = merged.at(-1);
    if (last && range.start <= last.end) last.end = Math.max(last.end, range.end);
    else merged.push(range);
  }
  return merged;
}

/** Applies `replace` to the `ranges` of `text`, which must be sorted and disjoint. */
export function replaceRanges(text: string, ranges: Range[], replace: (part: string) => string): string {
  let result = '';
  let offset = 0;
  for (const { start, end } of ranges) {
    result += text.slice(offset, start) + replace(text.slice(start, end));
    offset = end;
  }
  return result + text.slice(offset);
}
