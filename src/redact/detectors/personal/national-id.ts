// Detects personal identity numbers: a valid checksum, and either a label or a distinctive form.
import { NATIONAL_ID_LABELS, NATIONAL_ID_SCHEMES } from '../../../conventions/national-ids.js';
import { ALPHANUMERIC, type Detector, type Range } from '../detector.js';
import { createNumberFinder, decodeUtf8, DIGIT, SEPARATOR, toAsciiNumber } from './digits.js';
import { isValidNationalId } from './national-id-checksums.js';
import { type ContextTest, createLeadingLabelTest, createTrailingLabelTest, NumberContext } from './number-context.js';

/** Not inside a word, a decimal fraction, a UUID or a signed id such as `blk_-1`. */
const START = `(?<![${ALPHANUMERIC}]|${DIGIT}[.-]?|[\\da-fA-F]{4}-|_-)`;
/** Enough for the longest layout with its separators, and for the two characters after it. */
const CANDIDATE = new RegExp(`${START}(?=((?:${DIGIT}|${SEPARATOR}|[A-Za-z]){9,26}))`, 'y');

/** The letters with which some schemes start. */
const PREFIX = '[A-Za-z]{1,6}|[XYZxyz]-';

/** Returns a pattern for an ASCII text that starts with a complete number in one of `layouts`. */
function compileLayouts(layouts: string[]): RegExp {
  const compileGroup = (group: string): string => (/^\d+$/.test(group) ? `\\d{${group}}` : group);
  const patterns = layouts.map((layout) => layout.split(' ').map(compileGroup).join('[ .-]?'));
  return new RegExp(`^(?:${patterns.join('|')})(?![${ALPHANUMERIC}]|[.-]\\d)`, 'i');
}

/** Creates a test for one of `labels` on either side of the number. "id" may follow a label, as in `aadhaar_id`. */
function createLabelTest(labels: string): ContextTest {
  const hasLeadingLabel = createLeadingLabelTest(labels, '(?: id\\b)?');
  const hasTrailingLabel = createTrailingLabelTest(labels);
  return (context) => hasLeadingLabel(context) || hasTrailingLabel(context);
}

const SCHEMES = NATIONAL_ID_SCHEMES.map(({ layout, labels, ...scheme }) => ({
  ...scheme,
  pattern: compileLayouts([layout]),
  isLabelled: createLabelTest(`${labels} ${NATIONAL_ID_LABELS}`),
}));

// These two reject most candidates in one step instead of one per scheme.
const hasAnyLabel = createLabelTest([NATIONAL_ID_LABELS, ...NATIONAL_ID_SCHEMES.map(({ labels }) => labels)].join(' '));
const ANY_LAYOUT = compileLayouts(NATIONAL_ID_SCHEMES.map(({ layout }) => layout));

/** A placeholder such as `000.000.000-00`, which passes most checksums. */
const REPEATED_DIGIT = /^(\d)\1+$/;

/** Returns the range of the first scheme that the candidate at `match` satisfies. */
function validateCandidate(match: RegExpExecArray, key: string): Range | undefined {
  const { input: text, index: start, 1: bytes } = match;
  const candidate = toAsciiNumber(bytes!);
  /** Returns the range in `text` of the prefix `written` of `candidate`. */
  const toSourceRange = (written: string): Range => ({
    start,
    end: start + Buffer.byteLength(decodeUtf8(bytes!).slice(0, written.length)),
  });
  const firstMatch = ANY_LAYOUT.exec(candidate)?.[0];
  if (!firstMatch) return undefined;
  const context = new NumberContext(text, toSourceRange(firstMatch), key);
  const isNearLabel = hasAnyLabel(context);
  for (const { name, pattern, distinctiveForm, localForm, isLabelled } of SCHEMES) {
    if (!isNearLabel && !distinctiveForm && !localForm) continue;
    const written = pattern.exec(candidate)?.[0];
    if (!written) continue;
    const isSupported =
      distinctiveForm?.test(written) ||
      (isNearLabel && isLabelled(context)) ||
      (localForm?.form.test(written) && context.isInScript(localForm.script) && !context.hasUnit());
    if (!isSupported) continue;
    const number = written.replace(/[ .-]/g, '').toUpperCase();
    if (!REPEATED_DIGIT.test(number) && isValidNationalId(name, number)) return toSourceRange(written);
  }
  return undefined;
}

export const nationalId: Detector = {
  minLength: 9,
  find: createNumberFinder(PREFIX, CANDIDATE, validateCandidate),
};
