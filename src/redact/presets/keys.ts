// Selection logic of the key-based presets, `genai_content` and `credentials`.
import { isCalledToolNameKey } from '../../conventions/content-words.js';
import { CREDENTIAL_STEMS } from '../../conventions/credential-keys.js';
import type { KeyRole } from '../../policy/redact-rule.js';
import { isNumberOrBoolean } from '../../value/named-credential.js';
import type { RedactionContext } from '../../value/record-context.js';
import type { Value } from '../../value/value.js';

/** A shorter list of numbers is a tensor shape or a setting, not an embedding. */
const MIN_DIMENSIONS = 16;

/** Whether `value` is a list of at least MIN_DIMENSIONS numbers, or a list of such lists. */
function isVector(value: Value): boolean {
  const list = value.unwrap(1);
  const first = list.kind === 'list' ? list.next() : undefined;
  if (first?.kind !== 'number') return first !== undefined && list.depth < 16 && isVector(first);
  let count = 0;
  for (let item: Value | undefined = first; item && count < MIN_DIMENSIONS; item = list.next(item)) count++;
  return count === MIN_DIMENSIONS;
}

/** Whether `value` is the attribute that contains a called tool's name in a flattened message. */
const isCalledToolName = ({ parent, key = '' }: Value): boolean => !parent && isCalledToolNameKey(key.slice(-256));

/** Whether `genai_content` selects `value`. `roles` are the roles of the globs that match the value's path. */
export function isGenAiContent(value: Value, roles: KeyRole[], record: RedactionContext): boolean {
  if (roles.length === 0 || isNumberOrBoolean(value) || roles.includes('number')) return false;
  return (
    roles.includes('content') ||
    (roles.includes('event_content') && record.isGenAiEvent() && !isCalledToolName(value)) ||
    (roles.includes('vector') && isVector(value))
  );
}

/** Matches a credential stem followed by the end of a key or name, or an escaped letter, which could hide a stem. */
const MAYBE_CREDENTIAL_KEY = new RegExp(
  `(?:${CREDENTIAL_STEMS.join('|')})[^"'\\\\:=]{0,128}(?:\\\\|["']\\s*[,})]|["']?\\s*[:=])|\\\\u00[4-7]`,
  'i',
);

/** Prefilter for `credentials`: testing an attribute's entire text is cheaper than walking its members. */
export const mayContainCredential = (value: Value): boolean =>
  value.kind !== 'text' || value.parent !== undefined || MAYBE_CREDENTIAL_KEY.test(value.getText().toString('latin1'));
