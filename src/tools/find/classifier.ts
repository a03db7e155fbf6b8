// Distinguishes tool definitions from other data in an ambiguous location, such as a shop's `tools` or call arguments.
import { CALL_KEY } from '../../conventions/content-words.js';
import type { Confidence } from '../../conventions/tool-attributes.js';
import { DEFINITION_IN_TEXT, getRole } from '../../conventions/tool-fields.js';
import { AMBIGUOUS_TYPES, IDENTIFIER, PROVIDER_TYPES } from '../../conventions/tool-names.js';
import { TextValue } from '../../value/text-value.js';
import { toJson } from '../../value/to-json.js';
import type { Value } from '../../value/value.js';
import { containsCredential } from '../credentials.js';
import { isText } from '../fields.js';
import type { Tool, ToolReader } from '../read.js';
import { unwrapSchema, isObjectSchema, isSchema, getFieldRole, isSchemaObjectField } from '../schema-shape.js';

/** An entry with a credential is a provider's tool with its settings, which are short. Larger ones are not searched. */
const MAX_SETTINGS_BYTES = 4096;

const hasCredential = (value: Value): boolean =>
  value.end - value.start <= MAX_SETTINGS_BYTES && containsCredential(toJson(value));

/** Whether an entry is a tool definition. The lower the `confidence`, the more fields are required. */
function isDefinition(tool: Tool, confidence: Confidence, isFirst: boolean): boolean {
  const { value, type, name = '', layers, fields, origin, inner } = tool;
  // A name-only entry could belong to any kind of list.
  if (layers.length === 0) return false;
  if (inner?.tools.some((child) => isDefinition(child, confidence, false))) return true;
  const members = [...fields.values()];
  const inGenAi = confidence === 'in_genai';
  const hasToolName = confidence !== 'unlikely' && IDENTIFIER.test(name);
  const isConclusive = (field: Value): boolean => {
    const isStrictKey = getRole(field.key) === 'schema';
    if (isStrictKey && isSchemaObjectField(field)) return true;
    if (inGenAi) return isSchema(unwrapSchema(field));
    return (isStrictKey || hasToolName) && isObjectSchema(unwrapSchema(field));
  };
  if (origin === 'group' || members.some((field) => getFieldRole(field) === 'schema' && isConclusive(field)))
    return true;

  const isDescribed = isText(fields.get('description'));
  const hasProviderType = (fields.has('type') || origin === 'built-in') && PROVIDER_TYPES.test(type);
  if (hasProviderType && type !== 'function' && (inGenAi || !AMBIGUOUS_TYPES.test(type))) return true;
  if (!isDescribed && members.some(({ key }) => CALL_KEY.test(key!))) return false;
  // A list that is truncated inside its first entry cannot be classified, so it counts as tools.
  const isTruncatedEarly = isFirst && !value.isComplete && members.some(({ key }) => getRole(key) !== 'name');
  if (isTruncatedEarly && (inGenAi || (confidence === 'unknown' && !/\s/.test(name)))) return true;
  if (inGenAi)
    return hasProviderType || ((name !== '' || origin === 'standalone') && (isDescribed || hasCredential(value)));
  if (!isDescribed) return false;
  if ((hasProviderType && type === 'function') || layers.length > 1) return true;
  const isToolRepr = value instanceof TextValue && value.className.includes('Tool');
  const isToolField = ({ key, kind }: Value): boolean => Boolean(getRole(key)) || kind === 'boolean' || kind === 'null';
  return hasToolName && (isToolRepr || members.every(isToolField));
}

/** Whether the reader found a tool definition. Without other signs of GenAI, an entry must be unambiguous. */
export function containsTools({ tools, unstructuredTexts }: ToolReader, confidence: Confidence): boolean {
  if (tools.some((tool, index) => isDefinition(tool, confidence, index === 0))) return true;
  if (confidence !== 'in_genai') return false;
  return unstructuredTexts.some((text) => DEFINITION_IN_TEXT.test(text.getText().toString('latin1')));
}
