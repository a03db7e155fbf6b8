// Finds the end of a credential's value, and distinguishes secrets from placeholders.
import { classifyCredential, type CredentialKind } from '../../../conventions/credential-keys.js';
import { toAnyOf, toWords } from '../../../conventions/words.js';
import { findMatchEnd, type Range } from '../detector.js';
import { hasBothCases, isRandom, STARTS_AS_ID } from '../randomness.js';

/**
 * How a value is written: `quoted` or as an entire string, as an `assignment` such as `name=value`, or `unquoted` in
 * code or unstructured text.
 */
type ValueStyle = 'quoted' | 'assignment' | 'unquoted';

/**
 * Only this many characters are classified, because a rejected value may be read again for each name that it contains.
 */
const HEAD_LENGTH = 96;

const NON_SECRET_WORD =
  toAnyOf(`true false yes no on off null nil none undefined empty unset unknown n/a required optional
  missing invalid expired incorrect denied failed enabled disabled hidden redacted masked filtered scrubbed todo
  string str bytes number int boolean bool any object text include omit same-origin basic bearer oauth2?
  password passphrase pass pwd token (?:api.?)?key option flag argument parameter and the for with`);
const SHELL_VARIABLE = '\\$(?:[{(]|[A-Z_][A-Z_\\d]*$|[a-z_]+$|env:|\\d$)|%\\w+%$';
const TEMPLATE = '%(?:\\(|[a-z]$)|#?\\{(?:[{\\s]|[\\w.]*(?:[}[(]|$))';
const BLANK = '<[\\w -]*(?:>|$)|\\[[A-Za-z _]*(?:\\]|$)|[^A-Za-z\\d\\x80-\\xff]*$';
/** Matches asterisks, dots, `x` characters, bullets or an ellipsis, optionally after the first characters of a key. */
const MASKED = '[\\w-]{0,12}(?:\\*{3}|\\.{3}|[xX]{4}|\\xe2\\x80[\\xa2\\xa6])';
const PATH = '[~.]{0,2}/[a-z_.-]+(?:/|$)|/Users/|[A-Z]:\\\\|https?://';
const PLACEHOLDER_SYNTAX = new RegExp(`^(?:${SHELL_VARIABLE}|${TEMPLATE}|${BLANK}|${MASKED}|${PATH})`);
const INSTRUCTION = '^your|^(?:insert|enter|replace)[ _-]|[ _-]here$';
const PLACEHOLDER_WORD = new RegExp(`^${NON_SECRET_WORD}$|^_+redacted_+$|${INSTRUCTION}|placeholder`, 'i');
const VARIABLE_NAME = /^[A-Z]+(?:_[A-Z]+)+$/;

/** Matches a call, an index expression or a generic type, up to its first quote or closing bracket. */
const CALL = /^[!*&([{]*[A-Za-z_$][\w$.?:]*[([<][A-Za-z_$.,([]*$/;
const IDENTIFIER = /^[!*&([{]*[A-Za-z_$](?:[A-Za-z_$.?#-]|::|->)*[:!]?$/;
/** Unquoted values of these forms are code, a status code or text in a non-Latin script. */
const CODE_OR_TEXT = /^[!*&([{]*[A-Za-z_$][\w$.]*[([]|^[a-z]{3,}\.[a-z_][\w.]*$|^\d{3}$|^\W*$/;
/** Matches addresses and ports, which log lines write after `auth:`. */
const SOCKET_ADDRESS = /^\d{1,3}(?:\.\d{1,3}){3}[\d.:>-]*$/;
const WORD_OR_NUMBER = /^[\W_]*(?:[A-Z]?[a-z]+|[A-Z]+|\d[\d.]{0,14})[\W_]*$|^[\W_]*$/;

/** Excludes a short decimal number, with which many passwords end. */
const IDENTITY_HASH = '(?!\\d{6}\\b)[\\da-f]{6,8}';
const JAVA_OBJECT = `(?:(?:\\[+L)?(?:[a-z]\\w*\\.){2,}[A-Z][\\w$/]*;?|\\[+[BC])@${IDENTITY_HASH}`;
/** After a single package name, the hash must be long and contain a letter, because `jo.Smith@123456` is a password. */
const SHORT_JAVA_OBJECT = '[a-z]\\w*\\.[A-Z][\\w$]*@(?!\\d+\\b)[\\da-f]{7,8}';
const ANDROID_OBJECT = `[A-Z][A-Za-z]+\\{${IDENTITY_HASH}`;
const DOTNET_OBJECT = 'System(?:(?:\\.[A-Z][A-Za-z]+){2,}|\\.(?:Byte|Char|String|Object))\\[?\\]?';
const PYTHON_OBJECT = '<\\w+(?:\\.\\w+)+(?: object at 0x[\\da-fA-F]+)?';
/** Matches the default string form of an object, which contains its type and identity but not its content. */
const OBJECT_STRING = new RegExp(
  `^(?:${JAVA_OBJECT}|${SHORT_JAVA_OBJECT}|${ANDROID_OBJECT}|${DOTNET_OBJECT}|${PYTHON_OBJECT})[)\\]}>]*$`,
);

export const isObjectString = (value: string): boolean => OBJECT_STRING.test(value);

/** Whether `value` is a variable reference, template, mask, path, object or placeholder word instead of a secret. */
export function isPlaceholder(value: string): boolean {
  if (PLACEHOLDER_SYNTAX.test(value) || isObjectString(value)) return true;
  return (PLACEHOLDER_WORD.test(value) || VARIABLE_NAME.test(value)) && !isRandom(value);
}

/**
 * Whether `value` is a variable named after a credential, as in `password=db_password`. Values like `super_secret` are
 * excluded, because people choose them as passwords.
 */
function isCredentialVariable(value: string): boolean {
  const words = toWords(value);
  const isCommonPassword = /\b(?:super|top|very|my) secret/.test(words);
  return IDENTIFIER.test(value) && words.includes(' ') && !isCommonPassword && classifyCredential(value) !== undefined;
}

/** Whether `value`, written in `style` after a credential name of `kind`, is a secret and not code or a placeholder. */
export function isSecret(value: string, kind: CredentialKind, style: ValueStyle): boolean {
  if (value.length < 3 || isPlaceholder(value)) return false;
  if (kind === 'cookie') return /^[^\s=]+=/.test(value) || isRandom(value);
  if (kind === 'token' && (value.length < 6 || WORD_OR_NUMBER.test(value) || value.includes(' '))) return false;
  if (kind === 'token' && SOCKET_ADDRESS.test(value)) return false;
  if (style === 'quoted' || (value.length >= 16 && isRandom(value) && !/[([]/.test(value))) return true;
  if (CALL.test(value) || isCredentialVariable(value)) return false;
  return style === 'assignment' || (IDENTIFIER.test(value) ? isRandom(value) : !CODE_OR_TEXT.test(value));
}

const FILE = /\/[a-z]{3,}\/|^[a-z]+\/|\.[a-z]{2,5}$/;

/**
 * Whether `value` appears machine-generated. A single-case value could be a hash or a UUID, so it is accepted only with
 * `allowOneCase`.
 */
export function isGenerated(value: string, allowOneCase: boolean): boolean {
  if (value.length < 16 || STARTS_AS_ID.test(value) || FILE.test(value) || isPlaceholder(value)) return false;
  return isRandom(value) && (allowOneCase || hasBothCases(value));
}

/** `&`, `;` and `,` end a value only before the next field, because passwords contain them too. */
const NEXT_FIELD = '[&;,](?:$|[\\s"\'\\\\]|(?:amp;)?[\\w .[\\]-]{1,40}[=:])';
const MARKUP = '</|\\)?\\]\\(';
const ESCAPE = '\\\\[nrt"\'\\\\]';
const WIDE_PUNCTUATION = '\\xe3\\x80|\\xef\\xbc';
export const UNQUOTED_END = new RegExp(`[\\t-\\r "'\`]|${NEXT_FIELD}|${MARKUP}|${ESCAPE}|${WIDE_PUNCTUATION}|$`, 'g');
/** Matches the end of a header. A quote ends the header unless it encloses a parameter's value. */
export const LINE_END = /[\r\n]|\\[nr]|["'](?<!="[\w/][^"]{0,256}")(?!(?<==")[\w/])|$/g;
const QUOTE_ENDS: Record<string, RegExp> = {
  '"': /(?<!\\)"|[\r\n]|$/g,
  "'": /(?<!\\)'|[\r\n]|$/g,
  '`': /[`\r\n]|$/g,
};
const CLOSING_PUNCTUATION = /[)\]}>.,:;]{1,8}$/;

/** Returns the pattern that ends a value of `kind` after the opening `quote`, which is empty for an unquoted value. */
export const getTerminator = (quote: string, kind: CredentialKind): RegExp =>
  QUOTE_ENDS[quote] ?? (kind === 'cookie' ? LINE_END : UNQUOTED_END);

/** Returns the index of the first match of `pattern` at or after `from`. Throws if there is no match. */
function indexOf(pattern: RegExp, text: string, from: number): number {
  pattern.lastIndex = from;
  return pattern.exec(text)!.index;
}

type ValueTest = (head: string) => boolean;

/** Returns the range from `start` to `terminator`, if `accept` returns true for its first HEAD_LENGTH characters. */
export function readValue(text: string, start: number, terminator: RegExp, accept: ValueTest): Range | undefined {
  const window = text.slice(start, start + HEAD_LENGTH);
  const length = indexOf(terminator, window, 0);
  const value = window.slice(0, length);
  const head = terminator === UNQUOTED_END ? value.replace(CLOSING_PUNCTUATION, '') : value;
  if (!accept(head)) return undefined;
  return { start, end: length < HEAD_LENGTH ? start + head.length : indexOf(terminator, text, start) };
}

const SCHEME =
  /(?:Basic|Bearer|Token|Api-?Key|Key|Bot|OAuth|Negotiate|NTLM|SSWS|Splunk|JWT|DPoP|[\w-]{1,20}(?:key|token)) {1,4}/iy;

/**
 * Returns the offset after the `Authorization` scheme at `start`, or `start` if there is none. A scheme is not secret.
 */
export const skipScheme = (text: string, start: number): number => findMatchEnd(SCHEME, text, start);
