// Detects payment card numbers and US Social Security numbers: digit groups, validated by their format or by a label.
import { toAnyOf } from '../../../conventions/words.js';
import { ALPHANUMERIC, type Detector, createLabelTest, type Range, createFinder, toRange } from '../detector.js';
import { skipToRun } from '../prefilters.js';
import { isNamedAsId } from '../randomness.js';
import { createNumberFinder } from './digits.js';

/** Not inside a word, a decimal fraction or a UUID. */
const FIRST_FOUR = `\\d{4}(?<![${ALPHANUMERIC}]\\d{4}|\\d\\.\\d{4})`;
const GROUPS =
  '([ -])(?<![0-9a-f]{4}-\\d{4}-)(?:\\d{4}\\1\\d{4}\\1\\d{4}(?:\\1\\d{3})?|\\d{6}\\1\\d{4,5})(?!-[0-9a-f]{4})';
const PATTERN = new RegExp(`${FIRST_FOUR}(?:\\d{8,15}|${GROUPS})(?![${ALPHANUMERIC}]|\\.\\d)`, 'g');

/** The prefixes and lengths that the large networks issue. */
const ISSUED_NUMBER =
  /^(?:4\d{12}(?:\d{3}){0,2}|(?:5\d|2[2-7])\d{14}|3[47]\d{13}|3[0689]\d{12,14}|(?:35|6\d)\d{14,17})$/;
/** A Unix timestamp in milliseconds, microseconds or nanoseconds. */
const TIMESTAMP = /^1\d{12}(?:\d{3}){0,2}$/;

const isLabelled = createLabelTest(toAnyOf('(?:credit|debit)?card(?:number)? cc pan visa mastercard maestro amex jcb'));

/** One in ten 64-bit ids has a valid checksum, and most have 18 or 19 digits. Few cards have more than 16. */
const LONG_NUMBER = /^\d{17}/;
/** Matches a word for a card or a payment in common languages. */
const PAYMENT_WORD = new RegExp(
  Buffer.from('(?<!dis)card|[ck]aa?rt|tarjeta|pay(?!load)|charge|карт|Карт|卡|カード|카드').toString('latin1'),
  'i',
);
/** Matches an expiry date or the name of a security code shortly after the number. */
const CARD_DETAILS = /^\d+\D{1,20}?(?:(?:0[1-9]|1[0-2])\/(?:20)?\d\d(?![\d/])|cv[cv])/i;
/** Matches a minus sign, or a name or path that is joined to the number, as in `blk_` and `/orders/`. */
const ID_PREFIX = /(?:\w[_/#.-]|[\s_=:([]-)$/;

/** Whether the long number at `start` is more likely a card number than an id. */
function isLongCardNumber(text: string, start: number, key: string): boolean {
  const before = text.slice(Math.max(start - 40, 0), start);
  if (ID_PREFIX.test(before) || isNamedAsId(text, start, key)) return false;
  // UnionPay, with the prefix 62, is the only network that commonly issues long numbers.
  if (text.startsWith('62', start)) return true;
  return PAYMENT_WORD.test(`${key} ${before}`) || CARD_DETAILS.test(text.slice(start, start + 48));
}

function hasLuhnChecksum(digits: string): boolean {
  let sum = 0;
  for (let i = 0; i < digits.length; i++) {
    const digit = Number(digits[digits.length - 1 - i]);
    sum += i % 2 === 0 ? digit : digit * 2 - (digit > 4 ? 9 : 0);
  }
  return sum % 10 === 0;
}

/** Returns the range of a number that has a valid Luhn checksum, and either an issued prefix or a card label. */
function validateCard(match: RegExpExecArray, key: string): Range | undefined {
  const { input: text, index: start, 0: candidate, 1: separator } = match;
  // Three digits after a number in groups of four may be its last group, or its security code.
  for (const number of candidate.length > 19 ? [candidate, candidate.slice(0, 19)] : [candidate]) {
    const digits = separator ? number.replaceAll(separator, '') : number;
    if (TIMESTAMP.test(digits) || !hasLuhnChecksum(digits)) continue;
    const isIssued = ISSUED_NUMBER.test(digits) && (!LONG_NUMBER.test(number) || isLongCardNumber(text, start, key));
    if (isIssued || isLabelled(text, start, key)) return { start, end: start + number.length };
  }
  // A card number may start at the second group of a rejected candidate, so the search resumes there.
  PATTERN.lastIndex = start + 4;
  return undefined;
}

export const creditCard: Detector = {
  minLength: 12,
  find: createFinder(skipToRun(12, '\\d -'), PATTERN, validateCard),
};

const SSN_AREA = `\\d{3}(?<!(?:[${ALPHANUMERIC}]|\\d[.-])\\d{3})`;
const SSN_PATTERN = new RegExp(`${SSN_AREA}([ .-]?)\\d\\d\\1\\d{4}(?![${ALPHANUMERIC}]|[.-]\\d)`, 'y');

/** An SSN that needs no label: it has dashes, and no group has a value that is never issued. */
const SSN_UNAMBIGUOUS = /^(?!000|666|9)\d{3}-(?!00)\d\d-(?!0000)/;
const hasSsnLabel = createLabelTest('(?:ssns?|itin|social ?security)');

export const usSsn: Detector = {
  minLength: 9,
  find: createNumberFinder('', SSN_PATTERN, (match, key) =>
    SSN_UNAMBIGUOUS.test(match[0]) || hasSsnLabel(match.input, match.index, key) ? toRange(match) : undefined,
  ),
};
