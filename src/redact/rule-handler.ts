// The walk handler that finds the parts of a value that one rule selects.
import { type KeyKind, classifyKey, isContentKind } from '../conventions/key-kinds.js';
import { skipBom, isOpener, QUOTE } from '../json/chars.js';
import { END, JsonScanner } from '../json/scanner.js';
import type { KeyRole, RedactRule } from '../policy/redact-rule.js';
import { type Decision, isDescent, type Handler, KEEP, replaceSource, replaceWithString } from '../value/decision.js';
import { hasCredentialName } from '../value/named-credential.js';
import type { PathState } from '../value/path.js';
import type { RedactionContext } from '../value/record-context.js';
import type { Value } from '../value/value.js';
import type { RuleAction } from './action.js';
import { classifyKeyLine, startsUnterminatedKey } from './detectors/secrets/private-key.js';
import { isBytes, isEnumerated, isLabel, classifyText } from './presets/free-text.js';
import { isGenAiContent, mayContainCredential } from './presets/keys.js';
import { findUrlRanges, replaceRanges } from './presets/text-ranges.js';

/**
 * Whether the entire text of `value` is JSON: one value, or one per line. Other text is searched unparsed, because
 * parsing it could split a match.
 */
function isJsonText(value: Value): boolean {
  if (!value.startsWithData()) return false;
  const text = value.getText();
  const scanner = new JsonScanner(text, skipBom(text));
  for (let first; (first = scanner.peek()) !== END;)
    if (!((isOpener(first) || first === QUOTE) && scanner.scanValue())) return false;
  return true;
}

/** Holds the state of one rule while it is applied to one attribute, body or name. */
export class RuleHandler {
  /** The number of values that `except_keys` has preserved so far. */
  private exceptedCount = 0;
  private hasFreeText = false;
  /** The previously visited value, which may be the name of the next one, as in `["Authorization", "…"]`. */
  private previous: Value | undefined;
  /** True if the previous string started or continued a private key and did not end it. */
  private inPrivateKey = false;

  constructor(
    private readonly rule: RedactRule,
    private readonly action: RuleAction,
    private readonly record: RedactionContext,
  ) {}

  /**
   * Returns the rule's decision for `value`. `isSelected` means that the rule selects `value` regardless of its key,
   * and `inSelection` that the rule has selected an ancestor.
   */
  evaluate(value: Value, path: PathState<KeyRole>, isSelected: boolean, inSelection = false): Decision {
    if (path.labels.includes('excepted')) {
      this.exceptedCount++;
      return KEEP;
    }
    if (!isSelected && !this.isSelectedByKey(value, path.labels))
      return this.maySelectBelow(value, path) ? this.enter(path, false) : KEEP;
    if (!this.rule.findsText) return this.applyWithExceptions(value, path);
    const decision = value.isContainer || isJsonText(value) ? this.enter(path, true) : this.search(value);
    return this.rule.action === 'drop' && !inSelection ? this.action.dropIfChanged(value, decision) : decision;
  }

  /** Returns the decision of a `free_text` rule, which selects the entire `value` if any part of it is free text. */
  evaluateFreeText(value: Value, path: PathState<KeyRole>, key: KeyKind): Decision {
    if (this.rule.findsText) {
      const isSelected = value.isContainer || value.startsWithData() || classifyText(value, key) !== 'unchanged';
      return this.evaluate(value, path, isSelected);
    }
    // Dashboards and alerts select series by such labels.
    if (this.record.isDataPoint && isEnumerated(value, key)) return this.evaluate(value, path, false);
    const decision = this.inspectFreeText(value, path, key);
    const onExit = (): Decision => (this.hasFreeText ? this.applyWithExceptions(value, path) : KEEP);
    return isDescent(decision) && !decision.onExit ? { ...decision, onExit } : this.hasFreeText ? onExit() : decision;
  }

  /** Whether `keys` or the rule's preset selects `value`. Also records `value` as `previous` for the next call. */
  private isSelectedByKey(value: Value, roles: KeyRole[]): boolean {
    const { preset } = this.rule;
    const { previous } = this;
    this.previous = value;
    if (roles.includes('listed')) return true;
    if (preset === 'credentials') return hasCredentialName(value, previous);
    return preset === 'genai_content' && isGenAiContent(value, roles, this.record);
  }

  private maySelectBelow(value: Value, { descendantLabels }: PathState<KeyRole>): boolean {
    if (!value.isContainer && !value.startsWithData()) return false;
    if (descendantLabels.some((role) => role !== 'excepted')) return true;
    return this.rule.preset === 'credentials' && mayContainCredential(value);
  }

  /** Applies the action to `value`. If `except_keys` matches a descendant, applies it to the other descendants only. */
  private applyWithExceptions(value: Value, path: PathState<KeyRole>): Decision {
    if (this.rule.textOnly && (value.kind === 'number' || value.kind === 'boolean')) return KEEP;
    if (!path.descendantLabels.includes('excepted') || !(value.isContainer || isJsonText(value)))
      return this.action.applyToValue(value);
    const previousCount = this.exceptedCount;
    const onExit = (): Decision => (this.exceptedCount > previousCount ? KEEP : this.action.applyToValue(value));
    return { ...this.enter(path, true), onExit };
  }

  /** Returns a decision that evaluates each child, and also searches the keys of a selected value for matches. */
  private enter(path: PathState<KeyRole>, inSelection: boolean): Decision & { action: 'enter' } {
    const handler: Handler = {
      visit: (child) => this.evaluate(child, path.getChild(child.key), inSelection, inSelection),
      visitKey: inSelection && this.rule.findsText ? this.action.visitKey : undefined,
    };
    return { action: 'enter', handler };
  }

  /**
   * Searches the scalar `value`. A private key may be a list of lines, so an unterminated key continues in the next
   * string.
   */
  private search(value: Value): Decision {
    if (this.inPrivateKey && value.kind === 'text') {
      const linePosition = classifyKeyLine(value.getText());
      this.inPrivateKey = linePosition === 'inside';
      if (linePosition) return replaceWithString(value, this.action.getReplacement(value.getText(), 'private_key'));
    }
    const decision = this.action.applyToMatches(value);
    if (decision !== KEEP && value.parent && this.rule.detect.includes('private_key'))
      this.inPrivateKey ||= startsUnterminatedKey(value.getText());
    return decision;
  }

  /** Sets `hasFreeText` if `value` contains free text, and redacts the URLs that it visits until then. */
  private inspectFreeText(value: Value, path: PathState<KeyRole>, outerKey: KeyKind): Decision {
    if (this.hasFreeText) return KEEP;
    if (path.labels.length > 0) return this.evaluate(value, path, false);
    const isMember = value.parent !== undefined && value.key !== undefined;
    const ownKey = isMember && !isContentKind(outerKey) ? classifyKey(value.key) : outerKey;
    // In a list of agents or tools, a `name` member is the name of the agent or tool.
    const key = isMember && ownKey === 'name' ? 'own_name' : ownKey;
    const textClass = value.isContainer ? 'unchanged' : classifyText(value, key);
    const isData =
      value.isContainer ||
      (value.startsWithData() &&
        !isBytes(value) &&
        (isJsonText(value) || textClass === 'unchanged' || (value.isAllData() && value.getChild(0)!.isComplete)));
    this.hasFreeText = (isMember && !isLabel(value.key)) || (textClass === 'free' && !isData);
    if (this.hasFreeText) return KEEP;
    if (isData) {
      const visit = (child: Value): Decision => this.inspectFreeText(child, path.getChild(child.key), key);
      return { action: 'enter', handler: { visit } };
    }
    if (textClass !== 'url') return KEEP;
    const text = value.getText().toString();
    const url = replaceRanges(text, findUrlRanges(text, key === 'query'), this.action.replaceText);
    return url === text ? KEEP : replaceSource(value, value.encodeText(Buffer.from(url)));
  }
}
