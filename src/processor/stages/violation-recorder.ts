// The validation stage: counts the violations in a message's tools, and records examples of them.
import { BACKSLASH } from '../../json/chars.js';
import { unescapeString } from '../../json/strings.js';
import { stripUrlSecrets } from '../../tools/credentials.js';
import { getSiblingName, type ToolMatch } from '../../tools/find/target.js';
import { maskPointer, type Rule } from '../../tools/validate/rules.js';
import { MASK } from '../../value/decision.js';
import type { YieldBudget, Steps } from '../../value/limits.js';
import type { MessageContext } from '../context/message-context.js';
import type { KeyPlan } from '../engine.js';
import type { ViolationExample } from '../stats.js';

/** The limit for each source in a batch, which is enough for logs and the status page. */
const MAX_EXAMPLES = 16;
const MAX_NAMES_PER_EXAMPLE = 3;
/** JSON inside a JSON string escapes a name twice. */
const MAX_ESCAPE_LEVELS = 2;

/** Stores `names` in `example` after redaction by `toLabel`, and sets `hidesName` if any name was redacted. */
function setToolNames(example: ViolationExample, names: string[], toLabel: (name: string) => string): void {
  const labels = names.map((name) => name && toLabel(name));
  example.tool = labels[0] ?? '';
  example.otherTools = labels.slice(1);
  example.hidesName = labels.some((label, index) => (label ? !names[index]!.startsWith(label) : names[index] !== ''));
}

export class ViolationRecorder {
  /** The rules that the message violates and the policy does not ignore. */
  readonly rules = new Set<Rule>();
  /** Examples from the current value with their unredacted names, which must wait for the result of redaction. */
  readonly pendingNames: { example: ViolationExample; names: string[] }[] = [];
  /** The message's first example, by rule and key pattern. */
  private readonly firstExamples = new Map<string, ViolationExample>();

  constructor(private readonly context: MessageContext) {}

  /** Counts the violations in `match`, which has at least one. */
  record(match: ToolMatch, plan: KeyPlan): void {
    const { engine, scope, stats, resource } = this.context;
    const { violations } = match.result.validation!;
    const cachedRules = scope.violatedRules.get(violations);
    const rules =
      cachedRules ??
      [...new Set(violations.map(({ rule }) => rule))]
        .sort()
        .filter((rule) => !engine.policy.isIgnored(rule, scope.name, resource));
    if (!cachedRules) scope.violatedRules.set(violations, rules);
    stats.definitions[rules.length > 0 ? 'invalid' : 'ignored']++;
    for (const rule of rules) {
      stats.violations.set(rule, (stats.violations.get(rule) ?? 0) + 1);
      this.rules.add(rule);
    }
    if (engine.listsAllViolations || (!cachedRules && stats.examples.length < MAX_EXAMPLES))
      this.addExamples(match, rules, plan);
  }

  /**
   * Fills in the tool names of `pendingNames`, so that they reveal no more than `exported`, the exported form of the
   * value that contains them. `isRedacted` is whether a redaction rule has changed that value.
   */
  *resolveNames(plan: KeyPlan, exported: Buffer | undefined, isRedacted: boolean, budget: YieldBudget): Steps {
    const { engine, origin } = this.context;
    const variants = exported && engine.policy.redact.length > 0 ? [exported] : [];
    for (let variant = variants[0]; variant?.includes(BACKSLASH) && variants.length <= MAX_ESCAPE_LEVELS;)
      variants.push((variant = unescapeString(variant, 0, variant.length)));
    const isExported = (text: string): boolean => variants.some((variant) => variant.includes(text));
    for (const { example, names } of this.pendingNames.splice(0)) {
      setToolNames(example, names, (name) => {
        // Outside its tool list, a name with a space would be classified as free text.
        const label = origin.toLabel(name, plan.key && plan.label, { isToolList: isExported(name) });
        return !isRedacted || isExported(label) ? label : MASK.toString();
      });
      if (budget.consume((exported?.length ?? 0) >> 4)) yield;
    }
  }

  /**
   * Merges each example from `startIndex` on into the message's first example with the same rule and key pattern, so
   * that tools with one attribute each are reported as one list.
   */
  mergeExamples(startIndex: number, plan: KeyPlan): void {
    const { examples } = this.context.stats;
    for (const example of examples.splice(startIndex)) {
      const id = `${example.rule} ${plan.pattern}`;
      const first = this.firstExamples.get(id);
      if (!first) {
        this.firstExamples.set(id, example);
        examples.push(example);
        continue;
      }
      first.toolCount += example.toolCount;
      first.hidesName ||= example.hidesName;
      if (example.tool && first.otherTools.length < MAX_NAMES_PER_EXAMPLE - 1) first.otherTools.push(example.tool);
    }
  }

  /** Adds one example for each of `rules`, or one for each violation if `engine.listsAllViolations`. */
  private addExamples({ result, value, target }: ToolMatch, rules: Rule[], plan: KeyPlan): void {
    const { context } = this;
    const { engine, origin, stats, traceId } = context;
    const { violations } = result.validation!;
    const groups = engine.listsAllViolations
      ? violations.filter(({ rule }) => rules.includes(rule)).map((violation) => [violation])
      : rules
          .slice(0, MAX_EXAMPLES - stats.examples.length)
          .map((rule) => violations.filter((item) => item.rule === rule));
    const siblingName = getSiblingName(value, target, context);
    for (const group of groups) {
      const { rule, pointer } = group[0]!;
      const tools = [...new Map(group.map((item) => [item.tool || item.pointer, item.tool])).values()];
      const names = (siblingName === undefined ? tools.filter((name, index) => name || index === 0) : [siblingName])
        .slice(0, MAX_NAMES_PER_EXAMPLE)
        .map((name) => stripUrlSecrets(Buffer.from(name)).toString());
      const example: ViolationExample = {
        rule,
        attribute: origin.toLabel(plan.label),
        tool: '',
        toolCount: tools.length,
        otherTools: [],
        hidesName: false,
        pointer: engine.listsAllViolations ? pointer : maskPointer(pointer),
        traceId,
      };
      stats.examples.push(example);
      if (siblingName !== undefined && !value.parent)
        setToolNames(example, names, (name) => origin.toLabel(name, target.nameKey));
      else if (names.some(Boolean)) this.pendingNames.push({ example, names });
    }
  }
}
