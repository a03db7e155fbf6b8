// The clients' credentials among the forwarded headers. Only their fingerprints are written to disk.
import { hash } from 'node:crypto';
import type { Destination } from '../config/settings.js';
import { classifyCredential } from '../conventions/credential-keys.js';
import type { Batch, Headers } from '../otlp/batch.js';
import { memoize } from '../util/memo.js';

type ForwardedHeaders = Pick<Batch, 'headers' | 'credentials'>;

/** Also true for a name that only may denote a credential, such as `x-ingestion-key`. */
const isCredentialHeader = memoize((name) => classifyCredential(name) !== undefined);

const getFingerprint = (name: string, value: string): string => hash('sha256', `${name}:${value}`, 'base64');

/** Divides a client's `headers` into credentials and others. Omits those that `destination` replaces with its own. */
export function separateCredentials(headers: Headers, destination: Destination): ForwardedHeaders {
  const forwarded: ForwardedHeaders = { headers: {} };
  for (const name in headers) {
    if (destination.kind !== 'remote' || name in destination.headers.current) continue;
    (isCredentialHeader(name) ? (forwarded.credentials ??= {}) : forwarded.headers)[name] = headers[name]!;
  }
  return forwarded;
}

/** Returns `credentials` with each value replaced by its fingerprint. */
export const getFingerprints = (credentials: Headers | undefined): Headers | undefined =>
  credentials &&
  Object.fromEntries(Object.entries(credentials).map(([name, value]) => [name, getFingerprint(name, value)]));

/** Returns an identifier for one set of forwarded headers, which is the same for credentials and their fingerprints. */
export function getTenantId({
  headers,
  credentials,
  fingerprints,
}: ForwardedHeaders & { fingerprints?: Headers }): string {
  const entries = Object.entries({ ...headers, ...(fingerprints ?? getFingerprints(credentials)) });
  return entries.length === 0 ? '' : hash('sha256', JSON.stringify(entries.sort()), 'base64');
}

/** Recovers credentials from their fingerprints, when a client presents them again. */
export class CredentialWaitList {
  private readonly waiters = new Map<string, ((value: string) => void)[]>();

  /** Resolves to the credentials that have `fingerprints`, once each of them has been presented. */
  async waitFor(fingerprints: Headers): Promise<Headers> {
    const entries = Object.entries(fingerprints).map(
      ([name, fingerprint]) =>
        new Promise<[string, string]>((resolve) => {
          if (!this.waiters.has(fingerprint)) this.waiters.set(fingerprint, []);
          this.waiters.get(fingerprint)!.push((value) => resolve([name, value]));
        }),
    );
    return Object.fromEntries(await Promise.all(entries));
  }

  /** Passes each of a client's `headers` to the callers that wait for its fingerprint. */
  resolveWaiters(headers: Headers): void {
    if (this.waiters.size === 0) return;
    for (const [name, value] of Object.entries(headers)) {
      const fingerprint = getFingerprint(name, value);
      for (const resolve of this.waiters.get(fingerprint) ?? []) resolve(value);
      this.waiters.delete(fingerprint);
    }
  }
}
