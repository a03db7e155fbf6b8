// Shrinks JSON to a length limit: masks media, then truncates long strings, then removes a conversation's oldest turns.
import { ROLE, TOOL_RESULT, MESSAGE_LIST_KEY } from '../../conventions/content-words.js';
import { encodeStringValue } from '../../otlp/protobuf/values.js';
import { findLargest } from '../../util/binary-search.js';
import type { Value } from '../../value/value.js';
import { WireValue } from '../../value/wire-value.js';
import { truncateAndClose } from './close-json.js';
import { ShrinkableJson } from './shrinkable-json.js';

/** Turns are removed before strings are truncated below this length, because shorter text is not useful to read. */
const READABLE_CHARS = 120;
/** The lower bound for truncating any string, which preserves roles, types and ids. */
const MIN_STRING_CHARS = 32;

const MAX_TURNS_DEPTH = 4;
/** No turn is shorter than `{"role":""},`. */
const MIN_TURN_CHARS = 12;
/** The number of turns at the start of a list that are always read, because system prompts come first. */
const LEADING_TURNS = 4;

interface Turn {
  json: ShrinkableJson;
  /**
   * The lowest priority is removed first: 1 is the last question, 2 a system prompt, 3 the newest turn, 0 any other.
   */
  priority: number;
}

/** Returns the role of `turn`, or `tool` for a tool result. Formats differ, but the role is near the start or end. */
function findRole(turn: Value): string | undefined {
  const { bytes, start, end } = turn;
  const ends =
    bytes.toString('latin1', start, Math.min(end, start + 256)) +
    bytes.toString('latin1', Math.max(start, end - 256), end);
  const match = turn.kind === 'map' ? ROLE.exec(ends) : null;
  const role = (turn.getMembers().get('role')?.getString() ?? match?.[1] ?? match?.[2])?.toLowerCase();
  return role && TOOL_RESULT.test(ends) ? 'tool' : role;
}

/** Returns the longest list of conversation turns in `value`, which may be the list itself or an enclosing request. */
function findTurns(value: Value, depth = 0): Value | undefined {
  const first = value.isContainer ? value.getChild(0) : undefined;
  if (!first || depth > MAX_TURNS_DEPTH) return undefined;
  if (value.kind === 'list') {
    if (first.kind === 'list') return findTurns(first, depth + 1);
    const hasRole = [0, 1, 2].some((index) => value.getChild(index) && findRole(value.getChild(index)!));
    return hasRole || MESSAGE_LIST_KEY.test(value.findNearestKeyed().key?.slice(-16) ?? '') ? value : undefined;
  }
  let longest: Value | undefined;
  for (const member of value.getChildren().slice(0, 100)) {
    const turns = findTurns(member, depth + 1);
    if (turns && (!longest || turns.end - turns.start > longest.end - longest.start)) longest = turns;
  }
  return longest;
}

/**
 * Reads and prioritizes the first LEADING_TURNS turns of `list`, and as many of the last as could fit in `maxChars`.
 */
function readTurns(list: Value, maxChars: number): Turn[] {
  const maxTurnCount = Math.ceil(maxChars / MIN_TURN_CHARS);
  const items: Value[] = [];
  for (let item = list.next(); item; item = list.next(item)) {
    if (items.push(item) > LEADING_TURNS + 2 * maxTurnCount) items.splice(LEADING_TURNS, maxTurnCount);
  }
  const roles = items.map((item) => findRole(item) ?? '');
  const questionIndex = roles.findLastIndex((role) => /^(?:user|human)$/i.test(role));
  return items.map((item, index) => {
    const json = new ShrinkableJson(item.getSource(), maxChars);
    if (index === items.length - 1) return { json, priority: 3 };
    if (/^(?:system|developer)$/i.test(roles[index]!)) return { json, priority: 2 };
    return { json, priority: index === questionIndex ? 1 : 0 };
  });
}

/**
 * Serializes the highest-priority `turns` that fit in `maxChars`, between `prefix` and `suffix`. Returns undefined if
 * not even the newest turn fits.
 */
function shrinkTurns(turns: Turn[], prefix: Buffer, suffix: Buffer, maxChars: number): string | undefined {
  const head = new ShrinkableJson(prefix, maxChars);
  const tail = new ShrinkableJson(suffix, maxChars);
  // Strings in turns with a priority above 0 retain up to a third of `maxChars` before any turn is removed.
  const getCap = (priority: number, cap: number): number =>
    priority > 0 && cap >= READABLE_CHARS ? Math.max(cap, Math.floor(maxChars / 3)) : cap;
  /** Whether `head`, the `retained` turns and `tail` fit in `maxChars` when measured with `cap`. */
  const isWithinLimit = (retained: Turn[], cap: number): boolean =>
    retained.reduce(
      (size, { json, priority }) => size + json.measure(getCap(priority, cap)) + 1,
      head.measure(getCap(1, cap)) + tail.measure(getCap(1, cap)) - 1,
    ) <= maxChars;

  const byPriority = turns.toSorted((a, b) => a.priority - b.priority).reverse();
  const essentialCount = byPriority.filter(({ priority }) => priority > 0).length;
  const findMaxCount = (min: number, max: number, cap: number): number =>
    findLargest(min, max, (count) => isWithinLimit(byPriority.slice(0, count), cap));
  const readableCount = findMaxCount(essentialCount, turns.length, READABLE_CHARS);
  const count = findMaxCount(0, readableCount, MIN_STRING_CHARS);
  if (count === 0) return undefined;
  const selected = new Set(byPriority.slice(0, count));
  const retained = turns.filter((turn) => selected.has(turn));
  const cap = findLargest(MIN_STRING_CHARS, maxChars, (cap) => isWithinLimit(retained, cap));
  const serialized = retained.map(({ json, priority }) =>
    json.serialize(getCap(priority, cap), priority === 1 || priority === 3),
  );
  return head.serialize(getCap(1, cap)) + serialized.join() + tail.serialize(getCap(1, cap));
}

/** Shrinks the conversation in `json` to `maxChars`. Returns undefined if `json` contains no list of turns. */
function shrinkConversation(json: Buffer, maxChars: number): string | undefined {
  const list = findTurns(new WireValue(encodeStringValue(json)).unwrap(1));
  if (!list) return undefined;
  const turns = readTurns(list, maxChars);
  // If the request's other members leave no space for turns, only the path to the list is preserved.
  let [opening, closing] = ['[', ']'];
  for (let node = list; node.parent!.isContainer; node = node.parent!) {
    opening = (node.key === undefined ? '[' : `{${JSON.stringify(node.key)}:`) + opening;
    closing += node.key === undefined ? ']' : '}';
  }
  return (
    shrinkTurns(turns, json.subarray(0, list.start + 1), json.subarray(list.end - 1), maxChars) ??
    shrinkTurns(turns, Buffer.from(opening), Buffer.from(closing), maxChars) ??
    truncateAndClose(Buffer.from(opening + turns.at(-1)!.json.serialize(READABLE_CHARS) + closing), maxChars).toString()
  );
}

/**
 * Shrinks the compact `json` to valid JSON of at most `maxChars`. Unless it is a conversation, its start is preserved.
 */
export function shrinkJson(json: Buffer, maxChars: number): Buffer {
  const conversation = shrinkConversation(json, maxChars);
  if (conversation !== undefined) return Buffer.from(conversation);
  const document = new ShrinkableJson(json, maxChars);
  const cap = findLargest(READABLE_CHARS, maxChars, (cap) => document.measure(cap) <= maxChars);
  return truncateAndClose(Buffer.from(document.serialize(cap)), maxChars);
}
