// Detects PEM private keys. Any text may separate their lines, such as quotes, escapes or a log prefix.
import { ALPHANUMERIC, buildRun, type Detector, findMatchEnd, type Range, createFinder } from '../detector.js';
import { skipToText } from '../prefilters.js';

const BASE64 = `${ALPHANUMERIC}+/`;
const DASHES = '----[- ]';
const FIRST_LINE = new RegExp(`${DASHES}BEGIN [A-Z0-9 ]{0,30}PRIVATE KEY(?: BLOCK)?[- ]----`, 'g');

/** The text allowed between lines: long enough for a log prefix, or for the headers of an encrypted key. */
const GAP = `(?:(?!${DASHES}(?:BEGIN|END) )[^]){0,300}?`;
const NEXT_LINE = new RegExp(`${GAP}(?<![${BASE64}])${buildRun(32, BASE64)}={0,2}`, 'y');
const LAST_LINE = new RegExp(`${GAP}${DASHES}END [A-Z0-9 ]{1,50}[- ]----`, 'y');

/** The short final line of a key that has no END line: the last line of the text, or a line with only base64. */
const BREAK = '(?:\\r?\\n|\\\\{1,8}n)';
const TRUNCATED_LINE = new RegExp(
  `${BREAK}(?:.{0,300}$|[ \\t]{0,64}[${BASE64}=]{1,32}(?![ \\w]))| [${BASE64}]{1,32}$`,
  'y',
);

/** Returns the range of a key, from the match of its BEGIN line to its END line or to where it is truncated. */
function findKeyRange({ input: text, index: start, 0: firstLine }: RegExpExecArray): Range {
  let end = start + firstLine.length;
  for (let next; (next = findMatchEnd(NEXT_LINE, text, end)) > end;) end = next;
  const closed = findMatchEnd(LAST_LINE, text, end);
  return { start, end: closed > end ? closed : findMatchEnd(TRUNCATED_LINE, text, end) };
}

export const privateKey: Detector = { minLength: 27, find: createFinder(skipToText('----'), FIRST_LINE, findKeyRange) };

/** Whether the short `text` contains a key's BEGIN line but no END line, as an item in a list of lines does. */
export function startsUnterminatedKey(text: Buffer): boolean {
  const line = text.length <= MAX_LINE_BYTES ? text.toString('latin1') : '';
  return line.search(FIRST_LINE) >= 0 && !line.includes('END ');
}

const MAX_LINE_BYTES = 400;
const KEY_LINE = new RegExp(`[${BASE64}]{32}|^\\s*(?:[${BASE64}=]*|(?:Proc-Type|DEK-Info|Version|Comment): .*)\\s*$`);

/** Classifies `text` as an inner or the last line of a key that an earlier string started, or undefined if neither. */
export function classifyKeyLine(text: Buffer): 'inside' | 'last' | undefined {
  if (text.length > MAX_LINE_BYTES) return undefined;
  const line = text.toString('latin1');
  return findMatchEnd(LAST_LINE, line, 0) > 0 ? 'last' : KEY_LINE.test(line) ? 'inside' : undefined;
}
