import { loadPolicy } from '../../config/policy/policy-file.js';
import type { Flags } from '../../config/settings.js';
import type { Signal } from '../../otlp/signals.js';
import type { Policy } from '../../policy/policy.js';
import { Processor } from '../../processor/processor.js';
import { UsageError } from '../../util/errors.js';
import { pluralize, escapeForTerminal } from '../../util/format.js';
import { formatUnprocessedLines } from './apply-summary.js';
import { CheckReport } from './check-report.js';
import { FileReader } from './files/file-reader.js';
import { readSavedRequests } from './files/saved-file.js';
import { CACHE_BYTES, createFileProcessor } from './files/saved-request.js';

export interface CheckFlags extends Flags {
  format: 'text' | 'json';
  signal?: Signal;
}

const VIOLATIONS_EXIT_CODE = 1;

/** Validates the tool definitions in each of `paths`, and adds the results to `report`. */
async function checkFiles(paths: string[], flags: CheckFlags, policy: Policy, report: CheckReport): Promise<void> {
  const processRequest = createFileProcessor(policy, { listsAllViolations: true });
  for (const path of paths) {
    const { tools } = report.stats;
    for await (const saved of readSavedRequests(new FileReader(path), flags.signal)) {
      for (const { sources } of await processRequest(saved)) report.add(sources, saved, path);
    }
    if (report.stats.tools === tools && paths.length > 1)
      console.error(escapeForTerminal(`toolsieve: no tool found in ${path}`));
  }
}

/** Validates the tool definitions in `paths`, or in the telemetry that `command` exports. Returns the exit code. */
export async function runCheck(paths: string[], command: string[] | undefined, flags: CheckFlags): Promise<number> {
  if (command && !command[0]) throw new UsageError('specify a command after --, as in: toolsieve check -- npm test');
  if (command && paths.length > 0) throw new UsageError('specify files or a command after --, not both');
  const { policy } = await loadPolicy(flags);
  const report = new CheckReport();

  let result = { code: 0, refused: 0 };
  if (command) {
    const { runWithReceivers } = await import('./check-command.js');
    const processor = new Processor(policy, { cacheBytes: CACHE_BYTES, listsAllViolations: true });
    // With `--format json`, the command's stdout is redirected to stderr, so that stdout contains only the report.
    result = await runWithReceivers(command, flags.format === 'json' ? 2 : 1, async ({ signal, body }) => {
      report.add((await processor.process(signal, body)).sources, { location: signal, content: 'telemetry' });
    });
  } else await checkFiles(paths.length > 0 ? paths : ['-'], flags, policy, report);

  console.log(flags.format === 'json' ? report.formatJson() : report.formatText());
  for (const line of formatUnprocessedLines(report.stats)) console.error(escapeForTerminal(line));
  if (result.code !== 0) {
    console.error(`toolsieve: ${command?.[0]} failed with exit code ${result.code}`);
    return result.code;
  }
  if (!report.isClean) return VIOLATIONS_EXIT_CODE;
  if (report.stats.unprocessed.has('error'))
    throw new UsageError('some values could not be validated; see the lines above');
  if (result.refused > 0)
    throw new UsageError(`${pluralize(result.refused, 'request')} could not be validated; see the log above`);
  if (report.stats.tools === 0) {
    const hint = command ? '; does the command record tool definitions, and flush its exporter before it exits?' : '';
    throw new UsageError(`no tool found${hint}`);
  }
  return 0;
}
