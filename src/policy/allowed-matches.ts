// Compiles a rule's `allow` list, whose entries are globs and CIDR ranges.
import { BlockList, isIP } from 'node:net';
import { memoize } from '../util/memo.js';
import { PolicyError } from './document.js';
import { compileGlob, type Matcher } from './match.js';

/** An entry that is meant as a range: a dotted number or hexadecimal groups, then a slash. Any other is a glob. */
const RANGE = /^(\d+\.[\d.]*|[\da-f]*:[\da-f:.]*)\/([^*]*)$/i;
const ADDRESS_BITS: Record<number, number> = { 4: 32, 6: 128 };

const parseIpv4 = (address: string): number => address.split('.').reduce((sum, part) => sum * 256 + Number(part), 0);

/** Returns a predicate for the texts that `entries` allow. Throws a PolicyError under `path` for an invalid range. */
export function compileAllowList(entries: string[], path: PolicyError['path']): Matcher {
  const globs: Matcher[] = [];
  // A BlockList allocates a native object for each check, which is too slow for the far more common IPv4 addresses.
  const ipv4Ranges: { first: number; size: number }[] = [];
  const ipv6Ranges = new BlockList();
  for (const [index, entry] of entries.entries()) {
    const { 1: address, 2: prefix = '' } = RANGE.exec(entry) ?? [];
    if (address === undefined) {
      globs.push(compileGlob(entry));
      continue;
    }
    const version = isIP(address);
    const bits = ADDRESS_BITS[version];
    if (!bits || !/^\d+$/.test(prefix) || Number(prefix) > bits) {
      const cause = bits ? `the prefix length must be from 0 to ${bits}` : `${address} is not an IP address`;
      throw new PolicyError([...path, index], `"${entry}" is not a CIDR range: ${cause}`);
    }
    const size = 2 ** (bits - Number(prefix));
    if (version === 6) ipv6Ranges.addSubnet(address, Number(prefix), 'ipv6');
    else ipv4Ranges.push({ first: Math.floor(parseIpv4(address) / size) * size, size });
  }
  const isInIpv6Range = memoize((address) => ipv6Ranges.check(address, 'ipv6'));
  function isInRange(text: string): boolean {
    const version = isIP(text);
    if (version !== 4) return version === 6 && isInIpv6Range(text);
    const address = parseIpv4(text);
    return ipv4Ranges.some(({ first, size }) => address >= first && address < first + size);
  }
  return (text) => globs.some((matches) => matches(text)) || isInRange(text);
}
