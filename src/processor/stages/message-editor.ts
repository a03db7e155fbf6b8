// Runs the values of one message through the stages: find tools, validate, strip, redact, and finally annotate.
import type { ToolContent } from '../../conventions/tool-attributes.js';
import { EMPTY_BYTES } from '../../json/edits.js';
import { MalformedError } from '../../otlp/outcome.js';
import type { Splicer } from '../../otlp/protobuf/splicer.js';
import { encodeStringValue } from '../../otlp/protobuf/values.js';
import type { RedactRule } from '../../policy/redact-rule.js';
import { hashValue } from '../../redact/action.js';
import { isRecordIndependent } from '../../redact/redactor.js';
import { findTools } from '../../tools/find/finder.js';
import { MIN_PREFILTER_BYTES } from '../../tools/find/prefilter.js';
import type { ToolMatch } from '../../tools/find/target.js';
import type { ToolKey } from '../../tools/find/tool-key.js';
import { type Change, applyChange, type Decision, KEEP } from '../../value/decision.js';
import type { Limit, YieldBudget, Steps } from '../../value/limits.js';
import type { Value } from '../../value/value.js';
import { Walk } from '../../value/walk.js';
import { WireValue } from '../../value/wire-value.js';
import { DEFINITIONS_KEY, EVENT_KEY, HASH_KEY, isAnnotationKey, VIOLATIONS_KEY } from '../annotations.js';
import type { MessageContext } from '../context/message-context.js';
import type { KeyPlan } from '../engine.js';
import { addRedactions, selectKeyWithinLimit, type UnprocessedReason } from '../stats.js';
import type { ToolSetCollector } from '../tool-sets.js';
import { Annotator } from './annotator.js';
import { isCatalogAttribute, selectTextRules, stripCatalogDefinitions } from './catalog-records.js';
import { recordRemovedAttributes } from './removed-attributes.js';
import { ViolationRecorder } from './violation-recorder.js';

const TOOL_LIST_CONTENTS: ToolContent[] = ['definitions', 'list', 'tool'];
const SHA_256 = /^[\da-f]{64}$/;

const countSavedBytes = ({ start, end }: Value, change: Change): number =>
  change.action === 'keep' ? 0 : Math.max(end - start - (change.action === 'replace' ? change.source.length : 0), 0);

/** Returns the name and stack frames of an error. Its message is omitted, because it may quote the processed value. */
function formatStack({ name, message, stack = '' }: Error): string {
  return [name, ...(stack.replace(message, '').match(/^ +at .*/gm) ?? [])].join('\n');
}

export class MessageEditor {
  /** Whether no stage changed or counted the latest value, and that result does not depend on the record. */
  isCacheable = false;
  /** The limit that the current value has exceeded, in stripping or under any rule. */
  private exceededLimit: Limit | undefined;
  private readonly removedKeys: string[] = [];
  private violationRecorder: ViolationRecorder | undefined;
  private lazyAnnotator: Annotator | undefined;

  constructor(
    private readonly context: MessageContext,
    private readonly budget: YieldBudget,
    private readonly isCatalogRecord = false,
  ) {}

  /**
   * Applies `plan` to `bytes`, which are an AnyValue, or the contents of a string field if `plan.isString`. Returns
   * `bytes` itself if the value is unchanged, and undefined if it is removed. An exception affects only this value.
   */
  *edit(bytes: Buffer, plan: KeyPlan): Steps<Buffer | undefined> {
    // Whether a value of a stored batch is preserved depends on that batch's digests.
    const { isDataPoint, engine } = this.context;
    this.isCacheable = plan.isCacheable && !isDataPoint && !this.isCatalogRecord && !engine.isForStoredBatches;
    let result: Buffer | undefined;
    try {
      if (plan.error) throw plan.error;
      // Detectors read the key as context, so that a scope's version `1.0.0.4` does not match as an IP address.
      const value = new WireValue(plan.isString ? encodeStringValue(bytes) : bytes, plan.key ?? plan.fieldName);
      const isCatalog = this.isCatalogRecord && isCatalogAttribute(value);
      const edited = yield* isCatalog ? this.redactCatalogAttribute(value, plan) : this.runStages(value, plan);
      result = edited === value ? bytes : plan.isString ? edited?.getText() : edited?.bytes;
    } catch (error) {
      result = this.recover(error as Error, bytes, plan);
    }
    this.isCacheable &&= result === bytes;
    if (!result && plan.key !== undefined) this.removedKeys.push(plan.key);
    else if (isAnnotationKey(plan.key)) this.annotator.existingKeys.add(plan.key!);
    return result ?? (plan.isString ? EMPTY_BYTES : undefined);
  }

  /** Records the removed attributes in the message, and appends the annotations. Call it after the last `edit`. */
  finish(splicer: Splicer, collector: ToolSetCollector): void {
    const { context, removedKeys, violationRecorder } = this;
    if (removedKeys.length > 0) recordRemovedAttributes(context, removedKeys, splicer);
    if (!context.layout.attributes || context.isDataPoint || !(violationRecorder || this.lazyAnnotator)) return;
    try {
      this.annotator.annotate(violationRecorder?.rules ?? [], splicer, collector);
    } catch (error) {
      this.countUnprocessed(HASH_KEY, 'error', error as Error);
    }
  }

  private get annotator(): Annotator {
    return (this.lazyAnnotator ??= new Annotator(this.context));
  }

  /** Redacts a catalog attribute: strips only credentials from definitions, and applies only detectors and patterns. */
  private *redactCatalogAttribute(value: Value, { selection }: KeyPlan): Steps<Value | undefined> {
    if (value.key === EVENT_KEY) return value;
    const { context, budget } = this;
    const stripped = value.key === DEFINITIONS_KEY ? stripCatalogDefinitions(value) : value;
    const { redactor, isForStoredBatches } = context.engine;
    // A stored record does not name the attributes that its tools came from, so the rules for every key apply.
    const rules = selectTextRules(isForStoredBatches ? redactor.selectAll() : selection);
    return stripped && (yield* redactor.redact(stripped, rules, context, budget));
  }

  /** Finds, validates and strips the tools in `value`, then redacts it. Returns undefined if `value` is removed. */
  private *runStages(value: Value, plan: KeyPlan): Steps<Value | undefined> {
    const { context } = this;
    const { policy, cache, listsAllViolations } = context.engine;
    // The hash is the only link from the record to its catalog entry, so no rule applies to it.
    if (plan.key === HASH_KEY && policy.catalog && SHA_256.test(value.getString() ?? '')) return value;
    if (plan.key === VIOLATIONS_KEY) this.annotator.readUpstreamViolations(value);
    this.exceededLimit = undefined;

    const decision = findTools(value, this.selectToolKey(value, plan), context, cache);
    const match = 'match' in decision ? decision.match : undefined;
    const isIndexedViolation = match?.result.validation?.violations.length && plan.pattern !== plan.label;
    const firstExampleIndex = isIndexedViolation && !listsAllViolations ? context.stats.examples.length : undefined;
    const stripped = decision === KEEP ? value : yield* this.validateAndStrip(value, decision, plan);
    const redacted = stripped && plan.selection.length > 0 ? yield* this.redact(stripped, plan, match) : stripped;

    if (this.exceededLimit) this.countUnprocessed(plan.label, this.exceededLimit);
    if (this.violationRecorder?.pendingNames.length)
      yield* this.violationRecorder.resolveNames(plan, redacted?.bytes, redacted !== stripped, this.budget);
    if (firstExampleIndex !== undefined) this.violationRecorder!.mergeExamples(firstExampleIndex, plan);
    return redacted;
  }

  /** Returns the settings for finding tools in `value`. They depend on the record's event name and failure status. */
  private selectToolKey(value: Value, plan: KeyPlan): ToolKey {
    const { context } = this;
    const { tools } = plan;
    // The body of a GenAI event is a prompt or a reply, not a log line.
    if (plan === context.engine.body && context.isGenAiEvent() && !/(?:exception|error)$/.test(context.genAiEventName))
      return { ...tools, searchesText: false };
    const mayQuoteRequest = tools.findsByShape && !tools.target?.isCertain && value.end >= MIN_PREFILTER_BYTES;
    if (!mayQuoteRequest || !context.hasFailed()) return tools;
    return /\.(?:message|choice)$/.test(context.genAiEventName) ? tools : plan.toolsOnFailure;
  }

  /**
   * Validates and strips the tools in `value`, and returns the stripped value. One walk serves both stages: it reports
   * each ToolMatch for validation, and returns the change that strips the tools.
   */
  private *validateAndStrip(value: Value, decision: Decision<ToolMatch>, plan: KeyPlan): Steps<Value | undefined> {
    const { toolPolicy, isDataPoint, engine } = this.context;
    const walk = new Walk<ToolMatch>(this.budget, (match) => {
      this.recordValidation(match, plan);
      this.context.stats.strippedBytes[toolPolicy.mode] += countSavedBytes(match.value, match.result.change);
      if (toolPolicy.annotatesHash) this.annotator.toolSetSelector.add(match, plan);
    });
    const change = yield* walk.run(value, decision);
    if (change.action === 'keep' || toolPolicy.mode === 'report') return value;
    this.exceededLimit = change.limit;
    // A data point's attribute is hashed, because stripping it could merge two series.
    const isHashed = isDataPoint && value.kind !== 'null';
    return applyChange(value, isHashed ? yield* walk.run(value, hashValue(value, engine.hasher)) : change);
  }

  /** Adds the validation result of `match`, if any, to the stats, and records its violations. */
  private recordValidation(match: ToolMatch, plan: KeyPlan): void {
    const { validation } = match.result;
    if (!validation) return;
    const { stats } = this.context;
    stats.tools += validation.toolCount;
    stats.definitionSizes.push(match.value.end - match.value.start);
    if (validation.violations.length === 0) stats.definitions.valid++;
    else (this.violationRecorder ??= new ViolationRecorder(this.context)).record(match, plan);
  }

  /** Applies the rules of `plan` to `value`. `match` is set if `value` consists entirely of stripped tools. */
  private *redact(value: Value, plan: KeyPlan, match: ToolMatch | undefined): Steps<Value | undefined> {
    const { context } = this;
    const { redactor, unchangedLists } = context.engine;
    const isToolList =
      !!match && TOOL_LIST_CONTENTS.includes(match.target.content) && context.toolPolicy.mode === 'enforce';
    if (isToolList && unchangedLists.get(match.result) === plan) return value;
    let hasMatched = false;
    const redacted = yield* redactor.redact(value, plan.selection, context, this.budget, {
      isToolList,
      onHit: (...args) => {
        hasMatched = true;
        this.recordRedaction(plan, ...args);
      },
    });
    if (hasMatched || context.engine.isForStoredBatches) this.isCacheable = false;
    else if (isToolList && !context.isDataPoint && plan.selection.every(isRecordIndependent))
      unchangedLists.set(match.result, plan);
    return redacted;
  }

  /** Counts the `change` that `rule` made to `value`, and records removed content for the comparison with names. */
  private recordRedaction(plan: KeyPlan, rule: RedactRule, value: Value, change: Change): void {
    const { context } = this;
    const ruleStats = context.stats.getRuleStats(rule);
    const key = selectKeyWithinLimit(ruleStats, plan.pattern);
    const label = ruleStats.keys.get(key)?.label ?? (plan.key === undefined ? key : context.origin.toLabel(key));
    addRedactions(ruleStats, key, label, { values: 1, bytes: countSavedBytes(value, change) });
    if (rule.mode === 'enforce') this.exceededLimit ??= change.limit;
    const isGenAi = rule.preset === 'genai_content';
    if (!plan.isString && (isGenAi || rule.preset === 'free_text')) context.addRemovedContent({ value, isGenAi });
  }

  /**
   * Counts `error`, and returns the replacement for `bytes`: their hash if they identify a series, otherwise undefined.
   * A policy that only reports preserves `bytes`.
   */
  private recover(error: Error, bytes: Buffer, plan: KeyPlan): Buffer | undefined {
    this.countUnprocessed(plan.label, 'error', error);
    this.isCacheable = false;
    this.violationRecorder?.pendingNames.splice(0);
    const { context } = this;
    const { policy, hasher } = context.engine;
    if (context.toolPolicy.mode === 'report' && policy.redact.every(({ mode }) => mode === 'report')) return bytes;
    if (context.identifiesSeries || plan.identifiesSeries)
      return plan.isString ? hasher.hash(bytes) : encodeStringValue(hasher.hash(bytes));
    if (plan.key === undefined) return undefined;
    // The attribute may have been content that the span's name repeats, or one of the record's tools.
    context.addRemovedContent({ value: new WireValue(bytes, plan.key), isGenAi: false });
    this.annotator.hasIncompleteTools = true;
    return undefined;
  }

  /** Counts a value under `label` as unprocessed. Rethrows `error` if it is a MalformedError, to refuse the request. */
  private countUnprocessed(label: string, reason: UnprocessedReason, error?: Error): void {
    if (error instanceof MalformedError) throw error;
    const { stats, origin } = this.context;
    stats.addUnprocessed(reason, { count: 1, attribute: origin.toLabel(label), stack: error && formatStack(error) });
  }
}
