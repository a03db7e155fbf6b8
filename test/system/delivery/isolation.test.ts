// One exporter that rejects, stalls or is slow loses nothing, and does not delay the client or another exporter.
import { afterAll, describe, test } from 'vitest';
import { createToolSpan, sendSpans } from '../../support/agent.js';
import { getRecordNames } from '../../support/delivery.js';
import { getAcceptedNames, setUpNumberedTraffic } from '../../support/numbered-traffic.js';
import { createTool } from '../../support/otlp.js';
import { cleanUp, waitUntil } from '../../support/sidecar.js';

afterAll(cleanUp);

const EXPORTERS = ['healthy', 'faulty'];

describe.concurrent('one of two exporters', () => {
  test('rejects every batch for a while, with an empty spool, and then receives them all', async (context) => {
    const traffic = await setUpNumberedTraffic(context, EXPORTERS);
    const [healthy, faulty] = traffic.downstreams;
    const names = await traffic.sendMany(1);
    faulty.respond = () => ({ fail: 'invalid' });
    names.push(...(await traffic.sendMany(30, { count: 10 })));
    context.expect(await traffic.sidecar.getMetric('toolsieve_downstream_up', { signal: 'traces' })).toBe(1);
    faulty.respond = () => {};
    await traffic.waitForDrain();
    context.expect(names).toHaveLength(301);
    context.expect([healthy, faulty].map(getAcceptedNames)).toEqual([names, names]);
  });

  test('rejects one record, which is quarantined without the others of its batch', async (context) => {
    const traffic = await setUpNumberedTraffic(context, EXPORTERS);
    const [, faulty] = traffic.downstreams;
    faulty.respond = (request) => (getRecordNames(request).includes('1005') ? { fail: 'invalid' } : undefined);
    const names = await traffic.sendMany(1, { count: 16 });
    await waitUntil(async () => names.push(...(await traffic.sendMany(1))) && traffic.listFiles('.aside').length);
    await traffic.waitForDrain();
    context.expect(getAcceptedNames(faulty)).toEqual(names.filter((name) => name !== '1005'));
    context.expect(traffic.listFiles('.aside')).toEqual([context.expect.stringMatching(/-traces-1\.aside$/)]);
    context.expect(await traffic.sidecar.getMetric('toolsieve_spool_set_aside_total')).toBe(1);
  });

  test.for([false, true])('answers 404 to logs, and receives them later (restart: %s)', async (restarts, context) => {
    const traffic = await setUpNumberedTraffic(context, EXPORTERS);
    const [, faulty] = traffic.downstreams;
    faulty.respond = () => ({ fail: 'unsupported' });
    const names = await traffic.sendMany(20, { signal: 'logs' });
    await waitUntil(() => traffic.listFiles('.retry.aside').length === 20);
    context.expect(await traffic.sidecar.getMetric('toolsieve_downstream_up', { signal: 'logs' })).toBe(2);
    if (restarts) await traffic.start();
    faulty.respond = () => {};
    await waitUntil(() => traffic.listFiles('.aside').length === 0);
    context.expect([names.length, getAcceptedNames(faulty)]).toEqual([20, names]);
  });

  test('accepts only traces, and its logs neither fill the spool nor stop the other exporter', async (context) => {
    const traffic = await setUpNumberedTraffic(context, EXPORTERS, { config: { spool: { max_bytes: '64KiB' } } });
    const [healthy, faulty] = traffic.downstreams;
    faulty.respond = ({ signal }) => ({ fail: signal === 'logs' ? 'unsupported' : 'unavailable' });
    const logs = await traffic.sendMany(40, { signal: 'logs' });
    const spans = await traffic.sendMany(8);
    context.expect([logs.length, spans.length]).toEqual([40, 8]);
    await waitUntil(() => getAcceptedNames(healthy).length === 48);
    context.expect(traffic.listFiles('.aside').length).toBeLessThanOrEqual(8);
  });

  test('never answers one request in five, and the client does not wait for it', async (context) => {
    const traffic = await setUpNumberedTraffic(context, EXPORTERS);
    const [healthy, faulty] = traffic.downstreams;
    faulty.respond = () => (faulty.requests.length % 5 === 0 ? 'hang' : undefined);
    const names = await traffic.sendMany(15);
    await waitUntil(() => getAcceptedNames(healthy).length === 15 && traffic.listFiles('.batch').length === 3);
    faulty.respond = () => {};
    await traffic.start();
    await traffic.waitForDrain();
    context.expect(getAcceptedNames(faulty)).toEqual(names);
  });

  test('is slow, and receives each batch once, with more in flight than the drain allows', async (context) => {
    const traffic = await setUpNumberedTraffic(context, EXPORTERS);
    const [, slow] = traffic.downstreams;
    const resolvers: (() => void)[] = [];
    slow.respond = () => new Promise<void>((resolve) => resolvers.push(resolve));
    const names = (await Promise.all(Array.from({ length: 5 }, () => traffic.sendMany(1)))).flat();
    for (let round = 0; round < 2; round++)
      names.push(...(await Promise.all(Array.from({ length: 50 }, () => traffic.sendMany(1)))).flat());
    await waitUntil(() => resolvers.length === 105);
    resolvers.forEach((resolve) => resolve());
    await traffic.waitForDrain();
    context.expect([getAcceptedNames(slow), slow.requests.length]).toEqual([names.sort(), 105]);
  });
});

test.concurrent.for([EXPORTERS, ['default']])(
  'a client does not wait for the response to a catalog record (exporters: %s)',
  async (exporters, context) => {
    const policy = { catalog: { exporter: exporters[0] } };
    const traffic = await setUpNumberedTraffic(context, exporters, { policy });
    const [catalog] = traffic.downstreams;
    const resolvers: (() => void)[] = [];
    catalog.respond = ({ signal }) => (signal === 'logs' ? new Promise((resolve) => resolvers.push(resolve)) : {});
    for (const name of 'abc')
      context
        .expect(await sendSpans(traffic.sidecar, [createToolSpan([createTool(name)])]))
        .toMatchObject({ ok: true });
    await waitUntil(() => resolvers.length === 3 && traffic.listFiles('-logs-1.batch').length === 3);
    resolvers.forEach((resolve) => resolve());
    await traffic.waitForDrain();
    context.expect(catalog.requests.filter(({ signal }) => signal === 'logs')).toHaveLength(3);
  },
);

test.concurrent.for([400, 429, 500, 503])(
  'a batch that fails with HTTP %i in unknown words, while smaller ones succeed, is split',
  async (code, context) => {
    const traffic = await setUpNumberedTraffic(context, EXPORTERS);
    const [, faulty] = traffic.downstreams;
    faulty.respond = ({ body }) => (body.length > 5000 ? { code, message: 'E1234' } : undefined);
    const names = await traffic.sendMany(1, { count: 40, size: 1000 });
    await waitUntil(async () => names.push(...(await traffic.sendMany(1))) && !traffic.listFiles('.batch').length);
    context.expect([getAcceptedNames(faulty), traffic.listFiles('.aside')]).toEqual([names, []]);
  },
);

test.concurrent('a batch that exceeds a limit on its number of records is split', async (context) => {
  const traffic = await setUpNumberedTraffic(context, EXPORTERS);
  const [, faulty] = traffic.downstreams;
  faulty.respond = (request) => (getRecordNames(request).length > 10 ? { fail: 'invalid' } : undefined);
  const names = await traffic.sendMany(1, { count: 40 });
  const sendLargeRecord = async () => names.push(...(await traffic.sendMany(1, { size: 10_000 })));
  await waitUntil(async () => (await sendLargeRecord()) && !traffic.listFiles('.batch').length);
  context.expect([getAcceptedNames(faulty), traffic.listFiles('.aside')]).toEqual([names, []]);
});
