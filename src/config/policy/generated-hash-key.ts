// The key that hashes the values of metrics if the config has none. It is stored, so that series survive a restart.
// The file operations are synchronous, because the first hash waits for them. They run at most once in a process.
import { randomBytes } from 'node:crypto';
import {
  chmodSync,
  existsSync,
  linkSync,
  lstatSync,
  mkdirSync,
  readFileSync,
  renameSync,
  rmSync,
  writeFileSync,
} from 'node:fs';
import { dirname, join } from 'node:path';
import type { Log } from '../../telemetry/log.js';
import { describeError } from '../../util/errors.js';

const FILE_NAME = 'hash-key';
const FILE_MODE = 0o600;
const KEY_FORMAT = /^[\da-f]{64}$/;

const generateKey = (): string => randomBytes(32).toString('hex');

/** Creates `directory` and its parents. Node's `recursive` option never returns under a parent such as /proc. */
function createDirectorySync(directory: string): void {
  if (existsSync(directory)) return;
  createDirectorySync(dirname(directory));
  ignoreExistsError(() => mkdirSync(directory, 0o700));
}

/** Runs `create`, and ignores its failure if another process has created the same path first. */
function ignoreExistsError(create: () => void): void {
  try {
    create();
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== 'EEXIST') throw error;
  }
}

/** Returns the key at `path`, or undefined if it is corrupt. Throws if another user may have chosen it. */
function readKey(path: string): string | undefined {
  const stats = lstatSync(path);
  if (!stats.isFile()) throw new Error('it is not a regular file');
  if (stats.uid !== (process.geteuid?.() ?? stats.uid)) throw new Error('the file is owned by another user');
  // Kubernetes adds group permissions whenever it mounts a volume for a pod that has an `fsGroup`.
  if (stats.mode & 0o077) chmodSync(path, FILE_MODE);
  const key = readFileSync(path, 'latin1').trim();
  return KEY_FORMAT.test(key) ? key : undefined;
}

/** Writes a new key to a temporary file, and calls `publish` with its path, so that no process reads a partial key. */
function writeKey(path: string, publish: (temporaryPath: string) => void): void {
  const temporaryPath = `${path}.${randomBytes(4).toString('hex')}.tmp`;
  createDirectorySync(dirname(path));
  try {
    writeFileSync(temporaryPath, `${generateKey()}\n`, { flag: 'wx', mode: FILE_MODE, flush: true });
    publish(temporaryPath);
  } finally {
    rmSync(temporaryPath, { force: true });
  }
}

/** Returns the key at `path`, after creating the file if it is missing or corrupt. */
function loadKey(path: string, log: Log): string {
  // Unlike a rename, a link fails if `path` exists, so all processes that start together use the first one's key.
  if (!existsSync(path)) writeKey(path, (temporaryPath) => ignoreExistsError(() => linkSync(temporaryPath, path)));
  const key = readKey(path);
  if (key) return key;
  writeKey(path, (temporaryPath) => renameSync(temporaryPath, path));
  log.warn('Replaced a corrupt hash key; metrics with hashed values begin new series', { file: path });
  return readKey(path) ?? generateKey();
}

/** Returns the key that is stored in `directory`. If that is impossible, logs a warning and returns a random key. */
export function loadGeneratedHashKey(directory: string | undefined, log: Log): string {
  const file = directory && join(directory, FILE_NAME);
  let cause = 'the spool is off';
  try {
    if (file) return loadKey(file, log);
  } catch (error) {
    cause = describeError(error);
  }
  const message = 'Cannot store a hash key, so hashed values in metrics differ between processes; set policy.hash_key';
  log.warn(message, { file, cause });
  return generateKey();
}
