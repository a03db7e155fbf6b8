// Finds the secret that follows a credential's name, in code, configuration or unstructured text.
import { classifyCredential, type CredentialKind } from '../../../conventions/credential-keys.js';
import { toAnyOf } from '../../../conventions/words.js';
import { findMatchEnd, type Range } from '../detector.js';
import { isNamedAsId } from '../randomness.js';
import {
  getTerminator,
  isGenerated,
  isObjectString,
  isSecret,
  LINE_END,
  readValue,
  skipScheme,
  UNQUOTED_END,
} from './credential-value.js';

interface CredentialName {
  text: string;
  end: number;
  kind: CredentialKind;
}

const NAME = '[\\w.-]{1,64}';
/** Words that change the meaning of the name after them, even when a space separates the two. */
const QUALIFIER = toAnyOf('api access secret private license public cache idempotency page unexpected');
const NAME_BEFORE = new RegExp(`(?<=((?:${QUALIFIER} )?${NAME}))`, 'iy');

const QUOTE = '["\'`]';
const BLANKS = '[ \\t]{0,40}';
const TYPE = ': ?[A-Za-z]{3,10} ';
const WIDE_COLON = '\\xef\\xbc\\x9a';
const OPERATOR = `(?:${TYPE}=|=>|[:?=]?==?|:(?!:)|${WIDE_COLON})`;
/** A quote, a bracket or Markdown's emphasis may close the name. */
const ASSIGNMENT = `(?:${QUOTE}|\\*\\*)?\\]?${BLANKS}${OPERATOR}(?:\\*\\* )?${BLANKS}`;
/** Matches the text between a name and its `value` field, as in `name: DB_PASSWORD` followed by `value: …`. */
const VALUE_FIELD = `${QUOTE}?,?\\s{1,40}${QUOTE}?value${QUOTE}?[:=] ?`;
/** Matches the separator in `('x-api-key', '…')`. A digit distinguishes a value from the next name in a list. */
const PAIR = `(?<=[(,[] ?b?${QUOTE}${NAME})${QUOTE}, ?(?=b?${QUOTE}[^"'\`]{0,8}\\d)`;
const ELEMENT = '>(?=[^<\\n]{1,256}</)';
const VERBAL_LINK = '(?: is| was)?:? {1,8}';
const OPENING_QUOTE = `[brf]?(${QUOTE})(?:\\2\\2)?`;
const LINK = new RegExp(
  `(?:(${ASSIGNMENT}|${VALUE_FIELD}|${PAIR}|${ELEMENT})|${VERBAL_LINK})(?:${OPENING_QUOTE})?`,
  'y',
);

/** `Authorization` schemes that list parameters. */
const PARAMETERS = /(?:Digest|OAuth|Signature|[A-Z\d-]{0,12}HMAC[A-Z\d-]{0,12}) (?=\w{1,32}=)/y;
const FLAG = /^--?(?!no-|ask-)\w/;
/** Matches a word that ends its line, as in YAML and INI files. In sentences and code, more text follows the word. */
const LAST_WORD = /[A-Za-z][A-Za-z_-]{3,64}(?:\r?\n|\\n|$)/y;
/** The names that are recognized in a sentence. `pass`, `token` and `authorization` are also ordinary words. */
const VERBAL_NAME = /pass(?:word|wd|phrase|code)|secret$|key$/i;
/** Matches letters with a digit or a symbol, except markup, the next field and the protocol after a request's path. */
const PASSWORD_LIKE = /^(?!.*=.|HTTP\/\d)(?=.*[A-Za-z])(?=.*(?:\d|[!@#$%^&*].))[^\s*([][^\s([]{5,}$/;

/** Returns the range of a secret of any format that is linked to the name by an assignment, a flag or the word "is". */
function findLinkedValue(text: string, { text: name, end, kind }: CredentialName): Range | undefined {
  LINK.lastIndex = end;
  const { 0: link, 1: syntax, 2: quote = '' } = LINK.exec(text) ?? [];
  if (link === undefined) return undefined;
  const opening = end + link.length;
  // The quote in `"password: " + value` closes a string.
  if (quote && /[\s,;)+]/.test(text.charAt(opening))) return undefined;
  const parameters = findMatchEnd(PARAMETERS, text, opening);
  if (parameters > opening) return readValue(text, parameters, LINE_END, (value) => value !== '');

  const start = skipScheme(text, opening);
  const isFlag = FLAG.test(name) && text[start] !== '-';
  const isVerbal = !syntax && !isFlag;
  if (isVerbal && !VERBAL_NAME.test(name)) return undefined;
  const isAssignment =
    isFlag || link === '=' || link === '>' || (kind === 'password' && findMatchEnd(LAST_WORD, text, start) > start);
  const style = quote ? 'quoted' : isAssignment ? 'assignment' : 'unquoted';
  const needsPasswordForm = isVerbal && !(quote && link.includes('is'));
  const accept = (value: string): boolean =>
    (!needsPasswordForm || PASSWORD_LIKE.test(value)) && isSecret(value, kind, style);
  return readValue(text, start, getTerminator(quote, kind), accept);
}

const FILLER = toAnyOf('for\\x20\\w{1,20} is was as to for of in the my our this here value new use using with set');
const PUNCTUATION = '[^\\w.,;&+/\\n]';
const NEXT_LINE = '(?: is)?(?::| =)(?: [|>]-?)?\\r?\\n\\s{0,24}';
/** Matches punctuation and a few filler words, as in `setToken("` and `key for staging is `. */
const SHORT_GAP = `(?:${PUNCTUATION}{1,8}|${QUOTE}, ?|${NEXT_LINE})(?:${FILLER}${PUNCTUATION}{1,6}){0,4}${QUOTE}?`;
const RUN = '[\\w+/~.-]';
const GAP_TO_RUN = new RegExp(`${SHORT_GAP}(?=[\\w+/]${RUN}{15})`, 'y');
const COMPLETE_RUN = new RegExp(`${RUN}*(?<!\\.)={0,2}`, 'y');
/**
 * Distinguishes a setting from a record's hash, which is often named `key`. A setting has `=`, uppercase letters, or
 * several words and no quotes.
 */
const SETTING_SYNTAX = /=|^[A-Z_]{6}|^\w+[_.-][\w.-]+[: ]/;

/** Returns the run of token characters at `start`, limited to 128 characters. */
const readRun = (text: string, start: number): string => {
  const head = text.slice(start, start + 128);
  return head.slice(0, findMatchEnd(COMPLETE_RUN, head, 0));
};

/** Returns the range of a randomly generated run shortly after `name`. */
function findNearbyRun(text: string, name: CredentialName): Range | undefined {
  const start = findMatchEnd(GAP_TO_RUN, text, name.end);
  if (start === name.end || isNamedAsId(text, start, '')) return undefined;
  const allowOneCase = name.kind !== 'possible' || SETTING_SYNTAX.test(name.text + text.slice(name.end, start));
  if (!isGenerated(readRun(text, start), allowOneCase)) return undefined;
  if (readValue(text, start, UNQUOTED_END, isObjectString)) return undefined;
  return { start, end: findMatchEnd(COMPLETE_RUN, text, start) };
}

/** A prefilter. Many names in sentences and code have no value after them, and need not be split into words. */
const VALUE_AHEAD = new RegExp(`(?<!\\.)(?:${LINK.source}|${GAP_TO_RUN.source})`, 'y');

/** Returns the range of the secret after the name that ends at `end`, if that name denotes a credential. */
export function findSecretAfterName(text: string, end: number): Range | undefined {
  if (findMatchEnd(VALUE_AHEAD, text, end) === end) return undefined;
  NAME_BEFORE.lastIndex = end;
  const nameText = NAME_BEFORE.exec(text)![1]!;
  const kind = classifyCredential(nameText);
  if (!kind) return undefined;
  const name = { text: nameText, end, kind };
  return (kind === 'possible' ? undefined : findLinkedValue(text, name)) ?? findNearbyRun(text, name);
}

const NUMBER = /^[\d.-]+$/;

/**
 * Returns the range of the secret if `text` is the value of a credential's `key`, so that a parsed JSON member gives
 * the same result as its serialized text.
 */
export function findSecretByKey(text: string, key: string): Range | undefined {
  const kind = classifyCredential(key);
  if (!kind) return undefined;
  const start = skipScheme(text, 0);
  const head = text.slice(start, start + 128);
  const isMatch =
    kind === 'possible'
      ? readRun(head, 0) === head && isGenerated(head, SETTING_SYNTAX.test(key))
      : !NUMBER.test(head) && isSecret(head, kind, 'quoted');
  return isMatch ? { start, end: text.length } : undefined;
}
