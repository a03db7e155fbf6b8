// Recognises a credential by the name of its value, for both tool stripping and the `credentials` preset.
import { LOG_PROBABILITY_KEYS, isCredentialName, isPasswordName } from '../conventions/credential-keys.js';
import { PROPERTY_SCHEMA_KEYWORDS } from '../conventions/schema-keywords.js';
import type { Value } from './value.js';

export const isNumberOrBoolean = ({ kind }: Value): boolean => kind === 'number' || kind === 'boolean';

/** Returns the contents of `value` if it is a complete text of at most 128 bytes, or else the empty string. */
const getShortText = (value: Value | undefined): string =>
  value && value.end - value.start <= 128 ? (value.getString() ?? '') : '';

/**
 * Returns the name of a value: its key, or a sibling in `{ name, value }`, in a list of pairs, or in a list of
 * arguments, where `previous` is the flag.
 */
function findValueName({ key, parent }: Value, previous: Value | undefined): string {
  if (key === 'value' && parent) return getShortText(parent.getMembers().get('name') ?? parent.getMembers().get('key'));
  if (key !== undefined || parent?.kind !== 'list' || previous?.parent !== parent) return key ?? '';
  const name = getShortText(previous);
  if (/^--?[\w-]+$/.test(name)) return name;
  return parent.parent?.kind === 'list' && parent.getChild(1) && !parent.getChild(2) ? name : '';
}

/** Returns the name of `value`, or of its list, in `{ name, value }` or in a list of pairs. */
export function findPairName(value: Value): string {
  const first = value.parent?.kind === 'list' ? value.parent.getChild(0) : undefined;
  return findValueName(value, first) || findValueName(value.findNearestKeyed(), undefined);
}

/** Returns whether the name of `value` identifies it as a credential. `previous` is its preceding sibling. */
export function hasCredentialName(value: Value, previous: Value | undefined): boolean {
  const { key, parent, kind } = value;
  if (kind === 'number')
    return isPasswordName(findValueName(value, previous)) && /^\d{4,}$/.test(value.getText().toString());
  if (kind === 'boolean' || kind === 'null' || !isCredentialName(findValueName(value, previous))) return false;
  if (kind === 'text' && value.end - value.start < 16 && /^(?:true|false)?$/i.test(value.getText().toString()))
    return false;
  // The schema of a password property contains no password, and a `token` with a log probability is model output.
  if (parent?.key === 'properties' && PROPERTY_SCHEMA_KEYWORDS.some((keyword) => value.getMembers().has(keyword)))
    return false;
  return !(key === 'token' && LOG_PROBABILITY_KEYS.some((other) => parent?.getMembers().has(other)));
}
