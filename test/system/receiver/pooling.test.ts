// Runs the sidecar with support/poison.js, which overwrites each buffer that is released to the pool. Reading a body
// after its release, or reading another request's body, therefore sends corrupt bytes downstream.
import { once } from 'node:events';
import net from 'node:net';
import { afterEach, expect, onTestFinished, test } from 'vitest';
import { startDownstream } from '../../support/downstream.js';
import { DEFINITIONS, decodeRecords, createRequest, createSpan, createTool } from '../../support/otlp.js';
import { createSeededRandom } from '../../support/random.js';
import { MiB } from '../../support/receivers.js';
import { createClient, PROTOCOLS } from '../../support/client.js';
import { cleanUp, startSidecar, waitUntil } from '../../support/sidecar.js';

afterEach(cleanUp);

/** Batches with an even `id` contain tools. The tool sets repeat, so they are served from the cache. */
function createBatch(id: number, bytes: number, stripped = false) {
  const tools = [0, 1, 2].map((i) => createTool(`tool_${(id + i) % 5}`));
  const definitions = JSON.stringify(stripped ? tools.map(({ type, name }) => ({ type, name })) : tools);
  const attributes = { note: `<${id}>`.repeat(bytes / 5), ...(id % 2 === 0 && { [DEFINITIONS]: definitions }) };
  return createRequest('traces', [createSpan(attributes, { name: String(id) })]);
}

test.each(PROTOCOLS)('each batch reaches a flaky %s downstream uncorrupted', async (protocol) => {
  const random = createSeededRandom(13);
  const sizes = Array.from({ length: 120 }, () => random.pick([100, 40_000, 200_000, 300_000, 1_500_000]));
  const receivedIds = new Set<number>();
  const corruptedIds: number[] = [];
  let requests = 0;
  const downstream = await startDownstream(protocol, {
    record: false,
    respond({ body }) {
      const [record] = decodeRecords('traces', body);
      const id = Number(record.name);
      if (JSON.stringify(record) !== JSON.stringify(decodeRecords('traces', createBatch(id, sizes[id], true))[0]))
        corruptedIds.push(id);
      if (++requests % 7 === 0) return requests % 28 === 0 ? 'reset' : { fail: 'unavailable' };
      receivedIds.add(id);
    },
  });
  onTestFinished(() => downstream.stop());
  const sidecar = await startSidecar(['--export', downstream.url, '--protocol', protocol, '--spool', 'spool']);
  let next = 0;
  const clientLoops = PROTOCOLS.flatMap((clientProtocol) =>
    [false, true].map(async (gzip) => {
      const client = createClient(clientProtocol, clientProtocol === 'grpc' ? sidecar.grpc : sidecar.http, { gzip });
      for (let id; (id = next++) < sizes.length;)
        expect(await client.send('traces', createBatch(id, sizes[id]))).toMatchObject({ ok: true });
      client.close();
    }),
  );
  await Promise.all(clientLoops);
  await waitUntil(() => receivedIds.size === sizes.length || corruptedIds.length > 0);
  expect(corruptedIds).toEqual([]);
  expect(await sidecar.getMetric('toolsieve_cache_lookups_total', { outcome: 'hit' })).toBeGreaterThan(0);
});

test('an export that continues after the response retains its buffer', async () => {
  const sockets: net.Socket[] = [];
  const pausedServer = net.createServer({ pauseOnConnect: true }, (socket) =>
    sockets.push(socket.on('error', () => {})),
  );
  await once(pausedServer.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => sockets.forEach((socket) => socket.destroy()));
  onTestFinished(() => void pausedServer.close());
  const url = `http://127.0.0.1:${(pausedServer.address() as net.AddressInfo).port}`;
  const sidecar = await startSidecar(['--export', url, '--protocol', 'http/protobuf'], {
    config: { exporter: { timeout: '1h' }, limits: { max_export_bytes: '64MiB' } },
  });
  const client = createClient('grpc', sidecar.grpc);
  onTestFinished(() => client.close());
  // After the downstream has timed out once, the client gets a response while its batch is still in flight as a probe.
  await client.send('traces', createBatch(1, 100), { timeoutMs: 1000 });
  const body = createBatch(3, 30 * MiB);
  expect(await client.send('traces', body)).toMatchObject({ retryable: true });
  const chunks: Buffer[] = [];
  let size = 0;
  sockets
    .at(-1)!
    .on('data', (chunk) => (size += chunks[chunks.push(chunk) - 1].length))
    .resume();
  await waitUntil(() => size > body.length);
  expect(Buffer.concat(chunks).includes('POISON')).toBe(false);
});
