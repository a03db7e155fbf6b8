import { join } from 'node:path';
import { rmSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { afterAll, describe, test } from 'vitest';
import {
  listFiles,
  getRecordNames,
  generateNames,
  resumeDelivery,
  setUpDelivery,
  toSingleBatches,
} from '../../support/delivery.js';
import { cleanUp, waitUntil } from '../../support/sidecar.js';
import { simulateDelivery } from '../../support/simulated-delivery.js';

afterAll(cleanUp);

const respondToBad = (response) => (sent) =>
  getRecordNames(sent).some((name) => name.startsWith('bad')) ? response : undefined;

describe.concurrent('stored batches', () => {
  test.for(['unauthenticated', 'forbidden', 'unsupported'])(
    'are retried on %s, with one warning',
    async (fail, context) => {
      const { downstream, logs, directory, getDeliveredNames, getStatus } = await resumeDelivery(
        context,
        [['a']],
        () => ({ fail }),
      );
      await waitUntil(() => downstream.requests.length >= 7);
      context
        .expect(logs.map(({ message }) => message).filter((message) => message !== 'An export failed'))
        .toEqual([context.expect.stringMatching(/stored batches are retried\. Check/)]);
      context.expect(getStatus()).toMatchObject({ outage: { cause: fail }, quarantined: 0, spool: { batches: 1 } });
      context.expect(getStatus().spool.oldestAgeSeconds).toBeGreaterThan(1e9);
      downstream.respond = () => {};
      await waitUntil(() => listFiles(directory).length === 0);
      context.expect(getDeliveredNames()).toEqual(['a']);
    },
  );

  test.for(['invalid', 'too_large'])('are quarantined on %s, and the others drain', async (fail, context) => {
    const { delivery, directory, getDeliveredNames, getStatus } = await resumeDelivery(
      context,
      [['bad'], ['a']],
      respondToBad({ fail }),
    );
    await delivery.close(60_000);
    context.expect(getDeliveredNames()).toEqual(['a']);
    context.expect(listFiles(directory)).toEqual(['1000-a-traces-1.aside']);
    context.expect(getStatus()).toMatchObject({ exported: 1, rejected: 1, quarantined: 1 });
  });

  test.for([{ fail: 'unavailable' }, { fail: 'forbidden' }, { fail: 'internal' }, 'hang'])(
    'that keep failing with %j block neither the others nor live traffic',
    async (response, context) => {
      const batches = toSingleBatches([...generateNames(4, 'bad'), ...generateNames(20)]);
      const { send, getDeliveredNames, getStatus, directory } = await resumeDelivery(
        context,
        batches,
        respondToBad(response),
        { timeoutMs: 1e6 },
      );
      await waitUntil(() => listFiles(directory).length === 4);
      await send(['live']);
      context.expect(getDeliveredNames().sort()).toEqual(['live', ...generateNames(20)].sort());
      context.expect(getStatus()).toMatchObject({ quarantined: 0, spool: { batches: 4 } });
    },
  );

  test('that keep failing do not prolong an outage', async ({ expect }) => {
    const maxProbeDelayMs = 2000;
    const failingCount = 500;
    const simulation = simulateDelivery({ stored: failingCount });
    simulation.respond = () => ({ fail: 'unavailable' });
    await simulation.clock.advance(60_000);
    expect(simulation.getState()).toBe('down');
    simulation.respond = (id) => (id < failingCount ? { fail: 'unavailable' } : {});
    const newId = simulation.send();
    const earlierRequestCount = simulation.requests.length;
    await simulation.clock.advance(maxProbeDelayMs + 1, () => simulation.arrived.size > 0);
    expect(simulation.requests[earlierRequestCount]).toMatchObject({ id: newId });
    expect([...simulation.arrived]).toEqual([newId]);
    expect(simulation.getState()).toBe('up');
  });

  test('are retried while an earlier request has no response', async (context) => {
    const { downstream, directory } = await resumeDelivery(context, [['a']], () => 'hang', { timeoutMs: 3_600_000 });
    await waitUntil(() => downstream.requests.length > 0);
    downstream.respond = () => {};
    await waitUntil(() => listFiles(directory).length === 0);
  });

  test('are delivered to a downstream that is too slow for live traffic', async (context) => {
    const { send, getStatus } = await setUpDelivery(context, {
      timeoutMs: 100,
      downstream: { respond: () => sleep(1000) },
    });
    await send(['a']);
    await waitUntil(() => getStatus().exported === 1);
  });

  test("are not retried before the downstream's retryAfterMs elapses", async (context) => {
    const times: number[] = [];
    const getResponse = () =>
      times.push(performance.now()) < 3 ? { fail: 'throttled', retryAfterMs: 1200 } : undefined;
    const { send, getStatus } = await setUpDelivery(context, { downstream: { respond: getResponse } });
    await send(['a']);
    await waitUntil(() => getStatus().exported === 1);
    context.expect(Math.min(times[1] - times[0], times[2] - times[1])).toBeGreaterThanOrEqual(1200);
  });

  test('are split at the current maxExportBytes, and completed parts are not sent again', async (context) => {
    let failures = 2;
    const getResponse = (sent) =>
      respondToBad({ fail: 'invalid' })(sent) ?? (getRecordNames(sent)[0] === 'c' && failures-- ? { code: 14 } : {});
    const names = ['a', 'bad', 'b', 'c', 'd'];
    const { send, getDeliveredNames, getStatus } = await resumeDelivery(context, [names], getResponse, {
      maxExportBytes: 1500,
    });
    await waitUntil(() => getDeliveredNames().includes('d'));
    await waitUntil(async () => (await send(['live'])) && getStatus().spool.batches === 0);
    context.expect(getDeliveredNames().filter((name) => name !== 'live')).toEqual(['a', 'b', 'c', 'd']);
    context.expect(getStatus()).toMatchObject({ rejected: 1, quarantined: 1 });
  });

  test('are not split into all of their records while the downstream fails on every part', async (context) => {
    const { send, downstream } = await resumeDelivery(context, [generateNames(512)], (request) =>
      getRecordNames(request)[0] === 'live' ? undefined : { fail: 'unavailable' },
    );
    const countWholeAttempts = () => downstream.requests.filter(({ body }) => body.length > 500_000).length;
    await waitUntil(async () => (await send(['live'])) && downstream.accepted.length > 0);
    await waitUntil(() => countWholeAttempts() >= 8);
    context.expect(downstream.requests.length).toBeLessThan(50);
  });

  test('that are deleted externally release their quota', async (context) => {
    const { directory, getStatus } = await resumeDelivery(context, [['a']], () => ({ fail: 'unavailable' }));
    rmSync(join(directory, listFiles(directory)[0]));
    await waitUntil(() => getStatus().spool.batches === 0 && getStatus().spool.capacityBytes === 2 ** 30);
  });
});
