import { BACKSLASH, COLON, COMMA, isCloser, isOpener, OPEN_OBJECT, QUOTE } from '../../json/chars.js';
import { END, JsonScanner } from '../../json/scanner.js';
import { truncateChars } from '../../json/strings.js';

/** Truncates the JSON `text` and closes its open string and brackets. The result has at most `maxChars` characters. */
export function truncateAndClose(text: Buffer, maxChars: number): Buffer {
  const head = truncateChars(text, maxChars);
  if (head.length === text.length) return head;
  for (let chars = maxChars; chars > 0;) {
    const closed = closeJson(truncateChars(text, chars));
    if (truncateChars(closed, maxChars).length === closed.length) return closed;
    chars -= Math.ceil((closed.length - truncateChars(closed, maxChars).length) / 2);
  }
  return truncateChars(text, 0);
}

/** Makes the JSON prefix `head` valid: ends it at the last offset where a value can end, and appends the closers. */
function closeJson(head: Buffer): Buffer {
  const scanner = new JsonScanner(head);
  let closers = '';
  let validPrefix = { end: 0, suffix: '' };
  for (let first, isKey = false; (first = scanner.peek()) !== END;) {
    if (first === COMMA || first === COLON) {
      scanner.position++;
      isKey = first === COMMA && closers[0] === '}';
      continue;
    }
    if (isOpener(first) || isCloser(first)) {
      scanner.position++;
      closers = isCloser(first) ? closers.slice(1) : (first === OPEN_OBJECT ? '}' : ']') + closers;
      isKey = first === OPEN_OBJECT;
    } else if (!scanner.scanScalar() || (first !== QUOTE && scanner.position === head.length)) {
      if (first === QUOTE && !isKey)
        validPrefix = { end: findEscapeBoundary(head, scanner.tokenStart), suffix: `"${closers}` };
      break;
    } else if (isKey) continue;
    validPrefix = { end: scanner.position, suffix: closers };
  }
  return Buffer.concat([head.subarray(0, validPrefix.end), Buffer.from(validPrefix.suffix)]);
}

/**
 * Returns the last offset in the string opened at `quoteOffset` that splits no escape and no escaped surrogate pair.
 */
function findEscapeBoundary(head: Buffer, quoteOffset: number): number {
  let end = quoteOffset + 1;
  for (let at = end; at <= head.length; at += getCharLength(head, at)) end = at;
  return end;
}

/** Returns the length of the byte or escape at the offset `at`. An escaped surrogate pair counts as one escape. */
function getCharLength(head: Buffer, at: number): number {
  if (head[at] !== BACKSLASH) return 1;
  const escape = head.toString('latin1', at, at + 4);
  return /^.ud[89ab]/i.test(escape) ? 12 : escape[1] === 'u' ? 6 : 2;
}
