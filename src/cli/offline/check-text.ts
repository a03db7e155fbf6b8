// Formats the violations for the text output of `check`, one block for each group.
import type { ViolationExample } from '../../processor/stats.js';
import { RULE_FIXES } from '../../tools/validate/rules.js';
import { formatCount, pluralize } from '../../util/format.js';
import { MASK } from '../../value/decision.js';

const MAX_TOOLS_SHOWN = 5;

const TOOL_LIST_NOTE =
  'A top-level list is validated as gen_ai.tool.definitions. For MCP\'s or a provider\'s tools, save {"tools": [...]}.';

export interface ListedViolation extends ViolationExample {
  service: string;
  library: string;
  /** The location of the first occurrence: a file with its line or byte offset, or a signal. */
  source: string;
  count: number;
}

/** The violations that have the same rule, service (or file), library and attribute. */
export interface ViolationGroup {
  violations: ListedViolation[];
  isToolList: boolean;
}

type Row = [label: string, value: string];

/** Returns the first violation of each tool. A tool whose name is empty or masked is identified by its pointer. */
function deduplicateByTool(violations: ListedViolation[]): ListedViolation[] {
  const byTool = new Map<string, ListedViolation>();
  for (const violation of violations) {
    const { tool, pointer } = violation;
    const id = tool === '' || tool === MASK.toString() ? pointer : tool;
    if (!byTool.has(id)) byTool.set(id, violation);
  }
  return [...byTool.values()];
}

/** Returns the rows that identify `tools` by name and pointer, for at most `MAX_TOOLS_SHOWN` of them. */
function buildToolRows(tools: ListedViolation[]): Row[] {
  if (tools.length === 1) return Object.entries({ tool: tools[0]!.tool, pointer: tools[0]!.pointer });
  const locations = tools
    .slice(0, MAX_TOOLS_SHOWN)
    .map(({ tool, pointer }) => `${tool || '(no name)'} at ${pointer || '/'}`);
  const omittedCount = tools.length - MAX_TOOLS_SHOWN;
  if (omittedCount > 0) locations.push(`and ${formatCount(omittedCount)} more; --format json lists them all`);
  return locations.map((location, index) => [index === 0 ? 'tools' : '', location]);
}

/** Returns a heading and labelled rows for a group of `violations`. */
export function formatGroupLines({ violations, isToolList }: ViolationGroup): string[] {
  const { source, rule, service, library, attribute, traceId } = violations[0]!;
  const tools = deduplicateByTool(violations);
  const occurrences = violations.reduce((sum, violation) => sum + violation.count, 0);
  const rows: Row[] = [
    ...Object.entries({ service, library, attribute }),
    ...buildToolRows(tools),
    ['trace', traceId],
    ['fix', RULE_FIXES[rule]],
    ['note', isToolList && (rule === 'missing_type' || rule === 'missing_name') ? TOOL_LIST_NOTE : ''],
  ];
  const toolsSuffix = tools.length > 1 ? ` in ${pluralize(tools.length, 'tool')}` : '';
  return [
    `${source}: ${rule}${toolsSuffix}${occurrences > tools.length ? ` (${pluralize(occurrences, 'time')})` : ''}`,
    ...rows.filter(([, value]) => value !== '').map(([label, value]) => `  ${label.padEnd(9)} ${value}`),
    '',
  ];
}
