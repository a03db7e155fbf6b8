import type { Policy } from '../../policy/policy.js';
import type { Log } from '../../telemetry/log.js';
import { addJitter } from '../../util/backoff.js';
import { SYSTEM_CLOCK } from '../../util/clock.js';
import { describeError, getErrorMessage } from '../../util/errors.js';
import { startPolling } from '../../util/poller.js';
import type { Inputs } from '../inputs.js';
import type { Rotating } from '../settings.js';
import { loadGeneratedHashKey } from './generated-hash-key.js';
import { LastKnownGoodStore } from './last-known-good.js';
import {
  createDefaultPolicy,
  type LoadedPolicy,
  type PolicySource,
  resolveHashKey,
  resolvePolicySource,
} from './policy-source.js';
import { findRelaxations } from './relaxations.js';

/** Limits the wait at startup, and also the poll interval until the source has returned a valid policy. */
const FIRST_LOAD_TIMEOUT_MS = 1000;

/** Tracks the active policy. Polls the source, and retains the last known good policy if an update is invalid. */
export class LivePolicy {
  /** Unset if no policy is configured. */
  readonly source?: PolicySource;
  /** Describes the active policy. Unset until a configured policy has loaded. */
  active?: { hash: string; summary: string; loadedAt: number };
  /**
   * True if the active policy was restored from disk and the source has not confirmed it. `lastError` has the cause.
   */
  stale = false;
  /** The error message of the latest load attempt, if that attempt failed. */
  lastError?: string;
  /** The time of the last successful read of `source`, in epoch milliseconds. Unset if `source` is not polled. */
  fetchedAt?: number;
  readonly reloads = { ok: 0, failed: 0 };

  private readonly hashKey: Rotating<string | undefined>;
  private generatedHashKey?: string;
  private readonly store?: LastKnownGoodStore;
  /** The active policy, and the bytes that it was compiled from. */
  private current?: { policy: Policy; bytes?: Buffer };
  /** The content last read from `source` and its load error, so that polling does not recompile unchanged content. */
  private lastAttempt?: { bytes: Buffer; error?: Error };
  private taskQueue = Promise.resolve();
  private isStarted = false;
  private readonly stopController = new AbortController();
  private stopPolling?: () => void;

  /**
   * `onPolicy` is called with each policy on activation, including the first. If `onPolicy` throws, the load fails.
   * The last known good policy from a URL and the generated hash key are saved in `directory`.
   */
  constructor(
    inputs: Inputs,
    private readonly log: Log,
    private readonly onPolicy: (policy: Policy) => void,
    private readonly directory?: string,
    private readonly clock = SYSTEM_CLOCK,
  ) {
    this.source = resolvePolicySource(inputs, clock);
    this.hashKey = resolveHashKey(inputs);
    if (!this.source) this.activate(createDefaultPolicy(inputs.flags.strip));
    else if (directory && this.source.identity) this.store = new LastKnownGoodStore(directory, this.source.identity);
  }

  /** Loads the policy and starts polling. Throws if the first load fails, unless `source.wait` is set. */
  async start(): Promise<void> {
    const { source } = this;
    if (!source) return;
    // Import the parser first, so that the import time does not count toward `FIRST_LOAD_TIMEOUT_MS`.
    await import('./policy-file.js');
    if (source.wait) {
      const timeout = new Promise<void>((resolve) => this.clock.after(FIRST_LOAD_TIMEOUT_MS, resolve));
      await Promise.race([this.reload({ isDebounced: false }), timeout]);
      if (this.store && !this.active) await this.restore(this.store);
    } else await this.load(await source.read());
    this.isStarted = true;
    this.hashKey.onChange(() => void this.enqueue(() => this.applyHashKey()));
    if (source.pollIntervalMs !== undefined) this.poll(source.pollIntervalMs);
  }

  /** Stops polling, and aborts a request to the source that is in flight. */
  stop(): void {
    this.stopPolling?.();
    this.stopController.abort();
  }

  /** Reloads a polled source immediately, without the debounce. The caller guarantees that the content is complete. */
  async refresh(): Promise<void> {
    if (this.source?.pollIntervalMs !== undefined) await this.reload({ isDebounced: false });
  }

  /** Starts reloading the policy every `intervalMs`, or more often while the active policy is missing or stale. */
  private poll(intervalMs: number): void {
    /** Returns the jittered poll interval, capped at FIRST_LOAD_TIMEOUT_MS while the policy is missing or stale. */
    const getDelayMs = (): number => {
      const delayMs = this.active && !this.stale ? intervalMs : Math.min(intervalMs, FIRST_LOAD_TIMEOUT_MS);
      // Jitter prevents pods that started together from polling at the same time.
      return addJitter(this.clock, delayMs, 0.8, 1);
    };
    this.stopPolling = startPolling(this.clock, getDelayMs, () => this.reload({ isDebounced: true }));
  }

  /** Returns the content of `source`. With `isDebounced`, a file's new content is returned only once it is stable. */
  private readSource(isDebounced: boolean): Promise<Buffer> {
    const source = this.source!;
    if (!isDebounced || !source.readDebounced) return source.read(this.stopController.signal);
    const message = 'The policy file has changed; waiting until it has been unchanged for 5s';
    return source.readDebounced(() => this.log.info(message, { source: source.name }));
  }

  /**
   * Runs `task` after all earlier tasks, so that a slow response cannot replace a newer one. Reports a failure of
   * `task` unless both the error message and the source's content are unchanged.
   */
  private enqueue(task: () => Promise<void>): Promise<void> {
    return (this.taskQueue = this.taskQueue.then(async () => {
      const { lastAttempt } = this;
      await task().catch((error: unknown) => {
        if (this.stopController.signal.aborted) return;
        if (getErrorMessage(error) !== this.lastError || this.lastAttempt !== lastAttempt)
          this.reportFailure(getErrorMessage(error));
      });
    }));
  }

  /** Enqueues a task that reads `source`, activates the policy if it changed, and saves it to `store`. */
  private reload({ isDebounced }: { isDebounced: boolean }): Promise<void> {
    return this.enqueue(async () => {
      const bytes = await this.readSource(isDebounced);
      const { active, lastError } = this;
      await this.load(bytes);
      this.lastError = undefined;
      this.stale = false;
      // A policy that loads on the first attempt is already reported by the startup log line.
      if (lastError || (this.isStarted && this.active !== active)) this.reportLoaded();
      await this.store?.save(bytes).catch((error: unknown) => {
        const message = 'Cannot save the last known good policy; a restart will require the policy server';
        this.log.throttled('policy save', message, { file: this.store?.path, cause: describeError(error) });
      });
    });
  }

  /** Compiles and activates `bytes` unless they equal `lastAttempt.bytes`. Throws the (cached) load error, if any. */
  private async load(bytes: Buffer): Promise<void> {
    if (this.source?.pollIntervalMs !== undefined) this.fetchedAt = this.clock.date();
    if (!this.lastAttempt?.bytes.equals(bytes)) {
      this.lastAttempt = { bytes };
      try {
        this.activate(await this.compile(bytes), bytes);
      } catch (error) {
        this.lastAttempt.error = error as Error;
      }
    }
    if (this.lastAttempt.error) throw this.lastAttempt.error;
  }

  /** Recompiles the active policy with the new hash key. Does not read `source`, which may be incomplete or down. */
  private async applyHashKey(): Promise<void> {
    // The next poll compiles the source again, because it may have failed only for lack of a key.
    if (this.lastAttempt?.error) this.lastAttempt = undefined;
    const bytes = this.current?.bytes;
    if (!bytes) return;
    this.activate(await this.compile(bytes), bytes);
    this.reportLoaded();
  }

  /** Activates the policy saved in `store` as stale. Bypasses `taskQueue`, which the first request may be blocking. */
  private async restore(store: LastKnownGoodStore): Promise<void> {
    try {
      const copy = await store.read();
      if (!copy) return;
      const loaded = await this.compile(copy.bytes);
      if (this.active) return;
      this.activate(loaded, copy.bytes);
      this.stale = true;
      this.lastError ??= `${this.source?.name} has not responded yet`;
      this.log.warn('The policy is stale: the last known good policy is active until the server returns a valid one', {
        cause: this.lastError,
        hash: loaded.hash,
        file: store.path,
        kept_at: copy.savedAt.toISOString(),
      });
    } catch (error) {
      this.log.warn('Cannot restore the last known good policy', { file: store.path, cause: describeError(error) });
    }
  }

  private async compile(bytes: Buffer): Promise<LoadedPolicy> {
    const { parsePolicy } = await import('./policy-file.js');
    return parsePolicy(bytes, this.source!.name, { hashKey: this.hashKey.current });
  }

  /** Makes `policy` the active policy, and logs a warning if it removes or may relax rules of the previous one. */
  private activate({ policy, hash }: LoadedPolicy, bytes?: Buffer): void {
    const relaxations = this.current && findRelaxations(this.current.policy.document, policy.document);
    const configuredKey = this.hashKey.current;
    const getHashKey = (): string =>
      configuredKey ?? (this.generatedHashKey ??= loadGeneratedHashKey(this.directory, this.log));
    this.onPolicy({ ...policy, getHashKey });
    this.current = { policy, bytes };
    this.active = { hash, summary: policy.summary, loadedAt: this.clock.date() };
    if (relaxations) this.log.warn('The new policy removes rules, or may relax them', { ...relaxations, hash });
  }

  /** Counts a successful load and logs the active policy. */
  private reportLoaded(): void {
    const { source, active } = this;
    this.reloads.ok++;
    this.log.info('Policy loaded', { source: source?.name, hash: active?.hash, policy: active?.summary });
  }

  /** Stores `cause` as `lastError`, counts a failed load, and logs its effect on telemetry. */
  private reportFailure(cause: string): void {
    this.lastError = cause;
    this.reloads.failed++;
    const condition = this.store && !this.isStarted ? 'unless a saved policy exists' : 'until a policy is active';
    const effect = this.active ? 'the last known good policy remains active' : `refusing telemetry ${condition}`;
    this.log.error(`The policy did not load; ${effect}`, { cause, hash: this.active?.hash });
  }
}
