import type { Inputs } from './inputs.js';
import type { ReceiverSettings } from './settings.js';

const KEY = 'receiver.bearer_tokens_file';

/** Returns one token for each line of `text` that is neither blank nor a comment. Messages never quote a line. */
function parseTokenFile(text: string, path: string, reportInvalidEntry: (message: string) => void): string[] {
  return text.split(/\r\n?|\n/).flatMap((untrimmed, index) => {
    const line = untrimmed.trim();
    if (line === '' || line.startsWith('#')) return [];
    if (!/\s#/.test(line)) return line;
    // The # may be part of the token, so removing the rest of the line could leave a shorter, weaker token.
    reportInvalidEntry(`line ${index + 1} of ${path} has a # after a token; move the comment to a line of its own`);
    return [];
  });
}

/** Returns undefined if authentication is off. An empty list of tokens refuses every request. */
export function resolveBearerTokens({ config, secrets, warnings }: Inputs): ReceiverSettings['bearerTokens'] {
  const { bearer_tokens: inline, bearer_tokens_file: file } = config.keys.receiver;
  if (!inline && !file) return undefined;
  const inlineTokens = (inline ?? [])
    .map((token) => token.trim())
    .filter((token) => token !== '' && !token.startsWith('# '));
  const path = file && config.resolvePath(file);
  // A file with only comments is valid: as a failed reload, it would leave a commented-out token active.
  const buildTokens = ({ text }: { text?: string }, reportInvalidEntry: (message: string) => void): string[] =>
    path && text ? [...inlineTokens, ...parseTokenFile(text, path, reportInvalidEntry)] : inlineTokens;
  const tokens = secrets.load(config.locate(KEY), { text: path }, buildTokens, { isTrimmed: false });
  if (tokens.current.length === 0)
    warnings.add(`receiver.bearer_tokens and ${KEY} contain no token, so every request is refused`);
  return tokens;
}
