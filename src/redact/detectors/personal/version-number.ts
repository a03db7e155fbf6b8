// Distinguishes a four-part version from an IPv4 address by its context.
import { toAnyOf, toWords } from '../../../conventions/words.js';
import type { Range } from '../detector.js';

/** The number of characters that are read on each side of the number. */
const CONTEXT_CHARS = 48;

const VERSION_WORD =
  /(?:version|\bver|release|build|linux|section|chapter|\xa7|\boid)s?(?: is)?(?:[\W_]{0,5}|[ .]*[:=][ \t]*)$/i;
/** Matches the text before a version, as in `Chrome/120.0.0.0`, `package==1.2.3.4` and `Package~amd64~~6.1.1.0`. */
const PRODUCT = /(?:\b[A-Z][A-Za-z]+\/|\w[=~]=|\w~~)$/;

// The remaining contexts also occur around addresses, so they apply only to a number of the form of LOW_NUMBER.

/** The first two parts are below 40, which is true of most versions and of 3% of addresses. */
const LOW_NUMBER = /^[1-3]?\d\.[1-3]?\d\./;
/** No part has three digits, which is true of one in seven of those addresses. */
const SHORT_PARTS = /^(?:\d\d?\.){3}\d\d?$/;
/** Matches a port, a prefix length, or the second address of a range. */
const ADDRESS_SUFFIX = /^(?::\d|\/\d\d?(?![\w.])|[-_~]\d{1,3}(?:\.\d{1,3}){3}|[-_]\d{2,5}(?![\w.+~]))/;
const ADDRESS_WORD = new RegExp(
  `\\b${toAnyOf(`ip(?:v|addr)? addr(?:ess)? host(?:name)? client peer remote src source dst dest from to via user
    dns ns gateway gw nat ban(?:ned)? block(?:ed)? allow deny visitor attacker login session conn(?:ection)?
    (?:rate)?limit(?:er)? throttle (?:black|white|block|allow|deny)list`)}$`,
);
/** Matches syslog's tag and a command's verbose flag, which resemble a SOFTWARE_WORD. */
const TAG_OR_FLAG = /(?:\bkernel:|\s-v) $/;

const PACKAGE_TYPE = toAnyOf('[jwe]ar aar pom whl egg gem nupkg rpm deb apk msi dmg exe dll so tar tgz zip');
const ARCHITECTURE = toAnyOf('x86 x64 amd64 arm64 aarch64 i[36]86 noarch neutral none win(?:32|64) linux');
const BUILD_TAG = toAnyOf('final release ga dfsg (?:el|fc|deb|ubuntu|build|dev|post|jre|cp|py)\\d[a-z]*');
/** Matches a package's file type, architecture or build tag, after an optional revision such as `-15`. */
const PACKAGE_SUFFIX = new RegExp(
  `^(?:-\\d[\\d.]{0,8}?)?[-_.+~]?(?:${PACKAGE_TYPE}|${ARCHITECTURE}|${BUILD_TAG}\\d*)(?![a-z])`,
  'i',
);
/** Matches a name or an epoch that is joined to its version: `name-`, `name_`, `name-2:`, `group:artifact:`, `>=`. */
const JOINED_NAME = /(?:[A-Za-z]\d{0,3}[-_~]|[- (]\d:|[a-z]\.[\w-]+:[a-z][\w-]*:|[\w (](?:[<>]=|\^) ?)$/;
/** Matches a lower-case product, as in `openresty/1.21.4.1`, and not a path or a qualified host name. */
const LOWER_CASE_PRODUCT = /(?:^|[\s"(])[a-z][\w-]*\/$/;
/** Matches a package's revision, as in `1.2.5.1-2` and `1.2.5.1-2+b1`. */
const REVISION = /^-\d(?!\d)/;
const SOFTWARE_WORD = /\b(?:firmware|bios|driver|kernel|sdk|runtime|rev|revision|v|(?:up|down)graded? to)\W{1,3}$/i;

/** A table's header is searched for in this many characters before a cell, which keeps the search linear. */
const TABLE_CHARS = 4096;
const CELL_SEPARATOR = / *(?:[|,;\t]|\xe2\x94[\x82\x83]) *| {2,}/;
const VERSION_HEADER = /^\W*(?:[a-z]+[ _]?)?version\W*$/i;
const MAX_ROW_CHARS = 512;

/** Whether the number at `start` begins a cell whose column has the header "Version". */
function isInVersionColumn(text: string, start: number): boolean {
  const before = text.slice(Math.max(start - TABLE_CHARS, 0), start);
  const rowStart = before.lastIndexOf('\n') + 1;
  if (rowStart === 0 || before.length - rowStart > MAX_ROW_CHARS || !/version/i.test(before)) return false;
  const wordIndex = Math.max(before.lastIndexOf('ersion', rowStart - 1), before.lastIndexOf('ERSION', rowStart - 1));
  if (wordIndex < 0) return false;
  const table = before.slice(before.lastIndexOf('\n', wordIndex) + 1, rowStart);
  if (/\n\r?\n/.test(table)) return false;
  const header = table.slice(0, Math.min(table.indexOf('\n'), MAX_ROW_CHARS));
  const headerCells = header.trimStart().split(CELL_SEPARATOR);
  const rowCells = before.slice(rowStart).trimStart().split(CELL_SEPARATOR);
  if (headerCells.length > 1 && /^\W*$/.test(rowCells.at(-1)!))
    if (VERSION_HEADER.test(headerCells[rowCells.length - 1] ?? '')) return true;
  // In a table that is aligned with spaces, a single space may separate two cells.
  const column = before.length - rowStart;
  return column > 0 && before.endsWith(' ') && /^ version(?: |\r?$)/i.test(header.slice(column - 1));
}

/** Whether the dotted number in `range` is a version. `key` is treated as the text before offset 0. */
export function isVersion(text: string, { start, end }: Range, key: string): boolean {
  const before = start === 0 ? key : text.slice(Math.max(start - CONTEXT_CHARS, 0), start);
  if (VERSION_WORD.test(before) || PRODUCT.test(before)) return true;
  const number = text.slice(start, end);
  const after = text.slice(end, end + CONTEXT_CHARS);
  if (ADDRESS_SUFFIX.test(after) || TAG_OR_FLAG.test(before)) return false;
  // Browsers and assemblies have versions such as 120.0.0.0, and no host has such an address.
  if (number.endsWith('.0.0.0')) return true;
  if (!LOW_NUMBER.test(number)) return false;
  if (isInVersionColumn(text, start)) return true;
  if (ADDRESS_WORD.test(toWords(before)) && !SOFTWARE_WORD.test(before)) return false;
  if (PACKAGE_SUFFIX.test(after) && !/[/@]\/?$/.test(before)) return true;
  // Names such as `worker-10.0.0.7` are common, so a number in 10.0.0.0/8 needs one of the contexts above.
  if (number.startsWith('10.')) return false;
  const isJoined = JOINED_NAME.test(before) || LOWER_CASE_PRODUCT.test(before) || REVISION.test(after);
  return (isJoined && SHORT_PARTS.test(number)) || SOFTWARE_WORD.test(before);
}
