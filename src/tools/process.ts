// Validates and strips the tool content of one value under a tool policy.
import type { Confidence, ToolContent } from '../conventions/tool-attributes.js';
import { getRole } from '../conventions/tool-fields.js';
import { Edits } from '../json/edits.js';
import { checkSyntax } from '../json/scanner.js';
import type { ToolPolicy } from '../policy/tool-policy.js';
import { type Change, KEEP, REMOVE } from '../value/decision.js';
import { TextValue } from '../value/text-value.js';
import type { Value } from '../value/value.js';
import { applyDecision } from '../value/walk.js';
import { selectFields } from './allow-list.js';
import { CredentialRemover, sanitizeSchema } from './credentials.js';
import { MAX_BYTES, MAX_DEPTH } from './fields.js';
import { containsTools } from './find/classifier.js';
import { computeIdentities, type ToolIdentity } from './identity.js';
import { countTools, type Tool, ToolReader } from './read.js';
import { unwrapSchema, containsSchema, isLibrarySchema, isSchema } from './schema-shape.js';
import { getContents, stripTools } from './strip.js';
import { validateStrictly } from './validate/strict.js';
import type { Rule } from './validate/rules.js';
import { type ToolViolation, findSchemaError, validateInputSchemas, validateList } from './validate/validate.js';

export interface ToolResult {
  change: Change;
  /** Undefined if no validation rule could be applied. */
  validation?: { toolCount: number; violations: ToolViolation[] };
  /** Set if the policy requires a hash and the value was read completely. */
  identities?: ToolIdentity[];
}

/** The result for a value that has no tool content. Compared by identity. */
export const UNRELATED: ToolResult = { change: KEEP };

const PLACEHOLDER = Buffer.from('0 ');

const REMOVE_AT_LIMIT: Change = { action: 'remove', limit: 'size_limit' };

const TRUNCATED: ToolViolation = { rule: 'truncated', tool: '', pointer: '' };

const getSize = ({ start, end }: Value): number => end - start;

/** Whether `value` is a number, a flag, null or an empty string, which has nothing to strip. */
const isTrivial = (value: Value): boolean =>
  !value.isContainer && getSize(value) < 32 && /^(?:-?[\d.]*|true|false|null|none)$/i.test(value.getText().toString());

/**
 * Validates and strips the tool content of `value`. Returns the violations and the change to apply, or `UNRELATED` if
 * `value` is other data.
 */
export function processToolValue(
  value: Value,
  content: ToolContent,
  confidence: Confidence,
  policy: ToolPolicy,
): ToolResult {
  if (content !== 'definitions' && isTrivial(value)) return UNRELATED;
  if (content === 'servers') return processServers(value);
  if (content === 'parameters') return processSchema(value, confidence === 'certain', policy);
  return processTools(value, content, confidence, policy);
}

/** Removes the credentials from a request's MCP servers. */
function processServers(value: Value): ToolResult {
  if (getSize(value) > MAX_BYTES) return { change: REMOVE_AT_LIMIT };
  return { change: applyDecision(value, new CredentialRemover().visitValue(value)) };
}

/** Reads `value` as a single tool or as a list, according to `content`. Returns the reader with its results. */
export function readTools(value: Value, content: ToolContent): ToolReader {
  const reader = new ToolReader();
  if (content === 'tool') reader.readEntry(value);
  else if (content === 'object') reader.readStandalone(value);
  else reader.readList(value);
  return reader;
}

/**
 * Reads, validates and strips the tools in `value`. Returns UNRELATED if it is not certain to contain tools and none
 * are recognized.
 */
function processTools(value: Value, content: ToolContent, confidence: Confidence, policy: ToolPolicy): ToolResult {
  const isConvention = content === 'definitions';
  const reader = readTools(value, content);
  const { tools } = reader;
  if (confidence !== 'certain' && !containsTools(reader, confidence)) return UNRELATED;

  const isTooLarge = reader.isTooLarge || getSize(value) > MAX_BYTES;
  const fatalRule = isTooLarge ? 'too_large' : isConvention ? findFatalViolation(value, tools) : undefined;
  // A Python repr is not JSON, but can be read completely.
  const isReadable = fatalRule === undefined || fatalRule === 'invalid_json';
  const isComplete = isReadable && value.isComplete && !reader.isIncomplete && value.unwrap(1).isComplete;
  let violations: ToolViolation[] | undefined;
  if (fatalRule) violations = [{ rule: fatalRule, tool: '', pointer: '' }];
  else if (isConvention)
    violations = validateList(value.unwrap(1), tools, policy.schema).concat(validateInputSchemas(tools, true));
  else if (!isComplete && isTruncated(value)) violations = [TRUNCATED];
  else if (isComplete && reader.unstructuredTexts[0] !== value) violations = validateInputSchemas(tools, false);
  if (!isConvention && isComplete && policy.strictValidation)
    violations = violations?.concat(validateStrictly(value.unwrap(1), tools, policy.schema));

  // Of a value that exceeds the limits, only names and flags are preserved.
  const selection = selectFields(tools.length, fatalRule !== 'too_large' && fatalRule !== 'too_deep');
  const needsIdentities = reader.hasOutput && isComplete && policy.annotatesHash;
  return {
    change: reader.hasOutput ? stripTools({ value, reader, policy, selection, asFlatList: isConvention }) : REMOVE,
    validation: violations && { toolCount: countTools(tools), violations },
    identities: needsIdentities ? computeIdentities(tools, confidence === 'certain') : undefined,
  };
}

/** Whether the input ends inside `value`, as opposed to a syntax error or a continuation as unstructured text. */
function isTruncated(value: Value): boolean {
  const data = value.unwrap();
  const last = data.isComplete && data.kind === 'list' ? data.getChildren().at(-1)?.unwrap() : data;
  if (!last || last.isComplete) return false;
  return last.readEnd === last.bytes.length || checkSyntax(last.getSource()).error === 'truncated';
}

/** Returns the violated rule that prevents further validation of the convention's attribute, if any. */
function findFatalViolation(value: Value, tools: Tool[]): Rule | undefined {
  if (value.isStructured && value.kind !== 'text') return exceedsDepth(value, MAX_DEPTH) ? 'too_deep' : undefined;
  const { error, depth } = checkSyntax(replaceCheckedFields(value, tools));
  return depth > MAX_DEPTH ? 'too_deep' : error === 'truncated' ? 'truncated' : error && 'invalid_json';
}

/**
 * Returns the text of `value` with `0` in place of each field that the reader has already checked as JSON. Schemas are
 * most of a list, so this avoids most of a second scan.
 */
function replaceCheckedFields(value: Value, tools: Tool[]): Buffer {
  const text = value.kind === 'text' ? value.getChild(0)?.bytes : undefined;
  if (!text) return value.getText();
  const edits = new Edits();
  for (const { layers } of tools) {
    for (const field of layers[0]?.members.values() ?? []) {
      const isChecked =
        field instanceof TextValue && field.bytes === text && (field.jsonDepth ?? Infinity) < MAX_DEPTH / 2;
      if (isChecked) edits.replace(field.start, field.end, PLACEHOLDER);
    }
  }
  return edits.apply(text);
}

/** Whether `value` nests more than `levels` deep. Each level takes at least four bytes, so small values are skipped. */
function exceedsDepth(value: Value, levels: number): boolean {
  if (!value.isContainer || getSize(value) < levels * 4) return false;
  for (let child = value.next(); child && levels > 0; child = value.next(child))
    if (exceedsDepth(child, levels - 1)) return true;
  return levels === 0;
}

/** Validates a standalone parameter schema, and removes it unless `policy` preserves parameters and it fits. */
function processSchema(value: Value, isCertain: boolean, policy: ToolPolicy): ToolResult {
  if (!isCertain && !containsSchema(value)) return UNRELATED;
  const schema = value.unwrap(1);
  if (getSize(value) > MAX_BYTES) return { change: REMOVE_AT_LIMIT };
  if (schema === value && !value.isContainer) return { change: REMOVE };
  if (!schema.isComplete)
    return { change: REMOVE, validation: isTruncated(value) ? { toolCount: 1, violations: [TRUNCATED] } : undefined };

  // Some libraries store the complete tool here, and preserving its parameters must not preserve its description.
  const roles = [...unwrapSchema(schema).getMembers().keys()].map((key) => getRole(key));
  const isToolDefinition = isCertain
    ? roles.includes('wrapper') || roles.includes('name')
    : schema.kind === 'map' && !isSchema(unwrapSchema(schema));
  if (isToolDefinition) {
    const { change, validation } = processTools(value, 'tool', 'certain', policy);
    return { change: policy.keepsParameters ? change : REMOVE, validation };
  }
  // A map from parameter names to schemas, or a validation library's object, is not intended as a JSON Schema.
  const expectsJsonSchema = schema.getMembers().has('properties') || (isCertain && !isLibrarySchema(schema));
  const pointer = expectsJsonSchema ? findSchemaError(schema, true) : undefined;
  const violations: ToolViolation[] =
    pointer === undefined ? [] : [{ rule: 'invalid_input_schema', tool: '', pointer }];
  const validation = { toolCount: 1, violations };
  if (!policy.keepsParameters || getContents(value).length > policy.maxBytes) return { change: REMOVE, validation };
  return { change: applyDecision(value, sanitizeSchema(value)), validation };
}
