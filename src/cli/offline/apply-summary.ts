// The summary that `apply` prints on stderr.
import type { RedactRule } from '../../policy/redact-rule.js';
import { sortKeys, type Stats, UNPROCESSED_DETAILS } from '../../processor/stats.js';
import { pluralize, escapeForTerminal } from '../../util/format.js';

function formatRuleLines(rule: RedactRule, stats: Stats): string[] {
  const ruleStats = stats.getRuleStats(rule);
  return [
    `rule ${rule.name}: ${pluralize(ruleStats.values, 'hit')}${rule.mode === 'report' ? ' (report only)' : ''}`,
    ...sortKeys(ruleStats).map(
      ([key, { values, bytes }]) => `  ${key}: ${pluralize(values, 'value')}, ${pluralize(bytes, 'byte')} less`,
    ),
  ];
}

/** Returns a line for each reason why values could not be processed, followed by the stack if there is one. */
export const formatUnprocessedLines = ({ unprocessed }: Stats): string[] =>
  [...unprocessed].flatMap(([reason, { count, attribute, stack }]) => [
    `not processed (${reason}): ${pluralize(count, 'value')}, the first under ${attribute}. ${UNPROCESSED_DETAILS[reason]}`,
    ...(stack?.split('\n') ?? []),
  ]);

export function formatApplySummary(stats: Stats, rules: RedactRule[], bytesBefore: number, bytesAfter: number): string {
  const { enforce, report } = stats.strippedBytes;
  return [
    `${bytesBefore} bytes before, ${bytesAfter} bytes after`,
    `tool definitions: ${enforce} bytes stripped${report > 0 ? `, ${report} more would be` : ''}`,
    ...[...stats.violations].map(([rule, count]) => `violation ${rule}: ${pluralize(count, 'value')}`),
    ...rules.flatMap((rule) => formatRuleLines(rule, stats)),
    ...formatUnprocessedLines(stats),
  ]
    .map(escapeForTerminal)
    .join('\n');
}
