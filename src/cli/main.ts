#!/usr/bin/env node
import { Command, CommanderError, Option } from 'commander';
import { VERSION } from '../config/files/files.js';
import { type Flags, PROTOCOLS } from '../config/settings.js';
import { SIGNAL_NAMES } from '../otlp/signals.js';
import { isExpectedError, UsageError } from '../util/errors.js';
import type { CheckFlags } from './offline/check.js';
import { configureErrors, formatErrorLine } from './usage-errors.js';

/** The exit code for invalid arguments, input, config or policy. Exit code 1 is reserved for violations. */
const USAGE_ERROR = 2;
/** The exit code for a bug: EX_SOFTWARE in sysexits.h. */
const INTERNAL_ERROR = 70;

function exitWithStack(error: unknown): void {
  const stack = error instanceof Error ? error.stack : String(error);
  const message = `toolsieve: internal error; please report this bug.\n${stack}\n`;
  process.stderr.write(message, () => process.exit(INTERNAL_ERROR));
}

// Node's default exit code would be 1. This also handles unhandled rejections.
process.on('uncaughtException', exitWithStack);

/** Formats the last section of a command's help. Each key of `examples` describes the command line that is its value. */
const formatExamples = (examples: Record<string, string>): string =>
  ['\nExamples:', ...Object.entries(examples).map(([purpose, line]) => `  # ${purpose}\n  ${line}`)].join('\n');

const program = configureErrors(new Command('toolsieve'))
  .description(
    'An OpenTelemetry sidecar that validates and strips GenAI tool definitions and enforces a redaction policy',
  )
  .version(VERSION)
  .addHelpText(
    'after',
    formatExamples({
      'Run the sidecar, and print what it would export': 'toolsieve serve --export stdout',
      'Show the options and examples of a command': 'toolsieve apply --help',
    }),
  )
  .exitOverride();

/**
 * Adds a subcommand with the `--config` and `--policy` options. Each action imports its module dynamically, so that a
 * command does not load the code of the others.
 */
const addCommand = (name: string, examples: Record<string, string>): Command =>
  configureErrors(program.command(name))
    .addHelpText('after', formatExamples(examples))
    .option('--config <file>', 'the config file, in YAML')
    .option(
      '--policy <source>',
      'the policy: a file, a URL, builtin:default, builtin:report-only, builtin:pii or builtin:strict',
    );

/** Returns the `value` of `--export`. Throws if the flag is repeated. */
function parseExportFlag(value: string, previous: string | undefined): string {
  // The message of an InvalidArgumentError would quote the URL, which may contain a password.
  if (previous !== undefined)
    throw new UsageError('--export: specify it once; list multiple downstreams under exporters in the config');
  return value;
}

const EXPORT_HELP = 'the downstream; required here, in the config or in OTEL_EXPORTER_OTLP_ENDPOINT';

addCommand('serve', {
  'Remove secrets and personal data, and export to a Collector':
    'toolsieve serve --policy builtin:pii --export http://collector:4317',
  'Print what would be exported': 'toolsieve serve --export stdout',
})
  .description('run the sidecar')
  .option('--export <url|stdout|none>', EXPORT_HELP, parseExportFlag)
  .addOption(new Option('--protocol <protocol>', "the downstream's protocol; inferred if not set").choices(PROTOCOLS))
  .option('--grpc <addr|off>', 'the OTLP/gRPC listen address (default: 127.0.0.1:4317)')
  .option('--http <addr|off>', 'the OTLP/HTTP listen address (default: 127.0.0.1:4318)')
  .option('--admin <addr|off>', 'the address for metrics, health and the status page (default: 127.0.0.1:9464)')
  .option('--spool <dir|off>', 'the directory for batches during an outage (default: in your state directory)')
  .option('--no-strip', 'validate only, and forward tool definitions unchanged')
  .action(async (flags: Flags) => (await import('./serve.js')).runServe(flags));

const SIGNAL_HELP = "a protobuf file's signal; detected from its records if not set";
const signalOption = new Option('--signal <signal>', SIGNAL_HELP).choices(SIGNAL_NAMES);

addCommand('check', {
  'Validate the tool definitions in saved files': 'toolsieve check tools.json traces.jsonl',
  'Validate the tool definitions that your tests export': 'toolsieve check -- npm test',
})
  .description('report violations in tool lists, in saved OTLP, or in what a command exports')
  .usage('[options] [files...] | [options] -- <command...>')
  .argument('[files...]', 'tool lists, MCP results, requests to a model, OTLP or Tempo traces; - or none for stdin')
  .addOption(new Option('--format <format>', 'the output format').choices(['text', 'json']).default('text'))
  .addOption(signalOption)
  .action(async (operands: string[], flags: CheckFlags) => {
    // Commander drops the `--` that separates files from a command.
    const separatorIndex = process.argv.indexOf('--');
    const command = separatorIndex < 0 ? undefined : process.argv.slice(separatorIndex + 1);
    const files = operands.slice(0, operands.length - (command?.length ?? 0));
    process.exitCode = await (await import('./offline/check.js')).runCheck(files, command, flags);
  });

addCommand('apply', {
  'Try a policy on saved telemetry': 'toolsieve apply --policy policy.yaml traces.jsonl > redacted.jsonl',
})
  .description('apply a policy to a saved file, and write the result to stdout in the same format')
  .argument('[file]', 'a tool list, an MCP result, a request to a model, OTLP or a Tempo trace; - for stdin', '-')
  .option('--exporter <name>', 'show the output for this exporter (default: the one named default)')
  .addOption(signalOption)
  .action(async (file: string, flags: Flags) => (await import('./offline/apply.js')).runApply(file, flags));

addCommand('validate', {
  'Check a policy': 'toolsieve validate --policy policy.yaml',
  'Check a config and the policy that it specifies': 'toolsieve validate --config toolsieve.yaml',
})
  .description("check a config and a policy, and print the policy's hash")
  .action(async (flags: Flags) => (await import('./validate.js')).runValidate(flags));

try {
  await program.parseAsync();
} catch (error) {
  if (error instanceof CommanderError) process.exitCode = error.exitCode === 0 ? 0 : USAGE_ERROR;
  // Open input, such as stdin, would keep the process alive.
  else if (isExpectedError(error))
    process.stderr.write(formatErrorLine(error.message), () => process.exit(USAGE_ERROR));
  else exitWithStack(error);
}
