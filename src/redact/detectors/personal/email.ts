import { toAnyOf } from '../../../conventions/words.js';
import { type Detector, type Range, createFinder } from '../detector.js';
import { skipToText } from '../prefilters.js';

/** A letter in UTF-8: accented Latin, Greek or Cyrillic. */
const LETTER = '(?:[\\xc3-\\xd4]|\\xe1[\\xb8-\\xbb])[\\x80-\\xbf]';
const LOCAL_PART = `(?:[\\w.%+-]|\\w'|${LETTER}){1,128}`;
const DOMAIN = `(?:(?:[A-Za-z0-9-]|${LETTER}){1,63}\\.){1,8}(?:xn--[a-z\\d-]{1,59}|(?:[A-Za-z]|${LETTER}){2,24})`;

/** Searching for `@` and then backwards is many times faster than trying every word as a local part. */
const PATTERN = new RegExp(`@(?<=(${LOCAL_PART})@)${DOMAIN}`, 'g');

/** File extensions and systemd unit types that are not top-level domains. */
const FILE_TYPE =
  toAnyOf(`png jpe?g gif svg webp avif ico [cm]?[jt]sx? json s?css html? vue wasm ya?ml toml txt lock tgz
  gz jar log go rb php cpp service socket timer target mount slice scope`);
/** A Python file name. Addresses in Paraguay do not match, because they have a second level, as in `com.py`. */
const PYTHON_FILE = '^@[^.]+\\.py$';
const VERSION = '^@v?\\d+\\.\\d+\\.';
const NON_DOMAIN = new RegExp(`\\.${FILE_TYPE}$|${PYTHON_FILE}|${VERSION}`, 'i');

/** SSH names its algorithms in the form of an address (RFC 4251), as in `aes256-gcm@openssh.com`. */
const SSH_ALGORITHM =
  /^\+?(?:sk-)?(?:(?:aes|chacha|curve|sntrup|mlkem)\d{2,5}[-x]|(?:[hu]mac|ecdsa|rijndael)-|(?:ssh|rsa)-.*-v\d)/;

/** `host:path/` of scp and git, or `file:line:column` of a stack frame. */
const LOCATION_AFTER = /^:(?:~|[\w.-]*\/|[\w.-]+\.git\b|\d+:\d)/;
const URL_BEFORE = /:\/\/[^\s/?#"',;]*$/;
/** In a URL, an email address may be the user name, in which case another `@` and the host follow. */
const HOST_AFTER = /^[^\s/]*@/;

/**
 * Returns the range of the address, unless it is a file name, version, scp or git location, or a URL's user and host.
 */
function validateEmail({ input: text, index, 0: domain, 1: local }: RegExpExecArray): Range | undefined {
  const start = index - local!.length;
  const end = index + domain.length;
  const after = text.slice(end, end + 64);
  if (local === 'git' || NON_DOMAIN.test(domain) || LOCATION_AFTER.test(after)) return undefined;
  if (SSH_ALGORITHM.test(local!)) return undefined;
  const isHost = URL_BEFORE.test(text.slice(Math.max(start - 64, 0), start)) && !HOST_AFTER.test(after);
  return isHost ? undefined : { start, end };
}

export const email: Detector = { minLength: 6, find: createFinder(skipToText('@'), PATTERN, validateEmail) };
