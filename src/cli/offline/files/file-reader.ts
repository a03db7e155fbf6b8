import { createReadStream, statSync } from 'node:fs';
import { EMPTY_BYTES } from '../../../json/edits.js';
import { describeError, UsageError } from '../../../util/errors.js';
import { startProgress } from './progress.js';

export const NEWLINE = 0x0a;
export const CHUNK_BYTES = 1 << 20;

/** Yields the chunks of `path`, or of stdin for `-`, and displays the progress. `name` is used in messages. */
async function* readChunks(path: string, name: string): AsyncGenerator<Buffer> {
  let progress;
  try {
    const stream = path === '-' ? process.stdin : createReadStream(path, { highWaterMark: CHUNK_BYTES });
    progress = startProgress(name, path === '-' ? 0 : statSync(path).size);
    for await (const chunk of stream as AsyncIterable<Buffer>) {
      progress.advance(chunk.length);
      yield chunk;
    }
  } catch (error) {
    throw new UsageError(`cannot read ${name}: ${describeError(error)}`);
  } finally {
    progress?.clear();
  }
}

/** A buffered reader of a file, or of stdin for `-`. At the end of the file, reads return an empty buffer. */
export class FileReader {
  readonly name: string;
  bytesRead = 0;
  private readonly chunks: AsyncGenerator<Buffer>;
  private buffered: Buffer = EMPTY_BYTES;

  constructor(path: string) {
    if (path === '-' && process.stdin.isTTY) throw new UsageError('no input; specify a file, or pipe one to stdin');
    this.name = path === '-' ? 'stdin' : path;
    this.chunks = readChunks(path, this.name);
  }

  /** Reads the next line, including its line break. */
  readLine(): Promise<Buffer> {
    return this.read((chunk) => chunk.indexOf(NEWLINE) + 1);
  }

  /** Reads at least `bytes` bytes, or fewer at the end of the file. */
  readAtLeast(bytes: number): Promise<Buffer> {
    return this.read((chunk) => ((bytes -= chunk.length) <= 0 ? chunk.length : 0));
  }

  /** Reads exactly `bytes` bytes, or fewer at the end of the file. */
  readExactly(bytes: number): Promise<Buffer> {
    if (bytes === 0) return Promise.resolve(EMPTY_BYTES);
    return this.read((chunk) => ((bytes -= chunk.length) <= 0 ? chunk.length + bytes : 0));
  }

  /** Returns the next `bytes` bytes without consuming them. */
  async peek(bytes: number): Promise<Buffer> {
    this.buffered = await this.readAtLeast(bytes);
    return this.buffered.subarray(0, bytes);
  }

  /** Reads up to the offset that `findEnd` returns for a chunk. `findEnd` returns 0 to continue with the next chunk. */
  private async read(findEnd: (chunk: Buffer) => number): Promise<Buffer> {
    const parts = [];
    for (;;) {
      const end = findEnd(this.buffered);
      parts.push(end > 0 ? this.buffered.subarray(0, end) : this.buffered);
      this.buffered = this.buffered.subarray(end > 0 ? end : this.buffered.length);
      const next = end > 0 ? undefined : await this.chunks.next();
      if (!next || next.done) return parts.length === 1 ? parts[0]! : Buffer.concat(parts);
      this.buffered = next.value;
      this.bytesRead += next.value.length;
    }
  }
}
