import { existsSync } from 'node:fs';
import { mkdir, open, rename, rm, writeFile } from 'node:fs/promises';
import { dirname } from 'node:path';

/** Flushes the entries of `directory` to disk, so that they survive a power failure. */
async function syncDirectory(directory: string): Promise<void> {
  const handle = await open(directory, 'r');
  await handle.sync().finally(() => handle.close());
}

/**
 * Creates `directory` and its missing parents with mode 0700, one level at a time, because each new entry must be
 * synced in its parent.
 */
export async function createDirectory(directory: string): Promise<void> {
  const parent = dirname(directory);
  if (existsSync(directory) || parent === directory) return;
  await createDirectory(parent);
  await mkdir(directory, 0o700).catch((error: NodeJS.ErrnoException) => {
    if (error.code !== 'EEXIST') throw error;
  });
  await syncDirectory(parent);
}

/**
 * Writes `chunks` to `temporaryPath` and renames that file to `path`, creating the directory if necessary. Resolves
 * once the file would survive a power failure. On failure it removes both paths, including an earlier file at `path`.
 */
export async function writeFileAtomically(path: string, temporaryPath: string, chunks: Buffer[]): Promise<void> {
  try {
    await createDirectory(dirname(path));
    await writeFile(temporaryPath, chunks, { flag: 'wx', mode: 0o600, flush: true });
    await rename(temporaryPath, path);
    await syncDirectory(dirname(path));
  } catch (error) {
    await Promise.allSettled([rm(temporaryPath), rm(path)]);
    throw error;
  }
}
