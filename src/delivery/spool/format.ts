// The spool file format, which docs/delivery.md specifies. Every release must be able to read version 1.
import { closeSync, openSync, readSync } from 'node:fs';
import { crc32 } from 'node:zlib';
import { getFingerprints } from '../../exporter/credentials.js';
import type { Batch, Headers } from '../../otlp/batch.js';

const MAGIC = 'TSSPOOL\n';
const VERSION = 1;
const VERSION_OFFSET = 8;
const CHECKSUM_OFFSET = 12;
const LENGTH_OFFSET = 16;
const METADATA_OFFSET = 20;

type Metadata = Pick<Batch, 'signal' | 'headers' | 'isRelaxed' | 'provenance'> & { fingerprints?: Headers };
export type SpoolFile = Metadata & { body: Buffer };

/** Returns the file's head and body as separate buffers, which avoids copying the body. Omits `credentials`. */
export function encodeSpoolFile(batch: Batch): [Buffer, Buffer] {
  const { signal, headers, credentials, body, isRelaxed = false, provenance } = batch;
  const fields: Metadata = { signal, headers, fingerprints: getFingerprints(credentials), isRelaxed, provenance };
  const metadata = Buffer.from(JSON.stringify(fields));
  const head = Buffer.concat([Buffer.alloc(METADATA_OFFSET), metadata]);
  head.write(MAGIC);
  head.writeUInt32BE(VERSION, VERSION_OFFSET);
  head.writeUInt32BE(metadata.length, LENGTH_OFFSET);
  const checksum = crc32(head.subarray(LENGTH_OFFSET));
  // zlib resets the checksum when it is passed a buffer without backing memory.
  head.writeUInt32BE(body.length > 0 ? crc32(body, checksum) : checksum, CHECKSUM_OFFSET);
  return [head, body];
}

/** Returns the batch in `file`, `newer` for a later format version, or `corrupt` if validation fails. */
export function decodeSpoolFile(file: Buffer): SpoolFile | 'corrupt' | 'newer' {
  if (file.length < CHECKSUM_OFFSET || file.toString('latin1', 0, VERSION_OFFSET) !== MAGIC) return 'corrupt';
  const version = file.readUInt32BE(VERSION_OFFSET);
  if (version > VERSION) return 'newer';
  if (version !== VERSION || file.length < METADATA_OFFSET) return 'corrupt';
  if (file.readUInt32BE(CHECKSUM_OFFSET) !== crc32(file.subarray(LENGTH_OFFSET))) return 'corrupt';
  const bodyOffset = METADATA_OFFSET + file.readUInt32BE(LENGTH_OFFSET);
  const metadata = JSON.parse(file.toString('utf8', METADATA_OFFSET, bodyOffset)) as Metadata;
  return { ...metadata, body: file.subarray(bodyOffset) };
}

/**
 * Returns the metadata in the file at `path`, which has `fileBytes` bytes, without reading its body. An unusable file is
 * reported when it is due.
 */
export function readMetadata(path: string, fileBytes: number): Partial<Metadata> {
  let descriptor: number | undefined;
  /** Reads the next `length` bytes, or fewer at the end of the file. */
  const readBytes = (length: number): Buffer => {
    const bytes = Buffer.alloc(Math.min(length, fileBytes));
    return bytes.subarray(0, readSync(descriptor!, bytes));
  };
  try {
    descriptor = openSync(path, 'r');
    const metadataBytes = readBytes(METADATA_OFFSET).readUInt32BE(LENGTH_OFFSET);
    return { ...(JSON.parse(readBytes(metadataBytes).toString()) as Metadata) };
  } catch {
    return {};
  } finally {
    if (descriptor !== undefined) closeSync(descriptor);
  }
}
