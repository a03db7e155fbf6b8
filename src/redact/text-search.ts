// Searches one text with a rule's detectors and custom pattern.
import { endsWithClientAddressName } from '../conventions/client-address-keys.js';
import { EMPTY_BYTES } from '../json/edits.js';
import type { RedactRule } from '../policy/redact-rule.js';
import { findPairName } from '../value/named-credential.js';
import type { Cursor, Match, Search } from '../value/search.js';
import type { Value } from '../value/value.js';
import type { Detector } from './detectors/detector.js';
import { media } from './detectors/media.js';
import { creditCard, usSsn } from './detectors/personal/card-and-ssn.js';
import { email } from './detectors/personal/email.js';
import { iban } from './detectors/personal/iban.js';
import { ipAddress } from './detectors/personal/ip-address.js';
import { nationalId } from './detectors/personal/national-id.js';
import { phone } from './detectors/personal/phone.js';
import { apiKey, jwt } from './detectors/secrets/api-key.js';
import { credential } from './detectors/secrets/credential.js';
import { privateKey } from './detectors/secrets/private-key.js';
import { createPatternCursor } from './pattern-cursor.js';

/** The built-in detectors, by the names that a policy uses. */
export const DETECTORS = {
  api_key: apiKey,
  credential,
  jwt,
  private_key: privateKey,
  email,
  credit_card: creditCard,
  phone,
  iban,
  us_ssn: usSsn,
  national_id: nationalId,
  ip_address: ipAddress,
  media,
} satisfies Record<string, Detector>;

/** The cost of a custom pattern relative to the detectors. RE2 in JavaScript is far slower than native RegExp. */
const PATTERN_COST = 16;

/** The number of bytes before a match that are searched for its name. They must cover a list of proxy addresses. */
const MAX_NAME_DISTANCE = 192;

export type SearchCriteria = Pick<
  RedactRule,
  'detect' | 'pattern' | 'patternGroup' | 'allows' | 'allowsClientAddresses'
>;

export class TextSearch implements Search {
  readonly cost: number;
  private hasClientAddressKey: boolean | undefined;

  /** `key` names the attribute or member `value` that contains the text. Some detectors read it as a label. */
  constructor(
    private readonly criteria: SearchCriteria,
    readonly replace: Search['replace'],
    private readonly key: string,
    private readonly value?: Value,
  ) {
    this.cost = criteria.pattern ? PATTERN_COST : 1;
  }

  /** Returns false if `bytes` contains a match, or may contain one after escapes and percent-encoding are decoded. */
  isClean(bytes: Buffer): boolean {
    const text = bytes.toString('latin1');
    if (text.includes('\\') || text.includes('%') || this.criteria.pattern?.test(bytes)) return false;
    for (const name of this.criteria.detect) {
      const { minLength, find } = DETECTORS[name];
      if (text.length >= minLength && find(text, 0, this.key)) return false;
    }
    return true;
  }

  /** Returns one cursor over `bytes` per detector and pattern. A match that `allow` lists becomes empty. */
  createCursors(bytes: Buffer): Cursor[] {
    const { detect, pattern, patternGroup, allows, allowsClientAddresses } = this.criteria;
    const cursors: Cursor[] = [];
    let latin1: string | undefined;
    for (const label of detect) {
      const { minLength, find } = DETECTORS[label];
      if (bytes.length < minLength) continue;
      const text = (latin1 ??= bytes.toString('latin1'));
      let from = 0;
      cursors.push(() => {
        const range = find(text, from, this.key);
        return range && { start: range.start, end: (from = range.end), label };
      });
    }
    // `test` runs on a DFA, which is far faster than computing the match offsets.
    if (pattern?.test(bytes)) cursors.push(createPatternCursor(pattern, bytes, patternGroup));
    if (!allows) return cursors;
    return cursors.map((next) => () => {
      const match = next();
      if (!match || !allows(bytes.toString('utf8', match.start, match.end))) return match;
      if (!allowsClientAddresses && this.isClientAddress(bytes, match)) return match;
      // An empty match changes nothing, and lets the caller yield during a long run of allowed matches.
      return { start: match.end, end: match.end, replacement: EMPTY_BYTES };
    });
  }

  /** Whether the text before `match`, or the path or name of the value, names an end user's address. */
  private isClientAddress(bytes: Buffer, { start }: Match): boolean {
    if (endsWithClientAddressName(bytes.toString('latin1', Math.max(start - MAX_NAME_DISTANCE, 0), start))) return true;
    if (!this.value) return false;
    return (this.hasClientAddressKey ??= [this.value.getPathSuffix(MAX_NAME_DISTANCE), findPairName(this.value)].some(
      endsWithClientAddressName,
    ));
  }
}
