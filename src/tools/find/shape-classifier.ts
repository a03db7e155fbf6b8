// Classifies a map as a tool by its shape, from the members that the walk visits.
import type { Target } from '../../conventions/tool-attributes.js';
import { RESPONSE_FORMAT_KEY, getRole } from '../../conventions/tool-fields.js';
import { TOOL_CLASS, TOOL_KEY } from '../../conventions/tool-names.js';
import { TextValue } from '../../value/text-value.js';
import type { Value } from '../../value/value.js';
import { isText } from '../fields.js';
import {
  unwrapSchema,
  isJsonSchema,
  isLibrarySchema,
  isSchema,
  isTruncatedSchema,
  isSchemaObjectField,
} from '../schema-shape.js';

const CERTAIN: Target = { content: 'object', isCertain: true };
const POSSIBLE: Target = { content: 'object', isCertain: false };

export class ShapeClassifier {
  private hasName = false;
  private hasDescription = false;
  /**
   * The kind of schema found so far.
   * - `json`: a JSON Schema or a library's schema object.
   * - `plain`: the same under the key `schema`, which many other objects have.
   * - `named`: any other object under a key such as `args_schema`.
   * - `loose`: a map from names to schemas, or a possible prefix of a schema.
   */
  private schema: 'json' | 'plain' | 'named' | 'loose' | undefined;

  /** Records the role of `member`. Returns true if `member` is a definite schema, which the walk need not enter. */
  recordMember(member: Value): boolean {
    const role = getRole(member.key);
    if (role === 'name') this.hasName ||= isText(member);
    else if (role === 'description') this.hasDescription ||= isText(member);
    if ((role !== 'schema' && role !== 'schema_or_arguments') || this.schema === 'json') return false;
    const schema = unwrapSchema(member);
    const isDefinite =
      (isJsonSchema(schema) && (role === 'schema' || schema.getMembers().has('properties'))) ||
      isLibrarySchema(schema) ||
      (role === 'schema' && member.kind === 'text' && isTruncatedSchema(member));
    if (isDefinite) {
      this.schema = role === 'schema' ? 'json' : 'plain';
      return true;
    }
    const mayBeSchemaPrefix = role === 'schema' && schema.kind === 'map' && (!schema.isComplete || !schema.getChild(0));
    if (role === 'schema' && isSchemaObjectField(member)) this.schema = schema.isComplete ? 'named' : 'json';
    else if (mayBeSchemaPrefix || isSchema(schema)) this.schema ??= 'loose';
    return false;
  }

  /**
   * Returns the target for `map` if the recorded members can form a tool. `isAmongTools` means that an earlier item of
   * the same list was a tool, or that the schema of `map` is a tool.
   */
  classify(map: Value, isAmongTools: boolean): Target | undefined {
    const { hasName, hasDescription, schema } = this;
    if (schema === 'json' && (hasName || hasDescription || !map.isComplete)) return CERTAIN;
    if (schema === 'plain' && hasName)
      return RESPONSE_FORMAT_KEY.test(map.findNearestKeyed().key?.slice(-16) ?? '') ? undefined : POSSIBLE;
    if (!hasDescription) return undefined;
    if (schema === 'named' || (isAmongTools && (hasName || !map.isComplete))) return CERTAIN;
    const isNamedAsTool =
      TOOL_KEY.test(map.findNearestKeyed().key?.slice(-32) ?? '') ||
      (map instanceof TextValue && TOOL_CLASS.test(map.className));
    return isNamedAsTool || (hasName && schema === 'loose') ? POSSIBLE : undefined;
  }
}
