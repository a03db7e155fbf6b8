// One attempt to deliver a stored batch: read it, apply the active policy, and send its parts.
import type { CountedBatch, Headers } from '../otlp/batch.js';
import { ACCEPTED, MalformedError, mayBeBatchError } from '../otlp/outcome.js';
import { clampTimerDelay } from '../util/clock.js';
import type { ClassifiedFailure } from './classify-failure.js';
import type { Downstream, SendOptions } from './downstream.js';
import { sendInParts } from './parts.js';
import type { Spool, StoredBatch } from './spool/spool.js';

/** No client waits for a stored batch, so its timeout is longer, which lets a slow downstream accept it. */
const TIMEOUT_FACTOR = 3;
const MIN_TIMEOUT_MS = 30_000;
/** If this many small parts fail in a row, size is not the cause, and further splitting would only flood the downstream. */
const MAX_SEARCH_FAILURES = 4;

/** Returns `batch` as the active policy leaves it for `exporter`. Rejects with MalformedError if it is not OTLP. */
export type ApplyPolicy = (exporter: string, batch: CountedBatch) => Promise<CountedBatch>;

export interface ResendContext {
  spool: Spool;
  maxExportBytes: number;
  applyPolicy: ApplyPolicy;
}

/** `remainder` contains the parts that failed, if others were accepted. */
export type ResendResult =
  'sent' | 'corrupt' | 'newer' | 'missing' | { failure: ClassifiedFailure; remainder?: CountedBatch };

export interface ResendOptions extends Omit<SendOptions, 'timeoutMs'> {
  credentials: Headers | undefined;
  /** Called before each request. */
  onPart(): void;
}

export async function resendBatch(
  stored: StoredBatch,
  downstream: Downstream,
  { spool, maxExportBytes, applyPolicy }: ResendContext,
  options: ResendOptions,
): Promise<ResendResult> {
  const file = await spool.read(stored);
  if (typeof file === 'string') return file;
  const { credentials, breaker, splitAbove } = options;
  if (file.fingerprints && !credentials) throw new Error('its metadata could not be read at start');
  const batch = await applyPolicy(stored.exporter, { ...file, credentials, items: stored.items }).catch((error) =>
    error instanceof MalformedError ? undefined : Promise.reject(error as Error),
  );
  if (!batch) return 'corrupt';
  if (batch.items === 0 && stored.items > 0) return 'sent';

  const timeoutMs = clampTimerDelay(Math.max(MIN_TIMEOUT_MS, downstream.timeoutMs * TIMEOUT_FACTOR));
  const failedParts: CountedBatch[] = [];
  let failure: ClassifiedFailure | undefined;
  let isAborted = false;
  let consecutiveFailures = 0;
  await sendInParts(batch, maxExportBytes, {
    async send(part) {
      if (isAborted) return { ...failure!, kind: 'transient' };
      options.onPart();
      const outcome = await downstream.send(part, { ...options, timeoutMs });
      if (outcome.ok) consecutiveFailures = 0;
      return outcome;
    },
    onFailure(part, partFailure) {
      failedParts.push(part);
      if (isAborted) return ACCEPTED;
      // The remaining parts are still sent if the failure may concern only `part`.
      const mayContinue = splitAbove ? ++consecutiveFailures < MAX_SEARCH_FAILURES : mayBeBatchError(partFailure);
      isAborted = !mayContinue || !!breaker.outage || partFailure.kind === 'denied' || !!partFailure.retryAfterMs;
      // A failure that cannot lead to quarantine takes precedence.
      if (!failure || isAborted || mayBeBatchError(failure)) failure = partFailure;
      return ACCEPTED;
    },
  });
  if (!failure) return 'sent';
  const items = failedParts.reduce((sum, part) => sum + part.items, 0);
  if (items === batch.items) return { failure };
  // Concatenated protobuf requests are one request with the resources of all.
  return { failure, remainder: { ...batch, body: Buffer.concat(failedParts.map((part) => part.body)), items } };
}
