// Selects one tool set for a record from all the copies of its tools that the record contains.
import { parseIndexedField, getIndexedPrefix, parseKeyIndex } from '../../conventions/tool-attributes.js';
import { isBuiltInType } from '../../conventions/tool-names.js';
import { ARRAY, AttributeReader, ELEMENT, KEY, MAP, VALUE } from '../../otlp/protobuf/values.js';
import { WireWriter } from '../../otlp/protobuf/wire-writer.js';
import { MAX_ENTRIES } from '../../tools/fields.js';
import { isInsideOutput, isInsideMessage, isToolCallRecord } from '../../tools/find/context.js';
import { processTarget, type ToolMatch } from '../../tools/find/target.js';
import type { ToolIdentity } from '../../tools/identity.js';
import type { Value } from '../../value/value.js';
import { WireValue } from '../../value/wire-value.js';
import type { MessageContext } from '../context/message-context.js';
import type { KeyPlan } from '../engine.js';
import type { RecordTools } from '../tool-sets.js';

const CONTENT_PRIORITY: RecordTools['content'][] = ['definitions', 'list', 'tool', 'object'];
const MAX_DETAIL_SCORE = 2;

/** Whether the tool has parameters or is of a built-in type. */
const isCallable = ({ hasParameters, type }: ToolIdentity): boolean => hasParameters || isBuiltInType(type);

/** Scores one point if any tool has a description, and one if any tool has parameters. */
const scoreDetail = ({ identities }: RecordTools): number =>
  Number(identities.some(({ isDescribed }) => isDescribed)) +
  Number(identities.some(({ hasParameters }) => hasParameters));

/**
 * Returns the better tool set: a non-empty one first, then by `scoreDetail`, then by CONTENT_PRIORITY. Detail matters
 * because a library may write only names into the convention's attribute, and the definitions elsewhere.
 */
function selectBest(current: RecordTools | undefined, candidate: RecordTools | undefined): RecordTools | undefined {
  if (!current || !candidate) return current ?? candidate;
  const comparison =
    Math.sign(candidate.identities.length) - Math.sign(current.identities.length) ||
    scoreDetail(candidate) - scoreDetail(current) ||
    CONTENT_PRIORITY.indexOf(current.content) - CONTENT_PRIORITY.indexOf(candidate.content);
  return comparison > 0 ? candidate : current;
}

/** Collects a record's best tool list and its standalone tools. */
class Candidates {
  private list: RecordTools | undefined;
  private readonly standalone: RecordTools[] = [];

  /** Keeps the best list candidate in `list`; collects other candidates in `standalone`, up to MAX_ENTRIES. */
  add(candidate: RecordTools): void {
    if (candidate.content === 'definitions' || candidate.content === 'list')
      this.list = selectBest(this.list, candidate);
    else if (this.standalone.length < MAX_ENTRIES) this.standalone.push(candidate);
  }

  /** Returns the best list, or the merged standalone tools if `includesStandalone` and they are better. */
  select(includesStandalone: boolean): RecordTools | undefined {
    if (!includesStandalone || this.standalone.length === 0) return this.list;
    return selectBest(this.list, mergeStandalone(this.standalone));
  }
}

/**
 * Merges standalone tools into one set, omitting duplicate copies of a tool. The tools are sorted by the index in their
 * keys, because attributes are unordered.
 */
function mergeStandalone(standalone: RecordTools[]): RecordTools {
  const merged: RecordTools = { ...standalone[0]!, identities: [], locations: [] };
  const indexed = standalone.map((tool) => ({ tool, index: parseKeyIndex(tool.locations[0]!.plan.key ?? '') }));
  const seen = new Set<string>();
  for (const { tool, index } of indexed.sort((a, b) => a.index - b.index)) {
    const { size } = seen;
    for (const { digest } of tool.identities) seen.add(index + digest);
    if (seen.size === size) continue;
    merged.identities.push(...tool.identities);
    merged.locations.push(...tool.locations);
  }
  return merged;
}

export class ToolSetSelector {
  /** `byLocation` has the tools from locations that contain only tools, and `byShape` those recognised by content. */
  private readonly byLocation = new Candidates();
  private byShape: Candidates | undefined;
  /** The key prefix of tools that are flattened into attributes such as `llm.request.functions.0.description`. */
  private flattened: { prefix: string; plan: KeyPlan } | undefined;
  /** Whether a tool or schema in its own attribute was truncated. The other tools are then an incomplete set. */
  private hasTruncatedTool = false;

  /** Adds the tools of a match as a candidate, or records that they are truncated or flattened. */
  add({ result: { identities, validation }, target: { content, isCertain }, value }: ToolMatch, plan: KeyPlan): void {
    if (!identities) {
      this.hasTruncatedTool ||=
        content === 'tool' || (content === 'parameters' && validation?.violations[0]?.rule === 'truncated');
      const prefix =
        this.flattened || value.parent || content === 'tool' ? undefined : getIndexedPrefix(plan.key ?? '');
      if (prefix) this.flattened = { prefix, plan };
      return;
    }
    const locations = [{ value, plan }];
    const candidate = { content, isCertain: isCertain && content !== 'object', identities, locations };
    if (candidate.isCertain) this.byLocation.add(candidate);
    // Stripping tolerates false positives. The catalog bypasses the content rules, so it prefers false negatives.
    else if (identities.some(isCallable) && !isInsideMessage(value) && !(content === 'object' && isInsideOutput(value)))
      (this.byShape ??= new Candidates()).add(candidate);
  }

  /** Returns the best tool set from the candidates and the flattened attributes, or undefined if there is none. */
  select(context: MessageContext): RecordTools | undefined {
    const { byShape, flattened, hasTruncatedTool } = this;
    let best = this.byLocation.select(!hasTruncatedTool);
    if ((!byShape && !flattened) || (best && scoreDetail(best) === MAX_DETAIL_SCORE)) return best;
    if (byShape && !isToolCallRecord(context)) best = selectBest(best, byShape.select(!hasTruncatedTool));
    if (!flattened || hasTruncatedTool || (best && best.content !== 'object' && scoreDetail(best) === MAX_DETAIL_SCORE))
      return best;
    const value = buildToolList(context, flattened.prefix);
    const identities = processTarget(value, { content: 'list', isCertain: true }, context, context.engine.cache)?.match
      .result.identities;
    const mayLackFields = Boolean(context.findLastField(context.layout.droppedAttributes)?.readUint());
    const locations = [{ value, plan: flattened.plan }];
    return selectBest(best, identities && { content: 'list', isCertain: true, mayLackFields, identities, locations });
  }
}

/** Builds a list with one map for each index from the attributes whose keys start with `prefix`. */
function buildToolList(context: MessageContext, prefix: string): Value {
  const tools = new Map<number, [string, Buffer][]>();
  const fields = context.readFields();
  for (const attribute = new AttributeReader(fields.bytes); fields.next() && tools.size <= MAX_ENTRIES;) {
    const key = fields.field === context.layout.attributes ? attribute.read(fields).getKey() : '';
    const part = key.startsWith(prefix) ? parseIndexedField(key.slice(prefix.length)) : undefined;
    if (!part) continue;
    if (!tools.has(part.index)) tools.set(part.index, []);
    const { valueStart, valueEnd } = attribute.value;
    tools.get(part.index)!.push([part.field, fields.bytes.subarray(valueStart, valueEnd)]);
  }
  const writer = new WireWriter();
  const list = writer.begin(ARRAY);
  for (const [, members] of [...tools].sort(([a], [b]) => a - b)) {
    const [element, map] = [writer.begin(ELEMENT), writer.begin(MAP)];
    for (const [key, value] of members) {
      const member = writer.begin(ELEMENT);
      writer.writeField(KEY, Buffer.from(key));
      writer.writeField(VALUE, value);
      writer.end(member);
    }
    writer.end(map);
    writer.end(element);
  }
  writer.end(list);
  return new WireValue(writer.finish());
}
