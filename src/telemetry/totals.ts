// Cumulative totals since startup, for each service and for each of its libraries.
import { type RuleStats, sortKeys, Stats, type ViolationExample } from '../processor/stats.js';
import type { Rule } from '../tools/validate/rules.js';

const RECENT_PER_SOURCE = 5;
const KEYS_PER_RULE = 16;

/** A violation that may have repeated, with its latest trace. */
export interface RecentViolation extends ViolationExample {
  /** The actual service and library names, even if the totals are counted under `OVERFLOW`. */
  service: string;
  library: string;
  seenAt: number;
}

/** The validation and stripping stats of one service and library. */
export class SourceTotals extends Stats {
  /** When each rule was last violated, in epoch milliseconds. */
  readonly lastViolationAt = new Map<Rule, number>();
  /** The last `RECENT_PER_SOURCE` distinct violations, oldest first. */
  readonly recent = new Map<string, RecentViolation>();

  constructor(
    readonly service: string,
    readonly library: string,
  ) {
    super();
  }

  /** Stores `violation` as the newest entry of `recent`, replacing a duplicate and evicting the oldest if it is full. */
  addRecentViolation(violation: RecentViolation): void {
    const key = `${violation.rule} ${violation.attribute} ${violation.tool} ${violation.pointer}`;
    this.recent.delete(key);
    this.recent.set(key, violation);
    if (this.recent.size > RECENT_PER_SOURCE) this.recent.delete(this.recent.keys().next().value!);
  }
}

/**
 * Returns `key`, after evicting the smallest entry of `rule.keys` if that map is full and lacks `key`. An evicted key
 * restarts at zero, so the counts are lower bounds.
 */
export function reserveKey(rule: RuleStats, key: string): string {
  if (!rule.keys.has(key) && rule.keys.size >= KEYS_PER_RULE) rule.keys.delete(sortKeys(rule).at(-1)![0]);
  return key;
}

export interface CatalogCounts {
  /** Records that were delivered or spooled. `failed` ones were neither, and `limited` ones exceeded the rate limit. */
  sent: number;
  failed: number;
  limited: number;
  toolChanges: number;
}

/** The traffic and redaction stats of one service. */
export class ServiceTotals extends Stats {
  items = 0;
  /** The received size, as uncompressed protobuf. */
  bytesIn = 0;
  /** The processed size, by exporter name. */
  readonly bytesOut = new Map<string, number>();
  /** Set once the service has sent tool definitions under a policy with a catalog. */
  catalog: CatalogCounts | undefined;

  constructor(readonly name: string) {
    super();
  }
}
