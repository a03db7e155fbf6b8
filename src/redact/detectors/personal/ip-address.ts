import { type Detector, type Range, createFinder, toRange } from '../detector.js';
import { skipToPattern } from '../prefilters.js';
import { isVersion } from './version-number.js';

const OCTET = '(?:25[0-5]|2[0-4]\\d|1\\d\\d|[1-9]?\\d)';
export const DOTTED = `${OCTET}(?:\\.${OCTET}){3}`;
/** Excludes loopback addresses, the unspecified address and netmasks, which identify no one. */
const V4 = `(?<!\\d\\.)(?!(?:0|127|255)\\.)${DOTTED}(?![A-Za-z\\d]|\\.\\d|-(?:rc|alpha|beta|snapshot))`;

const GROUP = '[\\da-f]{1,4}';
/** IPv6 addresses in use start with four hex digits, unlike times, MAC addresses and most `scope::name` identifiers. */
const V6 = `(?<!\\b${GROUP}:)(?![a-f]{4})[\\da-f]{4}(?:::?${GROUP}){1,7}(?:::)?(?:(?:\\.\\d{1,3}){3})?(?!\\w|:[\\da-f]{1,4}:)`;

const PATTERN = new RegExp(`(?<![A-Za-z\\d])(?:(${V4})|${V6})`, 'gi');

/** Whether `address` has eight groups, or exactly one `::`. */
function isCompleteIpv6(address: string): boolean {
  const halves = address.split('::').length;
  return halves === 2 || (halves === 1 && address.split(':').length === 8);
}

/** Returns the range of `match`, or undefined if it is a version number or an incomplete IPv6 address. */
function validateAddress(match: RegExpExecArray, key: string): Range | undefined {
  const isAddress = match[1] ? !isVersion(match.input, toRange(match), key) : isCompleteIpv6(match[0]);
  return isAddress ? toRange(match) : undefined;
}

export const ipAddress: Detector = {
  minLength: 7,
  find: createFinder(skipToPattern(/\d\.\d|:[\da-f:]/gi, 6), PATTERN, validateAddress),
};
