// Decides what a policy preserves of one field of a tool. A field that no rule in this file allows is removed.
import { CALL_KEY } from '../conventions/content-words.js';
import { type FieldRole, PRESERVED_KEY, RESULT_SCHEMA_KEYS, getRole } from '../conventions/tool-fields.js';
import { truncateChars } from '../json/strings.js';
import type { ToolPolicy } from '../policy/tool-policy.js';
import { type Change, type Decision, KEEP, REMOVE } from '../value/decision.js';
import type { Value } from '../value/value.js';
import { CredentialRemover, editText, isCredentialField, sanitizeSchema, stripUrlSecrets } from './credentials.js';
import { isOriginalType } from './fields.js';
import { readName, type Tool } from './read.js';
import { unwrapSchema, isJsonSchema, isSchema, getFieldRole } from './schema-shape.js';

/** An upper bound on the output, in addition to the policy. It is reduced until the list fits `max_bytes`. */
export interface FieldSelection {
  parameters: boolean;
  descriptions: boolean;
  otherFields: boolean;
  toolCount: number;
}

/** Returns `policy` with the overrides for the tool `name` applied. */
export const resolvePolicy = (name: string | undefined, policy: ToolPolicy): ToolPolicy =>
  policy.forTool?.(name) ?? policy;

/**
 * Whether `field` is the tool list of a namespace and `policy` preserves it. The caller then strips its entries as
 * tools, under `deriveInnerPolicy`.
 */
export function keepsInnerTools({ inner }: Tool, field: Value, policy: ToolPolicy, selection: FieldSelection): boolean {
  return inner?.list === field && selection.otherFields && policy.keepsField(field.key!);
}

/** Returns the policy for a namespace's tools: `outer`, restricted further by any override for a tool's name. */
export function deriveInnerPolicy(outer: ToolPolicy): ToolPolicy {
  /** Returns the policy for tool `name`, restricted so that it keeps no more than `outer` does. */
  const resolveForTool = (name: string | undefined): ToolPolicy => {
    const toolPolicy = resolvePolicy(name, outer);
    if (toolPolicy === resolvePolicy(undefined, outer)) return outer;
    return {
      ...toolPolicy,
      descriptionChars: Math.min(toolPolicy.descriptionChars, outer.descriptionChars),
      keepsParameters: toolPolicy.keepsParameters && outer.keepsParameters,
      keepsField: (key) => toolPolicy.keepsField(key) && outer.keepsField(key),
    };
  };
  return { ...outer, forTool: resolveForTool };
}

/** Removes `description`, or strips its URL secrets and truncates it to `descriptionChars`. */
export function stripDescription(description: Value, { descriptionChars }: ToolPolicy): Change {
  if (descriptionChars === 0 || description.kind !== 'text' || !description.isComplete) return REMOVE;
  return editText(description, (text) => truncateChars(stripUrlSecrets(text), descriptionChars));
}

/** Decides whether `field` of `tool` is preserved, edited or removed under `policy` and `selection`. */
export function stripField(tool: Tool, field: Value, policy: ToolPolicy, selection: FieldSelection): Decision {
  const key = field.key!;
  const role = getFieldRole(field);
  if (!field.isComplete) return REMOVE;
  if (isOriginalType(tool.type, key, field)) return KEEP;
  // An object found by its shape may also be a call record or an agent, whose conversation is not tool content.
  const mayBeConversation = tool.origin === 'standalone' && !role && (CALL_KEY.test(key) || PRESERVED_KEY.test(key));
  if (mayBeConversation && !isJsonSchema(field)) return KEEP;
  if (role === 'type' || role === 'name')
    return readName(field) === undefined ? REMOVE : editText(field, stripUrlSecrets);
  if (role === 'description') {
    if (!selection.descriptions) return REMOVE;
    return field.kind === 'null' && policy.descriptionChars > 0 ? KEEP : stripDescription(field, policy);
  }
  if (role === 'schema') {
    if (!policy.keepsParameters || !selection.parameters) return REMOVE;
    // The `parameters` of a tool that is not a function may be its settings.
    const mayBeSettings = tool.type !== 'function' && key === 'parameters' && !isSchema(unwrapSchema(field));
    return mayBeSettings ? new CredentialRemover().visitValue(field) : sanitizeSchema(field);
  }
  // A second wrapper or group would contain an unstripped definition.
  return stripOtherField(field, key, policy, selection.otherFields && !role);
}

/**
 * Decides on a field without a role. A flag or number is preserved unless it is a credential. Any other value requires
 * both `isAllowed` and the policy's `other_fields`, and has its credentials removed. So are the schemas and descriptions
 * nested in it, if `policy` strips those, except in a result schema.
 */
export function stripOtherField(field: Value, key: string, policy: ToolPolicy, isAllowed = true): Decision {
  if (field.kind === 'boolean' || field.kind === 'number') return isCredentialField(key, field) ? REMOVE : KEEP;
  if (!isAllowed || !policy.keepsField(key) || isCredentialField(key, field)) return REMOVE;
  if (RESULT_SCHEMA_KEYS.has(key) && (key !== 'response' || isSchema(field))) return sanitizeSchema(field);
  // The field may contain further tools, whose schemas and descriptions are subject to the same policy.
  const isStripped = (role: FieldRole | undefined): boolean =>
    role === 'schema' ? !policy.keepsParameters : role === 'description' && policy.descriptionChars === 0;
  const remover = new CredentialRemover((innerKey) => isStripped(getRole(innerKey)));
  // The tool's name may denote a credential, as in a name-value pair.
  return field.key === 'value' ? remover.visit(field) : remover.visitValue(field);
}

/** Selects the first `toolCount` tools, with all optional fields if `isComplete` and otherwise none. */
export function selectFields(toolCount: number, isComplete: boolean): FieldSelection {
  return { parameters: isComplete, descriptions: isComplete, otherFields: isComplete, toolCount };
}
