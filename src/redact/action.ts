// Applies the action of one redaction rule to a value that the rule has selected.
import { SPACE } from '../json/chars.js';
import { truncateChars, quoteString } from '../json/strings.js';
import type { DetectorName } from '../policy/document.js';
import type { RedactRule } from '../policy/redact-rule.js';
import { memoize } from '../util/memo.js';
import { type Change, type Decision, isDescent, KEEP, MASK, REMOVE, replaceWithString } from '../value/decision.js';
import { withJson, toJson } from '../value/to-json.js';
import type { Value } from '../value/value.js';
import type { Hasher } from './hasher.js';
import { createPatternCursor } from './pattern-cursor.js';
import { type SearchCriteria, TextSearch } from './text-search.js';
import { truncateValue } from './truncate/truncate.js';

/** Only this many trailing characters of a key are read, because the key is read again for each item of its list. */
const MAX_KEY_LENGTH = 128;

/** Most texts contain no match, so a text up to this size is checked directly, which avoids setting up a search. */
const PREFILTER_MAX_BYTES = 16 * 1024;

/** The minimum length of a detector match, in text or in a number. */
const MIN_MATCH_BYTES = 4;

const NUMERIC_DETECTORS: DetectorName[] = ['credit_card', 'phone', 'us_ssn', 'national_id'];

export class RuleAction {
  /** The criteria for numeric attributes. Most are counts or times, so the custom pattern is not applied to them. */
  private readonly numberCriteria: SearchCriteria;
  private readonly isHashing: boolean;
  private readonly isCleanKey = memoize(
    (key) => key.length <= PREFILTER_MAX_BYTES && this.createSearch(this.rule, '').isClean(Buffer.from(key)),
  );

  constructor(
    private readonly rule: RedactRule,
    private readonly hasher: Hasher,
    /** If true, every action hashes, because masking or dropping would merge distinct series. */
    private readonly identifiesSeries: boolean,
  ) {
    this.isHashing = rule.action === 'hash' || identifiesSeries;
    const detect = rule.detect.filter((name) => NUMERIC_DETECTORS.includes(name));
    this.numberCriteria = { ...rule, detect, pattern: undefined };
  }

  /** Returns the bytes that replace `matchedText`. `drop` masks it, for cases where there is no value to remove. */
  readonly getReplacement = (matchedText: Buffer, label = this.rule.name): Buffer => {
    const { action, maxChars } = this.rule;
    if (this.isHashing) return this.hasher.hash(matchedText);
    if (action === 'truncate') return truncateChars(matchedText, maxChars);
    return action === 'label' ? Buffer.from(`<${label}>`) : MASK;
  };

  /** `getReplacement` for a string. */
  readonly replaceText = (text: string): string => this.getReplacement(Buffer.from(text)).toString();

  /** Returns a decision that searches the key of `member`, or KEEP if the key cannot contain a match. */
  readonly visitKey = (member: Value): Decision =>
    member.key === undefined || this.isCleanKey(member.key) || !member.getKeyAsValue()
      ? KEEP
      : this.startSearch(this.createSearch(this.rule, ''));

  /** Returns the decision that applies the rule's action to the entire `value`. */
  applyToValue(value: Value): Decision {
    const { action, maxChars } = this.rule;
    if (action === 'drop' && !this.identifiesSeries) return REMOVE;
    if (value.kind === 'null') return KEEP;
    if (action === 'truncate' && !this.identifiesSeries) return truncateValue(value, maxChars);
    if (action === 'truncate') return this.dropIfChanged(value, truncateValue(value, maxChars));
    if (this.isHashing) return hashValue(value, this.hasher);
    return replaceWithString(value, this.getReplacement(MASK));
  }

  /** Wraps `decision` so that `value` is removed, or in a series hashed, if `decision` would change any part of it. */
  dropIfChanged(value: Value, decision: Decision): Decision {
    /** Removes the value or, if it identifies a metric series, replaces it with its hash. */
    const dropOrHash = (): Decision => (this.identifiesSeries ? hashValue(value, this.hasher) : REMOVE);
    if (!isDescent(decision)) return decision.action === 'keep' ? KEEP : dropOrHash();
    const onExit: typeof decision.onExit = (changed, edited) =>
      changed || (decision.onExit?.(changed, edited) ?? KEEP).action !== 'keep' ? dropOrHash() : KEEP;
    return { ...decision, onExit };
  }

  /** Returns the decision that replaces the matches of the rule's detectors and pattern in the scalar `value`. */
  applyToMatches(value: Value): Decision {
    const { kind, parent } = value;
    const criteria = kind === 'number' && !parent ? this.numberCriteria : this.rule;
    const size = value.end - value.start;
    if (kind === 'null' || kind === 'boolean' || (!criteria.pattern && size < MIN_MATCH_BYTES)) return KEEP;
    const search = this.createSearch(criteria, value.findNearestKeyed().key?.slice(-MAX_KEY_LENGTH) ?? '', value);
    const isClean = size <= PREFILTER_MAX_BYTES && search.isClean(value.getText());
    if (!criteria.pattern || !parent) return isClean ? KEEP : this.startSearch(search);
    const onExit = (changed: boolean): Change =>
      !changed && this.matchesWithKey(value) ? replaceWithString(value, this.getReplacement(value.getText())) : KEEP;
    return isClean ? onExit(false) : { ...this.startSearch(search), onExit };
  }

  private startSearch(search: TextSearch): Decision & { action: 'search' } {
    return { action: 'search', search: this.hasher.excludeEarlierDigests(search, this.isHashing) };
  }

  private createSearch(criteria: SearchCriteria, key: string, value?: Value): TextSearch {
    return new TextSearch(criteria, this.getReplacement, key, value);
  }

  /** Whether a pattern match spans both the key and `value` in their JSON form, as `password\W+\w+` does. */
  private matchesWithKey(value: Value): boolean {
    const { pattern, allows } = this.rule;
    const member = value.key === undefined && value.parent?.kind === 'list' ? value.parent : value;
    if (member.key === undefined || !member.parent) return false;
    const isSpaced = !member.isStructured && member.bytes[member.start - 1] === SPACE;
    const key = quoteString(Buffer.from(member.key.slice(-MAX_KEY_LENGTH)));
    const keyPrefix = Buffer.concat([key, Buffer.from(`:${isSpaced ? ' ' : ''}${member === value ? '' : '['}`)]);
    const text = Buffer.concat([keyPrefix, toJson(value)]);
    if (!pattern!.test(text) || allows?.(value.getText().toString())) return false;
    const nextMatch = createPatternCursor(pattern!, text);
    const valueStart = keyPrefix.length + (value.kind === 'number' ? 0 : 1);
    for (let match; (match = nextMatch()) && match.start < keyPrefix.length - 1;)
      if (match.end > valueStart) return true;
    return false;
  }
}

/** Returns a decision that replaces `value` with the HMAC of its text, or of its JSON if it is not a string. */
export function hashValue(value: Value, hasher: Hasher): Decision {
  const replaceWithHmac = (text: Buffer): Change => replaceWithString(value, hasher.hash(text));
  return value.kind === 'text' ? replaceWithHmac(value.getText()) : withJson(value, replaceWithHmac);
}
