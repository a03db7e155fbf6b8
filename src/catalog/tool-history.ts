import { hash } from 'node:crypto';
import { LRUCache } from 'lru-cache';
import type { ToolIdentity } from '../tools/identity.js';

/**
 * Limits in definitions, of about 300 bytes each. A name is evicted with all its definitions, so eviction causes no
 * false change alert.
 */
const MAX_TOTAL = 20_000;
const MAX_PER_SERVICE = 2000;
const MAX_PER_NAME = 64;
const MAX_NAME_LENGTH = 128;

/**
 * The definitions of one tool name in one service, oldest first. The key is `digest + sourceKey`, and the value is true
 * for a change that no catalog record has reported.
 */
type Definitions = Map<string, boolean>;

/** Returns `name`, or its SHA-256 hash if it is longer than MAX_NAME_LENGTH. */
const toNameKey = (name: string): string => (name.length > MAX_NAME_LENGTH ? hash('sha256', name) : name);

/** The definitions seen for each service and tool name since the process started. */
export class ToolHistory {
  /** Each service's `names` are ordered from least to most recently used. */
  private readonly services = new LRUCache<string, { names: Map<string, Definitions>; size: number }>({
    maxSize: MAX_TOTAL,
    sizeCalculation: ({ size }) => size + 1,
  });

  /** Marks `service` as recently used, so that a service whose tools never change is not evicted first. */
  refresh(service: string): void {
    this.services.get(service);
  }

  /**
   * Adds `tools` to the history and returns the number of changes. A change is a tool whose name was already seen under
   * `sourceKey`, and whose digest is new under every source key.
   */
  record(service: string, sourceKey: string, tools: ToolIdentity[]): number {
    const previous = this.services.get(service);
    const names = previous?.names ?? new Map<string, Definitions>();
    let size = previous?.size ?? 0;
    let changes = 0;
    // Two tools with the same name in the first set are not a change.
    const firstSeen = new Set<string>();
    for (const { name, digest, isDescribed, hasParameters, type } of tools) {
      // Many libraries list name-only tools on one span, and complete definitions on the next.
      if (name === '' || (type === 'function' && !isDescribed && !hasParameters)) continue;
      const key = toNameKey(name);
      const definitions = names.get(key) ?? new Map<string, boolean>();
      names.delete(key);
      names.set(key, definitions);
      const entry = digest + sourceKey;
      if (definitions.has(entry)) continue;
      const entries = [...definitions.keys()];
      if (!entries.some((other) => other.endsWith(sourceKey))) firstSeen.add(name);
      const isChange = !firstSeen.has(name) && !entries.some((other) => other.startsWith(digest));
      if (isChange) changes++;
      definitions.set(entry, isChange);
      if (definitions.size > MAX_PER_NAME) definitions.delete(entries[0]!);
      else size++;
    }
    for (const [key, definitions] of names) {
      if (size <= MAX_PER_SERVICE) break;
      names.delete(key);
      size -= definitions.size;
    }
    this.services.set(service, { names, size });
    return changes;
  }

  /** Returns the changed definitions among `tools` that no catalog record has reported. */
  listUnreported(service: string, sourceKey: string, tools: ToolIdentity[]): ToolIdentity[] {
    return tools.filter(({ name, digest }) => this.getDefinitions(service, name)?.get(digest + sourceKey));
  }

  markReported(service: string, sourceKey: string, tools: ToolIdentity[]): void {
    for (const { name, digest } of tools) {
      const definitions = this.getDefinitions(service, name);
      if (definitions?.has(digest + sourceKey)) definitions.set(digest + sourceKey, false);
    }
  }

  private getDefinitions(service: string, name: string): Definitions | undefined {
    return this.services.peek(service)?.names.get(toNameKey(name));
  }
}
