// How the policy applies to a `toolsieve.tools` log record, from this sidecar's catalog or from an upstream one.
import { COMPLETE_TOOL_POLICY } from '../../policy/tool-policy.js';
import type { RuleSelection } from '../../redact/redactor.js';
import { isNameLike } from '../../tools/fields.js';
import { processToolValue } from '../../tools/process.js';
import { applyChange } from '../../value/decision.js';
import type { Value } from '../../value/value.js';
import { CATALOG_EVENT, CHANGED_KEY, DEFINITIONS_KEY, EVENT_KEY } from '../annotations.js';
import type { MessageContext } from '../context/message-context.js';

export const isCatalogRecord = (context: MessageContext): boolean =>
  context.layout.name === 'LogRecord' &&
  (context.findLastField(context.layout.eventName)?.readText() || context.attributes.get(EVENT_KEY)) === CATALOG_EVENT;

/**
 * Returns the rules that have a detector or pattern. `drop` becomes `mask`, because otherwise one match would remove
 * the entire tool set.
 */
export const selectTextRules = (selection: RuleSelection): RuleSelection =>
  selection
    .filter(({ rule }) => rule.findsText)
    .map((entry) => (entry.rule.action === 'drop' ? { ...entry, rule: { ...entry.rule, action: 'mask' } } : entry));

/**
 * Returns whether `value` is one of the attributes that the catalog writes. The full policy applies to every other
 * value, so that the event name exempts nothing else.
 */
export function isCatalogAttribute(value: Value): boolean {
  const { key, kind } = value;
  if (key === EVENT_KEY) return value.getString() === CATALOG_EVENT;
  if (key === CHANGED_KEY)
    return kind === 'list' && value.getChildren().every((name) => isNameLike(name.getString() ?? ''));
  return key === DEFINITIONS_KEY;
}

/** Strips only the credentials from the definitions of a catalog record. */
export const stripCatalogDefinitions = (value: Value): Value | undefined =>
  applyChange(value, processToolValue(value, 'definitions', 'certain', COMPLETE_TOOL_POLICY).change);
