// Processes a value that is known or suspected to contain tools, through the result cache.
import { type Confidence, type ToolContent, TOOL_CONTENTS, type Target } from '../../conventions/tool-attributes.js';
import { ORIGINAL_TYPE_KEY } from '../../conventions/tool-names.js';
import { OPEN_ARRAY, OPEN_OBJECT } from '../../json/chars.js';
import type { ToolPolicy } from '../../policy/tool-policy.js';
import { type Change, applyChange, KEEP, REMOVE } from '../../value/decision.js';
import type { RecordContext } from '../../value/record-context.js';
import { TextValue } from '../../value/text-value.js';
import type { Value } from '../../value/value.js';
import { applyDecision } from '../../value/walk.js';
import { stripDescription, stripOtherField } from '../allow-list.js';
import type { ToolResultCache } from '../cache.js';
import { isCredentialField } from '../credentials.js';
import { isOriginalType } from '../fields.js';
import { processByEntry } from '../process-by-entry.js';
import { processToolValue, UNRELATED, type ToolResult } from '../process.js';
import { isInsideCall, hasGenAiContext } from './context.js';

/** A value that contains tool content, with the result of processing it. */
export interface ToolMatch {
  result: ToolResult;
  target: Target;
  value: Value;
}

/** The confidence and the form are part of the cache key, along with the bytes, the policy and the content kind. */
const CONFIDENCE_LEVELS: Confidence[] = ['certain', 'in_genai', 'unknown', 'unlikely'];
const FORMS = { structured: 0, closedText: 1, openText: 2 };

const EMPTY_LIST = Buffer.from('[]');

/** For a standalone field, returns the tool's name from the sibling attribute or member under `nameKey`. */
export function getSiblingName({ parent }: Value, target: Target, record: RecordContext): string | undefined {
  const { content, nameKey } = target;
  if (nameKey === undefined || content === 'list' || content === 'tool') return undefined;
  return parent ? parent.getMembers().get(nameKey)?.getString() : record.attributes.get(nameKey);
}

/** Validates and strips `value` as `target`. Returns the change with its match, or undefined for unrelated data. */
export function processTarget(
  value: Value,
  target: Target,
  record: RecordContext,
  cache: ToolResultCache,
): (Change & { match: ToolMatch }) | undefined {
  const result = computeResult(value, target, record, cache);
  if (result === UNRELATED) return undefined;
  const match = { result, target, value };
  const { change } = result;
  const { limit } = change;
  if (change.action === 'replace') return { action: 'replace', source: change.source, match, limit };
  // A nested list is emptied instead of removed, so that the enclosing request remains well-formed.
  if (change.action === 'remove' && value.parent && (target.content === 'list' || target.content === 'servers'))
    return { action: 'replace', source: value.encodeJson(EMPTY_LIST), match, limit };
  return { action: change.action, match, limit };
}

/** Strips a single field directly, and processes any other content through `cache`. */
function computeResult(value: Value, target: Target, record: RecordContext, cache: ToolResultCache): ToolResult {
  const { content, isCertain, field } = target;
  const isInSiblingTool = (): boolean => !value.parent && record.isInSiblingTool(value.key!);
  if (content === 'parameters' && !isCertain && !value.isContainer && !value.startsWithData()) return UNRELATED;
  if (target.needsSiblings && !isInSiblingTool()) return UNRELATED;
  const policy = record.toolPolicy.forTool?.(getSiblingName(value, target, record)) ?? record.toolPolicy;
  if (content === 'description' || content === 'parameter_part') {
    if (!isCertain && !hasGenAiContext(value, record) && !isInSiblingTool()) return UNRELATED;
    const change = content === 'description' ? stripDescription(value, policy) : policy.keepsParameters ? KEEP : REMOVE;
    return { change: (applyChange(value, change)?.getText().length ?? 0) > policy.maxBytes ? REMOVE : change };
  }
  if (content === 'other_field') {
    if (field === ORIGINAL_TYPE_KEY) {
      const type = getSiblingName(value, { ...target, nameKey: target.nameKey!.replace(/name$/, 'type') }, record);
      if (isOriginalType(type, field, value)) return { change: KEEP };
    }
    const [first, ...deeper] = field!.split('.') as [string, ...string[]];
    const isSecret = deeper.some((key) => isCredentialField(key, value) || key === 'description');
    return { change: isSecret ? REMOVE : applyDecision(value, stripOtherField(value, first, policy)) };
  }
  if (!isCertain && !value.isContainer && value.kind !== 'text') return UNRELATED;
  return getCachedResult(value, content, getConfidence(value, target, record), policy, cache);
}

/** Returns how likely `value` is to contain tool definitions, judging by its target, key and context. */
function getConfidence(value: Value, { content, isCertain }: Target, record: RecordContext): Confidence {
  if (isCertain || content === 'parameters') return isCertain ? 'certain' : 'unknown';
  if (isInsideCall(value)) return 'unlikely';
  if (hasGenAiContext(value, record)) return 'in_genai';
  return /functions$/i.test(value.findNearestKeyed().key?.slice(-9) ?? '') ? 'unlikely' : 'unknown';
}

/**
 * Returns the result for `value` from `cache`, computing it on a miss. Truncated text bypasses the cache. A cache hit
 * on bracketed text also sets the length of `value`.
 */
function getCachedResult(
  value: Value,
  content: ToolContent,
  confidence: Confidence,
  policy: ToolPolicy,
  cache: ToolResultCache,
): ToolResult {
  // `variant` encodes all inputs but the bytes: two bits each for the form and `confidence`, and four for `content`.
  const variant =
    (policy.id * 256 + TOOL_CONTENTS.indexOf(content) * 16 + CONFIDENCE_LEVELS.indexOf(confidence) * 4) >>> 0;
  let form = FORMS.structured;
  if (value instanceof TextValue) {
    const first = value.bytes[value.start];
    const isBracketed = content !== 'object' && (first === OPEN_ARRAY || first === OPEN_OBJECT);
    const cached = isBracketed ? cache.findAtOffset(value.bytes, value.start, variant + FORMS.closedText) : undefined;
    if (cached) {
      value.setLength(cached.length);
      return cached.result;
    }
    // A truncated value seldom recurs, and its bytes may be the entire remainder of a long text.
    if (!value.isComplete) return processToolValue(value, content, confidence, policy);
    form = isBracketed ? FORMS.closedText : FORMS.openText;
    if (form === FORMS.closedText) cache.recordLength(value.getSource(), variant + form);
  }
  return cache.getOrCompute(value.getSource(), variant + form, () => {
    const composed = content === 'definitions' ? processByEntry(value, policy, cache.entries) : undefined;
    return composed ?? processToolValue(value, content, confidence, policy);
  });
}
