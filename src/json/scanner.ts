import {
  skipBom,
  APOSTROPHE,
  CLOSE_OBJECT,
  COLON,
  COMMA,
  DOT,
  parseHexDigit,
  isDigit,
  isSpace,
  MINUS,
  OPEN_ARRAY,
  OPEN_OBJECT,
  QUOTE,
  ZERO,
} from './chars.js';
import { STRING_STOPS, UNESCAPED } from './strings.js';
import { countPlainBytes, createView, WORDWISE_BYTES } from './words.js';

export const END = -1;

const LITERALS: Record<number, string> = { 0x74: 'true', 0x66: 'false', 0x6e: 'null' };

/** The closing brackets that `scanValue` expects. `scanValue` is never re-entered, so all scanners share the stack. */
let closers = new Uint8Array(256);

/** Doubles the capacity of the shared `closers` stack, preserving its content. */
function growClosers(): void {
  const larger = new Uint8Array(closers.length * 2);
  larger.set(closers);
  closers = larger;
}

/**
 * A cursor over JSON text that builds no values and never throws. Each `scan` method advances past one element. If it
 * returns false, `position` is at the first invalid byte, or at `end` if the text is truncated.
 */
export class JsonScanner {
  /** The offset of the most recent string, number or literal. */
  tokenStart: number;
  /** Whether the most recent string contains an escape sequence. */
  escaped = false;
  /** The maximum nesting depth that `scanValue` has reached. */
  maxDepth = 0;
  private cachedView: DataView | undefined;

  constructor(
    readonly bytes: Buffer,
    public position = 0,
    readonly end = bytes.length,
  ) {
    this.tokenStart = position;
  }

  get view(): DataView {
    return (this.cachedView ??= createView(this.bytes));
  }

  /** Skips whitespace and returns the next byte, or `END`. */
  peek(): number {
    const byte = this.position < this.end ? this.bytes[this.position]! : END;
    return byte > 0x20 ? byte : this.skipWhitespace();
  }

  /** Skips whitespace, then consumes the next byte if it equals `byte`. Returns whether it did. */
  accept(byte: number): boolean {
    if (this.peek() !== byte) return false;
    this.position++;
    return true;
  }

  /** Advances past a JSON string and sets `tokenStart` and `escaped`. Returns false if no valid string is next. */
  scanString(): boolean {
    if (this.peek() !== QUOTE) return false;
    const { bytes, end } = this;
    this.tokenStart = this.position;
    this.escaped = false;
    const view = this.cachedView ?? (end - this.position >= WORDWISE_BYTES ? this.view : undefined);
    let at = this.position + 1;
    for (;;) {
      for (let plain = 4; view !== undefined && plain === 4 && at + 4 <= end; at += plain) {
        plain = countPlainBytes(view.getInt32(at, true));
      }
      if (at < end && bytes[at] === QUOTE) break;
      while (at < end && STRING_STOPS[bytes[at]!] === 0) at++;
      this.position = at;
      if (at === end || bytes[at]! < 0x20) return false;
      if (bytes[at] === QUOTE) break;
      this.escaped = true;
      if (at + 1 < end && UNESCAPED[bytes[at + 1]!] !== 0 && bytes[at + 1] !== APOSTROPHE) at += 2;
      else if (this.scanUnicodeEscape()) at += 6;
      else return false;
    }
    this.position = at + 1;
    return true;
  }

  /** Scans a string, number or literal. */
  scanScalar(): boolean {
    const first = this.peek();
    if (first === QUOTE) return this.scanString();
    this.tokenStart = this.position;
    if (first === MINUS || isDigit(first)) return this.scanNumber();
    const literal = LITERALS[first];
    if (literal === undefined) return false;
    for (let i = 0; i < literal.length; i++) if (!this.acceptRaw(literal.charCodeAt(i))) return false;
    return true;
  }

  /** Scans a value of any type and depth, without recursion. */
  scanValue(): boolean {
    let depth = 0;
    for (;;) {
      const first = this.peek();
      if (first === OPEN_OBJECT || first === OPEN_ARRAY) {
        this.position++;
        const closer = first + 2;
        this.maxDepth = Math.max(this.maxDepth, depth + 1);
        if (!this.accept(closer)) {
          if (depth === closers.length) growClosers();
          closers[depth++] = closer;
          if (first === OPEN_OBJECT && !this.scanKey()) return false;
          continue;
        }
      } else if (!(first === QUOTE ? this.scanString() : this.scanScalar())) return false;

      for (; depth > 0 && !this.accept(COMMA); depth--) if (!this.accept(closers[depth - 1]!)) return false;
      if (depth === 0) return true;
      if (closers[depth - 1] === CLOSE_OBJECT && !this.scanKey()) return false;
    }
  }

  /** Advances past whitespace and returns the next byte without consuming it. */
  private skipWhitespace(): number {
    while (isSpace(this.peekRaw())) this.position++;
    return this.peekRaw();
  }

  /** Scans an object key and its colon. */
  private scanKey(): boolean {
    return this.scanString() && this.accept(COLON);
  }

  /** Like `peek`, but does not skip whitespace. */
  private peekRaw(): number {
    return this.position < this.end ? this.bytes[this.position]! : END;
  }

  /** Like `accept`, but does not skip whitespace. */
  private acceptRaw(byte: number): boolean {
    if (this.peekRaw() !== byte) return false;
    this.position++;
    return true;
  }

  /** Advances past the `\uXXXX` escape whose backslash is at `position`. Returns false if it is malformed. */
  private scanUnicodeEscape(): boolean {
    this.position++;
    if (!this.acceptRaw(0x75)) return false;
    for (let i = 0; i < 4; i++, this.position++) if (parseHexDigit(this.peekRaw()) < 0) return false;
    return true;
  }

  /** Advances past consecutive digits, and returns whether there was at least one. */
  private scanDigits(): boolean {
    const start = this.position;
    while (isDigit(this.peekRaw())) this.position++;
    return this.position > start;
  }

  /** Advances past a JSON number. Returns false if it is malformed. */
  private scanNumber(): boolean {
    this.acceptRaw(MINUS);
    if (!this.acceptRaw(ZERO) && !this.scanDigits()) return false;
    if (this.acceptRaw(DOT) && !this.scanDigits()) return false;
    if ((this.peekRaw() | 0x20) !== 0x65) return true;
    this.position++;
    if (!this.acceptRaw(MINUS)) this.acceptRaw(0x2b);
    return this.scanDigits();
  }
}

export interface SyntaxResult {
  /** `truncated` means a truncated array or object, optionally followed by a marker that starts with an ellipsis. */
  error: 'truncated' | 'invalid' | undefined;
  depth: number;
}

/** Validates `text` as one JSON value. Returns the kind of error, if any, and the maximum nesting depth. */
export function checkSyntax(text: Buffer): SyntaxResult {
  const scanner = new JsonScanner(text, skipBom(text));
  const first = scanner.peek();
  if (scanner.scanValue()) return { error: scanner.peek() === END ? undefined : 'invalid', depth: scanner.maxDepth };
  const isTruncated = (first === OPEN_ARRAY || first === OPEN_OBJECT) && isAtTruncation(scanner);
  return { error: isTruncated ? 'truncated' : 'invalid', depth: scanner.maxDepth };
}

/** Returns whether a failed scan stopped at the end of the text or at a truncation marker. */
function isAtTruncation({ bytes, position, tokenStart, end }: JsonScanner): boolean {
  if (position === end) return true;
  // The marker can begin inside the invalid token, as in `12...`, or in a string before a line break.
  const tokenFailed = !new JsonScanner(bytes, tokenStart, end).scanScalar();
  return /\.\.\.|…/.test(bytes.toString('utf8', tokenFailed ? tokenStart : position, Math.min(position + 3, end)));
}
