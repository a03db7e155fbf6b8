// Validates tool definitions with ajv.
import { readFileSync } from 'node:fs';
import type { ValidateFunction } from 'ajv';
import { getRole } from '../../conventions/tool-fields.js';
import { ORIGINAL_TYPE_KEY } from '../../conventions/tool-names.js';
import { createAjv, type CustomSchema } from '../../policy/libraries.js';
import { TextValue } from '../../value/text-value.js';
import { toPlain } from '../../value/to-json.js';
import type { Value } from '../../value/value.js';
import { appendPointer, type Tool } from '../read.js';
import { unwrapSchema, getWrappedSchema, isLibrarySchema } from '../schema-shape.js';
import { AJV_OPTIONS, findDeepestPointer, findDraft07Error } from './draft07.js';
import type { Rule } from './rules.js';

export interface ToolViolation {
  rule: Rule;
  tool: string;
  pointer: string;
}

interface ToolSchema {
  definitions: { tool: { allOf: { $ref: string }[] } };
}

interface Validators {
  tool: ValidateFunction;
  /** One validator per entry rule, to determine which rules an invalid tool violates. */
  entry: [Rule, ValidateFunction][];
}

let compiled: Validators | undefined;

/** Returns the validators for tool-definitions.schema.json, which is read and compiled on the first call. */
function getValidators(): Validators {
  if (compiled) return compiled;
  const file = new URL('../../../config/schemas/tool-definitions.schema.json', import.meta.url);
  const schema = JSON.parse(readFileSync(file, 'utf8')) as ToolSchema;
  const ajv = createAjv(AJV_OPTIONS);
  // In the result of `summarizeEntry`, `parameters` is present only if it is an invalid schema.
  ajv.addSchema(false, 'http://json-schema.org/draft-07/schema');
  ajv.addSchema(schema, 'tools');
  const entry = schema.definitions.tool.allOf.map(({ $ref }): [Rule, ValidateFunction] => [
    $ref.split('/').pop() as Rule,
    ajv.getSchema(`tools${$ref}`) as ValidateFunction,
  ]);
  return (compiled = { tool: ajv.getSchema('tools#/definitions/tool') as ValidateFunction, entry });
}

/** The simplest value of each kind. */
const PLACEHOLDERS = { map: {}, list: [], text: '', other: '', number: 0, boolean: true, null: null };

/**
 * Reduces `entry` to what the rules examine: its type, and the kinds of its other fields. Its parameter schema is
 * validated separately, and `errorPointer` locates an error in that schema.
 */
function summarizeEntry(entry: Value): { plain: unknown; errorPointer?: string } {
  if (entry.kind !== 'map') return { plain: null };
  let type, originalType, name, description, schema;
  for (const field of entry.getChildren()) {
    if (field.key === 'type') type = field.getString() ?? PLACEHOLDERS[field.kind];
    else if (field.key === ORIGINAL_TYPE_KEY) originalType = PLACEHOLDERS[field.kind];
    else if (field.key === 'name') name = PLACEHOLDERS[field.kind];
    else if (field.key === 'description') description = PLACEHOLDERS[field.kind];
    else if (field.key === 'parameters') schema = field;
  }
  const errorPointer = schema && schema.kind !== 'null' ? findDraft07Error(schema) : undefined;
  // A number is never a schema.
  const parameters = errorPointer === undefined ? undefined : 0;
  return { plain: { type, type_original: originalType, name, description, parameters }, errorPointer };
}

/** Validates the convention's `list` and its entries. `tools` only supplies the names for the violations. */
export function validateList(list: Value, tools: Tool[], custom: CustomSchema | undefined): ToolViolation[] {
  if (list.kind !== 'list') return [{ rule: 'not_array', tool: '', pointer: '' }];
  const violations: ToolViolation[] = [];
  list.getChildren().forEach((entry, index) => {
    const { plain, errorPointer } = summarizeEntry(entry);
    if (getValidators().tool(plain)) return;
    for (const [rule, validate] of getValidators().entry) {
      if (validate(plain)) continue;
      const suffix = rule === 'invalid_parameters' ? errorPointer : '';
      violations.push({ rule, tool: '', pointer: `/${index}${findDeepestPointer(validate.errors)}${suffix}` });
    }
  });
  for (const pointer of custom ? findCustomErrors(toPlain(list), list.end - list.start, custom) : [])
    violations.push({ rule: 'custom_schema', tool: '', pointer });
  return violations.length > 0 ? withToolNames(violations, tools) : violations;
}

const getEntryIndex = (pointer: string): string | undefined => pointer.split('/', 2)[1];

/** Whether JSON Pointer `inner` equals `outer` or is a descendant of it. */
const isWithin = (inner: string, outer: string): boolean => `${inner}/`.startsWith(`${outer}/`);

/**
 * Assigns each violation to the tool that contains it. A violation of a group or a nested list is repeated for each
 * tool inside.
 */
function withToolNames(violations: ToolViolation[], tools: Tool[]): ToolViolation[] {
  const byEntry = new Map<string | undefined, Tool[]>();
  for (const tool of tools) {
    const entry = getEntryIndex(tool.pointer);
    if (!byEntry.has(entry)) byEntry.set(entry, []);
    byEntry.get(entry)!.push(tool);
  }
  return violations.flatMap((violation) => {
    const names = (byEntry.get(getEntryIndex(violation.pointer)) ?? [])
      .filter(({ pointer }) => isWithin(violation.pointer, pointer) || isWithin(pointer, violation.pointer))
      .map(({ name = '' }) => name);
    return names.length > 0 ? [...new Set(names)].map((tool) => ({ ...violation, tool })) : violation;
  });
}

/** Returns the JSON pointer at which the schema in `field` violates draft-07, or undefined if it is valid. */
export function findSchemaError(field: Value, mayBeGemini: boolean): string | undefined {
  const schema = getWrappedSchema(field) ?? field;
  const errorPointer = schema.kind === 'null' ? undefined : findDraft07Error(schema);
  if (errorPointer === undefined) return undefined;
  // Gemini's schema dialect has upper-case type names.
  if (mayBeGemini && schema.getMembers().get('type')?.getString() === 'OBJECT') return undefined;
  return (schema === field ? '' : appendPointer('', schema)) + errorPointer;
}

/** Whether `field` is the repr of a class or a schema object, which does not reflect the schema that was sent. */
const isPrintedObject = (field: Value): boolean =>
  field.kind === 'other' || (field instanceof TextValue && field.className !== '');

/**
 * Applies `invalid_input_schema` to every parameter schema that `invalid_parameters` does not cover, except a
 * validation library's object.
 */
export function validateInputSchemas(tools: Tool[], isConvention: boolean): ToolViolation[] {
  const violations: ToolViolation[] = [];
  for (const { layers, origin, type, name = '', inner } of tools) {
    layers.forEach(({ members, pointer }, depth) => {
      for (const field of members.values()) {
        if (getRole(field.key) !== 'schema' || !field.isComplete || isPrintedObject(field)) continue;
        const isParameters = field.key === 'parameters';
        if (isParameters && (origin === 'group' || (depth === 0 && (isConvention || type !== 'function')))) continue;
        const errorPointer = findSchemaError(field, isParameters && !isConvention);
        if (errorPointer === undefined || isLibrarySchema(unwrapSchema(field))) continue;
        const fieldPointer = appendPointer(pointer, field);
        violations.push({ rule: 'invalid_input_schema', tool: name, pointer: fieldPointer + errorPointer });
      }
    });
    if (inner) violations.push(...validateInputSchemas(inner.tools, false));
  }
  return violations;
}

/** ajv copies its error list at each failing `$ref`, so validation of a larger list stops at the first error. */
const ALL_ERRORS_MAX_BYTES = 256 * 1024;

/** Returns the innermost pointers at which `list`, of `byteCount` bytes, violates the policy's `tools.schema`. */
export function findCustomErrors(list: unknown, byteCount: number, { first, all }: CustomSchema): string[] {
  const validate = byteCount <= ALL_ERRORS_MAX_BYTES ? all : first;
  if (validate(list)) return [];
  const errors = validate.errors!;
  const pointers = new Set(errors.map(({ instancePath }) => instancePath));
  // A failed `contains` produces an error for each entry, although no single entry is invalid.
  const containsErrors = errors.filter(({ keyword }) => keyword === 'contains');
  const containsFailures = new Set(containsErrors.map(({ instancePath }) => instancePath));
  for (const pointer of [...pointers]) {
    const segments = pointer.split('/');
    const ancestors = segments.slice(1).map((_, depth) => segments.slice(0, depth + 1).join('/'));
    for (const redundant of ancestors.some((ancestor) => containsFailures.has(ancestor)) ? [pointer] : ancestors)
      pointers.delete(redundant);
  }
  return [...pointers];
}
