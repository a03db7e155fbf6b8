// Builds patterns from the word tables, and splits a key into words.

/** Returns a group that matches any one of `patterns`, which white space separates. */
export const toAnyOf = (patterns: string): string => `(?:${patterns.trim().split(/\s+/).join('|')})`;

/** Only this many characters at the end of a name are split into words, which bounds the cost of a long key. */
const SUFFIX_LENGTH = 128;

/** Returns the lower-case words of `name`: `x api key` for `X-Api-Key`, `xApiKey` and `X_API_KEY_2`. */
export function toWords(name: string): string {
  return (name.slice(-SUFFIX_LENGTH).match(/[A-Z]+(?![a-z])|[A-Z]?[a-z]+/g) ?? []).join(' ').toLowerCase();
}
