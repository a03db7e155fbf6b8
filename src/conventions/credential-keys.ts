// Classifies a name as a credential by its last words: `db_password` is a credential, `password_policy` is not.
import { memoize } from '../util/memo.js';
import { toAnyOf, toWords } from './words.js';

/**
 * Every credential name contains one of these stems, in any letter case. Used as a prefilter and as a search anchor.
 */
export const CREDENTIAL_STEMS = ['pass', 'pw', 'secret', 'token', 'key', 'auth', 'cred', 'cookie', 'bearer', 'jwt'];

/**
 * - `password`: any value is secret, even a dictionary word.
 * - `token`: as `password`, except that models and parsers also call their units of text tokens.
 * - `possible`: the result depends on the value, as with `stripe_key` and `API_KEY_OPENAI`.
 */
export type CredentialKind = 'password' | 'token' | 'cookie' | 'possible';

/** Suffixes after which a name still denotes a credential, as in `password_confirmation`. */
const VARIANT = toAnyOf(`value values string str text plain plaintext raw data base b hex pem json encoded encrypted
  header confirm confirmation again repeat old new current primary secondary prod production staging dev test live v`);

const SECRET_KEY_USE =
  toAnyOf(`api access secret private priv signing encryption decryption crypto master license licence
  subscription account auth app application client consumer service role admin shared session ssh tls hmac jwt deploy
  ingest write functions webhook pass`);

/** Qualifiers that make `token` a unit of a model, a parser or a paged list, and `pass` an iteration over data. */
const OTHER_USE = toAnyOf(`max min num count total per first last next prev previous top start end stop eos bos pad unk
  sep cls mask special input output prompt completion reasoning cached page paging pagination continuation cursor sync
  delta resume cancel cancellation progress idempotency unexpected design second single multi forward backward render
  boarding`);

/** Qualifiers that make `key` a lookup key or a public key. */
const LOOKUP_USE =
  toAnyOf(`cache idempotency partition sort range hash shard row foreign unique primary lookup index map
  object file routing dedup dedupe group message span trace event run task crew agent issue project public pub
  publishable site host`);

/** Suffixes after which a name denotes metadata about a credential, as in `token_id`. */
const METADATA_WORD =
  toAnyOf(`id ids uuid name names type kind count length size limit usage policy path file dir url uri endpoint
  arn ref alias prefix hash digest sha fingerprint thumbprint version at time expiry expires method mode provider`);

/** Compiles a pattern for text that ends in `name`, followed by up to three matches of VARIANT. */
const compileSuffix = (name: string): RegExp => new RegExp(`(?:${name})(?: ?${VARIANT}){0,3}$`);

const NON_CREDENTIAL = compileSuffix(`\\b(?:next|prev)?${OTHER_USE} ?(?:token|pass)`);
const KINDS: [CredentialKind, RegExp][] = [
  ['cookie', compileSuffix('cookies?(?: ?jar)?')],
  [
    'password',
    compileSuffix(
      'pass ?(?:words?|wd|phrase|code)(?: ?hash)?|pwd|\\bpw|\\b(?:db|pg|ssh|key|store|user|admin|require)?pass',
    ),
  ],
  ['password', compileSuffix(`secrets?|credentials?|\\bcreds|authori[sz]ation|${SECRET_KEY_USE} ?keys?`)],
  ['token', compileSuffix('token|(?:access|refresh|auth|api|bearer) ?tokens|\\b(?:basic|proxy)?auth|bearer|jwt')],
];
const POSSIBLE = /(?:key|token|secret|password|auth|authentication)\b/;
const NOT_POSSIBLE = new RegExp(`\\b${LOOKUP_USE} ?key\\b|\\b${METADATA_WORD}$`);
const HAS_STEM = new RegExp(CREDENTIAL_STEMS.join('|'), 'i');

/** Returns the kind of credential that `name` denotes, or undefined if it denotes none. */
export function classifyCredential(name: string): CredentialKind | undefined {
  if (!HAS_STEM.test(name)) return undefined;
  const words = toWords(name);
  if (NON_CREDENTIAL.test(words)) return undefined;
  for (const [kind, pattern] of KINDS) if (pattern.test(words)) return kind;
  return POSSIBLE.test(words) && !NOT_POSSIBLE.test(words) ? 'possible' : undefined;
}

/** Matches a key whose value is a user name, such as `db.user`, `user.name` or `X-Login`. */
export const USER_NAME_KEY = /(?:user(?:[_.-]?name)?|login)$/i;

const WORKING_DIRECTORY = /(?:^|\.)(?:OLD)?PWD$/;

/** Whether `key` denotes a credential regardless of its value. */
export function isCredentialKey(key: string): boolean {
  const kind = classifyCredential(key);
  return kind !== undefined && kind !== 'possible' && !WORKING_DIRECTORY.test(key);
}

/** Memoized `isCredentialKey`. */
export const isCredentialName = memoize(isCredentialKey);

/** Whether a number under `name` is a secret. Under other credential names, such as `secrets`, it is usually a count. */
export const isPasswordName = (name: string): boolean => /pass_?(?:word|wd|code)$/i.test(name);

/** As `isCredentialKey`, for the fields of a tool or an MCP server, where any header may contain a credential. */
export const isSecretKey = memoize((key) => isCredentialKey(key) || /headers$/i.test(key));

/** A `token` with one of these siblings is a token of the model's response. */
export const LOG_PROBABILITY_KEYS = ['logprob', 'logProbability', 'log_probability'];
