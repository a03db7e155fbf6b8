// Determines which redaction rules can apply to a value, and runs them in policy order.
import { isCredentialName } from '../conventions/credential-keys.js';
import { type KeyKind, classifyKey } from '../conventions/key-kinds.js';
import type { KeyRole, RedactRule } from '../policy/redact-rule.js';
import { type Change, applyChange, type Decision, KEEP, replaceSource } from '../value/decision.js';
import type { YieldBudget, Steps } from '../value/limits.js';
import { PathState } from '../value/path.js';
import type { RedactionContext } from '../value/record-context.js';
import type { Value } from '../value/value.js';
import { Walk } from '../value/walk.js';
import { RuleAction } from './action.js';
import type { Hasher } from './hasher.js';
import { findQueryRanges, mergeRanges, replaceRanges } from './presets/text-ranges.js';
import { RuleHandler } from './rule-handler.js';

type Selects = RedactRule['selectsBody'];
type TextKind = KeyKind | 'span_name';

/** A rule bound to one key or field. Bindings are computed once, so rules for other keys have no cost per value. */
interface RuleBinding {
  rule: RedactRule;
  path: PathState<KeyRole>;
  /** When the rule selects the value regardless of its key. */
  selects: Selects;
  /** If false, the rule can select only descendants of the value. */
  maySelectRoot: boolean;
  /** For `free_text`: the kind of the key, or `span_name`, in which only repeated content is redacted. */
  freeTextKind: TextKind | undefined;
  action: RuleAction;
  seriesAction: RuleAction;
}

export type RuleSelection = readonly RuleBinding[];

export interface RedactOptions {
  /** The value is a tool list that has been stripped. */
  isToolList?: boolean;
  /** Called for each rule that changes the value, or that would change it in report mode. */
  onHit?(rule: RedactRule, before: Value, change: Change): void;
}

/** Whether a key that matches a glob with `role` can be selected for redaction. */
const isSelectingRole = (role: KeyRole): boolean => role !== 'excepted' && role !== 'number';

/** Whether the binding's result depends only on the value's key and bytes, and not on its record or resource. */
export const isRecordIndependent = ({ rule, path }: RuleBinding): boolean =>
  !rule.hasMatch && !path.labels.includes('event_content') && !path.descendantLabels.includes('event_content');

export class Redactor {
  readonly bodyRules: RuleSelection;
  readonly statusRules: RuleSelection;
  /** The rules for span and event names. */
  readonly nameRules: RuleSelection;
  private readonly rules: Pick<RuleBinding, 'rule' | 'path' | 'action' | 'seriesAction'>[];

  constructor(rules: RedactRule[], hasher: Hasher) {
    this.rules = rules.map((rule) => ({
      rule,
      path: PathState.createRoot(rule.globs),
      action: new RuleAction(rule, hasher, false),
      seriesAction: new RuleAction(rule, hasher, true),
    }));
    const bodyRules = this.select(undefined, ({ selectsBody }) => selectsBody, 'other');
    this.bodyRules = bodyRules.filter(({ rule }) => !rule.excludesField('(body)'));
    this.statusRules = this.selectForField('(status)', ({ selectsAll }) => selectsAll, 'content');
    this.nameRules = this.selectForField('(name)', ({ selectsNames }) => selectsNames, 'span_name');
  }

  /**
   * Returns the rules for another OTLP string field, which only detectors and patterns change. `fieldName` is the
   * field's name in `except_keys`.
   */
  selectForTextField(fieldName: string, identifiesSeries: boolean): RuleSelection {
    const selection = this.selectForField(fieldName, ({ selectsAll, findsText }) => selectsAll && findsText);
    return identifiesSeries ? selection.map((binding) => ({ ...binding, action: binding.seriesAction })) : selection;
  }

  /** Returns the rules that can apply to the attribute named `key` or to its descendants. */
  selectForKey(key: string): RuleSelection {
    return this.select(key, ({ selectsAll }) => (selectsAll ? 'always' : 'never'), classifyKey(key));
  }

  /** Returns every rule, bound so that it selects a value whatever its key. */
  selectAll(): RuleSelection {
    return this.select(undefined, () => 'always');
  }

  /** Applies the rules in `selection` to `value` in order. Returns the result, or undefined if a rule removes it. */
  *redact(
    value: Value,
    selection: RuleSelection,
    context: RedactionContext,
    budget: YieldBudget,
    options: RedactOptions = {},
  ): Steps<Value | undefined> {
    for (const binding of selection) {
      const { rule } = binding;
      if (!context.matchesRule(rule)) continue;
      if (binding.freeTextKind && options.isToolList && !binding.path.labels.includes('listed')) continue;
      const decision = evaluateRule(value, binding, context);
      const change = decision.action === 'keep' ? decision : yield* new Walk(budget).run(value, decision);
      if (change.action === 'keep') continue;
      options.onHit?.(rule, value, change);
      const result = rule.mode === 'enforce' ? applyChange(value, change) : value;
      if (!result) return undefined;
      value = result;
    }
    return value;
  }

  /** Binds the rules that can select a field without a key, unless their `except_keys` lists `field`. */
  private selectForField(field: string, isSelected: (rule: RedactRule) => boolean, kind?: TextKind): RuleSelection {
    return this.select(undefined, (rule) => (isSelected(rule) ? 'always' : 'never'), kind)
      .filter(({ rule, maySelectRoot }) => maySelectRoot && !rule.excludesField(field))
      .map((binding) => ({ ...binding, path: PathState.createRoot([]) }));
  }

  /** Binds each rule to `key`, and omits the rules that can select neither the value nor one of its descendants. */
  private select(key: string | undefined, getSelects: (rule: RedactRule) => Selects, kind?: TextKind): RuleSelection {
    return this.rules.flatMap((base) => {
      const { preset } = base.rule;
      const path = base.path.getChild(key);
      const selects = getSelects(base.rule);
      const freeTextKind = preset === 'free_text' ? kind : undefined;
      const maySelectRoot =
        selects !== 'never' ||
        freeTextKind !== undefined ||
        path.labels.some(isSelectingRole) ||
        (preset === 'credentials' && isCredentialName(key ?? ''));
      const isApplicable =
        !path.labels.includes('excepted') &&
        (maySelectRoot || preset === 'credentials' || path.descendantLabels.some(isSelectingRole));
      return isApplicable ? { ...base, path, selects, maySelectRoot, freeTextKind } : [];
    });
  }
}

/** Returns the decision of one bound rule for `value`, which is an attribute value, a body or a text field. */
function evaluateRule(value: Value, binding: RuleBinding, context: RedactionContext): Decision {
  const { rule, path, selects, freeTextKind } = binding;
  const action = context.identifiesSeries ? binding.seriesAction : binding.action;
  const handler = new RuleHandler(rule, action, context);
  const isSelected = selects === 'always' || (selects === 'genai_event' && context.isGenAiEvent());
  if (isSelected || !freeTextKind) return handler.evaluate(value, path, isSelected);
  if (freeTextKind !== 'span_name') return handler.evaluateFreeText(value, path, freeTextKind);
  return rule.findsText ? KEEP : redactName(value, action, context);
}

/** Redacts the parts of a span or event name that repeat removed content, and the query values of URLs in the name. */
function redactName(value: Value, { replaceText }: RuleAction, context: RedactionContext): Change {
  const name = value.getText().toString();
  const ranges = mergeRanges([...context.findRepeatedContent(name), ...findQueryRanges(name)]);
  const redacted = replaceRanges(name, ranges, replaceText);
  return redacted === name ? KEEP : replaceSource(value, value.encodeText(Buffer.from(redacted)));
}
