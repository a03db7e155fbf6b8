import { ALPHANUMERIC, type Detector, findMatchEnd, createLabelTest, type Range, createFinder } from '../detector.js';

/** The countries of the IBAN registry, by the length of their numbers. */
const COUNTRIES = {
  15: 'NO',
  16: 'BE',
  18: 'DK FI FK FO GL NL SD',
  19: 'MK SI',
  20: 'AT BA EE KZ LT LU MN XK',
  21: 'CH HR LI LV',
  22: 'BG BH CR DE GB GE IE ME RS VA',
  23: 'AE GI IL IQ OM SO TL',
  24: 'AD CZ ES MD PK RO SA SE SK TN VG',
  25: 'LY PT ST',
  26: 'IS TR',
  27: 'BI DJ FR GR IT MC MR SM',
  28: 'AL AZ BY CY DO GT HN HU LB NI PL SV',
  29: 'BR EG PS QA UA',
  30: 'JO KW MU YE',
  31: 'MT SC',
  32: 'LC',
  33: 'RU',
};

/** By country code, the pattern of the account number that follows the check digits. */
const ACCOUNT_PATTERNS = new Map(
  Object.entries(COUNTRIES).flatMap(([length, countries]) => {
    const account = new RegExp(`(?:[ -]?[${ALPHANUMERIC}]){${Number(length) - 4}}(?![${ALPHANUMERIC}])`, 'y');
    return countries.split(' ').map((country) => [country, account] as const);
  }),
);

/** Digits are rarer than letters, so the search is for the check digits. */
const CHECK_DIGITS = new RegExp(`\\d\\d(?<=(?<![${ALPHANUMERIC}])([A-Z]{2}|[a-z]{2})\\d\\d)`, 'g');

const HEX_ID = /^[\da-f-]+$/;
const isLabelled = createLabelTest('(?:iban|account)');

/** Whether the IBAN `number` passes the mod-97 check. */
function hasValidChecksum(number: string): boolean {
  let remainder = 0;
  for (const character of (number.slice(4) + number.slice(0, 4)).replace(/[ -]/g, '')) {
    const value = parseInt(character, 36);
    remainder = (remainder * (value < 10 ? 10 : 100) + value) % 97;
  }
  return remainder === 1;
}

/** Returns the range of the IBAN around the matched check digits. One that could be a hex id also needs a label. */
function validateIban({ input: text, index, 1: country }: RegExpExecArray, key: string): Range | undefined {
  const account = ACCOUNT_PATTERNS.get(country!.toUpperCase());
  if (!account) return undefined;
  const start = index - 2;
  const end = findMatchEnd(account, text, start + 4);
  const number = text.slice(start, end);
  if (number.length === 4 || !hasValidChecksum(number)) return undefined;
  return !HEX_ID.test(number) || isLabelled(text, start, key) ? { start, end } : undefined;
}

export const iban: Detector = { minLength: 15, find: createFinder((_, from) => from, CHECK_DIGITS, validateIban) };
