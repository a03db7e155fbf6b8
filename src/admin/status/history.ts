import { type Diagnostic, isOngoing, RETENTION_MS } from './diagnostic.js';
import { formatAge } from './format.js';

/**
 * Records the conditions that the page has shown, since the sidecar's state has no record of one that has ended. It is
 * updated only when the page is rendered, so it costs nothing while no one reads the page.
 */
export class DiagnosticHistory {
  private readonly conditions = new Map<string, { diagnostic: Diagnostic; seenAt: number }>();

  /** Returns `current` and the earlier conditions that have ended, without those older than `RETENTION_MS`. */
  update(current: Diagnostic[]): Diagnostic[] {
    const diagnostics = current.filter(({ lastEventAt }) => !lastEventAt || isOngoing(lastEventAt, RETENTION_MS));
    const currentTitles = new Set(current.flatMap(({ title, supersedes = [] }) => [title, ...supersedes]));
    for (const [title, { diagnostic, seenAt }] of this.conditions) {
      if (!isOngoing(seenAt, RETENTION_MS)) this.conditions.delete(title);
      else if (!currentTitles.has(title))
        diagnostics.push({ ...diagnostic, text: `It was last seen ${formatAge(seenAt)}.`, hasEnded: true });
    }
    for (const diagnostic of current)
      if (!diagnostic.lastEventAt) this.conditions.set(diagnostic.title, { diagnostic, seenAt: Date.now() });
    return diagnostics;
  }
}
