// Accumulates the results of `check`, and formats them as text or JSON.
import { type SourceStats, Stats } from '../../processor/stats.js';
import { RULE_FIXES } from '../../tools/validate/rules.js';
import { pluralize, escapeForTerminal } from '../../util/format.js';
import { formatGroupLines, type ListedViolation, type ViolationGroup } from './check-text.js';
import type { SavedRequest } from './files/saved-request.js';

/** Maximum number of distinct violations that are listed. Further ones are only counted, so that memory is bounded. */
const MAX_LISTED = 10_000;

export class CheckReport {
  readonly stats = new Stats();
  private unlistedCount = 0;
  private readonly violations = new Map<string, ListedViolation>();
  private readonly groups = new Map<string, ViolationGroup>();

  private get totals(): { tools: number; values: number; ignored: number } {
    const { valid, invalid, ignored } = this.stats.definitions;
    return { tools: this.stats.tools, values: valid + invalid + ignored, ignored };
  }

  get isClean(): boolean {
    return this.violations.size === 0;
  }

  /**
   * Adds the stats and violations in `sources`. Tools that were saved without telemetry have no service, so their
   * violations are grouped by `file`.
   */
  add(sources: SourceStats[], { location, content }: Pick<SavedRequest, 'location' | 'content'>, file = ''): void {
    for (const source of sources) {
      this.stats.merge(source);
      const { library } = source;
      const service = content === 'telemetry' ? source.service : '';
      for (const example of source.examples) {
        const { tool, rule, pointer } = example;
        const attribute = content === 'document' ? '' : example.attribute;
        const groupId = [content === 'telemetry' ? service : file, library, attribute, rule].join('\0');
        const id = [groupId, tool, pointer].join('\0');
        const existing = this.violations.get(id);
        if (existing) existing.count++;
        else if (this.violations.size >= MAX_LISTED) this.unlistedCount++;
        else {
          const listed = { ...example, attribute, service, library, source: location, count: 1 };
          this.violations.set(id, listed);
          if (!this.groups.has(groupId)) this.groups.set(groupId, { violations: [], isToolList: content === 'list' });
          this.groups.get(groupId)!.violations.push(listed);
        }
      }
    }
  }

  formatJson(): string {
    const violations = [...this.violations.values()].map((violation) => {
      const { rule, service, library, tool, attribute, pointer, count, source, traceId } = violation;
      const fix = RULE_FIXES[rule];
      return { rule, service, library, tool, attribute, pointer, fix, count, source, trace_id: traceId };
    });
    return JSON.stringify({ ...this.totals, violations, unlisted: this.unlistedCount }, null, 2);
  }

  formatText(): string {
    const lines = [...this.groups.values()].flatMap(formatGroupLines);
    const { tools, values, ignored } = this.totals;
    const results = [this.isClean ? 'no violations' : pluralize(this.violations.size, 'violation')];
    if (this.unlistedCount > 0) results.push(`${this.unlistedCount} more not listed`);
    if (ignored > 0) results.push(`${pluralize(ignored, 'value')} ignored`);
    lines.push(`Validated ${pluralize(tools, 'tool')} in ${pluralize(values, 'value')}: ${results.join(', ')}.`);
    return lines.map(escapeForTerminal).join('\n');
  }
}
