// Replaces the matches of a search in plain text, at every level of backslash escaping or percent-encoding.
import { BACKSLASH } from '../json/chars.js';
import { Edits } from '../json/edits.js';
import { detectDecoding } from './decodings.js';
import type { Limit, YieldBudget, Steps } from './limits.js';

export interface Match {
  start: number;
  end: number;
  /** The name of the detector or rule that matched. */
  label?: string;
  /** Set if the replacement is already computed. */
  replacement?: Buffer;
  /** Set if the match covers text that was not searched, because of this limit. */
  limit?: Limit;
}

/** Each call returns the next match in one text, or undefined after the last. */
export type Cursor = () => Match | undefined;

export interface Search {
  /** Returns one cursor over `text` for each detector or pattern. */
  createCursors(text: Buffer): Cursor[];
  readonly replace: (matchedText: Buffer, label?: string) => Buffer;
  /** The cost of searching one byte, in YieldBudget units. */
  readonly cost: number;
}

/** Real text is encoded a few times at most. Each level needs a copy, so text beyond these limits counts as a match. */
const MAX_LEVELS = 16;
export const MAX_COPIED_BYTES = 128 * 1024 * 1024;

const MATCH_COST = 64;

/**
 * Appends to `edits` a replacement for each match of `search` in `text`. It searches both `text` and its decoded form,
 * because in truncated JSON, a repr, a log line or a URL, a match may appear in only one of them. Returns the limit at
 * which part of `text` was replaced without a search, if any.
 */
export function* searchText(
  text: Buffer,
  search: Search,
  edits: Edits,
  budget: YieldBudget,
  copiedBytes: number,
  level = 0,
): Steps<Limit | undefined> {
  let limit: Limit | undefined;
  const decoding = detectDecoding(text);
  const inner = decoding && new Edits();
  if (inner) {
    copiedBytes += text.length;
    if (level === MAX_LEVELS || copiedBytes > MAX_COPIED_BYTES) {
      edits.replace(0, text.length, search.replace(text));
      return level === MAX_LEVELS ? 'depth_limit' : 'size_limit';
    }
    limit = yield* searchText(decoding.decode(text), search, inner, budget, copiedBytes, level + 1);
  }

  const cursors = search.createCursors(text);
  if (inner) {
    const toSourceOffset = decoding.createOffsetMapper(text);
    let index = -1;
    cursors.unshift(() => {
      if (++index >= inner.count) return undefined;
      const replacement = decoding.encode(inner.getBytes(index));
      return { start: toSourceOffset(inner.getStart(index)), end: toSourceOffset(inner.getEnd(index)), replacement };
    });
  }
  const heads: (Match | undefined)[] = [];
  for (const next of cursors) {
    heads.push(next());
    if (budget.consume((text.length * search.cost) / cursors.length)) yield;
  }
  let pending: Match | undefined;
  for (let index; (index = findEarliest(heads)) >= 0;) {
    const match = heads[index]!;
    heads[index] = cursors[index]!();
    limit ??= match.limit;
    // The match in the unescaped text shows that the `n` of a `\n` before an address is not part of the address.
    if (inner && index > 0 && text[match.start - 1] === BACKSLASH && heads[0]?.end === match.end) continue;
    if (pending && match.start < pending.end) pending.end = Math.max(pending.end, match.end);
    else {
      if (pending) replaceMatch(text, pending, search, edits);
      pending = match;
    }
    // An expensive search may read the entire remainder of `text` for each match.
    if (budget.consume(MATCH_COST + (search.cost > 1 ? (text.length - match.end) >> 4 : 0))) yield;
  }
  if (pending) replaceMatch(text, pending, search, edits);
  return limit;
}

/** Returns the index of the match that starts first, the longest one in a tie, or -1 if there is no match. */
function findEarliest(matches: (Match | undefined)[]): number {
  let best = -1;
  for (let index = 0; index < matches.length; index++) {
    const match = matches[index];
    const bestMatch = best < 0 ? undefined : matches[best];
    if (match && (!bestMatch || (match.start - bestMatch.start || bestMatch.end - match.end) < 0)) best = index;
  }
  return best;
}

/** Adds an edit that replaces the match with its `replacement` or that of `search`, unless the bytes are equal. */
function replaceMatch(text: Buffer, { start, end, label, replacement }: Match, search: Search, edits: Edits): void {
  const matchedText = text.subarray(start, end);
  replacement ??= search.replace(matchedText, label);
  if (!replacement.equals(matchedText)) edits.replace(start, end, replacement);
}
