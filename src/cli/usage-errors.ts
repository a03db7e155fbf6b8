// Formats the errors of the argument parser.
import type { Command } from 'commander';
import { describeAlternatives } from '../config/suggestions.js';

/** Formats `message` as a single line with the program name as its prefix. */
export const formatErrorLine = (message: string): string => `toolsieve: ${message.trim().replace(/\s*\n\s*/g, ' ')}\n`;

/** Appends the valid alternatives to `message` if it reports an unknown option or subcommand of `command`. */
function addAlternatives(command: Command, message: string): string {
  // The match ends before `=`, because the value in `--name=value` may be a URL with a password.
  const [, kind, name = ''] = /^unknown (option|command) '([^=']*)/.exec(message) ?? [];
  if (kind !== 'option' && kind !== 'command') return message;
  const help = command.createHelp();
  const validNames =
    kind === 'option'
      ? help.visibleOptions(command).flatMap(({ long }) => long ?? [])
      : help.visibleCommands(command).map((subcommand) => subcommand.name());
  const isSubcommandOption = command.commands.some(({ options }) => options.some(({ long }) => long === name));
  const advice = isSubcommandOption ? 'specify it after the command' : describeAlternatives(kind, name, validNames);
  return `unknown ${kind} '${name}'; ${advice}`;
}

/** Makes `command` report errors on one line, with the same suggestions as for the keys of a config or policy. */
export const configureErrors = (command: Command): Command =>
  command.showSuggestionAfterError(false).configureOutput({
    outputError: (message, write) => write(formatErrorLine(addAlternatives(command, message.replace(/^error: /, '')))),
  });
