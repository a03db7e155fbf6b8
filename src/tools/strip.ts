// Strips the tools that were read from a value, either in their original shape or into the convention's flat list.
import { isSpace } from '../json/chars.js';
import type { ToolPolicy } from '../policy/tool-policy.js';
import { findLargest } from '../util/binary-search.js';
import {
  type Change,
  applyChange,
  type Decision,
  type Handler,
  KEEP,
  REMOVE,
  replaceSource,
} from '../value/decision.js';
import type { Limit } from '../value/limits.js';
import { toJson } from '../value/to-json.js';
import type { Value } from '../value/value.js';
import { applyDecision } from '../value/walk.js';
import { type FieldSelection, stripField, keepsInnerTools, resolvePolicy, deriveInnerPolicy } from './allow-list.js';
import { editText, stripKeySecrets, stripUrlSecrets } from './credentials.js';
import { encodeFlatList } from './flat-list.js';
import type { Tool, ToolReader } from './read.js';

/** Preserves the path to each tool and the fields that the policy allows, and removes everything else. */
class Stripper implements Handler {
  readonly prunes = true;
  readonly visitsLookaheadOnly = true;
  readonly visitKey = stripKeySecrets;
  private readonly enter: Decision = { action: 'enter', handler: this };
  private readonly decisions = new Map<Value, Decision>();

  constructor(root: Value, { tools, emptyLists }: ToolReader, policy: ToolPolicy, selection: FieldSelection) {
    this.decisions.set(root, this.enter);
    for (const value of [root.unwrap(), ...emptyLists]) this.retainPath(value);
    this.selectTools(tools.slice(0, selection.toolCount), policy, selection);
  }

  visit(value: Value): Decision {
    return this.decisions.get(value) ?? REMOVE;
  }

  /** Stores a decision for each field of the named `tools`. */
  private selectTools(tools: Tool[], policy: ToolPolicy, selection: FieldSelection): void {
    for (const tool of tools) {
      if (tool.name === undefined) continue;
      this.retainPath(tool.value);
      if (tool.layers.length === 0) this.decisions.set(tool.value, stripNameOnlyEntry(tool.value, tool.name));
      const toolPolicy = resolvePolicy(tool.name, policy);
      for (const { members, wrapper } of tool.layers) {
        for (const [key, field] of members) {
          const isNameAlias =
            (key === 'server_label' || key === 'id') && field.getString() !== undefined && !tool.fields.has('name');
          const keepsInner = keepsInnerTools(tool, field, toolPolicy, selection);
          if (keepsInner) this.selectTools(tool.inner!.tools, deriveInnerPolicy(toolPolicy), selection);
          if (keepsInner || field === wrapper) this.retainPath(field.unwrap());
          else if (isNameAlias) this.decisions.set(field, editText(field, stripUrlSecrets));
          else this.decisions.set(field, stripField(tool, field, toolPolicy, selection));
        }
      }
    }
  }

  /** Marks `value` and its ancestors to be entered instead of removed. */
  private retainPath(value: Value): void {
    for (let node = value; !this.decisions.has(node); node = node.parent!) this.decisions.set(node, this.enter);
  }
}

/** Reduces the text entry `value` to the tool's `name`. */
function stripNameOnlyEntry(value: Value, name: string): Change {
  if (value.getString() === name) return editText(value, stripUrlSecrets);
  return replaceSource(value, value.encodeText(Buffer.from(name)));
}

/** Whether `written` equals `source` with some white space removed, in which case `source` needs no change. */
function isSameJson(written: Buffer, source: Buffer): boolean {
  let offset = 0;
  for (let i = 0; i < source.length; i++) {
    if (source[i] === written[offset]) offset++;
    else if (!isSpace(source[i]!)) return false;
  }
  return offset === written.length;
}

/** Returns the bytes that `max_bytes` measures: the contents of a text, or else the value as JSON. */
export const getContents = (value: Value): Buffer =>
  value.kind === 'text' ? value.getText() : value.isStructured ? toJson(value) : value.getSource();

interface StripRequest {
  value: Value;
  reader: ToolReader;
  policy: ToolPolicy;
  selection: FieldSelection;
  asFlatList: boolean;
}

type OutputWriter = (selection: FieldSelection) => Buffer;

/** Returns the change that reduces `value` to what `policy` allows, or `REMOVE` if no output fits `max_bytes`. */
export function stripTools({ value, reader, policy, selection, asFlatList }: StripRequest): Change {
  let limit: Limit | undefined;
  /** Returns the stripped output for the field selection `reduced`. Unless `asFlatList`, also sets `limit`. */
  const writeOutput: OutputWriter = (reduced) => {
    if (asFlatList) return encodeFlatList(reader.tools, policy, reduced);
    const change = applyDecision(value, new Stripper(value, reader, policy, reduced).visit(value));
    limit = change.limit;
    return getContents(applyChange(value, change)!);
  };
  const output = shrinkToLimit(writeOutput, selection, policy.maxBytes);
  if (output.length > policy.maxBytes) return REMOVE;
  const original = value.kind === 'text' || !value.isStructured ? getContents(value) : undefined;
  const result = original && original.length <= policy.maxBytes && isSameJson(output, original) ? original : output;
  // A structured value is always re-encoded, since it may contain unknown fields that were not read.
  return value.isStructured || result === output ? { ...replaceSource(value, value.encodeJson(result)), limit } : KEEP;
}

/** Removes parameters, then descriptions, then other fields, then trailing tools, until the output fits `maxBytes`. */
function shrinkToLimit(writeOutput: OutputWriter, selection: FieldSelection, maxBytes: number): Buffer {
  for (const reduction of [{}, { parameters: false }, { descriptions: false }, { otherFields: false }]) {
    const output = writeOutput((selection = { ...selection, ...reduction }));
    if (output.length <= maxBytes) return output;
  }
  const fitsLimit = (toolCount: number): boolean => writeOutput({ ...selection, toolCount }).length <= maxBytes;
  return writeOutput({ ...selection, toolCount: findLargest(0, selection.toolCount - 1, fitsLimit) });
}
