export const SPACE = 0x20;
export const QUOTE = 0x22;
export const APOSTROPHE = 0x27;
const OPEN_PAREN = 0x28;
export const CLOSE_PAREN = 0x29;
export const COMMA = 0x2c;
export const MINUS = 0x2d;
export const DOT = 0x2e;
export const ZERO = 0x30;
export const COLON = 0x3a;
export const EQUALS = 0x3d;
export const OPEN_ARRAY = 0x5b;
export const BACKSLASH = 0x5c;
export const CLOSE_ARRAY = 0x5d;
export const OPEN_OBJECT = 0x7b;
export const CLOSE_OBJECT = 0x7d;

export function isSpace(byte: number): boolean {
  return byte === SPACE || byte === 0x0a || byte === 0x0d || byte === 0x09;
}

export function isDigit(byte: number): boolean {
  return byte >= 0x30 && byte <= 0x39;
}

export const isQuote = (byte: number): boolean => byte === QUOTE || byte === APOSTROPHE;
/** Whether `byte` is `{`, `[` or `(`. */
export const isOpener = (byte: number): boolean => byte === OPEN_OBJECT || byte === OPEN_ARRAY || byte === OPEN_PAREN;
/** Whether `byte` is `}`, `]` or `)`. */
export const isCloser = (byte: number): boolean =>
  byte === CLOSE_OBJECT || byte === CLOSE_ARRAY || byte === CLOSE_PAREN;
/** Returns the closing bracket that matches `opener`. */
export const getCloser = (opener: number): number => (opener === OPEN_PAREN ? CLOSE_PAREN : opener + 2);

/** Returns the offset after the UTF-8 byte order mark at `at`, or `at` if there is none. */
export function skipBom(bytes: Buffer, at = 0): number {
  return bytes[at] === 0xef && bytes[at + 1] === 0xbb && bytes[at + 2] === 0xbf ? at + 3 : at;
}

const HEX_VALUES = Int8Array.from({ length: 256 }, (_, byte) => parseInt(String.fromCharCode(byte), 16) + 1 || 0);

/** Returns the value of a hex digit, or -1. Uses a lookup table, because random ids defeat branch prediction. */
export function parseHexDigit(byte: number): number {
  return HEX_VALUES[byte & 0xff]! - 1;
}
