import type { Limits } from '../config/settings.js';
import { type SourceStats, UNPROCESSED_DETAILS, type ViolationExample } from '../processor/stats.js';
import { RULE_FIXES } from '../tools/validate/rules.js';
import { Histogram } from './histogram.js';
import { type Log, throttleLog } from './log.js';
import { reserveKey, type CatalogCounts, type RecentViolation, ServiceTotals, SourceTotals } from './totals.js';

/** Replaces the name of a service or a library once `limits.max_series` is reached. */
export const OVERFLOW = '(overflow)';

/** Totals and recent violations of acknowledged batches, in bounded memory, for metrics and the status page. */
export class StatsAggregator {
  readonly sources = new Map<string, SourceTotals>();
  readonly services = new Map<string, ServiceTotals>();
  readonly definitionBytes = new Histogram([256, 1024, 4096, 16_384, 65_536, 262_144, 1_048_576]);
  /** Violations have their own log rate limit, so that they cannot suppress the log lines of an outage. */
  private readonly logViolation: Log['throttled'];

  constructor(
    private readonly limits: Pick<Limits, 'maxSeries' | 'maxLabelLength'>,
    private readonly log: Log,
  ) {
    this.logViolation = throttleLog((message, fields) => log.warn(message, fields));
  }

  /** Adds the `stats` of one service and library to the totals, and logs their violations and unprocessed values. */
  add(stats: SourceStats, now = Date.now()): void {
    const service = this.toLabel(stats.service);
    const library = this.toLabel(stats.library);
    const serviceTotals = this.getServiceTotals(stats.service);
    serviceTotals.mergeRedactions(stats, (rule, _, label) => reserveKey(rule, this.toLabel(label)));
    for (const [reason, { attribute, stack }] of stats.unprocessed) {
      this.log.throttled(`unprocessed ${reason} ${serviceTotals.name}`, 'Value could not be processed', {
        service,
        library,
        attribute: this.toLabel(attribute),
        reason,
        detail: UNPROCESSED_DETAILS[reason],
        stack,
      });
    }
    // Many libraries have only redaction stats, and must not exhaust `limits.max_series`.
    if (stats.definitionSizes.length + stats.strippedBytes.enforce + stats.strippedBytes.report === 0) return;
    const totals = this.getSourceTotals(serviceTotals.name, library);
    totals.mergeTools(stats);
    for (const rule of stats.violations.keys()) totals.lastViolationAt.set(rule, now);
    for (const size of stats.definitionSizes) this.definitionBytes.record(size);
    for (const example of stats.examples) {
      const violation = this.toViolation(example, service, library, now);
      totals.addRecentViolation(violation);
      const { rule, tool, toolCount, attribute, pointer, traceId } = violation;
      // The throttle key omits the tool, because a library's error repeats for each of its tools.
      this.logViolation(`${service}\n${library}\n${rule}`, 'Invalid tool definition', {
        service,
        library,
        rule,
        tool,
        tools_in_all: toolCount > 1 ? toolCount : undefined,
        attribute,
        pointer,
        trace_id: traceId,
        fix: RULE_FIXES[rule],
      });
    }
  }

  /**
   * Returns the totals of `service`, which are created on first use. Past `limits.max_series`, returns those of
   * `OVERFLOW`.
   */
  getServiceTotals(service: string): ServiceTotals {
    let name = this.toLabel(service);
    if (!this.services.has(name) && this.services.size >= this.limits.maxSeries) name = OVERFLOW;
    let totals = this.services.get(name);
    if (!totals) this.services.set(name, (totals = new ServiceTotals(name)));
    return totals;
  }

  /** Returns the mutable catalog counters of `service`, creating them if absent. */
  getCatalogCounts(service: string): CatalogCounts {
    return (this.getServiceTotals(service).catalog ??= { sent: 0, failed: 0, limited: 0, toolChanges: 0 });
  }

  /**
   * Returns the totals of `service` and `library`. Past `limits.max_series`, each service that has its own totals gets
   * one `OVERFLOW` series for all its further libraries.
   */
  private getSourceTotals(service: string, library: string): SourceTotals {
    const isFull = this.sources.size >= this.limits.maxSeries && !this.sources.has(`${service}\n${library}`);
    if (isFull || service === OVERFLOW) {
      if (!this.sources.has(`${service}\n${OVERFLOW}`))
        this.log.throttled(OVERFLOW, `Further services and libraries count as ${OVERFLOW}; see limits.max_series`);
      library = OVERFLOW;
    }
    const key = `${service}\n${library}`;
    let totals = this.sources.get(key);
    if (!totals) this.sources.set(key, (totals = new SourceTotals(service, library)));
    return totals;
  }

  /** Returns a copy of `example` with its text truncated, and with its source and time. */
  private toViolation(example: ViolationExample, service: string, library: string, seenAt: number): RecentViolation {
    const { rule, toolCount, hidesName } = example;
    const attribute = this.toLabel(example.attribute);
    const tool = this.toLabel(example.tool);
    const otherTools = example.otherTools.map((name) => this.toLabel(name));
    const pointer = this.toLabel(example.pointer);
    const traceId = example.traceId.length <= 32 ? example.traceId : '';
    // The fields are listed because V8 is slow to add properties to a spread copy of `example`.
    return { rule, service, library, attribute, tool, toolCount, otherTools, hidesName, pointer, traceId, seenAt };
  }

  /** Truncates a client's `text` to `maxLabelLength`, and replaces control characters and unpaired surrogates. */
  private toLabel(text: string): string {
    const max = this.limits.maxLabelLength;
    // Copy through a Buffer: a slice would retain the entire original string, and may end in half a surrogate pair.
    const truncated = text.length > max ? `${Buffer.from(text.slice(0, max - 1)).toString()}…` : text;
    return truncated.replace(/[\p{Cc}\p{Cs}]/gu, '\uFFFD');
  }
}
