// Reads the words before and after a number, in any script, and matches them against the tables of number-words.ts.
import { PURPOSE_WORDS, UNITS, UNRELATED_WORDS } from '../../../conventions/number-words.js';
import { toAnyOf } from '../../../conventions/words.js';
import type { Range } from '../detector.js';
import { decodeUtf8 } from './digits.js';

/** Thai, kana, Han and Hangul, in which no space delimits a label. Each character is treated as a word. */
const UNSPACED = '[\\u0e00-\\u0e7f\\u3040-\\u30ff\\u3400-\\u9fff\\uac00-\\ud7af]';
const UNSPACED_BOUNDARY = new RegExp(`(?<=\\S)(?=${UNSPACED})|(?<=${UNSPACED})(?=\\S)`, 'g');
const NON_ASCII = /[\x80-\uffff]/;
const HAS_LETTER = /[A-Za-z\x80-\uffff]/;

/** Long enough for a label and a few words. A character has up to three bytes. */
const WINDOW_CHARS = 48;
const WINDOW_BYTES = 3 * WINDOW_CHARS;

/** Removes accents, and replaces full-width and other compatibility characters with their plain forms. */
const normalizeCharacters = (text: string): string =>
  text
    .normalize('NFKD')
    .replace(/[\u0300-\u036f]/g, '')
    .normalize('NFC');

/** Returns the lower-case words of `text`, each preceded by a space. Splits `camelCase`. */
function splitWords(text: string): string {
  const words = NON_ASCII.test(text)
    ? normalizeCharacters(text)
        .replace(UNSPACED_BOUNDARY, ' ')
        .match(/\p{Lu}+(?!\p{Ll})|\p{Lu}?[\p{Ll}\p{Lo}\p{Lm}\p{M}]+/gu)
    : text.match(/[A-Z]+(?![a-z])|[A-Z]?[a-z]+/g);
  return words ? ` ${words.join(' ').toLowerCase()}` : '';
}

/** Returns a pattern for any entry of `table` in the result of `splitWords`. */
function compileTable(table: string): string {
  const entries = normalizeCharacters(table).replace(UNSPACED_BOUNDARY, '_');
  return ` ${toAnyOf(entries).replaceAll('_', ' ').replaceAll('*', '\\S*')}(?!\\S)`;
}

const UNRELATED = `(?<!${compileTable(PURPOSE_WORDS)})${compileTable(UNRELATED_WORDS)}`;
/** One word, or up to four characters of a script without spaces. */
const WORD = `(?:(?: ${UNSPACED}){1,4}| (?!${UNSPACED})\\S+)`;
const HAS_UNRELATED_WORD = new RegExp(UNRELATED);
const ENDS_NEAR_UNRELATED_WORD = new RegExp(`${UNRELATED}${WORD}{0,2}$`);
const STARTS_WITH_UNIT = new RegExp(`^${compileTable(UNITS)}`);
const STARTS_WITH_SYMBOL = /^\s?[$%€£¥₽₸₹₩](?! ?\d)/;

/** The earlier numbers of a list, which share its label. The lookbehind reads them backwards from the end. */
const LIST_ITEMS =
  /(?<=((?:\+?\(?\d[\d ()-]{5,18}\d"?(?: ?[,;/，、或] ?| (?:or|and|oder|ou|o|или|и|немесе) )"?){1,3}))/y;
/** The text up to the last number or ideographic full stop, which end the scope of a label. `E164` names a format. */
const OUT_OF_SCOPE = /^[^]*(?:\d\d(?<![Ee]16|[Ee]164)|。)/;
/** The rest of a clause. It does not match if a value follows, because a label in it would belong to that value. */
const CLAUSE = /^[^\d:=：\n,.;!?，。"|]*(?=$|[\n,;!?，。]|\.(?! ?\d)|"(?!:))/;
/** The most common texts after a number that have no clause to decode. */
const ENDS_CLAUSE = /^(?:$|[\n,;:]|.\d)/;

/** The text around `range`. It is read on first use, so a number that its form decides costs nothing here. */
export class NumberContext {
  private cachedBefore?: string;
  private cachedAfter?: string;

  /** `key` is treated as text that precedes `text`. */
  constructor(
    private readonly text: string,
    private readonly range: Range,
    private readonly key: string,
  ) {}

  get wordsBefore(): string {
    if (this.cachedBefore !== undefined) return this.cachedBefore;
    const { start } = this.range;
    const decoded = decodeUtf8(this.text.slice(Math.max(start - WINDOW_BYTES, 0), start));
    const window = decoded.length < WINDOW_CHARS ? `${this.key} ${decoded}` : decoded.slice(-WINDOW_CHARS);
    if (!HAS_LETTER.test(window)) return (this.cachedBefore = '');
    LIST_ITEMS.lastIndex = window.length;
    const listStart = window.length - (LIST_ITEMS.exec(window)?.[1]!.length ?? 0);
    return (this.cachedBefore = splitWords(window.slice(0, listStart).replace(OUT_OF_SCOPE, '')));
  }

  get wordsAfter(): string {
    if (ENDS_CLAUSE.test(this.text.slice(this.range.end, this.range.end + 2))) return '';
    return (this.cachedAfter ??= splitWords(CLAUSE.exec(this.readAfter())?.[0] ?? ''));
  }

  /** Whether a unit or a currency follows the number. */
  hasUnit(): boolean {
    const after = this.readAfter();
    return STARTS_WITH_SYMBOL.test(after) || (/^\s?\p{L}/u.test(after) && STARTS_WITH_UNIT.test(splitWords(after)));
  }

  /** Whether an adjacent word matches `script`, and no word such as "order" shortly precedes the number. */
  isInScript(script: RegExp): boolean {
    const { wordsBefore } = this;
    const isAdjacent = script.test(wordsBefore.slice(-1) || this.wordsAfter.charAt(1));
    return isAdjacent && !ENDS_NEAR_UNRELATED_WORD.test(wordsBefore);
  }

  private readAfter(): string {
    const { end } = this.range;
    return decodeUtf8(this.text.slice(end, end + WINDOW_BYTES)).slice(0, WINDOW_CHARS);
  }
}

export type ContextTest = (context: NumberContext) => boolean;

/**
 * Creates a test for one of `labels` at most three words before the number, with no unrelated word in between. The
 * pattern `suffix` extends each label.
 */
export function createLeadingLabelTest(labels: string, suffix = ''): ContextTest {
  // The greedy prefix selects the last label.
  const pattern = new RegExp(`^.*${compileTable(labels)}${suffix}(${WORD}{0,3})$`);
  return ({ wordsBefore }) => {
    const gap = pattern.exec(wordsBefore)?.[1];
    return gap !== undefined && !HAS_UNRELATED_WORD.test(gap);
  };
}

/** Creates a test for one of `labels` at most two words after the number, with no unrelated word before the number. */
export function createTrailingLabelTest(labels: string): ContextTest {
  const pattern = new RegExp(`^${WORD}{0,2}${compileTable(labels)}`);
  return (context) => pattern.test(context.wordsAfter) && !ENDS_NEAR_UNRELATED_WORD.test(context.wordsBefore);
}
