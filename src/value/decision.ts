// The decisions that a Handler can return for a value that Walk visits.
import { encodeStringValue } from '../otlp/protobuf/values.js';
import type { Limit } from './limits.js';
import type { Search } from './search.js';
import type { Value } from './value.js';

export const MASK = Buffer.from('****');

/** `source` is in the value's own format. `limit` is set if part of the value was masked at that limit. */
export type Change = ({ action: 'keep' } | { action: 'remove' } | { action: 'replace'; source: Buffer }) & {
  limit?: Limit;
};

/**
 * Called after the contents of a value have been walked. `getEdited` returns the value with the edits so far. A `keep`
 * result preserves those edits; any other decision discards them and is applied to the original value.
 */
export type ExitCallback<TMatch = never> = (isChanged: boolean, getEdited: () => Value) => Decision<TMatch>;

export type Decision<TMatch = never> =
  | (Change & { match?: TMatch })
  /** Calls `handler` for each child: the members of a map, the items of a list, or the data embedded in a text. */
  | { action: 'enter'; handler: Handler<TMatch>; onExit?: ExitCallback<TMatch> }
  /** Replaces the matches of `search` in a scalar's text. */
  | { action: 'search'; search: Search; onExit?: ExitCallback<TMatch> };

export type Descent<TMatch> = Extract<Decision<TMatch>, { action: 'enter' | 'search' }>;

export const isDescent = <TMatch>(decision: Decision<TMatch>): decision is Descent<TMatch> =>
  decision.action === 'enter' || decision.action === 'search';

export interface Handler<TMatch = never> {
  visit(value: Value): Decision<TMatch>;
  /** Returns the decision for `member.getKeyAsValue()`, since a map's keys can be data. A key cannot be removed. */
  visitKey?(member: Value): Decision<TMatch>;
  /** Whether to also visit data that is embedded in a text after its start. */
  readonly searchesText?: boolean;
  /** Whether to remove the content that the handler has not visited, and to close truncated strings and containers. */
  readonly prunes?: boolean;
  /** Whether to visit only the children in `Value.lookahead`, as those same objects. */
  readonly visitsLookaheadOnly?: boolean;
}

export const KEEP = { action: 'keep' } as const;
export const REMOVE = { action: 'remove' } as const;

/** Returns the change that replaces the bytes of `value` with `source`, or KEEP if they are equal. */
export function replaceSource(value: Value, source: Buffer): Change {
  const isSame = source.length === value.end - value.start && source.equals(value.getSource());
  return isSame ? KEEP : { action: 'replace', source };
}

/** Returns the change that replaces `value`, which may have any type including bytes, with the string `text`. */
export function replaceWithString(value: Value, text: Buffer): Change {
  return replaceSource(value, value.isStructured ? encodeStringValue(text) : value.encodeText(text));
}

export const maskValue = (value: Value): Change => replaceWithString(value, MASK);

/** Returns `value` after `change`, or undefined if `change` removes it. */
export function applyChange(value: Value, change: Change): Value | undefined {
  return change.action === 'keep' ? value : change.action === 'replace' ? value.withSource(change.source) : undefined;
}
