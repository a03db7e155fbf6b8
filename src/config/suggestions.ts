// Suggests a correction for a misspelled key, flag, command or built-in policy.
import { distance } from 'fastest-levenshtein';

/** A misspelling may have one edit for this many characters. Beyond that, unrelated words start to match. */
const CHARS_PER_EDIT = 4;
const MIN_PREFIX_LENGTH = 3;

/** Removes case and separators, so that `maxBytes` and `max-bytes` equal `max_bytes`. */
const normalizeName = (name: string): string => name.toLowerCase().replace(/[-_]/g, '');

const sortChars = (text: string): string => [...text].sort().join('');

/** Returns the Levenshtein distance of `a` and `b`, except that two swapped characters count as one edit. */
function countEdits(a: string, b: string): number {
  const editCount = distance(a, b);
  return editCount === 2 && sortChars(a) === sortChars(b) ? 1 : editCount;
}

/**
 * Returns the entry of `validNames` that `name` misspells or abbreviates. Returns undefined if no entry is similar, or
 * if several are equally similar; the caller should then list `validNames`.
 */
export function findSimilarName(name: string, validNames: string[]): string | undefined {
  const input = normalizeName(name);
  const maxEdits = Math.max(1, Math.floor(input.length / CHARS_PER_EDIT));
  const editCounts = validNames.map((validName) => countEdits(input, normalizeName(validName)));
  const fewestEdits = Math.min(maxEdits, ...editCounts);
  let matches = validNames.filter((_, index) => editCounts[index] === fewestEdits);
  if (matches.length === 0 && input.length >= MIN_PREFIX_LENGTH)
    matches = validNames.filter((validName) => normalizeName(validName).startsWith(input));
  return matches.length === 1 ? matches[0] : undefined;
}

/** Returns the advice for the unknown `name`: the similar entry of `validNames`, or else all of them. */
export function describeAlternatives(kind: 'key' | 'option' | 'command', name: string, validNames: string[]): string {
  const similarName = findSimilarName(name, validNames);
  return similarName
    ? `the nearest valid ${kind} is ${similarName}`
    : `the valid ${kind}s are ${validNames.join(', ')}`;
}
