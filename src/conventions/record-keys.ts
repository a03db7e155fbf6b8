// The keys that identify a record as GenAI telemetry, a tool call or a failure.
import { memoize } from '../util/memo.js';
import { CONTENT_KEY, MESSAGE_KEY } from './content-words.js';

/** Only this many characters at the end of a key or path are tested. */
export const PATH_LENGTH = 256;

/**
 * A word that identifies a GenAI key. Excludes Application Insights keys such as `ai.operation.id`, user agents, and
 * the version of a monitoring agent.
 */
export const GEN_AI_WORD =
  /(?:^|[._:])(?:gen_?ai|llms?|mcp|prompts?|ai(?!\.(?:operation\.|cloud|device|user|session|internal|location|application))|(?<!user.|elastic.|apm.)agents?(?!\.version))(?:[._:]|$)/i;
/** The key prefixes of libraries whose keys do not match `GEN_AI_WORD`. */
const GEN_AI_PREFIX =
  /^(?:tool\.|(?:in|out)put\.value|openinference|langfuse|langsmith|traceloop|mlflow|genkit|request_data|invocation_params|model_request)/;

export const isGenAiKey = (key: string): boolean =>
  GEN_AI_PREFIX.test(key) || GEN_AI_WORD.test(key.slice(-PATH_LENGTH));

export const TOOL_NAME_KEYS = ['gen_ai.tool.name', 'tool.name', 'ai.toolCall.name'];
export const SPAN_KIND_KEYS = ['openinference.span.kind', 'traceloop.span.kind'];

const ERROR_KEY =
  /(?:^|[._])(?:exception|err(?:or)?)(?:[._]?(?:message|msg|stack(?:_?trace)?|details?|description))?$|status_description$|^log(?:fire\.msg|\.record\.original)$/i;

const isErrorKey = memoize((key) => ERROR_KEY.test(key.slice(-PATH_LENGTH)));
const isContentKey = memoize((key) => CONTENT_KEY.test(key.slice(-PATH_LENGTH)));

/**
 * Whether unstructured text under `key` is searched for a quoted request. `isParentSearched` is the result for the
 * parent value.
 */
export const mayQuoteRequest = (key: string, isParentSearched: boolean): boolean =>
  isParentSearched ? !isContentKey(key) : isErrorKey(key);

/** As `mayQuoteRequest`, on a record that reports a failure, where only message keys are excluded from the search. */
export function mayQuoteRequestOnFailure(key: string, isParentSearched: boolean): boolean {
  const keyEnd = key.slice(-PATH_LENGTH);
  return isErrorKey(key) || (isParentSearched && (!MESSAGE_KEY.test(keyEnd) || /error|exception/i.test(keyEnd)));
}

/** Whether an attribute with `key`, unless its value is false or empty, shows that its record reports a failure. */
export const isFailureKey = (key: string): boolean =>
  /^(?:exception(?:\.|$)|error(?:\.(?:type|message|msg))?$)/.test(key);
