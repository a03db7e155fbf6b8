// Detects phone numbers: unambiguous formats, a country's mobile numbers in text of its script, or any 7 to 15 digits
// next to a label such as "phone".
import { PHONE_LABELS, PHONE_TRAILING_LABELS } from '../../../conventions/number-words.js';
import { toAnyOf } from '../../../conventions/words.js';
import { type Detector, type Range, toRange } from '../detector.js';
import { createNumberFinder, DASH, DIGIT, SEPARATOR, SPACE, toAsciiNumber } from './digits.js';
import { createLeadingLabelTest, createTrailingLabelTest, NumberContext } from './number-context.js';

// Each in its ASCII and its full-width form.
const OPEN = '(?:\\(|\\xef\\xbc\\x88)';
const CLOSE = '(?:\\)|\\xef\\xbc\\x89)';
const PLUS = '(?:\\+|\\xef\\xbc\\x8b)';

/** Returns a pattern for `min` to `max` digits, each optionally preceded by a separator or a parenthesis. */
const buildDigits = (min: number, max: number): string =>
  `(?:(?:${SEPARATOR}|(?:${SPACE}|${DASH})?${OPEN}|${CLOSE}${SEPARATOR}?)?${DIGIT}){${min},${max}}`;

/**
 * Excludes a short number without separators, which is usually a signed integer. One with a single point is a decimal.
 * The country code 1 requires exactly ten more digits, which excludes a signed timestamp.
 */
const INTERNATIONAL = `\\(?\\+(?!\\d{1,9}(?![\\d ()-]|\\.\\d+\\.)|\\d{1,9} ?[^\\d ().-]|1\\d{11}|1\\d{9}(?!\\d))[1-9]${buildDigits(8, 14)}`;
const NORTH_AMERICAN =
  '(?:(?:00)?1[ .-])?(?:\\([2-9]\\d\\d\\) ?\\d{3}[ .-]|[2-9]\\d\\d(?:-\\d{3}-|\\.\\d{3}\\.))\\d{4}';
const AREA_IN_BRACKETS = '\\((?:0\\d{1,4}|\\d\\d)\\) ?\\d{3,5}[ -]\\d{3,4}';
/** A trunk prefix, and ten or eleven digits in groups. Digit pairs must be separated by points, to exclude lists. */
const NATIONAL = `(?=(?:[ .-]?\\d){10,11}(?![ .-]?\\d))0[1-9](?:\\d{1,3}(?: \\d{2,4}){2,3}| \\d{4} \\d{4}|(?:\\.\\d\\d){4}|0-\\d{4}-\\d{4})`;
/** Russia and Kazakhstan: the trunk prefix 8, and a bracketed area code or two final pairs. */
const TRUNK_EIGHT = '8(?: ?\\(\\d{3,5}\\) ?\\d{1,3}[ -]?\\d\\d[ -]?|[ -][3-9]\\d\\d[ -]\\d{3}[ -]\\d\\d[ -])\\d\\d';
/** An area code before a slash or a spaced dash, as in `030 / 123456`. */
const SPACED_AREA = `0\\d{2,4}(?: ?/ ?| - )(?!\\d\\d?/)\\d${buildDigits(4, 9)}`;
const PREFIX = `(?:${OPEN}(?=${PLUS}?${DIGIT}{1,5}${CLOSE}))?${PLUS}?`;
/** Ten unbroken digits are a complete number, so a number after them is not appended. */
const ANY_DIGITS = `${DIGIT}{10,15}|${SPACED_AREA}|${PREFIX}${DIGIT}${buildDigits(6, 14)}`;

/** A letter that does not end a label, as in `TEL03-1234-5678`. */
const LETTER = '[A-Za-z](?<!\\b(?:TEL|[Tt]el|FAX|[Ff]ax))';
/** Not part of a word, a longer number, a time or an id. A comma or slash between long numbers separates a list. */
const START = `(?<!${LETTER}|${DIGIT}|\\d[.:-]|(?<!\\d{6})\\d,|(?<!\\d{9})\\d/|[\\da-f]{4}-)`;
const END = `(?: ?(?:x|ext\\.? ?)\\d{1,6})?(?![\\w%]|(?:[.:]|/(?!(?<=\\d{10}/)\\d{10})|${DASH})?${DIGIT})`;
const UNAMBIGUOUS = `${INTERNATIONAL}|${NORTH_AMERICAN}|${AREA_IN_BRACKETS}|${NATIONAL}|${TRUNK_EIGHT}`;
const PATTERN = new RegExp(`${START}(?:(${UNAMBIGUOUS})|${ANY_DIGITS})${END}`, 'y');
const UNAMBIGUOUS_NUMBER = new RegExp(`^(?:${UNAMBIGUOUS})$`);

const DATE = '(?:19|20)\\d\\d([.-])\\d\\d?\\1\\d\\d?\\b|\\d\\d?([.-])\\d\\d?\\2(?:19|20)\\d\\d\\b';
const YEARS = '(?:19|20)\\d\\d-(?:19|20)\\d\\d$';
const DECIMAL_OR_ADDRESS = '\\+?\\d+\\.\\d+$|\\d{1,3}(?:\\.\\d{1,3}){3}$';
const TIMESTAMP = '1\\d{9}(?:\\d{3})?$';
const OTHER_NUMBER = new RegExp(`^(?:${DATE}|${YEARS}|${DECIMAL_OR_ADDRESS}|${TIMESTAMP})`);

const ROUND_QUANTITY = /^\+?[1-9]\d{0,2}(?:[ .]\d{3}[ .]000|(?:[ .]\d{3})*[ .]000[ .]000)$/;
/** An integer, with or without thousands separators. */
const QUANTITY = /^(?:[1-9]\d*|\+?[1-9]\d{0,2}(?:[ .]\d{3})+)$/;
const SIGNED_THOUSANDS = /^\+\d{1,3}(?:(?:[ .]\d{3})+|(?: \d{3})+\.\d\d?)$/;
/** The only phone numbers that are grouped like thousands: a country code and nine digits, as in Spain and Poland. */
const CODE_AND_NINE_DIGITS = /^\+[2-9]\d\d?[ .][1-9]\d\d(?:[ .]\d{3}){2}$/;

/** By script, the numbers of the countries that use it. Each run of separators is written as one space. */
const SCRIPT_FORMS: [script: RegExp, form: RegExp][] = [
  // Russia and Kazakhstan, where a number without its prefix must be in groups.
  [/[\u0400-\u04ff]/, /^(?:[78] ?[79](?: ?\d){9}|(?:[78] )?[3-9]\d\d \d{3} \d\d ?\d\d)$/],
  // China.
  [/[\u3400-\u9fff]/, /^(?:(?:86 ?)?1[3-9]\d ?\d{4} ?\d{4}|0[1-9]\d\d? \d{7,8})$/],
  // Japan and Korea.
  [/[\u3040-\u9fff\uac00-\ud7af]/, /^0(?:[1789]0\d{8}|[1-9]\d{0,2} \d{3,4} \d{4})$/],
];

const hasLeadingLabel = createLeadingLabelTest(PHONE_LABELS);
const hasAdjacentLabel = createLeadingLabelTest(PHONE_LABELS, '(?: (?:number|no|is|ist|es|est|e)){0,2}$');
const hasTrailingLabel = createTrailingLabelTest(PHONE_TRAILING_LABELS);
const LINE_TYPE = toAnyOf('(?:tele|cell)?phone tel mobile cell fax whatsapp sms landline office desk home work');
const LINE_TYPE_AFTER = new RegExp(`^[ (-]{1,2}${LINE_TYPE}(?:$|[^ \\w])`, 'i');

/** Whether `number` has the form of a country whose script `context` is written in. */
function hasLocalForm(number: string, context: NumberContext): boolean {
  const groups = number.replace(/\D+/g, ' ').trim();
  return SCRIPT_FORMS.some(([script, form]) => form.test(groups) && context.isInScript(script));
}

/** Returns the range of `match` if its form or its context identifies it as a phone number. */
function validatePhone(match: RegExpExecArray, key: string): Range | undefined {
  const { input: text, 0: candidate, 1: unambiguous } = match;
  const number = toAsciiNumber(candidate);
  if (OTHER_NUMBER.test(number)) return undefined;
  const range = toRange(match);
  const context = new NumberContext(text, range, key);
  if (ROUND_QUANTITY.test(number) && !hasAdjacentLabel(context)) return undefined;
  const hasPhoneForm = SIGNED_THOUSANDS.test(number)
    ? CODE_AND_NINE_DIGITS.test(number)
    : unambiguous !== undefined || (number !== candidate && UNAMBIGUOUS_NUMBER.test(number));
  const isPhone =
    hasPhoneForm ||
    hasLeadingLabel(context) ||
    hasTrailingLabel(context) ||
    hasLocalForm(number, context) ||
    LINE_TYPE_AFTER.test(text.slice(range.end, range.end + 16));
  return isPhone && !(QUANTITY.test(number) && context.hasUnit()) ? range : undefined;
}

export const phone: Detector = { minLength: 7, find: createNumberFinder(`${OPEN}?${PLUS}?`, PATTERN, validatePhone) };
