// The counts that processing produces. `serve`, `check` and `apply` each merge them into their own totals.
import type { Mode } from '../policy/document.js';
import type { Rule } from '../tools/validate/rules.js';
import type { Limit } from '../value/limits.js';

/** An example of a violation, for logs, the status page and `check`. */
export interface ViolationExample {
  rule: Rule;
  attribute: string;
  /** The tool's name. Empty if the violation applies to the entire value, or the tool has no name. */
  tool: string;
  /** The number of tools in the value that violate `rule`. `check` lists each tool separately, so there it is 1. */
  toolCount: number;
  /** The names of the first few tools after `tool`. */
  otherTools: string[];
  /** Whether the policy has redacted `tool` or one of `otherTools`. */
  hidesName: boolean;
  pointer: string;
  /** In hex. Empty if the record has none. */
  traceId: string;
}

export interface RedactionCount {
  values: number;
  /** The number of bytes by which the values shrank. */
  bytes: number;
}

export interface RuleStats extends RedactionCount {
  name: string;
  mode: Mode;
  /** By attribute key, with `N` for each index. `label` is that key after redaction. */
  keys: Map<string, RedactionCount & { label: string }>;
}

/** Returns the entry of `rule.keys` under which `key`, whose redacted form is `label`, is counted. */
type KeySelector = (rule: RuleStats, key: string, label: string) => string;

const MAX_KEYS_PER_RULE = 500;

/** Returns `key`, or one shared key once the rule has MAX_KEYS_PER_RULE keys, which bounds memory. */
export const selectKeyWithinLimit = ({ keys }: RuleStats, key: string): string =>
  keys.has(key) || keys.size < MAX_KEYS_PER_RULE ? key : '(other keys)';

/** Adds `values` and `bytes` to the totals of `rule` and to its entry for `key`, which is created if absent. */
export function addRedactions(rule: RuleStats, key: string, label: string, { values, bytes }: RedactionCount): void {
  if (!rule.keys.has(key)) rule.keys.set(key, { label, values: 0, bytes: 0 });
  for (const count of [rule, rule.keys.get(key)!]) {
    count.values += values;
    count.bytes += bytes;
  }
}

/** Returns the entries of `rule.keys` in descending order of removed bytes. */
export const sortKeys = ({ keys }: RuleStats): [string, RedactionCount][] =>
  [...keys].sort(([, a], [, b]) => b.bytes - a.bytes || b.values - a.values);

/** Why a value could not be processed: an exception, or a limit. */
export type UnprocessedReason = 'error' | Limit;

export const UNPROCESSED_DETAILS: Record<UnprocessedReason, string> = {
  error: 'An exception was thrown, so an enforcing policy removed the value. This is a bug: please report it.',
  depth_limit: 'The value is nested or escaped too deeply, so the part beyond the limit was masked.',
  size_limit: 'The value is too large to inspect, so it was masked or removed.',
  work_limit: 'Inspecting the value took too much work, so the rest of it was masked.',
};

interface UnprocessedValues {
  count: number;
  /** The key of the first value, after redaction. */
  attribute: string;
  /** For `error`: the first exception's type and stack frames. Its message is omitted, since it may quote the value. */
  stack: string | undefined;
}

export class Stats {
  /** The number of validated attribute values, by outcome. */
  readonly definitions = { valid: 0, invalid: 0, ignored: 0 };
  /** The number of tools in those values. */
  tools = 0;
  /** The number of values that violate each rule. */
  readonly violations = new Map<Rule, number>();
  readonly strippedBytes: Record<Mode, number> = { enforce: 0, report: 0 };
  /** One entry for each redaction rule and mode, since a reload can change a rule's mode. */
  readonly redactions = new Map<string, RuleStats>();
  readonly unprocessed = new Map<UnprocessedReason, UnprocessedValues>();

  /** Returns the mutable stats for the rule's `name` and `mode`, creating them if absent. */
  getRuleStats({ name, mode }: { name: string; mode: Mode }): RuleStats {
    const id = mode === 'enforce' ? name : `${name}\n${mode}`;
    if (!this.redactions.has(id)) this.redactions.set(id, { name, mode, values: 0, bytes: 0, keys: new Map() });
    return this.redactions.get(id)!;
  }

  /** Adds `values.count` to the count for `reason`, keeping the other details of the first occurrence. */
  addUnprocessed(reason: UnprocessedReason, values: UnprocessedValues): void {
    const first = this.unprocessed.get(reason);
    this.unprocessed.set(reason, { ...(first ?? values), count: values.count + (first?.count ?? 0) });
  }

  merge(other: Stats): void {
    this.mergeTools(other);
    this.mergeRedactions(other, selectKeyWithinLimit);
  }

  /** Adds the counts of validation and stripping from `other`. */
  mergeTools(other: Stats): void {
    for (const outcome of ['valid', 'invalid', 'ignored'] as const)
      this.definitions[outcome] += other.definitions[outcome];
    for (const mode of ['enforce', 'report'] as const) this.strippedBytes[mode] += other.strippedBytes[mode];
    for (const [rule, count] of other.violations) this.violations.set(rule, count + (this.violations.get(rule) ?? 0));
    this.tools += other.tools;
  }

  /** Adds the counts of redacted and unprocessed values from `other`. */
  mergeRedactions(other: Stats, selectKey: KeySelector): void {
    for (const added of other.redactions.values()) {
      const rule = this.getRuleStats(added);
      for (const [key, count] of added.keys) addRedactions(rule, selectKey(rule, key, count.label), count.label, count);
    }
    for (const [reason, values] of other.unprocessed) this.addUnprocessed(reason, values);
  }
}

/** The stats of one service and instrumentation scope in one batch. All text in it is redacted. */
export class SourceStats extends Stats {
  /** The size in bytes of each validated value. */
  readonly definitionSizes: number[] = [];
  /** A violation that repeats within the batch is listed once. */
  readonly examples: ViolationExample[] = [];

  constructor(
    readonly service: string,
    readonly library: string,
  ) {
    super();
  }

  /** Replaces each count with that of `other`, another pass over the same batch, if `other` removed more. */
  mergeMaximum(other: SourceStats): void {
    if (other.strippedBytes.enforce > this.strippedBytes.enforce)
      Object.assign(this.strippedBytes, other.strippedBytes);
    for (const [id, rule] of other.redactions)
      if (rule.values > (this.redactions.get(id)?.values ?? 0)) this.redactions.set(id, rule);
    for (const [reason, values] of other.unprocessed)
      if (values.count > (this.unprocessed.get(reason)?.count ?? 0)) this.unprocessed.set(reason, values);
  }
}
