import type { ResourceMatch } from './document.js';

export type Matcher = (text: string) => boolean;

/** A resource's attributes as text, before redaction. */
export interface Resource {
  get(key: string): string | undefined;
}

/**
 * Compiles a case-sensitive glob in which `*` matches any text, including dots. It uses no RegExp, because text from
 * clients could cause backtracking.
 */
export function compileGlob(pattern: string): Matcher {
  const [first, ...middle] = pattern.split('*') as [string, ...string[]];
  const last = middle.pop();
  if (last === undefined) return (text) => text === first;
  return (text) => {
    if (!text.startsWith(first)) return false;
    let offset = first.length;
    for (const part of middle) {
      offset = text.indexOf(part, offset);
      if (offset < 0) return false;
      offset += part.length;
    }
    return text.length - last.length >= offset && text.endsWith(last);
  };
}

/**
 * Returns a predicate that is true if a resource has every attribute in `match`, with a value that matches its glob.
 */
export function compileResourceMatcher(match: ResourceMatch = {}): (resource: Resource) => boolean {
  const conditions = Object.entries(match).map(([key, pattern]) => ({ key, matches: compileGlob(String(pattern)) }));
  return (resource) =>
    conditions.every(({ key, matches }) => {
      const text = resource.get(key);
      return text !== undefined && matches(text);
    });
}
