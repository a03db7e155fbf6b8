// Heuristics that distinguish generated text from words, and ids from secrets.
import { toAnyOf } from '../../conventions/words.js';
import { ALPHANUMERIC } from './detector.js';

/** Only this many characters are classified, so a very long value costs no more than a short one. */
const SAMPLE_LENGTH = 128;

export const UUID = /^[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}/i;

/** Hex and base 36 alternate between digits and letters more often than identifiers like `Utf8ToBase64` do. */
const SCATTERED_DIGITS = /\d[a-z]+\d+[a-z]+\d/i;
/** Matches 20 characters of a single case, in text with letters and digits. No word has that form. */
const LONG_IN_ONE_CASE = /^(?=.*\d)(?=.*[A-Za-z])(?:[a-z\d]{20}|[A-Z\d]{20})/;

const PLAIN_PART = `(?<![${ALPHANUMERIC}])(?:[${ALPHANUMERIC}]{1,5}|[A-Z]+|\\d+)(?![${ALPHANUMERIC}])`;
const READABLE = new RegExp(`${PLAIN_PART}|[A-Z]?(?<![a-z])[a-z]{3,16}(?![a-z])|[^${ALPHANUMERIC}]`, 'g');

export const hasBothCases = (text: string): boolean => /[A-Z]/.test(text) && /[a-z]/.test(text);

/**
 * Whether `text` is mostly words, short numbers and separators. Those make up a fifth of random text, and most of a
 * name or path.
 */
export const isReadable = (text: string): boolean => text.replace(READABLE, '').length < text.length * 0.4;

/** A word that is delimited on both sides and contains a vowel. */
const DELIMITED_WORD = /(?<=[_/-])(?=[A-Za-z]{0,3}[aeiouyAEIOU])(?:[A-Z][a-z]{2,15}|[a-z]{4,16})(?=[_/-])/g;
/** Rejects five consonants in a row, and a `j` or `q` before a consonant. */
const PRONOUNCEABLE = '(?![a-z]{0,15}(?:[b-df-hj-np-tv-xz]{5}|[jq][^aeiou]))(?=[a-z]{0,3}[aeiouy]|(?<=[AEIOU]))';
const CAMEL_CASE_WORD = `(?:[A-Z]|(?<![A-Za-z]))${PRONOUNCEABLE}[a-z]{2,16}(?![a-z])`;
const ABBREVIATION = `(?<![${ALPHANUMERIC}])[a-z]{1,5}\\d*(?![${ALPHANUMERIC}])`;
/** Matches a delimited word, or two capitalized words. Random text contains a single word too often. */
const NAME_WORDS = /(?:^|[_/-])[A-Z][a-z]{3,12}[_/-]|[A-Z][a-z]{3}.*[A-Z][a-z]{3}/;
const NAME_PART = new RegExp(`${CAMEL_CASE_WORD}|${ABBREVIATION}`, 'g');

/** Whether `text` has several delimited words, like the title of a product or an article in a URL. */
export const hasDelimitedWords = (text: string): boolean => (text.match(DELIMITED_WORD)?.length ?? 0) >= 3;

/**
 * Whether all lower-case letters in `text` belong to words, as in `IO80211AWDLPeerManager`. Unlike `isReadable`, it
 * accepts any proportion of acronyms and numbers.
 */
export const isCompoundName = (text: string): boolean =>
  NAME_WORDS.test(text) && !/[a-z]/.test(text.replace(NAME_PART, '_'));

/** Whether the start of `text` appears randomly generated, as a key, hash or UUID does. */
export function isRandom(text: string): boolean {
  const sample = text.slice(0, SAMPLE_LENGTH);
  if (SCATTERED_DIGITS.test(sample) || LONG_IN_ONE_CASE.test(sample) || UUID.test(sample)) return true;
  return hasBothCases(sample) && !isReadable(sample);
}

/** Prefix words which indicate that the random text after them is an id or a hash. */
export const ID_WORD = toAnyOf(`[a-z]{0,8}id call chatcmpl cmpl chat gen msg msgbatch message resp response req request
  run step thread asst assistant [a-z]{0,4}toolu tooluse tool fc rs ws item event evt conv conversation session sess
  trace span file batch job task ftjob vs cntr container doc chunk node user org proj project cus customer order txn
  cursor page cache commit build hash sha\\d{0,3} md5 etag nonce`);

export const STARTS_AS_ID = new RegExp(`^${ID_WORD}[_-]`);

const ID_NAME = '(?:(?<![a-z])(?:uu|gu)?ids?|(?<![A-Z])I[Dd]s?|[Hh]ash|[Dd]igest|[Cc]ursor|[Pp]age_?[Tt]oken)';
const ID_KEY = new RegExp(`${ID_NAME}$`);
const AFTER_ID_NAME = new RegExp(`(?<=${ID_NAME}[\\\\"']{0,4} ?[:=] ?[\\\\"']{0,4})`, 'y');

/** Whether the name directly before `start`, or `key` if `start` is 0, identifies the value as an id. */
export function isNamedAsId(text: string, start: number, key: string): boolean {
  AFTER_ID_NAME.lastIndex = start;
  return start === 0 ? ID_KEY.test(key) : AFTER_ID_NAME.test(text);
}
