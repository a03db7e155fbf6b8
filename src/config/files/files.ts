import { readFileSync } from 'node:fs';
import { describeError, UsageError } from '../../util/errors.js';

/** Throws a UsageError for the `error` of reading `path`. `hint` is appended to the message. */
export function throwReadError(path: string, error: unknown, hint?: string): never {
  throw new UsageError(`cannot read ${path}: ${describeError(error)}${hint ? `; ${hint}` : ''}`);
}

/** Reads the file at `path` synchronously. Throws a UsageError on failure. */
export function readBytes(path: string): Buffer {
  try {
    return readFileSync(path);
  } catch (error) {
    throwReadError(path, error);
  }
}

/** Decodes `bytes` as UTF-8. Throws a `UsageError` that names `sourceName` if they are invalid. */
export function decodeText(bytes: Uint8Array, sourceName: string): string {
  try {
    return new TextDecoder('utf-8', { fatal: true }).decode(bytes);
  } catch {
    throw new UsageError(`${sourceName} is not UTF-8 text; save it as UTF-8`);
  }
}

/** Parses a JSON file that is part of the package. `path` is relative to the package root. */
export function readPackagedJson<T>(path: string): T {
  return JSON.parse(readFileSync(new URL(`../../../${path}`, import.meta.url), 'utf8')) as T;
}

export const VERSION = readPackagedJson<{ version: string }>('package.json').version;
