import { randomInt } from 'node:crypto';
import { readdirSync, rmSync, statSync } from 'node:fs';
import { readFile, rename, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { DEFAULT_EXPORTER, type SpoolSettings } from '../../config/settings.js';
import { getTenantId } from '../../exporter/credentials.js';
import type { CountedBatch, Headers } from '../../otlp/batch.js';
import type { Signal } from '../../otlp/signals.js';
import type { SpoolEvent } from '../../telemetry/export-recorder.js';
import { writeFileAtomically } from '../../util/atomic-write.js';
import { SYSTEM_CLOCK } from '../../util/clock.js';
import { lockDirectory, type DirectoryLock } from '../../util/directory-lock.js';
import { decodeSpoolFile, encodeSpoolFile, readMetadata, type SpoolFile } from './format.js';
import type { QueueId, Quota } from './quota.js';

/** Timestamp, serial number, signal, item count and state. Files with other names are ignored. */
const FILE_NAME = /^((\d+)-[0-9a-f]+-(traces|logs|metrics)-(\d+))\.(tmp|batch|retry\.aside|aside)$/;
/** The extensions of a pending batch, a quarantined one that is still retried, and one that is not, in that order. */
const FILE_STATES = ['batch', 'retry.aside', 'aside'] as const;
/** Bounds the memory for the index of a spool that small quarantined files would otherwise fill. */
const MAX_QUARANTINED_FILES = 50_000;
/** A small file still occupies a full block. Counting full blocks also bounds the number of files. */
const BLOCK_BYTES = 4096;
/** Each exporter except the default has a subdirectory, which releases without named exporters do not read. */
const DIRECTORY_PREFIX = 'exporter-';
const RETRY_INTERVAL_MS = 1000;

type FileState = (typeof FILE_STATES)[number];

export interface StoredBatch extends QueueId {
  /** The file name without its extension. */
  name: string;
  state: FileState | 'deleted';
  tenant: string;
  /** For a batch from an earlier run, the fingerprints of the credentials that it must be sent with. */
  fingerprints?: Headers;
  items: number;
  storedAt: number;
  bytes: number;
  onEvicted?: () => void;
}

type SpoolListener = (stored: StoredBatch, event: SpoolEvent, reason?: string) => void;

/** Rounds `bytes` up to a multiple of `BLOCK_BYTES`. */
const getDiskBytes = (bytes: number): number => Math.ceil(bytes / BLOCK_BYTES) * BLOCK_BYTES;

/** Resolves to the result of `operation`, or to undefined on ENOENT. Other errors are rethrown. */
const ignoreMissing = <Result>(operation: Promise<Result>): Promise<Result | undefined> =>
  operation.catch((error: NodeJS.ErrnoException) => (error.code === 'ENOENT' ? undefined : Promise.reject(error)));

/** Stores batches on disk, one file per batch. */
export class Spool {
  /** Batches stored by earlier runs, oldest first, that `dequeueRecovered` has not yet returned. */
  recovered: StoredBatch[] = [];
  isClosed = false;
  /** Oldest first. */
  private readonly quarantined = new Set<StoredBatch>();
  private quarantinedBytes = 0;
  /** Deletions and renames that failed and await a retry. */
  private readonly pendingOperations: (() => Promise<unknown>)[] = [];
  private restoring: Promise<void> | undefined;
  private serial = randomInt(2 ** 44, 2 ** 47);

  private constructor(
    readonly settings: SpoolSettings,
    readonly quota: Quota,
    private lock: DirectoryLock,
    readonly onEvent: SpoolListener,
  ) {}

  /** Locks the spool directory and indexes its files. */
  static async open(settings: SpoolSettings, quota: Quota, onEvent: SpoolListener): Promise<Spool> {
    const spool = new Spool(settings, quota, await lockDirectory(settings.directory), onEvent);
    try {
      const exporters = readdirSync(settings.directory, { withFileTypes: true })
        .filter((entry) => entry.isDirectory() && entry.name.startsWith(DIRECTORY_PREFIX))
        .map(({ name }) => name.slice(DIRECTORY_PREFIX.length));
      const files = [...new Set([DEFAULT_EXPORTER, ...exporters])]
        .flatMap((name) =>
          readdirSync(spool.getDirectory(name))
            .sort()
            .map((file) => spool.indexFile(name, file)),
        )
        .filter((stored) => stored !== undefined)
        .sort((a, b) => a.storedAt - b.storedAt);
      for (const stored of files) spool.addUsage(stored, 1);
      spool.recovered = files.filter(({ state }) => state !== 'aside');
    } catch (error) {
      await spool.close();
      throw error;
    }
    return spool;
  }

  /** Returns the spool's root directory for the default exporter, and a prefixed subdirectory for any other. */
  getDirectory(exporter: string): string {
    return join(this.settings.directory, exporter === DEFAULT_EXPORTER ? '' : DIRECTORY_PREFIX + exporter);
  }

  /** Removes the batches of one queue from `recovered` and returns them, oldest first. */
  dequeueRecovered({ exporter, signal }: QueueId): StoredBatch[] {
    const isInQueue = (stored: StoredBatch): boolean => stored.exporter === exporter && stored.signal === signal;
    const batches = this.recovered.filter(isInQueue);
    this.recovered = this.recovered.filter((stored) => !isInQueue(stored));
    return batches;
  }

  /**
   * Resolves once `batch` would survive a power failure. Rejects, leaving no file, if it exceeds the quota. A part of
   * the batch `replaced`, which the caller then removes, inherits its age and needs no quota.
   */
  async store(exporter: string, batch: CountedBatch, replaced?: StoredBatch): Promise<StoredBatch> {
    const { signal, items } = batch;
    if (this.isClosed) throw new Error('the spool is closed');
    const tenant = getTenantId(batch);
    const freeBytes = replaced ? Infinity : this.quota.getFreeBytes({ exporter, signal }, tenant);
    const chunks = batch.body.length < freeBytes ? encodeSpoolFile(batch) : undefined;
    const bytes = chunks ? getDiskBytes(chunks[0].length + chunks[1].length) : Infinity;
    if (!chunks || bytes > freeBytes) throw new Error('spool.max_bytes is reached');
    const storedAt = replaced?.storedAt ?? SYSTEM_CLOCK.date();
    const name = `${storedAt}-${(this.serial++).toString(16)}-${signal}-${items}`;
    const stored: StoredBatch = { name, state: 'batch', exporter, signal, tenant, items, storedAt, bytes };
    this.addUsage(stored, 1);
    try {
      if (!this.lock.isIntact())
        await (this.restoring ??= this.restoreLock().finally(() => (this.restoring = undefined)));
      await this.evict();
      await writeFileAtomically(this.getPath(stored, 'batch'), this.getPath(stored, 'tmp'), chunks);
      return stored;
    } catch (error) {
      this.addUsage(stored, -1);
      throw error;
    }
  }

  /** Returns the batch in the file of `stored`, or why it is unusable. Throws on an I/O error other than ENOENT. */
  async read(stored: StoredBatch): Promise<SpoolFile | 'corrupt' | 'newer' | 'missing'> {
    // The file may be renamed at any time, so its names are tried in the order in which it gets them.
    const file =
      (await ignoreMissing(readFile(this.getPath(stored, 'batch')))) ??
      (await ignoreMissing(readFile(this.getPath(stored, 'retry.aside'))));
    const batch = file ? decodeSpoolFile(file) : 'missing';
    return typeof batch === 'object' && batch.signal !== stored.signal ? 'corrupt' : batch;
  }

  /** Deletes the file without an fsync: a file that reappears after a power failure only causes a duplicate. */
  remove(stored: StoredBatch): Promise<void> {
    return this.runOrDefer(async () => {
      await this.deleteFile(stored);
      this.setState(stored, 'deleted');
    });
  }

  /** Renames the file to the extension `state`. It then counts towards no quota, and is evicted on demand. */
  quarantine(stored: StoredBatch, state: Exclude<FileState, 'batch'>, reason: string): void {
    const previous = stored.state;
    if (previous === state || previous === 'deleted' || this.isClosed) return;
    this.setState(stored, state);
    if (previous === 'batch') this.onEvent(stored, 'quarantined', reason);
    void this.runOrDefer(() => ignoreMissing(rename(this.getPath(stored, previous), this.getPath(stored, state))));
  }

  /** Releases the directory lock. Deletions and renames that have failed are not retried. */
  close(): Promise<void> {
    this.isClosed = true;
    return this.lock.release();
  }

  /** Recreates and locks a deleted directory. The quota of its files is released as the drain finds them missing. */
  private async restoreLock(): Promise<void> {
    const oldLock = this.lock;
    this.lock = await lockDirectory(this.settings.directory);
    await oldLock.release();
  }

  /** Adds the size of `stored` to the total for its state, or subtracts it if `sign` is -1. */
  private addUsage(stored: StoredBatch, sign: 1 | -1): void {
    if (stored.state === 'batch') return this.quota.add(stored, stored.tenant, sign * stored.bytes);
    if (stored.state === 'deleted') return;
    this.quarantinedBytes += sign * stored.bytes;
    this.quarantined[sign > 0 ? 'add' : 'delete'](stored);
  }

  private setState(stored: StoredBatch, state: StoredBatch['state']): void {
    this.addUsage(stored, -1);
    stored.state = state;
    this.addUsage(stored, 1);
  }

  /** Returns whether the file existed. That of a quarantined batch may not have been renamed yet. */
  private async deleteFile(stored: StoredBatch): Promise<boolean> {
    for (const state of FILE_STATES)
      if (await ignoreMissing(rm(this.getPath(stored, state)).then(() => true))) return true;
    return false;
  }

  /** Deletes the oldest quarantined files until the spool is within `settings.maxBytes` and `MAX_QUARANTINED_FILES`. */
  private async evict(): Promise<void> {
    for (const oldest of this.quarantined) {
      const isOverLimit = this.quota.usedBytes + this.quarantinedBytes > this.settings.maxBytes;
      if (!isOverLimit && this.quarantined.size < MAX_QUARANTINED_FILES) return;
      this.setState(oldest, 'deleted');
      oldest.onEvicted?.();
      await this.runOrDefer(async () => (await this.deleteFile(oldest)) && this.onEvent(oldest, 'evicted'));
    }
  }

  /** Runs `operation`. If it fails, as on a temporarily read-only disk, it is retried in the background. */
  private async runOrDefer(operation: () => Promise<unknown>): Promise<void> {
    try {
      await operation();
    } catch {
      if (this.pendingOperations.push(operation) === 1)
        SYSTEM_CLOCK.after(RETRY_INTERVAL_MS, () => this.retryPending());
    }
  }

  private async retryPending(): Promise<void> {
    for (const operation of this.pendingOperations.splice(0)) if (!this.isClosed) await this.runOrDefer(operation);
  }

  private getPath(stored: StoredBatch, extension: string): string {
    return join(this.getDirectory(stored.exporter), `${stored.name}.${extension}`);
  }

  /** Returns the batch that an existing `file` contains, if any. Deletes a temporary file. */
  private indexFile(exporter: string, file: string): StoredBatch | undefined {
    const [, name, storedAt, signal, items, state] = FILE_NAME.exec(file) ?? [];
    if (name === undefined) return undefined;
    const path = join(this.getDirectory(exporter), file);
    // An incomplete write was never acknowledged.
    if (state === 'tmp') return void rmSync(path);
    const { size } = statSync(path);
    const { headers = {}, fingerprints } = readMetadata(path, size);
    const tenant = getTenantId({ headers, fingerprints });
    const counts = { items: Number(items), storedAt: Number(storedAt), bytes: getDiskBytes(size) };
    return { name, state: state as FileState, exporter, signal: signal as Signal, tenant, fingerprints, ...counts };
  }
}
