// How a violation is reported: its rule, the fix, and its JSON pointer.
import { LATER_DRAFT_KEYWORDS, NAME_MAPS, SCHEMA_WRAPPER_KEYS } from '../../conventions/schema-keywords.js';
import { LIST_KEYS, getRole } from '../../conventions/tool-fields.js';
import { loadDraft07MetaSchema } from '../../policy/libraries.js';

/** The validation rules, each with the fix for a value that violates it. */
export const RULE_FIXES = {
  truncated: 'Raise OTEL_ATTRIBUTE_VALUE_LENGTH_LIMIT in the application, or record fewer fields per tool.',
  invalid_json: 'Serialise the tool list as JSON (json.dumps, not str or repr).',
  not_array: 'Record a list of tools, serialised once, even for a single tool.',
  tool_not_object: 'Record each tool as an object with "type" and "name", not as a string.',
  missing_type: 'Add "type" to the tool; it is "function" for an ordinary tool.',
  missing_name: 'Give the tool a "name"; in gen_ai.tool.definitions, outside any provider wrapper.',
  invalid_type: 'Make "type" a string.',
  invalid_name: 'Make "name" a string.',
  invalid_description: 'Make "description" a string, or leave it out.',
  invalid_parameters: 'Make "parameters" a JSON Schema draft-07 object (not a string; lower-case type names).',
  invalid_input_schema: "Make the tool's schema valid JSON Schema draft-07.",
  too_deep: 'Nest the definitions no more than 128 levels; use $ref for recursive schemas.',
  too_large: 'Keep the list within 8 MiB and 10,000 tools.',
  custom_schema: "Make the list meet the policy's tools.schema.",
} as const;

export type Rule = keyof typeof RULE_FIXES;

let vocabulary: Set<string> | undefined;

/** Replaces each client-defined segment of `pointer` with `*`, since that text is being stripped. */
export function maskPointer(pointer: string): string {
  vocabulary ??= new Set(
    Object.keys(loadDraft07MetaSchema().properties).concat(LATER_DRAFT_KEYWORDS, LIST_KEYS, ...SCHEMA_WRAPPER_KEYS),
  );
  let masked = '';
  let isName = false;
  for (const segment of pointer.split('/').slice(1)) {
    masked +=
      !isName && (vocabulary.has(segment) || getRole(segment) || /^\d{1,5}$/.test(segment)) ? `/${segment}` : '/*';
    isName = !isName && NAME_MAPS.has(segment);
  }
  return masked;
}
