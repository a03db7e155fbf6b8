// Finds tools that are written as sibling attributes, such as `name`, `description` and `input_schema` on a log record.
import { parseSiblingKey, type SiblingKey } from '../../conventions/tool-attributes.js';
import { RESPONSE_FORMAT_KEY, getRole } from '../../conventions/tool-fields.js';
import { IDENTIFIER } from '../../conventions/tool-names.js';
import type { RecordContext } from '../../value/record-context.js';
import { unwrapSchema, isDefinitePart, isDefiniteSchema, isSchema } from '../schema-shape.js';

type SiblingAttribute = SiblingKey & { key: string };

/** Applies the criteria for the members of one map to `siblings`, which share a prefix. */
function isTool(siblings: SiblingAttribute[], record: RecordContext): boolean {
  const name = siblings.find(({ content }) => content === 'name');
  const hasDescription = siblings.some(({ content }) => content === 'description');
  if (!name && !hasDescription) return false;
  const isDescribed = name !== undefined && hasDescription;

  // Many other objects have a `schema`, and call arguments can resemble a map from parameter names to schemas.
  let hasAmbiguousSchema = false;
  for (const { key, field, content, part } of siblings) {
    if (content !== 'parameters' && content !== 'parameter_part') continue;
    const value = record.attributes.getValue(key)!;
    const isDefinite = part ? isDefinitePart(part, value) : isDefiniteSchema(value, isDescribed);
    if (isDefinite && getRole(field) === 'schema') return true;
    hasAmbiguousSchema ||= isDefinite || (!part && hasDescription && isSchema(unwrapSchema(value)));
  }
  if (!hasAmbiguousSchema || !name || RESPONSE_FORMAT_KEY.test(name.prefix.slice(-17, -1))) return false;
  if (record.hasGenAiKey() || record.isGenAiEvent()) return true;
  return IDENTIFIER.test(record.attributes.getValue(name.key)!.getString() ?? '');
}

/** Returns the keys of the attributes that, together with their siblings, define a tool. */
export function findSiblingToolKeys(record: RecordContext): Set<string> {
  const byPrefix = new Map<string, SiblingAttribute[]>();
  for (const key of record.attributes.getKeys()) {
    for (const parsed of parseSiblingKey(key)) {
      if (!byPrefix.has(parsed.prefix)) byPrefix.set(parsed.prefix, []);
      byPrefix.get(parsed.prefix)!.push({ ...parsed, key });
    }
  }
  const tools = [...byPrefix.values()].filter((siblings) => isTool(siblings, record));
  return new Set(tools.flat().map(({ key }) => key));
}
