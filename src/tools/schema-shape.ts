// Distinguishes a parameter schema from other data, such as the arguments of a call.
import {
  COMBINATOR_KEYWORDS,
  CONSTRAINT_KEYWORDS,
  DEFINITE_PART,
  LIBRARY_MARKERS,
  OBJECT_KEYWORDS,
  SCHEMA_FIELD,
  SCHEMA_WRAPPER_KEYS,
  SCHEMA_TYPES,
} from '../conventions/schema-keywords.js';
import { type FieldRole, getRole } from '../conventions/tool-fields.js';
import type { Value } from '../value/value.js';

const MAX_UNWRAP_DEPTH = 8;

/** Whether `value` has the `type` or a constraint keyword of a schema. */
function isValueSchema(value: Value): boolean {
  const members = value.getMembers();
  const type = members.get('type');
  if (SCHEMA_TYPES.test((type?.kind === 'list' ? type.getChild(0) : type)?.getString() ?? '') && !members.has('value'))
    return true;
  return CONSTRAINT_KEYWORDS.some((key) => members.has(key));
}

/** Whether `map` maps names to schemas: all members are maps, and one of the first 20 is a schema. */
function isSchemaMap(map: Value): boolean {
  const schemas = [...map.getMembers().values()];
  return schemas.every(({ kind }) => kind === 'map') && schemas.slice(0, 20).some(isValueSchema);
}

/** Whether `value` is a JSON Schema for an object. */
export function isJsonSchema(value: Value): boolean {
  const members = value.getMembers();
  const properties = members.get('properties');
  const isObjectType = /^(?:<Type\.)?object\b/i.test(members.get('type')?.getText().toString('latin1', 0, 16) ?? '');
  if (members.has('$schema') || (isObjectType && properties?.kind === 'map')) return true;
  if (isObjectType) return [...members.keys()].every((key) => OBJECT_KEYWORDS.has(key));
  if (members.has('$defs') && members.has('$ref')) return true;
  if (properties) return isSchemaMap(properties);
  return COMBINATOR_KEYWORDS.some(
    (key) => members.get(key)?.kind === 'list' && isValueSchema(members.get(key)!.getChild(0) ?? value),
  );
}

/** Maximum number of wrappers, such as Zod's `optional`, `pipe` and `union`, that are followed to an object schema. */
const MAX_WRAPPERS = 4;

const hasLibraryMarker = (node: Value): boolean =>
  LIBRARY_MARKERS.some((key) => node.getMembers().get(key)?.kind === 'map') ||
  (node.getMembers().get('kind')?.getString() === 'schema' && node.getMembers().has('expects')); // Valibot

/** ArkType writes `domain` last, so a truncated value has only its lists of properties. */
function isArkTypeSchema(value: Value): boolean {
  const members = value.getMembers();
  const lists = ['required', 'optional'].filter((key) => members.get(key)?.getChild(0)?.getMembers().has('key'));
  return lists.length > 0 && (members.has('domain') || (!value.isComplete && lists.length === members.size));
}

/** Whether `value` is the serialised schema object of a library such as Zod, Valibot, Yup, Joi, ArkType or Effect. */
export function isLibrarySchema(value: Value, wrapperCount = 0): boolean {
  const members = value.getMembers();
  if (hasLibraryMarker(value) || isArkTypeSchema(value)) return true;
  if (members.has('_tag') && members.has('propertySignatures')) return true; // Effect
  const zod4 = members.get('def');
  if (zod4?.getMembers().has('type')) {
    if (zod4.getMembers().has('shape')) return true;
    const operands = zod4.getChildren().map((operand) => (operand.kind === 'list' && operand.getChild(0)) || operand);
    return wrapperCount < MAX_WRAPPERS && operands.some((operand) => isLibrarySchema(operand, wrapperCount + 1));
  }
  // The MCP SDK accepts a map from property names to schema objects.
  if (members.size > 0 && [...members.values()].every(hasLibraryMarker)) return true;
  // The other libraries differ only in the key of the properties: `fields`, `keys` or `schema`.
  if (members.get('type')?.getString() !== 'object' || members.has('properties')) return false;
  return [...members].some(([key, member]) => !OBJECT_KEYWORDS.has(key) && isSchemaMap(member));
}

/** Whether `value` is the schema of an object, as JSON Schema or in a validation library's format. */
export const isObjectSchema = (value: Value): boolean => isJsonSchema(value) || isLibrarySchema(value);

/** Whether `value` is the prefix of an object schema, as an attribute length limit produces. */
export function isTruncatedSchema(value: Value): boolean {
  const data = value.unwrap();
  if (data.isComplete) return false;
  const members = data.getMembers();
  return isObjectSchema(data) || members.has('$defs') || members.get('properties')?.isComplete === false;
}

/** Whether `value` has the form `[{ name, type, description }]`, as in Semantic Kernel and other libraries. */
function isParameterList(value: Value): boolean {
  const first = value.kind === 'list' ? value.getChild(0) : undefined;
  if (!first || first.getMembers().has('value')) return false;
  const roles = [...first.getMembers().keys()].map((key) => getRole(key));
  return roles.includes('name') && (roles.includes('description') || isValueSchema(first));
}

/** Whether `value` is an object schema, a map from parameter names to schemas, or a list of parameters. */
export const isSchema = (value: Value): boolean =>
  isObjectSchema(value) || isSchemaMap(value) || isParameterList(value);

/**
 * Whether `field` is a class or another object under a key such as `args_schema`, and so represents a tool's schema. A
 * string, such as the database schema `"public"`, does not.
 */
export function isSchemaObjectField(field: Value): boolean {
  if (!/schema/i.test(field.key!)) return false;
  if (field.kind === 'text') return field.startsWithData() || field.getText()[0] === '<'.charCodeAt(0);
  return field.kind === 'map' || field.kind === 'other';
}

/** Returns the role of `field`. A key such as `args` or `schema` has a role only if its value is a schema. */
export function getFieldRole(field: Value): FieldRole | undefined {
  const role = getRole(field.key);
  return role !== 'schema_or_arguments' ? role : isSchema(unwrapSchema(field)) ? 'schema' : undefined;
}

/** Returns the schema that `field` wraps, as in `inputSchema: { json: … }`. */
export function getWrappedSchema(field: Value): Value | undefined {
  const first = field.kind === 'map' ? field.getChild(0) : undefined;
  return first && SCHEMA_WRAPPER_KEYS.has(first.key ?? '') && first.isComplete ? first : undefined;
}

/** Returns the schema in `field` without its wrappers and repeated serialisation, up to `levels` deep. */
export function unwrapSchema(field: Value, levels = MAX_UNWRAP_DEPTH): Value {
  const inner = field.kind === 'text' ? field.getChild(0) : getWrappedSchema(field);
  return inner?.isComplete && levels > 0 ? unwrapSchema(inner, levels - 1) : field;
}

/** Whether `value` is a schema, complete or truncated, or an object with a schema field. */
export function containsSchema(value: Value): boolean {
  const data = value.unwrap();
  if (data.isComplete) {
    if (isSchema(unwrapSchema(data))) return true;
    const members = data.getMembers();
    if (members.get('type')?.getString() === 'array' && isSchema(members.get('items') ?? data)) return true;
    return [...members].some(([key, field]) => getRole(key) === 'schema' && isSchema(field));
  }
  // A schema that is truncated early shows only its leading description or title.
  const head = data.bytes.toString('latin1', data.start, data.readEnd);
  return isTruncatedSchema(data) || SCHEMA_FIELD.test(head) || /^\{\s*['"](?:description|\$defs)['"]/.test(head);
}

/** Whether `value`, at the flattened path `part`, can only belong to a schema. */
export function isDefinitePart(part: string, value: Value): boolean {
  if (part === 'properties') return isSchema(unwrapSchema(value));
  if (DEFINITE_PART.test(part)) return true;
  return /^properties\.[^.]+\.type$/.test(part) && SCHEMA_TYPES.test(value.getString() ?? '');
}

/**
 * Whether `value` can only be a schema. Less is required if `isDescribed`, which means that its siblings include a name
 * and a description.
 */
export function isDefiniteSchema(value: Value, isDescribed: boolean): boolean {
  if (isObjectSchema(unwrapSchema(value)) || isTruncatedSchema(value)) return true;
  if (!isDescribed) return false;
  const hasSchemaKey =
    getRole(value.key!.slice(value.key!.lastIndexOf('.') + 1)) === 'schema' && /schema\w*$/i.test(value.key!);
  return (hasSchemaKey && isSchemaObjectField(value)) || (!value.unwrap().isComplete && containsSchema(value));
}
