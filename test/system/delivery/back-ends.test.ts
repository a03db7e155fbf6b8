// Reproduces the behaviour of real back ends over real sockets, with numbered spans.
import { once } from 'node:events';
import http from 'node:http';
import type { AddressInfo } from 'node:net';
import { buffer } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { afterAll, describe, expect, onTestFinished, test } from 'vitest';
import { ACCEPTED } from '../../../src/otlp/outcome.js';
import {
  createBatch,
  listFiles,
  getRecordNames,
  generateNames,
  resumeDelivery,
  setUpDelivery,
  toSingleBatches,
} from '../../support/delivery.js';
import { sendOnce } from '../../support/client.js';
import { cleanUp, startSidecar, waitUntil } from '../../support/sidecar.js';

afterAll(cleanUp);

const sortUnique = (names: string[]) => [...new Set(names)].sort();

describe.concurrent.for(['grpc', 'http/protobuf'] as const)('%s', (protocol) => {
  test('a downstream that temporarily rejects every batch is in an outage, and no batch is lost', async (context) => {
    const rejectRequest = () => ({ fail: 'invalid', message: 'no tenant' });
    const spool = { maxBytes: 601 * 4096 };
    const { send, downstream, getDeliveredNames, getStatus, directory } = await resumeDelivery(
      context,
      toSingleBatches(generateNames(600)),
      rejectRequest,
      {
        protocol,
        spool,
      },
    );
    await waitUntil(() => downstream.requests.length >= 10);
    context.expect(getStatus().outage).toMatchObject({ cause: 'invalid' });
    context.expect(await send(['stored'])).toEqual(ACCEPTED);
    context.expect(await send(['no room'])).toMatchObject({ cause: 'unavailable' });
    downstream.respond = () => {};
    await waitUntil(() => listFiles(directory).length === 0);
    context.expect(getDeliveredNames().sort()).toEqual(sortUnique([...generateNames(600), 'stored']));
  });

  test('a downstream that fails one request in ten still receives live traffic', async (context) => {
    let requests = 0;
    const getResponse = () => (++requests % 10 === 0 ? { fail: 'unavailable' } : undefined);
    const { send, getDeliveredNames, getStatus } = await setUpDelivery(context, {
      protocol,
      downstream: { respond: getResponse },
    });
    for (const name of generateNames(300)) {
      context.expect(await send([name])).toEqual(ACCEPTED);
      context.expect([getStatus().outage, getStatus().spool.batches < 50]).toEqual([undefined, true]);
    }
    await waitUntil(() => getStatus().spool.batches === 0);
    context.expect(getDeliveredNames().sort()).toEqual(sortUnique(generateNames(300)));
  });

  test('a high-latency downstream receives many stored batches concurrently', async (context) => {
    let open = 0;
    let maxOpen = 0;
    const getResponse = async () => void ((maxOpen = Math.max(maxOpen, ++open)), await sleep(100), open--);
    const { delivery, getDeliveredNames } = await resumeDelivery(
      context,
      toSingleBatches(generateNames(400)),
      getResponse,
      {
        protocol,
      },
    );
    await delivery.close(60_000);
    context.expect([getDeliveredNames().sort(), maxOpen > 16]).toEqual([sortUnique(generateNames(400)), true]);
  });

  test("Loki's rejection of one record is not classified as a batch size limit", async (context) => {
    const message = `stream '{job="request"}' has structured metadata too large: '70000' bytes, limit: '65536' bytes.`;
    const getResponse = () => ({ fail: 'invalid', message });
    const { send, downstream } = await setUpDelivery(context, { protocol, downstream: { respond: getResponse } });
    context.expect(await send(generateNames(36), { signal: 'logs' })).toMatchObject({ cause: 'invalid' });
    context.expect(downstream.requests).toHaveLength(1);
  });

  test("Tempo's batch size limit causes a split, despite its retryAfterMs", async (context) => {
    const getResponse = ({ body: { length } }) =>
      length > 5000
        ? { fail: 'throttled', message: `RATE_LIMITED: batch size (${length} bytes) exceeds ingestion limit` }
        : undefined;
    const { send, getDeliveredNames, getStatus } = await setUpDelivery(context, {
      protocol,
      downstream: { respond: getResponse },
    });
    context.expect(await send(generateNames(40), { size: 1000 })).toEqual(ACCEPTED);
    context.expect([getDeliveredNames(), getStatus().spool.batches]).toEqual([generateNames(40), 0]);
    context.expect(await send(['too large alone'], { size: 6000 })).toEqual(ACCEPTED);
    context.expect(getStatus().spool.batches).toBe(1);
    // After one record has failed, the others are stored in a few parts, without an attempt.
    context.expect(await send(generateNames(64), { size: 6000 })).toEqual(ACCEPTED);
    context.expect(getStatus().spool.batches).toBeLessThan(16);
  });
});

test.concurrent.for([
  ...[408, 500, 507, 520, 524, 530].map((code) => ['http/protobuf', code] as const),
  ...[2, 8, 13].map((code) => ['grpc', code] as const),
])('%s %i is stored and retried, or is retryable without a spool', async ([protocol, code], context) => {
  const getResponse = () => ({ code, message: 'Database operations are disabled due to insufficient storage.' });
  const withoutSpool = await setUpDelivery(context, { protocol, spool: 'off', downstream: { respond: getResponse } });
  context.expect(await withoutSpool.send(['s0'])).toMatchObject({ cause: 'unavailable', retryAfterMs: undefined });
  const { send, downstream, getDeliveredNames, getStatus } = await setUpDelivery(context, {
    protocol,
    downstream: { respond: getResponse },
  });
  for (const name of generateNames(10)) context.expect(await send([name])).toEqual(ACCEPTED);
  downstream.respond = () => {};
  await waitUntil(() => getStatus().spool.batches === 0);
  context.expect(getDeliveredNames().sort()).toEqual(generateNames(10));
});

test.each([307, 308])('a %i within the origin is followed, with the body and the credentials', async (status) => {
  const seen: unknown[] = [];
  const server = http.createServer(async (request, response) => {
    const body = await buffer(request);
    if (request.url === '/v1/traces') return response.writeHead(status, { location: '../otlp/traces?v=2' }).end();
    seen.push([request.url, request.headers['x-key'], getRecordNames({ signal: 'traces', body })]);
    response.end();
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  const endpoint = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  const exporter = { endpoint, protocol: 'http/protobuf', headers: { 'x-key': 'k' } };
  const sidecar = await startSidecar([], { config: { exporter } });
  expect((await sendOnce('grpc', sidecar.grpc, 'traces', createBatch(generateNames(3)).body)).ok).toBe(true);
  expect(seen).toEqual([['/otlp/traces?v=2', 'k', generateNames(3)]]);
});
