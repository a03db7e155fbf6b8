import { once } from 'node:events';
import zlib from 'node:zlib';
import * as grpc from '@grpc/grpc-js';
import { afterEach, expect, onTestFinished, test } from 'vitest';
import { createFakeClock } from '../../support/clock.js';
import { encodeGrpcPrefix, MiB, startRawCall, startTestReceivers } from '../../support/receivers.js';
import { createRotating } from '../../support/rotating.js';
import { cleanUp, startSidecar } from '../../support/sidecar.js';

afterEach(cleanUp);

const [SERVING, NOT_SERVING, SERVICE_UNKNOWN] = [1, 2, 3];
const WATCH_INTERVAL_MS = 250;
const encodeRequest = (service: string) => Buffer.from(service && `\n${String.fromCharCode(service.length)}${service}`);
const decodeStatus = (response: Buffer) => response[1];

function createHealthClient(address: string, options = {}) {
  const client = new grpc.Client(address, grpc.credentials.createInsecure(), {
    'grpc.enable_http_proxy': 0,
    ...options,
  });
  onTestFinished(() => client.close());
  return {
    check: (service = '') =>
      new Promise((resolve) =>
        client.makeUnaryRequest('/grpc.health.v1.Health/Check', encodeRequest, decodeStatus, service, (error, status) =>
          resolve(error ? grpc.status[error.code] : status),
        ),
      ),
    watch: (service = '') =>
      client.makeServerStreamRequest('/grpc.health.v1.Health/Watch', encodeRequest, decodeStatus, service),
  };
}

test('Check reports the server and its services, requires no token and records no refusal', async () => {
  const harness = await startTestReceivers({ settings: { bearerTokens: createRotating(['secret']) } });
  const { check } = createHealthClient(`127.0.0.1:${harness.port('grpc')}`);
  expect(await check()).toBe(SERVING);
  expect(await check('opentelemetry.proto.collector.logs.v1.LogsService')).toBe(SERVING);
  expect(await check('acme.Shop')).toBe('NOT_FOUND');
  expect([harness.refused, harness.logs]).toEqual([[], []]);
});

test.each(['gzip', 'deflate'] as const)('Check and Watch accept a request that is compressed with %s', async (name) => {
  const harness = await startTestReceivers();
  const options = { 'grpc.default_compression_algorithm': grpc.compressionAlgorithms[name] };
  const { check, watch } = createHealthClient(`127.0.0.1:${harness.port('grpc')}`, options);
  expect(await check()).toBe(SERVING);
  expect(await check('opentelemetry.proto.collector.metrics.v1.MetricsService')).toBe(SERVING);
  expect(await check('acme.Shop')).toBe('NOT_FOUND');
  expect(
    await once(
      watch().on('error', () => {}),
      'data',
    ),
  ).toEqual([SERVING]);
});

const { zstdCompressSync } = zlib as any;

test.each([
  ['zstd', 'an empty request', zstdCompressSync?.('') ?? Buffer.alloc(0), zstdCompressSync ? 0 : 12],
  [
    'zstd',
    'a decompression bomb',
    zstdCompressSync?.(Buffer.alloc(4 * MiB)) ?? Buffer.alloc(0),
    zstdCompressSync ? 5 : 12,
  ],
  ['gzip', 'a decompression bomb', zlib.gzipSync(Buffer.alloc(200_000)), 5],
  ['gzip', 'malformed data', Buffer.from('malformed'), 5],
  ['snappy', 'an empty request', Buffer.alloc(0), 12],
])('Check returns a status for %s with %s', async (encoding, _, bytes, expectedCode) => {
  const headers = { ':path': '/grpc.health.v1.Health/Check', 'grpc-encoding': encoding };
  const { stream, response } = startRawCall((await startTestReceivers()).port('grpc'), headers);
  stream.end(Buffer.concat([encodeGrpcPrefix(bytes.length, true), bytes]));
  expect((await response).code).toBe(expectedCode);
});

test('Watch streams each change, prevents the idle timeout and does not block shutdown', async () => {
  let ready = false;
  const clock = createFakeClock();
  const harness = await startTestReceivers({ clock, isReady: () => ready, limits: { idleTimeoutMs: 200 } });
  const { watch } = createHealthClient(`127.0.0.1:${harness.port('grpc')}`);
  const [serverWatch, unknownWatch] = [watch(), watch('acme.Shop').on('error', () => {})];
  expect(await Promise.all([once(serverWatch, 'data'), once(unknownWatch, 'data')])).toEqual([
    [NOT_SERVING],
    [SERVICE_UNKNOWN],
  ]);
  await clock.advance(600);
  ready = true;
  const [update] = await Promise.all([once(serverWatch, 'data'), clock.advance(WATCH_INTERVAL_MS)]);
  expect(update).toEqual([SERVING]);
  let isClosed = false;
  const ended = once(serverWatch, 'error');
  void harness.close(1e9).then(() => (isClosed = true));
  while (!isClosed) await clock.advance(WATCH_INTERVAL_MS);
  const [endError] = await ended;
  expect(endError.code).toBe(grpc.status.UNAVAILABLE);
});

test('Check returns NOT_SERVING until the policy has loaded', async () => {
  const config = { policy: { source: 'absent.yaml', wait_for_file: true } };
  expect(await createHealthClient((await startSidecar(['--export', 'none'], { config })).grpc).check()).toBe(
    NOT_SERVING,
  );
  expect(await createHealthClient((await startSidecar(['--export', 'none'])).grpc).check()).toBe(SERVING);
});
