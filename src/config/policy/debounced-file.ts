// A partially written file can be a valid but weaker policy, so new content is accepted only once it is stable.
import { readFile } from 'node:fs/promises';
import type { Clock } from '../../util/clock.js';
import { throwReadError } from '../files/files.js';

/** How long content must be unchanged to be stable. Exceeds a writer's pauses, as on a slow disk or network. */
const DEBOUNCE_MS = 5000;

/** Read errors are debounced too, because some editors delete the file before they write it. */
type ReadResult = Buffer | Error;

export interface DebouncedFile {
  /** Returns the file's current content, and treats that content as stable. */
  read(): Promise<Buffer>;
  /** Returns the last stable content. Call `read` first. `onChange` is called when a debounce period begins. */
  readDebounced(onChange: () => void): Promise<Buffer>;
}

/** Whether `a` and `b` have the same content. Any two errors are equal. */
const isSameResult = (a: ReadResult, b: ReadResult): boolean =>
  a instanceof Error || b instanceof Error ? a instanceof Error && b instanceof Error : a.equals(b);

/** Creates a reader for the file at `path`. `readErrorHint` is appended to the message of a read error. */
export function createDebouncedFile(path: string, clock: Clock, readErrorHint?: string): DebouncedFile {
  let latest: { result: ReadResult; since: number } | undefined;
  let stable: ReadResult;
  let isWaiting = false;

  /** Reads the file. `since` is the time at which the same `result` was first observed. */
  async function pollFile(): Promise<{ result: ReadResult; since: number }> {
    const result = await readFile(path).catch((error: Error) => error);
    return (latest = { result, since: latest && isSameResult(latest.result, result) ? latest.since : clock.now() });
  }

  /** Returns the file's bytes, or throws a UsageError if `value` is a read error. */
  const unwrapResult = (value: ReadResult): Buffer =>
    value instanceof Error ? throwReadError(path, value, readErrorHint) : value;

  return {
    async read() {
      stable = (await pollFile()).result;
      return unwrapResult(stable);
    },
    async readDebounced(onChange) {
      const { result, since } = await pollFile();
      if (clock.now() - since >= DEBOUNCE_MS) stable = result;
      const wasWaiting = isWaiting;
      isWaiting = !isSameResult(stable, result);
      if (isWaiting && !wasWaiting) onChange();
      return unwrapResult(stable);
    },
  };
}
