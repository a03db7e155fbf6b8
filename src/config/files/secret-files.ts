import { existsSync } from 'node:fs';
import type { Log } from '../../telemetry/log.js';
import type { Clock } from '../../util/clock.js';
import { isExpectedError, getErrorMessage, UsageError } from '../../util/errors.js';
import { startPolling } from '../../util/poller.js';
import type { Rotating } from '../settings.js';
import { decodeText, readBytes } from './files.js';

const POLL_INTERVAL_MS = 2000;

/** The path or the text of each file, by the caller's name for that file. */
type ByName<Name extends string> = Partial<Record<Name, string>>;

/** Returns the text of the file at `path`, trimmed if `isTrimmed`. Throws a UsageError if it is blank or unreadable. */
function readSecret(path: string, isTrimmed: boolean): string {
  const text = decodeText(readBytes(path), path);
  if (!text.trim()) throw new UsageError(`${path} is empty`);
  return isTrimmed ? text.trim() : text;
}

/** Loads and reloads the values that are built from rotating files: certificates, tokens and keys. */
export class SecretFiles {
  private readonly reloads: ((log: Log) => void)[] = [];
  private readonly failing = new Set<unknown>();

  /** The number of values that are stale because their files are currently invalid or unreadable. */
  get staleCount(): number {
    return this.failing.size;
  }

  /**
   * Reads the files in `paths` and returns the value that `build` creates from their texts, updated on each reload.
   * `build` throws if the texts are invalid or inconsistent. At startup that is fatal, and so is a call of
   * `reportInvalidEntry`. In a reload that call only logs, so that the file's other entries take effect.
   * Set `isTrimmed` to false to preserve the surrounding white space, and with it the line numbers.
   * With `isOptional`, a file is omitted from the texts until it first exists.
   */
  load<K extends string, T>(
    location: string,
    paths: ByName<K>,
    build: (texts: ByName<K>, reportInvalidEntry: (message: string) => void) => T,
    { isTrimmed = true, isOptional = false } = {},
  ): Rotating<T> {
    const entries = Object.entries<string | undefined>(paths).filter((entry): entry is [K, string] => !!entry[1]);
    let texts: ByName<K> = {};
    const readFiles = (): ByName<K> =>
      Object.fromEntries(
        entries
          .filter(([name, path]) => !isOptional || name in texts || existsSync(path))
          .map(([name, path]) => [name, readSecret(path, isTrimmed)]),
      ) as ByName<K>;
    let current: T;
    try {
      texts = readFiles();
      current = build(texts, (message) => {
        throw new UsageError(message);
      });
    } catch (error) {
      throw isExpectedError(error) ? new UsageError(`${location}: ${error.message}`) : error;
    }

    const listeners: ((value: T) => void)[] = [];
    const value = { current, onChange: (listener: (value: T) => void) => void listeners.push(listener) };
    const files = entries.map(([, path]) => path).join(', ');
    this.reloads.push((log) => {
      try {
        const next = readFiles();
        if (entries.some(([name]) => next[name] !== texts[name])) {
          value.current = build(next, (cause) =>
            log.warn('Ignored an invalid entry in a rotated file', { files, cause }),
          );
          texts = next;
          for (const listener of listeners) listener(value.current);
          log.info('Reloaded rotated files', { files });
        }
        this.failing.delete(value);
      } catch (error) {
        this.failing.add(value);
        const message = 'Cannot reload rotated files; the previous values remain active';
        log.throttled(`secret ${files}`, message, { files, cause: getErrorMessage(error) });
      }
    });
    return value;
  }

  /** Rereads all files and rebuilds the values whose files changed. A value that fails to build is left unchanged. */
  reload(log: Log): void {
    for (const reload of this.reloads) reload(log);
  }

  /** Reloads the files periodically. Returns a function that stops the polling. */
  watch(log: Log, clock: Clock): () => void {
    return startPolling(clock, POLL_INTERVAL_MS, () => this.reload(log));
  }
}
