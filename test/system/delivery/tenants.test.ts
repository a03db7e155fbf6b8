// Clients with different forwarded headers share a downstream, but not its failures, its spool or their credentials.
import { readFileSync } from 'node:fs';
import { afterAll, describe, test } from 'vitest';
import { getRecordNames } from '../../support/delivery.js';
import { getAcceptedNames, setUpNumberedTraffic } from '../../support/numbered-traffic.js';
import { cleanUp, waitUntil } from '../../support/sidecar.js';

afterAll(cleanUp);

const receiver = { forward_headers: ['x-tenant', 'authorization', 'x-api-key'] };
const withTenant = (tenant: string) => ({ headers: { 'x-tenant': tenant } });
const respondUnavailable = () => ({ fail: 'unavailable' }) as const;

describe.concurrent('tenants', () => {
  test("one tenant's retry hint does not delay another's batches, stored or live", async (context) => {
    const traffic = await setUpNumberedTraffic(context, ['default'], { config: { receiver } });
    const [downstream] = traffic.downstreams;
    let isDown = true;
    downstream.respond = ({ headers }) =>
      headers['x-tenant'] === 'red'
        ? { fail: 'throttled', retryAfterMs: 300_000 }
        : isDown
          ? respondUnavailable()
          : undefined;
    const names = await traffic.sendMany(10, withTenant('blue'));
    context.expect(await traffic.sendMany(10, withTenant('red'))).toHaveLength(10);
    isDown = false;
    names.push(...(await traffic.sendMany(10, withTenant('blue'))));
    await waitUntil(() => traffic.listFiles('.batch').length === 10);
    context.expect(getAcceptedNames(downstream)).toEqual(names);
    context.expect(await traffic.sidecar.getMetric('toolsieve_downstream_up', { signal: 'traces' })).toBe(1);
  });

  test('a tenant that keeps failing leaves half of the spool to the others, also after a restart', async (context) => {
    const config = { receiver, spool: { max_bytes: '128KiB' } };
    const traffic = await setUpNumberedTraffic(context, ['default'], { config });
    traffic.downstreams[0].respond = respondUnavailable;
    context.expect(await traffic.sendMany(40, withTenant('red'))).toHaveLength(16);
    await traffic.start();
    context.expect(await (await traffic.sidecar.fetchAdmin('/')).text()).toMatch(/spool[^.]* full/);
    context.expect(await traffic.sendMany(1, withTenant('red'))).toHaveLength(0);
    context.expect(await traffic.sendMany(40, withTenant('blue'))).toHaveLength(8);
  });

  test('a client without its tenant header gets the 401, and its batches yield their space', async (context) => {
    const traffic = await setUpNumberedTraffic(context, ['default'], { config: { receiver } });
    const [downstream] = traffic.downstreams;
    downstream.respond = ({ headers }) => (headers['x-tenant'] ? undefined : { fail: 'unauthenticated' });
    const stored = await traffic.sendMany(5);
    const names = await traffic.sendMany(1, withTenant('blue'));
    await waitUntil(() => traffic.listFiles('.retry.aside').length === 5);
    context.expect(await traffic.send()).toMatchObject({ code: 16, retryable: false });
    context.expect(await traffic.sidecar.getMetric('toolsieve_spool_bytes')).toBe(0);
    downstream.respond = () => {};
    names.push(...(await traffic.sendMany(1)));
    await waitUntil(() => traffic.listFiles('.aside').length === 0);
    context.expect(getAcceptedNames(downstream)).toEqual([...stored, ...names]);
  });

  test("no client gets the 401 when the exporter's own credentials expire", async (context) => {
    const traffic = await setUpNumberedTraffic(context, ['default'], { config: { receiver } });
    const [downstream] = traffic.downstreams;
    const names = await traffic.sendMany(1, withTenant('blue'));
    downstream.respond = () => ({ fail: 'unauthenticated' });
    for (const tenant of ['new', 'blue', 'new']) names.push(...(await traffic.sendMany(6, withTenant(tenant))));
    context.expect([names.length, traffic.listFiles('.batch').length]).toEqual([19, 18]);
    downstream.respond = () => {};
    await traffic.waitForDrain();
    context.expect(getAcceptedNames(downstream)).toEqual(names);
  });

  test('more tenants than have a retry queue of their own are all delivered with their headers', async (context) => {
    const traffic = await setUpNumberedTraffic(context, ['default'], { config: { receiver } });
    const [downstream] = traffic.downstreams;
    downstream.respond = respondUnavailable;
    const expected: string[] = [];
    for (let index = 0; index < 270; index++)
      expected.push(`${await traffic.sendMany(1, { headers: { authorization: `key-${index}` } })} key-${index}`);
    downstream.respond = () => {};
    await traffic.waitForDrain();
    const accepted = downstream.accepted.map(
      (request) => `${getRecordNames(request)} ${request.headers.authorization}`,
    );
    context.expect(accepted.sort()).toEqual(expected);
  });
});

describe.concurrent.for(['authorization', 'x-api-key'])('after a restart, batches with a forwarded %s', (header) => {
  const withKey = (key: string) => ({ headers: { [header]: key } });
  const listAccepted = ({ accepted }) =>
    accepted.map((request) => `${getRecordNames(request)} ${request.headers[header]}`).sort();

  async function storeBatches(context) {
    const traffic = await setUpNumberedTraffic(context, ['default'], { config: { receiver } });
    traffic.downstreams[0].respond = respondUnavailable;
    for (const key of ['SECRET-red', 'SECRET-blue']) await traffic.send(withKey(key));
    await traffic.sidecar.stop('SIGKILL');
    context
      .expect(traffic.listFiles('.batch').map((path) => readFileSync(path).includes('SECRET')))
      .toEqual([false, false]);
    traffic.downstreams[0].respond = () => {};
    return traffic;
  }

  test('resume when a client presents the same key, with any signal', async (context) => {
    const traffic = await storeBatches(context);
    await traffic.start();
    await traffic.send({ ...withKey('SECRET-blue'), signal: 'logs' });
    await waitUntil(() => traffic.listFiles('.batch').length === 1);
    context.expect(listAccepted(traffic.downstreams[0])).toEqual(['1001 SECRET-blue', '1002 SECRET-blue']);
  });

  test('are not sent under a key that the exporter has been given since', async (context) => {
    const traffic = await storeBatches(context);
    await traffic.start({ config: { receiver }, exporter: withKey('SECRET-own') });
    await traffic.send(withKey('SECRET-red'));
    await waitUntil(() => traffic.listFiles('.batch').length === 1);
    context.expect(listAccepted(traffic.downstreams[0])).toEqual(['1000 SECRET-red', '1002 SECRET-own']);
  });
});
