// Detects JWTs, and API keys by their format: a vendor's prefix, or any short prefix before a long random run.
import { toAnyOf } from '../../../conventions/words.js';
import { ALPHANUMERIC, buildRun, type Detector, findMatchEnd, type Range, createFinder, toRange } from '../detector.js';
import { skipToRun, skipToText } from '../prefilters.js';
import {
  hasBothCases,
  hasDelimitedWords,
  ID_WORD,
  isCompoundName,
  isNamedAsId,
  isRandom,
  isReadable,
  UUID,
} from '../randomness.js';

const WORD = '\\w-';
const HEX = '\\da-f';
const BASE64 = `${ALPHANUMERIC}+/`;
const DOTTED = `${buildRun(20, WORD)}(?:\\.${buildRun(2, WORD)}){0,4}`;

/** Matches at the start of a word, including directly after an ANSI colour code. */
const WORD_START = `(?<=^|[^${ALPHANUMERIC}]|\\[[\\d;]{1,8}m)`;

/** The prefix and body pattern of each vendor's keys. Only keys that GENERIC_KEY could miss need a row. */
export const API_KEYS = [
  ['sk-', buildRun(20, WORD)], // OpenAI, Anthropic, OpenRouter, DeepSeek, Langfuse
  ['[sr]k_(?:live|test)_', buildRun(16, ALPHANUMERIC)], // Stripe
  ['A[KS]IA', '[A-Z0-9]{16}\\b'], // AWS
  ['(?:ABSK|bedrock-api-key-)', `${buildRun(40, BASE64)}={0,2}`], // Bedrock
  ['AIza', buildRun(35, WORD)], // Google
  ['(?:ya29\\.(?:[a-z]\\.)?|AQ\\.|GOCSPX-|1//0)', DOTTED],
  ['(?:gh[pousr]_|github_pat_)', buildRun(22, '\\w')], // GitHub
  ['gl(?:pat|rtr?|dt|ft|ptt|cbt|imt|oas|soat|ffct|agent)-', DOTTED], // GitLab
  ['(?:xox[a-z](?:\\.xox[a-z])?|xapp)-', buildRun(15, WORD)], // Slack
  ['(?:hf|gsk|r8|fw|jina|npm)_', buildRun(22, ALPHANUMERIC)], // Hugging Face, Groq, Replicate, Fireworks, Jina, npm
  ['(?:xai|pplx|csk|nvapi|llx|tvly)-', buildRun(30, WORD)], // xAI, Perplexity, Cerebras, NVIDIA, LlamaCloud, Tavily
  ['(?:lsv2|pcsk|tgp_v1)_', buildRun(33, WORD)], // LangSmith, Pinecone, Together
  ['(?:dapi|fc-)', `[${HEX}]{32}\\b`], // Databricks, Firecrawl
  ['(?:e2b|sbp|do[opr]_v1|sntryu|shp[a-z]{2})_', buildRun(32, HEX)], // E2B, Supabase, DigitalOcean, Sentry, Shopify
  ['pa-', `[${WORD}]{43}(?![${WORD}])`], // Voyage
  ['BSA', `[${WORD}]{28}(?![${WORD}])`], // Brave Search
  ['AstraCS:', `${buildRun(20, ALPHANUMERIC)}(?::${buildRun(20, HEX)})?`], // Astra DB
  ['(?:ATATT|AKCp|LTAI|AGE-SECRET-KEY-1)', buildRun(20, '\\w=-')], // Atlassian, Artifactory, Alibaba, age
  ['[\\w~.]{3}\\dQ~', buildRun(31, '\\w~.-')], // Microsoft Entra
  ['(?:bot)?\\d{8,10}:AA', buildRun(32, WORD)], // Telegram
] as const;

/** Webhook URL prefixes, after which any long run is the secret. */
const WEBHOOK = toAnyOf(`hooks\\.slack\\.com/(?:services|workflows|triggers)/ discord(?:app)?\\.com/api/webhooks/
  webhook\\.office\\.com/webhookb2/`);
const BEARER = '[Bb]earer ';

const VENDOR_PREFIX = `(?:${API_KEYS.map(([prefix]) => prefix).join('|')})`;
const VENDOR_KEY = [
  ...API_KEYS.map(([prefix, rest]) => prefix + rest),
  `(?<=(${BEARER}))${buildRun(20, '\\w.~+/-')}=*`,
  `(${WEBHOOK})${buildRun(20, '\\w@/-')}`,
].join('|');

const PREFIX_WORD = `(?:[a-z][a-z\\d]{0,11}|[A-Z][A-Z\\d]{0,11})[_.-]{1,2}(?!${VENDOR_PREFIX})`;
/** The start of the run after the last prefix word, unless it is a directory. Only this part is read for validation. */
const RUN_HEAD = '(?![A-Z]?[a-z]{1,20}[_.-]|[a-z\\d_-]{0,15}/)[\\w+/-]{20,64}(?:\\.[\\w-]{20,64})?';
const GENERIC_KEY = `(?<![\\w\\\\-])(?=[${ALPHANUMERIC}]{2})((?:${PREFIX_WORD}){1,4}(?:\\d{1,12}[_-])?)(${RUN_HEAD})`;
/** Matches the remainder of a run, and any further segments that are not words. */
const RUN_REST = /[\w-]*(?:[.+/:~](?![a-z]{1,20}\b)[\w+-][\w-]*){0,64}(?:={1,2}(?!\w))?/y;

/** Returns a pattern that matches `word` as a complete segment of a key's prefix. */
const compilePrefixPattern = (word: string): RegExp => new RegExp(`(?:^|[_.-])${word}[_.-]`, 'i');
const ID_PREFIX = compilePrefixPattern(ID_WORD);
const SECRET_PREFIX = compilePrefixPattern(
  toAnyOf('[a-z]{0,8}(?:key|token|secret) [a-z]{0,3}(?:sk|sec) [a-z]{0,4}pat [a-z]{2}ak tok tkn live (?<=_)api'),
);
const ACCESS_PREFIX = compilePrefixPattern(toAnyOf('api auth oauth access ak rk test prod sandbox'));
const LONG_BASE36 = /(?:^|\.)(?![\da-f]{24})[a-z\d]{32}/i;
/** Matches what only resembles a prefix: URL-safe base64 contains dashes, and often starts this way. */
const ACCIDENTAL_PREFIX = /^(?:..|.*\d.*\d.*)[_-]$/;
const DIRECTORY = /\/[a-z]{3,}\//;

/** Random ids have at most 29 characters, the length that follows `chatcmpl-`. */
const MIN_GENERIC_KEY_LENGTH = 30;

/** Whether `prefix` and `run` form an API key of an unlisted vendor, as opposed to an id, a hash or a path. */
function isGenericKey(prefix: string, run: string): boolean {
  if (ID_PREFIX.test(prefix) || UUID.test(run) || DIRECTORY.test(run)) return false;
  if (SECRET_PREFIX.test(prefix)) return isRandom(run);
  if (ACCIDENTAL_PREFIX.test(prefix) && /[_-]/.test(run)) return false;
  // Hashes and most ids have a single case, and are hexadecimal or short.
  if (!hasBothCases(run)) return LONG_BASE36.test(run) && isRandom(run);
  return (run.length >= MIN_GENERIC_KEY_LENGTH || ACCESS_PREFIX.test(prefix)) && !isReadable(run);
}

/** Matches the start of a reverse domain name, as in `com.example.`. */
const NAMESPACE = /^[a-z]{2,}\.[a-z]{3,}\./;

/** Whether the generic key candidate at `start` is a part of a path or of a qualified name, and consists of words. */
function isPathOrName(text: string, start: number, prefix: string, run: string): boolean {
  if (!/[/\\.]/.test(text.charAt(start - 1)) && !NAMESPACE.test(prefix)) return false;
  if (run.length < MIN_GENERIC_KEY_LENGTH || !hasBothCases(run) || run.includes('+')) return false;
  if (SECRET_PREFIX.test(prefix)) return false;
  // The length limits reject words that are followed by a key.
  if (isCompoundName(run)) return !/[A-Z\d]{20}/.test(run);
  return hasDelimitedWords(prefix + run) && !/[A-Za-z\d]{16}/.test(run);
}

const LONG_PART = new RegExp(`[${ALPHANUMERIC}]{16}|[${HEX}]{4}-[${HEX}]{12}|\\d{10}`);
const SLUG_PART = /(?<![a-z\d])(?:[a-z\d]{1,5}|[a-z]{0,2}\d+)(?![a-z\d])|[^a-z\d]/gi;
const SLUG_WORD = /(?<![A-Za-z\d])(?:[A-Z]?[a-z]+|[A-Z]+)(?![A-Za-z\d])/g;

/** Whether `candidate` is mostly short words, like a slug or placeholder that starts with a vendor's prefix. */
function isSlug(candidate: string): boolean {
  const head = candidate.slice(0, 128);
  return !LONG_PART.test(head) && head.replace(SLUG_WORD, '').replace(SLUG_PART, '').length < head.length / 4;
}

/**
 * Returns the range to redact, or undefined if `match` is not an API key. After rejecting a generic prefix, sets
 * `PATTERN.lastIndex` so that the search resumes right after it.
 */
function validateApiKey(match: RegExpExecArray, key: string): Range | undefined {
  const { input: text, index: start, 0: candidate, 1: bearer = '', 2: webhook = '', 3: prefix, 4: run } = match;
  if (candidate.length === 1) return undefined;
  const end = start + candidate.length;
  if (!prefix) return isSlug(candidate) ? undefined : { start: start - bearer.length + webhook.length, end };
  if (isGenericKey(prefix, run!) && !isNamedAsId(text, start, key) && !isPathOrName(text, start, prefix, run!))
    return { start, end: findMatchEnd(RUN_REST, text, end) };
  PATTERN.lastIndex = start + prefix.length;
  return undefined;
}

/** The last alternative matches a delimiter, so that the faster prefilter resumes after the end of a run. */
const PATTERN = new RegExp(`(?=\\w)${WORD_START}(?:${VENDOR_KEY}|${GENERIC_KEY})|[\\s"']`, 'g');

export const apiKey: Detector = {
  minLength: 20,
  find: createFinder(skipToRun(20, '\\w.~+/:-'), PATTERN, validateApiKey),
};

const JWT_HEADER = `eyJ(?<=${WORD_START}eyJ)${buildRun(8, WORD)}`;
const JWT_ENCRYPTED = `\\.[${WORD}]{0,1024}\\.[${WORD}]{16,22}\\.${buildRun(8, WORD)}\\.${buildRun(16, WORD)}`;
/** The signature is optional because SDKs truncate long values, and the claims are sensitive too. */
const JWT_SIGNED = `\\.${buildRun(3, WORD)}(?:\\.[${WORD}]*)?`;

/** A header without a payload also matches, and is then rejected, so that it is read only once. */
const JWT_PATTERN = new RegExp(`${JWT_HEADER}(${JWT_ENCRYPTED}|${JWT_SIGNED})?`, 'g');

export const jwt: Detector = {
  minLength: 15,
  find: createFinder(skipToText('J', 2), JWT_PATTERN, (match) => (match[1] ? toRange(match) : undefined)),
};
