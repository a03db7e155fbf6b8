// Detects the changes between two policies that may cause more data to be exported.
import { isDeepStrictEqual } from 'node:util';
import type { ActionName, OverrideDocument, PolicyDocument, RedactDocument } from '../../policy/document.js';
import { findStricterSettings } from '../../policy/strictness.js';

export type Relaxations = { removed?: string; relaxed?: string };

/**
 * For each action, the actions that reveal less. `hash` and `truncate` reveal different data, so neither is stricter.
 */
const STRICTER_ACTIONS: Record<ActionName, ActionName[]> = {
  drop: [],
  mask: ['drop'],
  label: ['drop', 'mask'],
  hash: ['drop', 'mask', 'label'],
  truncate: ['drop', 'mask', 'label'],
};

const isSubset = (items: string[] = [], superset: string[] = []): boolean =>
  items.every((item) => superset.includes(item));

/** Adding or removing a selector list changes what the rule selects by default, so both lists must be present. */
const isSelectorSubset = (items?: string[], superset?: string[]): boolean =>
  items !== undefined && superset !== undefined && isSubset(items, superset);

const isEnforced = ({ mode }: RedactDocument): boolean => mode !== 'report';

type ChangeCheck = (before: RedactDocument, after: RedactDocument) => boolean;

/** The allow-list of changes that redact no less, by rule key. Any change to a key that is not listed may relax. */
const SAFE_CHANGES: Partial<Record<keyof RedactDocument, ChangeCheck>> = {
  mode: (_, after) => isEnforced(after),
  match: (_, after) => after.match === undefined,
  action: (before, after) => STRICTER_ACTIONS[before.action].includes(after.action),
  // `max_chars` is added or removed only together with a change of `action`, which is checked separately.
  max_chars: (before, after) => (after.max_chars ?? 0) <= (before.max_chars ?? Infinity),
  keys: (before, after) => isSelectorSubset(before.keys, after.keys),
  detect: (before, after) => isSelectorSubset(before.detect, after.detect),
  except_keys: (before, after) => isSelectorSubset(after.except_keys, before.except_keys),
  except_exporters: (before, after) => isSubset(after.except_exporters, before.except_exporters),
  allow: (before, after) => isSubset(after.allow, before.allow),
  allow_client_addresses: (_, after) => after.allow_client_addresses === false || !after.allow,
};

/** Whether every key that differs between `before` and `after` passes its check in SAFE_CHANGES. */
function hasOnlySafeChanges(before: RedactDocument, after: RedactDocument): boolean {
  const keys = Object.keys({ ...before, ...after }) as (keyof RedactDocument)[];
  return keys.every((key) => isDeepStrictEqual(before[key], after[key]) || SAFE_CHANGES[key]?.(before, after));
}

const hasEntry = <T>(list: T[], entry: T): boolean => list.some((other) => isDeepStrictEqual(entry, other));

/** Returns the entries that both lists contain, but at different indexes among the shared entries. */
function findReordered<T>(before: T[], after: T[]): T[] {
  const newOrder = after.filter((entry) => hasEntry(before, entry));
  const oldOrder = before.filter((entry) => hasEntry(after, entry));
  return oldOrder.filter((entry, index) => !isDeepStrictEqual(entry, newOrder[index]));
}

const getEnforcedNames = (rules: RedactDocument[]): string[] => rules.filter(isEnforced).map(({ name }) => name);

/**
 * Whether `rule` matches text (by detector or pattern) and follows a new or changed rule that rewrites text. `rule`
 * cannot match text that an earlier rule has masked or truncated, so its own action may no longer apply.
 */
function hasChangedInput(rule: RedactDocument, before: RedactDocument[], after: RedactDocument[]): boolean {
  if (!rule.detect && rule.pattern === undefined) return false;
  const earlierRules = after.slice(0, after.indexOf(rule)).filter(isEnforced);
  return earlierRules.some((earlier) => earlier.action !== 'drop' && !hasEntry(before, earlier));
}

/** Returns the names of the enforced rules in `before` that are still in `after`, and may redact less there. */
function findRelaxedRules(before: RedactDocument[], after: RedactDocument[]): string[] {
  const changed = before.filter(isEnforced).filter((rule) => {
    const successor = after.find(({ name }) => name === rule.name);
    return successor && (!hasOnlySafeChanges(rule, successor) || hasChangedInput(successor, before, after));
  });
  // Rules run in order, so a `truncate` that moves before a detector can shorten a secret until it no longer matches.
  return [...changed.map(({ name }) => name), ...findReordered(getEnforcedNames(before), getEnforcedNames(after))];
}

/**
 * Returns the entries of an order-sensitive list whose addition, removal or reordering may relax the policy. The only
 * safe change is appending an entry for which `isSafe` returns true.
 */
function findUnsafeChanges<T>(before: T[] = [], after: T[] = [], isSafe: (entry: T) => boolean): T[] {
  if (isDeepStrictEqual(before, after.slice(0, before.length)))
    return after.slice(before.length).filter((entry) => !isSafe(entry));
  const addedOrRemoved = [...before, ...after].filter((entry) => !hasEntry(before, entry) || !hasEntry(after, entry));
  return [...findReordered(before, after), ...addedOrRemoved];
}

/** Whether an override preserves no more than the default settings do, and does not set `max_bytes`. */
const isStripOnly = ({ tools }: OverrideDocument): boolean =>
  findStricterSettings({}, tools).length === 0 && !('max_bytes' in tools);

/** Returns the names of the rules that `after` removes or may relax, as log fields, or undefined if there are none. */
export function findRelaxations(before: PolicyDocument, after: PolicyDocument): Relaxations | undefined {
  const [oldRules, newRules] = [before.redact ?? [], after.redact ?? []];
  const removed = oldRules.map(({ name }) => name).filter((name) => !newRules.some((rule) => rule.name === name));
  const relaxed = findRelaxedRules(oldRules, newRules);
  relaxed.push(...findStricterSettings(before.tools ?? {}, after.tools ?? {}).map((key) => `tools.${key}`));
  if ((after.tools?.max_bytes ?? Infinity) > (before.tools?.max_bytes ?? Infinity)) relaxed.push('tools.max_bytes');
  for (const { match } of findUnsafeChanges(before.overrides, after.overrides, isStripOnly))
    relaxed.push(`override for ${JSON.stringify(match)}`);
  // No added location is safe, because any location can override detection by shape.
  for (const { key } of findUnsafeChanges(before.locations, after.locations, () => false))
    relaxed.push(`location ${key}`);
  if (after.catalog && !isDeepStrictEqual(before.catalog, after.catalog)) relaxed.push('catalog');
  if (removed.length + relaxed.length === 0) return undefined;
  return { removed: removed.join(', ') || undefined, relaxed: [...new Set(relaxed)].join(', ') || undefined };
}
