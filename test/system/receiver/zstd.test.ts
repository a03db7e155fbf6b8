import { once } from 'node:events';
import { buffer } from 'node:stream/consumers';
import zlib from 'node:zlib';
import { describe, expect, test } from 'vitest';
import { ACCEPTED } from '../../../src/otlp/outcome.js';
import { createSeededRandom } from '../../support/random.js';
import {
  MiB,
  openUpload,
  selectStatusCode,
  startRawCall,
  startTestReceivers,
  waitForAssertion,
} from '../../support/receivers.js';

const { zstdCompressSync, createZstdCompress, constants } = zlib as any;
const hasZstd = zstdCompressSync !== undefined;

/** Produces raw, run-length and compressed blocks. */
const BODY = Buffer.concat([
  createSeededRandom(1).bytes(300_000),
  Buffer.alloc(300_000),
  Buffer.alloc(300_000, 'span'),
]);
const SKIPPABLE_FRAME = Buffer.from('5a2a4d18' + '02000000' + 'abcd', 'hex');

/** Compresses `bytes` like a streaming encoder, whose frame declares a window and no content size. */
function compressStream(bytes: Buffer, windowLog = 23): Promise<Buffer> {
  const encoder = createZstdCompress({
    params: { [constants.ZSTD_c_windowLog]: windowLog, [constants.ZSTD_c_checksumFlag]: 1 },
  });
  encoder.write(bytes);
  encoder.flush(() => encoder.end());
  return buffer(encoder);
}

test('grpc-accept-encoding lists zstd only if Node supports it', async () => {
  const { stream } = startRawCall((await startTestReceivers()).port('grpc'));
  const [headers] = await once(stream.end(Buffer.alloc(5)), 'response');
  expect(headers['grpc-accept-encoding']).toBe(`identity,gzip,deflate,zlib${hasZstd ? ',zstd' : ''}`);
});

describe.each(['grpc', 'http'])('%s', (protocol) => {
  const OK = selectStatusCode(protocol, 0, 200);

  function sendZstd(harness, bytes: Buffer) {
    const { stream, response } = openUpload(protocol, harness.port(protocol), bytes.length, 'zstd');
    stream.end(bytes);
    return response;
  }

  test.skipIf(hasZstd)('without zstd in Node, the refusal names the required version', async () => {
    expect(await sendZstd(await startTestReceivers(), BODY)).toEqual({
      code: selectStatusCode(protocol, 12, 400),
      message: expect.stringContaining(
        `requires Node 22.15 or later, but toolsieve is running on Node ${process.versions.node}`,
      ),
    });
  });

  describe.runIf(hasZstd)('with zstd in Node', () => {
    test('decompresses frames with each size field, and streamed, concatenated and skippable frames', async () => {
      const harness = await startTestReceivers();
      const parts = [BODY.subarray(0, 9), Buffer.alloc(0), BODY.subarray(9)].map((part) => zstdCompressSync(part));
      const cases = [
        ...[0, 200, 256, 60_000, BODY.length].map((size) => [zstdCompressSync(BODY.subarray(0, size)), size]),
        [Buffer.alloc(0), 0],
        [await compressStream(BODY), BODY.length],
        [Buffer.concat(parts), BODY.length],
        [Buffer.concat([...parts.flatMap((part) => [SKIPPABLE_FRAME, part]), SKIPPABLE_FRAME]), BODY.length],
      ];
      for (const [bytes, size] of cases) {
        expect((await sendZstd(harness, bytes)).code).toBe(OK);
        expect(harness.batches.pop().body.equals(BODY.subarray(0, size))).toBe(true);
      }
    });

    test('refuses truncated, corrupt and excessive frames, and forwards nothing', async () => {
      const harness = await startTestReceivers();
      const frame = await compressStream(Buffer.alloc(100, 'span'));
      const cases = [
        ...Array.from({ length: frame.length - 1 }, (_, index) => [frame.subarray(0, index + 1), 'unexpected end']),
        [zstdCompressSync(BODY).subarray(0, 200_000), 'unexpected end'],
        [Buffer.concat([frame, frame.subarray(0, -1)]), 'unexpected end'],
        [SKIPPABLE_FRAME.subarray(0, -1), 'unexpected end'],
        [Buffer.concat([frame, Buffer.from('trailing')]), 'not a zstd frame'],
        [zlib.gzipSync(BODY), 'not a zstd frame'],
        [Buffer.concat([frame.subarray(0, -4), Buffer.alloc(4)]), 'checksum'],
        [await compressStream(BODY, 24), 'window exceeds 8388608 bytes'],
        [Buffer.concat(Array(1025).fill(frame)), 'more than 1024 zstd frames'],
        [
          Buffer.concat([Buffer.from('28b52ffd0000', 'hex'), Buffer.alloc(3 * 262_145)]),
          'more than 262144 zstd blocks',
        ],
      ];
      for (const [bytes, cause] of cases) {
        expect(await sendZstd(harness, bytes as Buffer)).toEqual({
          code: selectStatusCode(protocol, 3, 400),
          message: expect.stringMatching(`cannot be decompressed: .*${cause}`),
        });
      }
      expect(harness.batches).toEqual([]);
    });

    test('enforces the exact size limit, even if the in-flight limit is smaller', async () => {
      const limit = 2 * MiB;
      const harness = await startTestReceivers({ limits: { maxRequestBytes: limit, maxInFlightBytes: 100_000 } });
      const bomb = Buffer.concat(Array(1000).fill(zstdCompressSync(Buffer.alloc(32 * MiB))));
      const oversized = Buffer.alloc(limit + 1);
      for (const bytes of [zstdCompressSync(oversized), await compressStream(oversized), bomb])
        expect((await sendZstd(harness, bytes)).code).toBe(selectStatusCode(protocol, 8, 413));
      const incompressible = Buffer.concat([createSeededRandom(2).bytes(limit - 10_000)], limit);
      for (const bytes of [zstdCompressSync(incompressible), await compressStream(incompressible)])
        expect((await sendZstd(harness, bytes)).code).toBe(OK);
    });

    test("the decoder's window counts against the in-flight limit until decompression ends", async () => {
      let unblock;
      const outcome = new Promise((resolve) => (unblock = () => resolve(ACCEPTED)));
      const harness = await startTestReceivers({ handle: () => outcome, limits: { maxInFlightBytes: 4.5 * MiB } });
      const body = Buffer.alloc(1.5 * MiB);
      const first = sendZstd(harness, zstdCompressSync(body));
      await waitForAssertion(() => expect(harness.batches).toHaveLength(1));
      expect((await sendZstd(harness, zstdCompressSync(body))).code).toBe(selectStatusCode(protocol, 14, 503));
      const second = sendZstd(harness, zstdCompressSync(body, { params: { [constants.ZSTD_c_windowLog]: 17 } }));
      await waitForAssertion(() => expect(harness.batches).toHaveLength(2));
      unblock();
      expect([(await first).code, (await second).code]).toEqual([OK, OK]);
    });
  });
});
