// Scans data that is serialized as text: JSON, and the object representations of Python and other languages.
import {
  skipBom,
  APOSTROPHE,
  BACKSLASH,
  COLON,
  COMMA,
  EQUALS,
  isCloser,
  isDigit,
  isOpener,
  isQuote,
  isSpace,
  MINUS,
  OPEN_OBJECT,
  SPACE,
} from '../json/chars.js';
import { END, JsonScanner } from '../json/scanner.js';
import type { Kind } from './value.js';

const [BYTES_PREFIX, LESS_THAN, PLUS, NEWLINE] = Buffer.from('b<+\n');
const WORD_BYTES = Uint8Array.from({ length: 256 }, (_, byte) => +/[\w.$-]/.test(String.fromCharCode(byte)));
const LITERALS = new Map<string, Kind>([
  ...['true', 'false', 'True', 'False'].map((word) => [word, 'boolean'] as const),
  ...['null', 'None'].map((word) => [word, 'null'] as const),
]);

function skipWord(bytes: Buffer, at: number, end: number): number {
  while (at < end && WORD_BYTES[bytes[at]!] === 1) at++;
  return at;
}

function findLastNewline(bytes: Buffer, start: number, at: number): number {
  while (--at >= start) if (bytes[at] === NEWLINE) return at;
  return -1;
}

/** `b'…'`, `Class(field=…)`, Java's `Class { field = … }`, and pydantic's `id=5 name='a'`. */
const PRINTED_OBJECT = /^(?:b\\*['"]|[\w.$]+(?:\(| ?\{\s*\w+ ?[=:])|(?:\w+=\S* )*\w+=(?:\\*['"]|[[{(]|\w+\())/;
/** Server-sent events and `<Class field=…>`, in which the data is embedded in other text. */
const EMBEDDED_DATA_PREFIX = /^(?:(?:event|data): |<[\w.]+ \w+=)/;
/** A stack trace quotes only the first line of a call, and continues with a line of carets or words. */
const UNSTRUCTURED_LINE = /^(?:[\^~]{2}|[A-Za-z]+(?:Error:| [^=:{(\s]))/;
const HEAD_BYTES = 256;

/** Returns whether the text in the range starts like data. Reads only its first bytes, which may still be escaped. */
export function startsWithData(bytes: Buffer, start: number, end: number): boolean {
  let at = skipBom(bytes, start);
  while (at < end && isSpace(bytes[at]!)) at++;
  if (at >= end) return false;
  if (bytes[at] === LESS_THAN)
    return EMBEDDED_DATA_PREFIX.test(bytes.toString('latin1', at, Math.min(end, at + HEAD_BYTES)));
  if (isOpener(bytes[at]!) || isQuote(bytes[at]!) || bytes[at] === BACKSLASH) return true;
  const headEnd = Math.min(end, at + HEAD_BYTES);
  const wordEnd = skipWord(bytes, at, headEnd);
  const nextOffset = bytes[wordEnd] === SPACE ? wordEnd + 1 : wordEnd;
  const byte = nextOffset < headEnd ? bytes[nextOffset]! : END;
  const isPossible = isOpener(byte) || isQuote(byte) || byte === EQUALS || byte === BACKSLASH;
  const pattern = byte === COLON ? EMBEDDED_DATA_PREFIX : isPossible && PRINTED_OBJECT;
  return pattern && pattern.test(bytes.toString('latin1', at, headEnd));
}

const EMBEDDED_DATA_START = /(?<![\w.$])[\w.$]+(?:[(=]|\[(?=\w+=))|b?["'](?=[[{])|[[{]/g;

/**
 * A lenient scanner, so that one malformed value does not hide the values after it. It stops only at an unmatched
 * quote, after which string boundaries are unknown. Its fields describe the most recently read member.
 */
export class DataScanner extends JsonScanner {
  /** The range of the key, with its quotes. Without a key, it is an empty range at the start of the value. */
  keyStart = 0;
  keyEnd = 0;
  valueStart = 0;
  kind: Kind = 'other';
  /** The range between a string's quotes. For a container, only `bodyStart` is known. */
  bodyStart = 0;
  bodyEnd = 0;
  isComplete = true;
  /** The offset of the unstructured text that terminated the latest data, or else the end of the text. */
  unstructuredStart = this.end;
  /** Whether the text starts with EMBEDDED_DATA_PREFIX, so that its data is embedded in other text. */
  readonly hasEmbeddedData =
    !isOpener(this.bytes[0]!) && EMBEDDED_DATA_PREFIX.test(this.bytes.toString('latin1', 0, HEAD_BYTES));

  /** Strict JSON is faster to skip, but is not retried before this offset, where it last failed. */
  private strictFrom = 0;
  private latin1: string | undefined;

  /**
   * Reads the next member up to the end of its scalar or its opening bracket. Returns false at a closing bracket, at
   * unstructured text, or at the end of the text.
   */
  nextMember(): boolean {
    const { bytes, position: from } = this;
    while (this.accept(COMMA));
    const first = this.peek();
    this.unstructuredStart = this.end;
    if (first === END || isCloser(first)) return false;
    const lineEnd = isQuote(first) || isOpener(first) ? -1 : findLastNewline(bytes, from, this.position);
    if (lineEnd >= 0 && UNSTRUCTURED_LINE.test(bytes.toString('latin1', this.position, this.position + 32))) {
      this.position = this.unstructuredStart = lineEnd;
      return false;
    }
    this.readValueToken(true);
    const { valueStart, position } = this;
    if (this.kind !== 'map' && this.kind !== 'list' && (this.accept(COLON) || this.accept(EQUALS))) {
      this.readValueToken(false);
      this.keyStart = valueStart;
      this.keyEnd = position;
    } else this.position = position;
    if (this.kind === 'text') this.isComplete &&= this.isValidStringEnd();
    return true;
  }

  /** Reads one scalar or opening bracket, and sets `kind`. If `mayBeKey`, a word ends at a following `:` or `=`. */
  readValueToken(mayBeKey: boolean): void {
    const first = this.peek();
    const start = (this.keyStart = this.keyEnd = this.valueStart = this.position);
    this.isComplete = true;
    if (isQuote(first)) return this.readQuoted(start);
    const wordEnd = (this.position = skipWord(this.bytes, start, this.end));
    const next = this.peek();
    const isAdjacent = this.position === wordEnd;
    if (isAdjacent && isQuote(next) && wordEnd === start + 1 && first === BYTES_PREFIX) this.readQuoted(wordEnd);
    else if (isAdjacent ? isOpener(next) : next === OPEN_OBJECT) {
      this.kind = next === OPEN_OBJECT || wordEnd > start ? 'map' : 'list';
      this.bodyStart = ++this.position;
    } else if (mayBeKey && wordEnd > start && (next === COLON || next === EQUALS)) {
      this.kind = 'other';
      this.position = wordEnd;
    } else this.readUnquoted(start, wordEnd);
  }

  /**
   * Skips the rest of the container that opens at `start`. Returns `json` if it is strict JSON, `closed` if it is
   * otherwise complete, and `open` if it is unterminated.
   */
  skipContainer(start: number, bodyStart: number): 'json' | 'closed' | 'open' {
    if (start >= this.strictFrom) {
      this.position = start;
      if (bodyStart === start + 1 && this.scanValue()) return 'json';
      this.strictFrom = this.position;
    }
    this.position = bodyStart;
    for (let depth = 1; depth > 0;) {
      if (!this.nextMember()) {
        if (this.position === this.unstructuredStart) return 'open';
        this.position++;
        depth--;
      } else if (!this.isComplete) return 'open';
      else if (this.kind === 'map' || this.kind === 'list') depth++;
    }
    return 'closed';
  }

  /** Advances to the next offset in unstructured text at which data may start. Returns false if there is none. */
  findData(): boolean {
    if (this.position === this.end) return false;
    EMBEDDED_DATA_START.lastIndex = this.position;
    this.position = EMBEDDED_DATA_START.exec((this.latin1 ??= this.bytes.toString('latin1')))?.index ?? this.end;
    return this.position < this.end;
  }

  /** Returns whether a `field=` starts at the offset `at`. */
  isAtField(at = this.position): boolean {
    const { bytes } = this;
    const wordEnd = skipWord(bytes, at, this.end);
    return wordEnd > at && bytes[bytes[wordEnd] === SPACE ? wordEnd + 1 : wordEnd] === EQUALS;
  }

  /**
   * Advances past the quoted string at `quoteOffset`, and sets `kind`, `bodyStart`, `bodyEnd` and `escaped`. An
   * unterminated string extends to `end` and clears `isComplete`.
   */
  private readQuoted(quoteOffset: number): void {
    const { bytes, end } = this;
    const quoteByte = bytes[quoteOffset];
    const isTriple = (at: number): boolean => bytes[at + 1] === quoteByte && bytes[at + 2] === quoteByte;
    const width = isTriple(quoteOffset) ? 3 : 1;
    this.kind = 'text';
    this.position = quoteOffset;
    this.bodyStart = quoteOffset + width;
    if (quoteByte === APOSTROPHE || width > 1 || !this.scanString()) {
      let at = this.bodyStart;
      for (this.escaped = false; at < end; at++) {
        if (bytes[at] === BACKSLASH) {
          this.escaped = true;
          at++;
        } else if (bytes[at] === quoteByte) {
          if (width > 1 ? isTriple(at) : (at = this.findContinuation(at)) === this.position) break;
        }
      }
      this.isComplete = at < end;
      this.position = Math.min(at + width, end);
    }
    this.bodyEnd = this.isComplete ? this.position - width : end;
  }

  /**
   * Node prints a long string as `'a' + 'b'`. Returns the offset of the next part's opening quote if the quote at `at`
   * is followed by one, or else `at`. Sets `position` to `at`.
   */
  private findContinuation(at: number): number {
    this.position = at + 1;
    const next = this.accept(PLUS!) && isQuote(this.peek()) ? this.position : at;
    this.position = at;
    return next;
  }

  /** Reads an unquoted scalar, which extends to the next comma, bracket or `field=`. */
  private readUnquoted(start: number, at: number): void {
    const { bytes, end } = this;
    for (; at < end && bytes[at] !== COMMA && !isOpener(bytes[at]!) && !isCloser(bytes[at]!); at++) {
      if (isSpace(bytes[at]!) && this.isAtField(at + 1)) break;
    }
    // A number is known to have all its digits only if another byte follows it.
    this.isComplete = at < end;
    while (at > start && isSpace(bytes[at - 1]!)) at--;
    this.position = start;
    const isNumber = (bytes[start] === MINUS || isDigit(bytes[start]!)) && this.scanScalar() && this.position === at;
    this.kind = isNumber ? 'number' : (at - start <= 5 && LITERALS.get(bytes.toString('latin1', start, at))) || 'other';
    this.position = at;
  }

  /** Returns whether the next token may follow a string. If not, the preceding quote did not close the string. */
  private isValidStringEnd(): boolean {
    const { position } = this;
    const next = this.peek();
    const isExpected =
      next === COMMA ||
      next === END ||
      isCloser(next) ||
      (this.position > position && this.isAtField()) ||
      // The end of `<Enum.A: 'a'>`, or a truncation marker.
      /^(?:>|\.\.\.|…)/.test(this.bytes.toString('utf8', this.position, this.position + 3));
    this.position = position;
    return isExpected;
  }
}
