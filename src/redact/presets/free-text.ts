// The `free_text` preset: distinguishes text that a person or model may have written from numbers, labels and names.
import { SENTENCE_WORD } from '../../conventions/content-words.js';
import { isContentKind, type KeyKind } from '../../conventions/key-kinds.js';
import { BYTES } from '../../otlp/protobuf/values.js';
import type { Value } from '../../value/value.js';
import { WireValue } from '../../value/wire-value.js';
import { media } from '../detectors/media.js';
import { isRandom } from '../detectors/randomness.js';

const MAX_LABEL_BYTES = 128;
const LABEL = /^[!-~]*$/;

const NUMBER = /^-?[\d.]+$/;
const BOOLEAN = /^(?:true|false)$/i;

/** ASCII words without the punctuation of a sentence, a URL or an expression. */
const ENUMERATED = /^(?!.*\.(?: |$))[\w.'()/-]+(?: [\w.'()/-]+)*$/;
const MAX_ENUMERATED_LENGTH = 48;
/** A capitalized word among lower-case ones, which is a proper noun. Title case has only short lower-case words. */
const PROPER_NOUN = /^(?=[a-z]|.* [a-z]{4}).* [A-Z][a-z]+(?: |$)/;
/** As many digits as a phone number or an id has. */
const MANY_DIGITS = /(?:\d[ ().-]{0,2}){7}/;
/** An HTTP method and a route, which may have parameters such as `{id}` and `:id`. */
const ROUTE = /^[A-Z]{3,7} \/[\w./{}:*<>-]*$/;
const MIN_SECRET_LENGTH = 12;
/** The more clearly a key denotes a fixed set of values, the more words a value may have. */
const MAX_ENUMERATED_WORDS: Partial<Record<KeyKind, number>> = { category: 6, name: 4, other: 4, outcome: 3 };

/** A name has a few words and is not a sentence. An agent, tool or model name (`own_name`) may have more words. */
const MAX_NAME_BYTES = 80;
const NAME_PATTERNS = {
  name: /^(?!.*(?:[?!。？！，]|[.,;] |\.$))\S+(?: \S+){0,2} ?$/u,
  own_name: /^(?!.*(?:[?!。？！，]|\.$))\S+(?: \S+){0,7} ?$/u,
};

const MAX_URL_BYTES = 8192;
const URL_TEXT = /^(?:[a-z][\w+.-]{0,30}:\/\/\S*|\/[!-~]*|[\w.:/-]*\?[\w-]+=[!-~]*)$/i;

export const isBytes = (value: Value): boolean => value instanceof WireValue && value.field === BYTES;

/** Whether `text` is printable ASCII without spaces, of at most MAX_LABEL_BYTES. */
export const isLabel = (text: string): boolean => text.length <= MAX_LABEL_BYTES && LABEL.test(text);

/**
 * Classifies the scalar `value`, ignoring any embedded data. A `url` is preserved except for its `findUrlRanges`.
 */
export function classifyText(value: Value, key: KeyKind): 'unchanged' | 'url' | 'free' {
  if (value.kind !== 'text' && value.kind !== 'other') return 'unchanged';
  const size = value.end - value.start;
  if (size > MAX_URL_BYTES || isBytes(value)) return 'free';
  const bytes = value.getText();
  if (bytes.length === 0) return 'unchanged';
  const text = bytes.toString();
  if (isContentKind(key)) return BOOLEAN.test(text) || (key === 'number' && NUMBER.test(text)) ? 'unchanged' : 'free';
  // Base64 may begin with a slash, as every JPEG does.
  if (key === 'query' || (URL_TEXT.test(text) && !(text[0] === '/' && media.find(text, 0, '')))) return 'url';
  const isName =
    (key === 'name' || key === 'own_name') && bytes.length <= MAX_NAME_BYTES && NAME_PATTERNS[key].test(text);
  return key === 'convention' || isName || isLabel(text) ? 'unchanged' : 'free';
}

/** Whether `value` has the form of one of a fixed set of values, such as `success` or `Not Found`, under its `key`. */
export function isEnumerated(value: Value, key: KeyKind): boolean {
  const maxWords = MAX_ENUMERATED_WORDS[key];
  const text =
    maxWords && !isBytes(value) && value.end - value.start <= MAX_LABEL_BYTES ? value.getString() : undefined;
  if (text === undefined || MANY_DIGITS.test(text)) return false;
  const words = text.split(' ');
  if (words.some((word) => word.length >= MIN_SECRET_LENGTH && isRandom(word))) return false;
  if (ROUTE.test(text)) return true;
  if (text.length > MAX_ENUMERATED_LENGTH || !ENUMERATED.test(text)) return false;
  return words.length === 1 || (words.length <= maxWords! && !SENTENCE_WORD.test(text) && !PROPER_NOUN.test(text));
}
