// An exclusive lock on a directory, implemented as a listening Unix socket in that directory. Unlike a PID file, the
// socket is released by the kernel however the process exits, and is valid in every container that mounts the volume.
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { chmod, open, readdir, rm } from 'node:fs/promises';
import { connect, createServer, type Server } from 'node:net';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { createDirectory } from './atomic-write.js';

const LOCK_NAME = /^lock-[0-9a-f]{8}\.sock$/;
/** Longer socket paths are truncated without an error. */
const MAX_SOCKET_PATH_BYTES = 103;
/** Processes that start simultaneously may see each other's locks and all back off, so each retries. */
const MAX_ATTEMPTS = 5;

export interface DirectoryLock {
  /** Returns false once the directory or its lock socket has been deleted. */
  isIntact(): boolean;
  release(): Promise<void>;
}

/** Creates `directory` if necessary and locks it. Throws if another process holds the lock. */
export async function lockDirectory(directory: string): Promise<DirectoryLock> {
  await createDirectory(directory);
  const handle = await open(directory, 'r');
  try {
    const shortPath = process.platform === 'linux' ? `/proc/self/fd/${handle.fd}` : directory;
    for (let attempt = 0; attempt < MAX_ATTEMPTS; attempt++) {
      const name = `lock-${randomBytes(4).toString('hex')}.sock`;
      const lock = await tryLock(shortPath, name);
      /** Whether the lock's file still exists in `directory`. */
      const isIntact = (): boolean => existsSync(join(directory, name));
      if (lock) return { isIntact, release: () => closeLock(lock).then(() => handle.close()) };
      await sleep(Math.random() * 100);
    }
    throw new Error('another toolsieve is using it');
  } catch (error) {
    await handle.close();
    throw error;
  }
}

/**
 * Listens on the socket `ownName` and deletes stale lock sockets. Returns undefined if another lock is held. Listening
 * precedes the scan, so that at least one of two competing processes sees the other.
 */
async function tryLock(directory: string, ownName: string): Promise<Server | undefined> {
  const ownPath = join(directory, ownName);
  if (Buffer.byteLength(ownPath) > MAX_SOCKET_PATH_BYTES) throw new Error('its path is too long');
  const lock = createServer((socket) => socket.destroy()).unref();
  await once(lock.listen(ownPath), 'listening');
  lock.on('error', () => {}); // A failed `accept` does not release the lock.
  let isAcquired = false;
  try {
    for (const name of await readdir(directory)) {
      const otherPath = join(directory, name);
      if (!LOCK_NAME.test(name) || otherPath === ownPath) continue;
      if (await isLockHeld(otherPath)) return undefined;
      await rm(otherPath, { force: true });
    }
    // Another process may have deleted this socket as stale, between its `bind` and its `listen`.
    if (!existsSync(ownPath)) return undefined;
    await chmod(ownPath, 0o600);
    isAcquired = true;
    return lock;
  } finally {
    if (!isAcquired) await closeLock(lock);
  }
}

const closeLock = (lock: Server): Promise<unknown> => once(lock.close(), 'close');

/** Returns false only if the socket at `path` is missing or has no listener. */
async function isLockHeld(path: string): Promise<boolean> {
  const socket = connect(path);
  try {
    await once(socket, 'connect');
    return true;
  } catch (error) {
    const { code } = error as NodeJS.ErrnoException;
    if (code === 'EACCES') throw new Error('it contains a lock socket of another user', { cause: error });
    return code !== 'ECONNREFUSED' && code !== 'ENOENT';
  } finally {
    socket.destroy();
  }
}
