import type { RedactRule } from '../policy/redact-rule.js';
import type { ToolPolicy } from '../policy/tool-policy.js';
import type { Attributes } from './attributes.js';

/** The subset of RecordContext that redaction reads. Text outside any record, such as a metric label, has only this. */
export interface RedactionContext {
  /** True for a data point and for a metric's resource and scope. Their values are hashed, not masked or removed. */
  readonly identifiesSeries: boolean;
  readonly isDataPoint: boolean;
  isGenAiEvent(): boolean;
  /** Whether the record meets the `match` condition of `rule`. */
  matchesRule(rule: RedactRule): boolean;
  /** Returns the ranges of `name` that repeat content which was removed from the record. */
  findRepeatedContent(name: string): { start: number; end: number }[];
}

/**
 * The context of the record that contains a value: a span, event, link, log record, data point, scope or resource. Each
 * property describes the record as received, and is computed on first use.
 */
export interface RecordContext extends RedactionContext {
  readonly attributes: Attributes;
  readonly resource: Attributes;
  readonly scopeName: string;
  /** The tool settings that apply under `resource`. */
  readonly toolPolicy: ToolPolicy;
  /** Whether the span or log record has an error status or severity, or an exception. */
  hasFailed(): boolean;
  /** Whether a key of the record, or of its span, is specific to GenAI. */
  hasGenAiKey(): boolean;
  /** Whether the attribute `key` and its siblings together define a tool. */
  isInSiblingTool(key: string): boolean;
}
