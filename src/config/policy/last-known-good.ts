// Stores the last known good policy from a URL on disk: a checksum line, then the unmodified policy bytes.
import { createHash } from 'node:crypto';
import { existsSync } from 'node:fs';
import { readFile, rm, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { writeFileAtomically } from '../../util/atomic-write.js';

export class LastKnownGoodStore {
  readonly path: string;

  /** `identity` may contain a token, so only digests of `identity` are written to disk. */
  constructor(
    directory: string,
    private readonly identity: string,
  ) {
    this.path = join(directory, `policy-${this.computeChecksumLine(Buffer.alloc(0)).slice(0, 16)}.kept`);
  }

  /** Returns the saved policy, or undefined if there is none. Throws if the file is corrupt or has another owner. */
  async read(): Promise<{ bytes: Buffer; savedAt: Date } | undefined> {
    if (!existsSync(this.path)) return undefined;
    const [content, { uid, mtime }] = await Promise.all([readFile(this.path), stat(this.path)]);
    if (uid !== (process.geteuid?.() ?? uid)) throw new Error('the file is owned by another user');
    const offset = content.indexOf('\n') + 1;
    const bytes = content.subarray(offset);
    if (content.toString('latin1', 0, offset) !== this.computeChecksumLine(bytes)) throw new Error('checksum mismatch');
    return { bytes, savedAt: mtime };
  }

  /** Writes `bytes` unless the file contains them. Reads the file on each call, to replace a missing or corrupt one. */
  async save(bytes: Buffer): Promise<void> {
    if ((await this.read().catch(() => undefined))?.bytes.equals(bytes)) return;
    const temporaryPath = `${this.path}.tmp`;
    // A crash may have left a file at `temporaryPath`. If that file cannot be removed, the write fails.
    await rm(temporaryPath).catch(() => {});
    // A failed write must remove the older copy too, which may protect less than the policy that replaced it.
    await writeFileAtomically(this.path, temporaryPath, [Buffer.from(this.computeChecksumLine(bytes)), bytes]);
  }

  /** Returns the SHA-256 of `identity` and `bytes`, so that a file saved for another URL fails verification. */
  private computeChecksumLine(bytes: Buffer): string {
    return `${createHash('sha256').update(`${this.identity}\n`).update(bytes).digest('hex')}\n`;
  }
}
