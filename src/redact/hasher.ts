import { createHmac } from 'node:crypto';
import type { Steps } from '../value/limits.js';
import type { Cursor, Match, Search } from '../value/search.js';

const DIGEST_LENGTH = 64;
const HEX_RUN = /[\da-f]+/g;
/** The number of leading characters that identify a digest in a `DigestLog`. */
const PREFIX_LENGTH = 12;

/** The earlier digests of a live batch. */
export const NO_DIGESTS: ReadonlySet<string> = new Set();

/** The digests in one batch, by prefix. It prevents a stored batch from being hashed twice when the policy changes. */
export interface DigestLog {
  /** The digests that earlier policies wrote. If they are `unknown`, every text of that form counts as one. */
  earlier: ReadonlySet<string> | 'unknown';
  /** The digests that the current policy has written or preserved. */
  current: Set<string>;
}

export class Hasher {
  /** The log of the batch that is being processed, if any. */
  private log: DigestLog | undefined;

  constructor(private readonly getKey: () => string) {}

  /** Runs the `steps` of one batch with its `log`. Other batches use this hasher during the pauses. */
  *runWithLog<T>(steps: Steps<T>, log: DigestLog): Steps<T> {
    for (;;) {
      this.log = log;
      try {
        const step = steps.next();
        if (step.done) return step.value;
      } finally {
        this.log = undefined;
      }
      yield;
    }
  }

  /** Returns the HMAC-SHA-256 of `text` in hexadecimal, or `text` itself if an earlier policy wrote it. */
  hash(text: Buffer): Buffer {
    const digest = this.isEarlierDigest(text)
      ? text
      : Buffer.from(createHmac('sha256', this.getKey()).update(text).digest('hex'));
    this.log?.current.add(digest.toString('latin1', 0, PREFIX_LENGTH));
    return digest;
  }

  /**
   * Returns `search` without the matches inside an earlier digest, such as a pattern finds among its digits. If the
   * digests are unknown, the text may be a secret, so this applies only if the search `isHashing`.
   */
  excludeEarlierDigests(search: Search, isHashing: boolean): Search {
    const earlier = this.log?.earlier ?? NO_DIGESTS;
    if (earlier === NO_DIGESTS || (earlier === 'unknown' && !isHashing)) return search;
    const createCursors = (bytes: Buffer): Cursor[] => {
      const marks = this.markEarlierDigests(bytes);
      const isInside = ({ start, end }: Match): boolean =>
        end - start < DIGEST_LENGTH && !marks.subarray(start, end).includes(0);
      return search.createCursors(bytes).map((next) => () => {
        let match;
        while ((match = next()) && isInside(match));
        return match;
      });
    };
    return { cost: search.cost, replace: search.replace, createCursors };
  }

  /** Returns an array with 1 at each offset of `bytes` that is part of an earlier digest. */
  private markEarlierDigests(bytes: Buffer): Uint8Array {
    const marks = new Uint8Array(bytes.length);
    for (const { 0: run, index } of bytes.toString('latin1').matchAll(HEX_RUN)) {
      for (let start = index; start + DIGEST_LENGTH <= index + run.length; start++) {
        if (!this.isEarlierDigest(bytes.subarray(start, start + DIGEST_LENGTH))) continue;
        marks.fill(1, start, start + DIGEST_LENGTH);
        start += DIGEST_LENGTH - 1;
      }
    }
    return marks;
  }

  /** A digest that `truncate` has shortened counts too, if the log identifies it. */
  private isEarlierDigest(text: Buffer): boolean {
    const earlier = this.log?.earlier ?? NO_DIGESTS;
    if (earlier === NO_DIGESTS || text.length > DIGEST_LENGTH || /[^\da-f]/.test(text.toString('latin1'))) return false;
    return earlier === 'unknown'
      ? text.length === DIGEST_LENGTH
      : earlier.has(text.toString('latin1', 0, PREFIX_LENGTH));
  }
}
