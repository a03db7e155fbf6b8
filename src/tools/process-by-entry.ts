// A new tool set mostly consists of cached tools, so its result is composed from the results of its entries.
import { ByteWriter } from '../json/byte-writer.js';
import { CLOSE_ARRAY, COMMA, OPEN_ARRAY, OPEN_OBJECT } from '../json/chars.js';
import { END, JsonScanner } from '../json/scanner.js';
import { encodeStringValue } from '../otlp/protobuf/values.js';
import type { ToolPolicy } from '../policy/tool-policy.js';
import type { Value } from '../value/value.js';
import { WireValue } from '../value/wire-value.js';
import type { ToolResultCache } from './cache.js';
import type { ToolIdentity } from './identity.js';
import { processToolValue, UNRELATED, type ToolResult } from './process.js';

/** These bounds are so far below the limits on a list that those limits need no check. */
const MAX_LIST_BYTES = 512 * 1024;
const MAX_LIST_ENTRIES = 1000;
/** With a greater fraction of cache misses, processing the complete list is faster. */
const MAX_MISS_FRACTION = 1 / 4;

/**
 * Processes a list that contains only `entry`. The `source` of the result is the stripped entry. Returns `UNRELATED`
 * unless `entry` is one valid tool.
 */
function processEntry(entry: Buffer, policy: ToolPolicy): ToolResult {
  const list = new WireValue(encodeStringValue(Buffer.concat([Buffer.of(OPEN_ARRAY), entry, Buffer.of(CLOSE_ARRAY)])));
  const unlimitedPolicy = { ...policy, maxBytes: Infinity };
  const { change, validation, identities } = processToolValue(list, 'definitions', 'certain', unlimitedPolicy);
  if (change.action !== 'replace' || validation?.toolCount !== 1 || validation.violations.length > 0) return UNRELATED;
  const source = list.withSource(change.source).getText().subarray(1, -1);
  return source.length > 0 ? { change: { action: 'replace', source }, identities } : UNRELATED;
}

/**
 * Returns the same result as `processToolValue` for the convention's attribute, if `value` is strict JSON whose entries
 * are all valid, all changed by stripping, and mostly in `cache`. Otherwise returns undefined.
 */
export function processByEntry(value: Value, policy: ToolPolicy, cache: ToolResultCache): ToolResult | undefined {
  if (value.kind !== 'text' || value.parent || policy.schema || value.end - value.start > MAX_LIST_BYTES) return;
  const text = value.getText();
  const scanner = new JsonScanner(text);
  const output = new ByteWriter(2048);
  const identities: ToolIdentity[] = [];
  let toolCount = 0;
  let missCount = 0;
  for (let separator = OPEN_ARRAY; scanner.accept(separator); separator = COMMA) {
    if (scanner.peek() !== OPEN_OBJECT || ++toolCount > MAX_LIST_ENTRIES) return;
    if (missCount > Math.ceil(toolCount * MAX_MISS_FRACTION)) return;
    const start = scanner.position;
    const cached = cache.findAtOffset(text, start, policy.id);
    if (cached) scanner.position += cached.length;
    else if (!scanner.scanValue()) return;
    let result = cached?.result;
    if (!result) {
      const entry = text.subarray(start, scanner.position);
      cache.recordLength(entry, policy.id);
      result = cache.getOrCompute(entry, policy.id, () => (missCount++, processEntry(entry, policy)));
    }
    if (result.change.action !== 'replace') return;
    output.writeByte(separator);
    output.copy(result.change.source);
    if (result.identities) identities.push(...result.identities);
  }
  output.writeByte(CLOSE_ARRAY);
  if (toolCount === 0 || !scanner.accept(CLOSE_ARRAY) || scanner.peek() !== END || output.length > policy.maxBytes)
    return;
  return {
    change: { action: 'replace', source: value.encodeText(output.finish()) },
    validation: { toolCount, violations: [] },
    identities: policy.annotatesHash ? identities : undefined,
  };
}
