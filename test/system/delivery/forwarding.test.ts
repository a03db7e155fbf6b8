import { afterAll, describe, test } from 'vitest';
import { ACCEPTED } from '../../../src/otlp/outcome.js';
import { createBatch, listFiles, getRecordNames, generateNames, setUpDelivery } from '../../support/delivery.js';
import { PROTOCOLS } from '../../support/encodings.js';
import { cleanUp, waitUntil } from '../../support/sidecar.js';

afterAll(cleanUp);

describe.concurrent('live traffic', () => {
  test('a healthy downstream receives the same bytes, and nothing is spooled', async (context) => {
    const { send, downstream, directory, getStatus } = await setUpDelivery(context);
    downstream.respond = () => ({ rejected: 1, message: 'too old' });
    context.expect(await send(['a', 'b', 'c'])).toEqual({ ok: true, rejected: 1, message: 'too old' });
    context.expect(downstream.requests.map(({ body }) => body)).toEqual([createBatch(['a', 'b', 'c']).body]);
    context.expect(getStatus()).toMatchObject({ exported: 2, rejected: 1, outage: undefined });
    context.expect(listFiles(directory)).toEqual([]);
  });

  test.for(['invalid', 'too_large'])('%s is returned to the client', async (fail, context) => {
    const { send, directory, getStatus } = await setUpDelivery(context, { downstream: { respond: () => ({ fail }) } });
    context.expect(await send(['a', 'b'])).toMatchObject({ ok: false, cause: fail });
    context.expect(getStatus()).toMatchObject({ exported: 0, rejected: 2, outage: undefined });
    context.expect(listFiles(directory)).toEqual([]);
  });

  const OUTAGES = ['unavailable', 'throttled', 'unauthenticated', 'forbidden', 'internal'];

  test.for([...OUTAGES, 'unsupported'])(
    'on %s the batch is on disk when acknowledged, and arrives later',
    async (fail, context) => {
      const { send, downstream, directory, getStatus, getDeliveredNames } = await setUpDelivery(context);
      downstream.respond = () => ({ fail }) as any;
      context.expect(await send(['a'], { headers: { 'x-tenant': 'blue' } })).toEqual(ACCEPTED);
      context.expect(listFiles(directory, '.batch')).toHaveLength(1);
      await waitUntil(() => getStatus().outage);
      context
        .expect(getStatus())
        .toMatchObject({ outage: { since: context.expect.any(Number) }, spool: { batches: 1 } });
      downstream.respond = () => {};
      await waitUntil(() => listFiles(directory).length === 0);
      context.expect(getDeliveredNames()).toEqual(['a']);
      context.expect(downstream.accepted[0].headers['x-tenant']).toBe('blue');
      context.expect(getStatus()).toMatchObject({ exported: 1, outage: undefined, spool: { batches: 0, bytes: 0 } });
    },
  );

  test.for(OUTAGES)('on %s without a spool the client must retry, and its retry succeeds', async (fail, context) => {
    const { send, downstream } = await setUpDelivery(context, {
      spool: 'off',
      downstream: { respond: () => ({ fail }) },
    });
    const retryAfterMs = fail === 'throttled' ? 1000 : undefined;
    context.expect(await send(['a'])).toMatchObject({ ok: false, cause: 'unavailable', retryAfterMs });
    downstream.respond = () => {};
    context.expect(await Promise.all([send(['a']), send(['b'])])).toEqual([ACCEPTED, ACCEPTED]);
  });

  test('without a spool, a signal that the downstream does not support is refused permanently', async (context) => {
    const { send } = await setUpDelivery(context, {
      spool: 'off',
      downstream: { respond: () => ({ fail: 'unsupported' }) },
    });
    context.expect(await send(['a'])).toMatchObject({ ok: false, cause: 'unsupported' });
  });

  test('logs are stored when a downstream that has accepted logs returns unsupported', async (context) => {
    const { send, downstream, getStatus } = await setUpDelivery(context);
    await send(['a'], { signal: 'logs' });
    downstream.respond = () => ({ fail: 'unsupported' });
    context.expect([await send(['b'], { signal: 'logs' }), getStatus('logs').spool.batches]).toEqual([ACCEPTED, 1]);
  });

  test('a batch whose client token has expired is quarantined once other batches succeed', async (context) => {
    const { send, downstream, getStatus } = await setUpDelivery(context, { downstream: { respond: () => 'reset' } });
    await send(['a'], { headers: { authorization: 'old' } });
    downstream.respond = ({ headers }) => (headers.authorization === 'old' ? { fail: 'unauthenticated' } : undefined);
    await waitUntil(
      async () => (await send(['b'], { headers: { authorization: 'new' } })) && getStatus().quarantined === 1,
    );
  });

  test("a client's credentials drain its stored batch, fail only for that client, and are masked in messages", async (context) => {
    const { send, downstream, getDeliveredNames } = await setUpDelivery(context, {
      downstream: { respond: () => ({ fail: 'unavailable' }) },
    });
    const withToken = (token: string) => ({ headers: { authorization: `Bearer ${token}` } });
    context.expect(await send(['a'], withToken('good-token'))).toEqual(ACCEPTED);
    downstream.respond = ({ headers: { authorization } }) =>
      authorization === 'Bearer good-token' ? undefined : { fail: 'unauthenticated', message: `not ${authorization}` };
    const refusal = { cause: 'unauthenticated', message: context.expect.stringContaining('not ****') };
    context.expect(await send(['b'], withToken('bad-token'))).toMatchObject(refusal);
    await waitUntil(() => getDeliveredNames().length > 0);
    context.expect(getDeliveredNames()).toEqual(['a']);
  });

  // Only the first request has a deadline. If another waited for the one-hour `timeoutMs`, the test would time out.
  const UNRESPONSIVE = { timeoutMs: 3_600_000, downstream: { respond: () => 'hang' } };

  test('after a timeout, batches are spooled without waiting for the downstream', async (context) => {
    const { send, getStatus } = await setUpDelivery(context, UNRESPONSIVE);
    await send(['a'], { deadline: Date.now() + 500 });
    for (const name of generateNames(5)) context.expect(await send([name])).toEqual(ACCEPTED);
    context.expect(getStatus().spool.batches).toBe(6);
  });

  test.for(['off', { maxBytes: 0 }])(
    'after a timeout with spool %j, clients fail fast, and a slow recovery is detected',
    async (spool, context) => {
      const { send, downstream, getStatus } = await setUpDelivery(context, { ...UNRESPONSIVE, spool });
      await send(['a'], { deadline: Date.now() + 1000 });
      const { promise: recovery, resolve } = createDeferred();
      downstream.respond = () => recovery;
      for (const name of generateNames(3)) context.expect(await send([name])).toMatchObject({ cause: 'unavailable' });
      resolve();
      await waitUntil(() => !getStatus().outage);
      context.expect(await send(['b'])).toEqual(ACCEPTED);
    },
  );

  test('a full spool refuses batches, evicts nothing, and preserves the quota reserved for traces', async (context) => {
    const { send, downstream, getDeliveredNames } = await setUpDelivery(context, { spool: { maxBytes: 4 * 4096 } });
    downstream.respond = () => ({ fail: 'unavailable' });
    const accepted: string[] = [];
    for (const signal of ['logs', 'traces'])
      for (const name of generateNames(4, signal)) if ((await send([name], { signal })).ok) accepted.push(name);
    context.expect(accepted).toEqual(['logs0', 'logs1', 'traces0', 'traces1']);
    downstream.respond = () => {};
    await waitUntil(() => accepted.every((name) => getDeliveredNames().includes(name)));
  });

  test('an outage and its recovery are each logged once', async (context) => {
    const { send, downstream, logs } = await setUpDelivery(context, { spool: 'off' });
    for (const fail of [...Array(8).fill('unavailable'), undefined, undefined]) {
      downstream.respond = () => ({ fail });
      await send(['a']);
    }
    context
      .expect(logs.map(({ message }) => message).filter((message) => message !== 'An export failed'))
      .toEqual(['The downstream is unavailable', 'The downstream has recovered']);
  });

  test('an outage of one signal does not affect the others', async (context) => {
    const getResponse = ({ signal }) => ({ logs: { fail: 'unavailable' }, metrics: { fail: 'unsupported' } })[signal];
    const { send, getStatus, getDeliveredNames } = await setUpDelivery(context, {
      downstream: { respond: getResponse },
    });
    await send(['log'], { signal: 'logs' });
    context.expect(await send(['metric'], { signal: 'metrics' })).toMatchObject({ cause: 'unsupported' });
    await waitUntil(() => getStatus('logs').outage);
    await send(['span']);
    context.expect(getDeliveredNames()).toEqual(['span']);
    context.expect(getStatus()).toMatchObject({ outage: undefined, spool: { batches: 0 } });
    context.expect(getStatus('logs').outage).toMatchObject({ cause: 'unavailable' });
  });

  test('at shutdown, a batch in flight is stored and acknowledged', async (context) => {
    const { send, delivery, downstream, directory, logs } = await setUpDelivery(context, UNRESPONSIVE);
    const outcome = send(['a']);
    await waitUntil(() => downstream.requests.length > 0);
    delivery.beginShutdown(100);
    context.expect(await outcome).toEqual(ACCEPTED);
    await delivery.close(100);
    context.expect(listFiles(directory, '.batch')).toHaveLength(1);
    context.expect(logs.at(-1)).toMatchObject({ message: context.expect.stringMatching(/next start/), batches: 1 });
  });
});

describe.concurrent('large batches', () => {
  const SMALL_PARTS = { maxExportBytes: 2500 };
  const respondByName = (responses) => ({ respond: (sent) => responses[getRecordNames(sent)[0]] });

  test.for(PROTOCOLS)('%s: are split repeatedly until the downstream accepts them', async (protocol, context) => {
    const { send, getDeliveredNames, getStatus } = await setUpDelivery(context, {
      protocol,
      downstream: { maxBytes: 5000 },
    });
    context.expect(await send(generateNames(50), { size: 1000 })).toEqual(ACCEPTED);
    context.expect(getDeliveredNames()).toEqual(generateNames(50));
    context.expect(getStatus()).toMatchObject({ exported: 50, rejected: 0 });
  });

  test('each part is accepted, rejected or stored independently', async (context) => {
    const responses = { s0: { fail: 'invalid', message: 'bad' }, s2: { rejected: 1, message: 'old' }, s6: 'reset' };
    const { send, downstream, getDeliveredNames, getStatus } = await setUpDelivery(context, {
      ...SMALL_PARTS,
      downstream: respondByName(responses),
    });
    const message = context.expect.stringMatching(/bad.*; old$/);
    context.expect(await send(generateNames(10), { size: 1000 })).toEqual({ ok: true, rejected: 3, message });
    downstream.respond = () => {};
    await waitUntil(() => getStatus().spool.batches === 0);
    context.expect(getDeliveredNames().sort()).toEqual(generateNames(10).slice(2));
    context.expect(getStatus()).toMatchObject({ exported: 7, rejected: 3 });
  });

  test('a part that can be neither sent nor stored makes the client retry', async (context) => {
    const { send } = await setUpDelivery(context, {
      ...SMALL_PARTS,
      spool: 'off',
      downstream: respondByName({ s2: { code: 14 } }),
    });
    context.expect(await send(generateNames(6), { size: 1000 })).toMatchObject({ ok: false, cause: 'unavailable' });
  });
});

function createDeferred() {
  let resolve!: () => void;
  return { promise: new Promise<void>((onResolve) => (resolve = onResolve)), resolve };
}
