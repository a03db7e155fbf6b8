// Removes credentials from the parts of a tool or an MCP server that a policy preserves.
import { isSecretKey } from '../conventions/credential-keys.js';
import { SAMPLE_KEYWORDS } from '../conventions/schema-keywords.js';
import { splitUrl } from '../conventions/url-scanner.js';
import { Edits, EMPTY_BYTES } from '../json/edits.js';
import type { Matcher } from '../policy/match.js';
import { type Change, type Decision, type Handler, KEEP, MASK, REMOVE, replaceWithString } from '../value/decision.js';
import { hasCredentialName } from '../value/named-credential.js';
import type { Value } from '../value/value.js';

/** Whether the field under `key` is a credential. A boolean such as `requires_token: true` is not. */
export const isCredentialField = (key: string, { kind }: Value): boolean => kind !== 'boolean' && isSecretKey(key);

/** Whether `text`, in any syntax, has a credential name as a key or a keyword argument. */
export function containsCredential(text: Buffer): boolean {
  for (const [key] of text.toString('latin1').matchAll(/(?<![\w-])[\w-]+(?=\\*['"]\s*:|=)/g))
    if (isSecretKey(key)) return true;
  return false;
}

/** Returns the length of `query` without trailing punctuation or following text in a script that uses no spaces. */
function measureQuery(query: string): number {
  const lastValueOffset = query.lastIndexOf('=') + 2;
  const cjkOffset = query.slice(lastValueOffset).search(/[\xe3-\xef](?<![\x80-\xff].)/);
  let length = cjkOffset < 0 ? query.length : lastValueOffset + cjkOffset;
  while (length > 1 && ")],.;:!'".includes(query[length - 1]!)) length--;
  return length;
}

/**
 * Removes the user information, query and `name=value` fragment of each URL in `text`. Returns `text` itself if there
 * are none.
 */
export function stripUrlSecrets(text: Buffer): Buffer {
  if (!text.includes('://')) return text;
  const edits = new Edits();
  const latin1 = text.toString('latin1');
  for (let offset = 0; (offset = latin1.indexOf('://', offset)) >= 0;) {
    const start = offset + '://'.length;
    const { userInfo, address, query } = splitUrl(latin1, start, 'embedded');
    const queryStart = start + userInfo.length + address.length;
    if (userInfo) edits.replace(start, start + userInfo.length, EMPTY_BYTES);
    if (query) edits.replace(queryStart, queryStart + measureQuery(query), EMPTY_BYTES);
    offset = queryStart + query.length;
  }
  return edits.count > 0 ? edits.apply(text) : text;
}

/** Applies `edit` to the text of `value`. Returns `KEEP` if `edit` returns its argument. */
export function editText(value: Value, edit: (text: Buffer) => Buffer): Change {
  const text = value.getText();
  const edited = edit(text);
  return edited === text ? KEEP : { action: 'replace', source: value.encodeText(edited) };
}

/** Removes URL secrets from the key of `member`. */
export function stripKeySecrets(member: Value): Change {
  const key = member.key?.includes('://') ? member.getKeyAsValue() : undefined;
  return key ? editText(key, stripUrlSecrets) : KEEP;
}

/**
 * Strips URL secrets from `text`, or empties `text` if it names a credential: in unstructured text, the end of a
 * credential cannot be determined.
 */
function stripCredentials(text: Buffer): Buffer {
  const stripped = stripUrlSecrets(text);
  return containsCredential(stripped) ? EMPTY_BYTES : stripped;
}

/**
 * Removes credentials, and the keys that `extraKeys` matches, at any depth. Of truncated text, only the complete
 * members are preserved.
 */
export class CredentialRemover implements Handler {
  readonly prunes = true;
  readonly visitKey = stripKeySecrets;
  private previous: Value | undefined;

  constructor(private readonly extraKeys: Matcher = () => false) {}

  visit(value: Value): Decision {
    const { key } = value;
    const { previous } = this;
    this.previous = value;
    // The credential's name may be in a sibling value, as in a server's `env` and `args`.
    if ((key ?? 'value') === 'value' && hasCredentialName(value, previous)) return replaceWithString(value, MASK);
    if (key !== undefined && (isCredentialField(key, value) || this.extraKeys(key))) return REMOVE;
    return this.visitValue(value);
  }

  /** As `visit`, without testing the key of `value` itself. */
  visitValue(value: Value): Decision {
    if (value.isContainer) return { action: 'enter', handler: this };
    if (!value.isComplete) return REMOVE;
    return value.isAllData() ? { action: 'enter', handler: this } : editText(value, stripCredentials);
  }
}

/**
 * Removes the sample values of credential properties. A function's default argument is copied into its schema, even if
 * it was read from the environment.
 */
const SAMPLE_REMOVER: Handler = {
  visit(value) {
    const { key = '', parent, kind } = value;
    const isPropertySample = SAMPLE_KEYWORDS.includes(key) && parent!.parent?.key === 'properties';
    const containsText = kind === 'list' || (kind === 'text' && value.getText().length > 0);
    if (isPropertySample && containsText && isSecretKey(parent!.key ?? '')) return REMOVE;
    return value.isContainer || (key === '' && value.isAllData()) ? { action: 'enter', handler: SAMPLE_REMOVER } : KEEP;
  },
};

/** Preserves `schema`, except for the default and example values of credential properties. */
export function sanitizeSchema(schema: Value): Decision {
  const source = schema.getSource();
  const mayHaveSamples = SAMPLE_KEYWORDS.some((keyword) => source.includes(keyword));
  return mayHaveSamples ? { action: 'enter', handler: SAMPLE_REMOVER } : KEEP;
}
