// Measures the sidecar process with maximum-size requests. Peak memory is read from /proc, which requires Linux.
import { setTimeout as sleep } from 'node:timers/promises';
import { gzipSync } from 'node:zlib';
import { afterEach, describe, expect, onTestFinished, test } from 'vitest';
import { startDownstream } from '../../support/downstream.js';
import { readMemoryMiB } from '../../support/memory.js';
import { createRequest, createSpan } from '../../support/otlp.js';
import { selectStatusCode, MiB, openUpload } from '../../support/receivers.js';
import { sendOnce } from '../../support/client.js';
import { cleanUp, startSidecar, waitUntil } from '../../support/sidecar.js';

afterEach(cleanUp);

const ONE_MIB = createRequest('traces', [createSpan({ note: 'x'.repeat(MiB - 200) })]);
/** Concatenated requests form one valid request, and concatenated gzip members form one valid gzip body. */
const concatCopies = (part: Buffer, times: number) => Buffer.concat(Array(times).fill(part));

describe.runIf(process.platform === 'linux').each(['grpc', 'http/protobuf'] as const)('%s', (protocol) => {
  async function startTarget() {
    const sink = await startDownstream('grpc', { record: false });
    onTestFinished(() => sink.stop());
    const sidecar = await startSidecar(['--export', sink.url], { config: { exporter: { timeout: '60s' } } });
    const address = protocol === 'grpc' ? sidecar.grpc : sidecar.http;
    return {
      upload(bytes: Buffer, encoding?: string) {
        const { stream, response } = openUpload(protocol, Number(address.split(':')[1]), bytes.length, encoding);
        stream.end(bytes);
        return response;
      },
      async expectServingWithin(limitMiB: number) {
        expect((await sendOnce(protocol, address, 'traces', ONE_MIB)).ok).toBe(true);
        expect(readMemoryMiB(sidecar.child.pid!, 'VmHWM')).toBeLessThan(limitMiB);
      },
    };
  }

  test('a 1 GB gzip bomb and a 65 MiB request are refused within 400 MiB', async () => {
    const { upload, expectServingWithin } = await startTarget();
    const refusal = {
      code: selectStatusCode(protocol, 8, 413),
      message: expect.stringContaining('limits.max_request_bytes'),
    };
    expect(await upload(concatCopies(gzipSync(ONE_MIB), 1024), 'gzip')).toEqual(refusal);
    expect(await upload(concatCopies(ONE_MIB, 65))).toEqual(refusal);
    await expectServingWithin(400);
  });

  test.each(['gzip', undefined])(
    'eight concurrent requests of 60 MiB use less than 768 MiB, encoding %s',
    async (encoding) => {
      const { upload, expectServingWithin } = await startTarget();
      const body = encoding ? gzipSync(concatCopies(ONE_MIB, 60), { level: 1 }) : concatCopies(ONE_MIB, 60);
      const responses = await Promise.all(Array.from({ length: 8 }, () => upload(body, encoding)));
      const unrefused = responses
        .map(({ code }) => code)
        .filter((code) => code !== selectStatusCode(protocol, 14, 503));
      expect(new Set(unrefused)).toEqual(new Set([selectStatusCode(protocol, 0, 200)]));
      await expectServingWithin(768);
    },
  );
});

test.runIf(process.platform === 'linux')('releases the memory of a burst when idle', async () => {
  const sidecar = await startSidecar(['--export', 'none']);
  const readResidentMiB = () => readMemoryMiB(sidecar.child.pid!, 'VmRSS');
  const before = readResidentMiB();
  const body = concatCopies(ONE_MIB, 30);
  await Promise.all([1, 2, 3, 4].map(() => sendOnce('grpc', sidecar.grpc, 'traces', body)));
  const after = readResidentMiB();
  expect(after).toBeGreaterThan(before + 30);
  await waitUntil(() => readResidentMiB() < (before + after) / 2, 'memory to return');
});

test('the young generation remains small when many objects survive', async () => {
  const report = `import v8 from 'node:v8'; process.on('SIGUSR2', () => {
    globalThis.kept = Array.from({ length: 3e6 }, (_, i) => ({ i }));
    console.log(v8.getHeapSpaceStatistics().find((space) => space.space_name === 'new_space').space_size);
  });`;
  const sidecar = await startSidecar(['--export', 'none'], {
    nodeArgs: ['--import', './report.mjs'],
    files: { 'report.mjs': report },
  });
  await sendOnce('grpc', sidecar.grpc, 'traces', ONE_MIB);
  sidecar.child.kill('SIGUSR2');
  expect(Number(await waitUntil(() => sidecar.output.stdout))).toBeLessThanOrEqual(17 * MiB);
});

test('a young generation that cannot grow does not cause repeated forced collections', async () => {
  const sidecar = await startSidecar(['--export', 'none'], { nodeArgs: ['--max-semi-space-size=1', '--trace-gc'] });
  for (let sent = 0; sent < 20; sent++) {
    await sendOnce('http/protobuf', sidecar.http, 'traces', createRequest('traces', [createSpan()]));
    await sleep(60);
  }
  await sidecar.stop();
  // V8 reports the reason "testing" for a collection that the program requested.
  expect(sidecar.output.stdout.match(/testing/g)).toHaveLength(2);
});
