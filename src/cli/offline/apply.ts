import { pipeline } from 'node:stream/promises';
import { loadPolicy } from '../../config/policy/policy-file.js';
import type { Flags } from '../../config/settings.js';
import type { Signal } from '../../otlp/signals.js';
import { Stats } from '../../processor/stats.js';
import { escapeForTerminal } from '../../util/format.js';
import { formatApplySummary } from './apply-summary.js';
import { FileReader } from './files/file-reader.js';
import { readSavedRequests } from './files/saved-file.js';
import { withErrorLocation, createFileProcessor } from './files/saved-request.js';

/**
 * Applies the policy to the file at `path`. Writes the result to stdout in the same format, and a summary to stderr.
 */
export async function runApply(path: string, flags: Flags & { signal?: Signal; exporter?: string }): Promise<void> {
  const { policy } = await loadPolicy(flags);
  const { exporter } = flags;
  const exporters = new Set(policy.exceptions.keys());
  if (policy.catalog?.exporter) exporters.add(policy.catalog.exporter);
  if (exporter !== undefined && !exporters.has(exporter)) {
    const names = [...exporters].join(', ') || 'none';
    const warning = `The policy does not name the exporter ${exporter}, so it applies in full. It names ${names}.`;
    console.error(escapeForTerminal(warning));
  }
  const processRequest = createFileProcessor(policy, { exporter });
  const stats = new Stats();
  let bytesWritten = 0;
  const reader = new FileReader(path);

  /** Yields the processed output of each saved request, and accumulates `stats` and `bytesWritten`. */
  async function* generateOutput(): AsyncGenerator<Buffer> {
    for await (const saved of readSavedRequests(reader, flags.signal)) {
      const processed = await processRequest(saved);
      const bodies = processed.map(({ body }) => body);
      const output = withErrorLocation(saved.location, () => saved.encodeOutput(bodies));
      for (const source of processed.flatMap(({ sources }) => sources)) stats.merge(source);
      bytesWritten += output.length;
      yield output;
    }
  }

  try {
    await pipeline(generateOutput, process.stdout, { end: false });
  } catch (error) {
    // The consumer closed the pipe early, as `head` does.
    if ((error as NodeJS.ErrnoException).code === 'EPIPE') return;
    throw error;
  }
  console.error(formatApplySummary(stats, policy.redact, reader.bytesRead, bytesWritten));
}
