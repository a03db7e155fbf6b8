// Finds the part of a span's or event's name that repeats content removed from the same record.
import {
  SPAN_NAME_COPY_KEY,
  classifyKey,
  DATABASE_COMMAND,
  DATABASE_QUERY_KEY,
  type KeyKind,
  TASK_KEY,
} from '../../conventions/key-kinds.js';
import { BACKSLASH } from '../../json/chars.js';
import { unescapeString } from '../../json/strings.js';
import type { Value } from '../../value/value.js';
import type { Range } from '../detectors/detector.js';
import { classifyText, isEnumerated } from './free-text.js';
import { findUrlRanges, mergeRanges } from './text-ranges.js';

/** An attribute or body as it was before a rule redacted it. */
export interface RemovedContent {
  value: Value;
  /** True if the `genai_content` preset selected the value, which makes it content regardless of its key. */
  isGenAi: boolean;
}

/** Shorter phrases match by chance, because a prompt also mentions the model, the agent and its tools. */
const PHRASE_WORDS = 3;
/**
 * Each phrase costs one search of the content. A longer name is itself unstructured text, and its remainder is masked.
 */
const MAX_WORDS = 32;
const MIN_REPEATED_CHARS = 4;

const UNSPACED = '\\p{sc=Han}\\p{sc=Hiragana}\\p{sc=Katakana}\\p{sc=Thai}\\p{sc=Lao}\\p{sc=Khmer}\\p{sc=Myanmar}';
const WORD = new RegExp(`([${UNSPACED}])|(?:(?![${UNSPACED}])[\\p{L}\\p{N}_'’-]){1,256}`, 'gu');
const WORD_CHAR = /[\w-]/;

/**
 * Returns the range of each run of PHRASE_WORDS adjacent words. The words past MAX_WORDS form one range to Infinity.
 */
function findPhrases(name: string): Range[] {
  const phrases: Range[] = [];
  let run: RegExpExecArray[] = [];
  let wordCount = 0;
  for (const word of name.matchAll(WORD)) {
    if (++wordCount > MAX_WORDS) return [...phrases, { start: word.index, end: Infinity }];
    const last = run.at(-1);
    const isAdjacent = last && (word[1] ?? last[1] ?? /\s/.test(name.slice(last.index + last[0].length, word.index)));
    run = isAdjacent ? [...run.slice(1 - PHRASE_WORDS), word] : [word];
    if (run.length === PHRASE_WORDS) phrases.push({ start: run[0]!.index, end: word.index + word[0].length });
  }
  return phrases;
}

/** Returns the text or source bytes of `value`, with up to two levels of backslash escapes decoded. */
function getSearchableText(value: Value): Buffer {
  let text = value.kind === 'text' ? value.getText() : value.getSource();
  for (let level = 0; level < 2 && text.includes(BACKSLASH); level++) text = unescapeString(text, 0, text.length);
  return text;
}

/** Returns the range of a phrase of `name` if `content` contains it, extended over a trailing `?` or `!`. */
function matchPhrase(content: Buffer, name: string, { start, end }: Range): Range | undefined {
  if (end === Infinity) return { start, end: name.length };
  if (!content.includes(name.slice(start, end))) return undefined;
  return { start, end: end + (/^[?!]/.test(name.slice(end, end + 1)) ? 1 : 0) };
}

/**
 * Finds the complete text of a short `value` in `name`, at word boundaries. Only content may match the entire name: any
 * other attribute that equals the name is a copy of it.
 */
function findValueInName(name: string, value: Value, isContent: boolean): Range | undefined {
  const text = value.end - value.start <= name.length * 3 + 8 ? value.getString()?.trim() : undefined;
  const start = text !== undefined && text.length >= MIN_REPEATED_CHARS ? name.indexOf(text) : -1;
  if (start < 0) return undefined;
  const end = start + text!.length;
  const isEntireName = text === name.trim();
  const hasWordBoundaries = !WORD_CHAR.test(name.charAt(start - 1)) && !WORD_CHAR.test(name.charAt(end));
  return hasWordBoundaries && (!isEntireName || (isContent && /[^!-~]/.test(text))) ? { start, end } : undefined;
}

/** Whether `value` is a database query that consists of its operation, which the span is named after. */
const isDatabaseCommand = (value: Value): boolean =>
  value.key === DATABASE_QUERY_KEY && value.end - value.start <= 32 && DATABASE_COMMAND.test(value.getString() ?? '');

/** One word in a single case, such as `success` or `TIMED_OUT`. */
const CONSTANT = /^(?:[a-z\d_-]+|[A-Z\d_-]+)$/;

/**
 * Whether `value` is an outcome or a status within `name`, as in `POST /checkout success`. On a GenAI record, a few
 * words under a key such as `response` or `action` are usually a model's.
 */
const isStatus = (name: string, value: Value, kind: KeyKind, isGenAiRecord: () => boolean): boolean =>
  (kind === 'outcome' || kind === 'category') &&
  isEnumerated(value, kind) &&
  value.getString() !== name.trim() &&
  (CONSTANT.test(value.getString()!) || !isGenAiRecord());

/**
 * Returns the ranges of `name` that repeat `removed` content, sorted and merged where they touch. Omits text for which
 * `isPreserved` is true, because an attribute exports it anyway, such as an agent's name.
 */
export function findRepeatedRanges(
  name: string,
  removed: RemovedContent[],
  isGenAiRecord: () => boolean,
  isPreserved: (text: string) => boolean,
): Range[] {
  const phrases = /[^!-~].*[^!-~]/s.test(name.slice(0, 4096)) ? findPhrases(name) : [];
  const ranges: Range[] = [];
  for (const { value, isGenAi } of removed) {
    const key = value.key?.slice(-128);
    const kind = isGenAi || key === undefined ? 'content' : classifyKey(key);
    if (isStatus(name, value, kind, isGenAiRecord) || (!isGenAi && isDatabaseCommand(value))) continue;
    const isContent =
      isGenAi ||
      key === undefined ||
      ((kind === 'content' || kind === 'outcome' || TASK_KEY.test(key)) &&
        !(SPAN_NAME_COPY_KEY.test(key) && !value.startsWithData()));
    const content = isContent && phrases.length > 0 ? getSearchableText(value) : undefined;
    const phraseRanges = content ? phrases.map((phrase) => matchPhrase(content, name, phrase)) : [];
    for (const range of phraseRanges) if (range) ranges.push(range);
    const copy = findValueInName(name, value, isContent);
    if (!copy) continue;
    // The copy of a URL loses the same parts as the attribute.
    const isUrl = !isContent && classifyText(value, kind) === 'url';
    ranges.push(...(isUrl ? findUrlRanges(name.slice(copy.start, copy.end), kind === 'query', copy.start) : [copy]));
  }
  return mergeRanges(ranges).filter(({ start, end }) => !isPreserved(name.slice(start, end)));
}
