// Applies the `truncate` action to an entire value.
import { checkSyntax } from '../../json/scanner.js';
import { truncateChars } from '../../json/strings.js';
import { type Change, type Decision, KEEP, replaceSource } from '../../value/decision.js';
import { withJson } from '../../value/to-json.js';
import type { Value } from '../../value/value.js';
import { shrinkJson } from './shrink-json.js';
import { maskMedia } from './shrinkable-json.js';

/** The length of `[]`. */
const MIN_JSON_CHARS = 2;

const isWithinLimit = (text: Buffer, maxChars: number): boolean => truncateChars(text, maxChars) === text;

/**
 * Returns the decision that truncates `value` to `maxChars`. A list of scalars is truncated per item, as SDKs do. Other
 * data remains valid, and the limit applies to its total length.
 */
export function truncateValue(value: Value, maxChars: number): Decision {
  if (value.kind === 'text') return truncateText(value, maxChars);
  if (!value.isContainer) return KEEP;
  if (value.kind === 'list' && !value.next()?.isContainer)
    return { action: 'enter', handler: { visit: (item) => truncateValue(item, maxChars) } };
  return withJson(value, (json) =>
    isWithinLimit(json, maxChars)
      ? KEEP
      : replaceSource(value, value.encodeJson(shrinkJson(json, Math.max(maxChars, MIN_JSON_CHARS)))),
  );
}

/** Whether `value` is the complete repr of a Python list or dict. Its truncated form is exported as JSON. */
const isPlainRepr = (value: Value): boolean =>
  /^(?:\[\{?|\{)'/.test(value.getText().toString('latin1', 0, 3)) && value.isAllData() && value.getChild(0)!.isComplete;

/**
 * Truncates the string `value`. JSON or a Python repr is shrunk to valid JSON; other text has its media masked first.
 */
function truncateText(value: Value, maxChars: number): Decision {
  const text = value.getText();
  if (isWithinLimit(text, maxChars)) return KEEP;
  const isData = value.startsWithData() && (!checkSyntax(text).error || isPlainRepr(value));
  if (maxChars < MIN_JSON_CHARS || !isData)
    return replaceSource(value, value.encodeText(truncateChars(maskMedia(text), maxChars)));
  let result = text;
  /** Stores `json` in `result`, shrunk if it exceeds `maxChars`, and returns KEEP. */
  const storeResult = (json: Buffer): Change => {
    result = isWithinLimit(json, maxChars) ? json : shrinkJson(json, maxChars);
    return KEEP;
  };
  const onExit = (): Change => replaceSource(value, value.encodeText(result));
  return { action: 'enter', handler: { visit: (data) => withJson(data, storeResult) }, onExit };
}
