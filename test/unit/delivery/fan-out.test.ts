import { expect, test } from 'vitest';
import { FanOut } from '../../../src/delivery/fan-out.js';
import { createFakeClock } from '../../support/clock.js';
import { simulateDelivery } from '../../support/simulated-delivery.js';

test('client retries reuse the outcome of the attempt in flight, and a retry after its failure is sent again', async () => {
  const simulation = simulateDelivery({ capacity: 0, isFanOut: true });
  const fanOut = new FanOut();
  const results: boolean[] = [];
  const sendRequest = (isDisconnected: boolean) =>
    void fanOut
      .deliver([0, 1].map((id) => simulation.createExportTask(id, { client: { isDisconnected } })))
      .then(({ ok }) => results.push(ok));

  simulation.respond = (id) => (id === 0 ? {} : { ms: 4000, fail: 'unavailable' });
  for (const isDisconnected of [true, true, true, false])
    await (sendRequest(isDisconnected), simulation.clock.advance(900));
  await simulation.clock.advance(500);
  expect(results).toEqual([false, false, false, false]);

  simulation.respond = () => {};
  sendRequest(false);
  await simulation.clock.advance(100);
  expect(results.at(-1)).toBe(true);
  expect(simulation.requests.map(({ id }) => id)).toEqual([0, 1, 1]);
});

test('a batch that an optional exporter loses is counted once, however often the client retried it', async () => {
  const simulation = simulateDelivery({ capacity: 0, required: false });
  const fanOut = new FanOut();
  simulation.respond = () => ({ ms: 1500, fail: 'unavailable' });
  for (const isDisconnected of [true, true, false])
    void fanOut.deliver([simulation.createExportTask(0, { client: { isDisconnected } })]);
  await simulation.clock.advance(2000);
  expect(simulation.router.getStatus().lost).toBe(1);
});

test.each([
  ['one exporter is a warning', [undefined, 'invalid'], { ok: true, rejected: 0, message: 'exporter b: invalid' }],
  ['all exporters is a failure', ['invalid', 'invalid'], { ok: false, cause: 'invalid' }],
] as const)('a rejection by %s, and only an acknowledged batch is stored', async (_, failures, expected) => {
  const clock = createFakeClock();
  const exporters = ['a', 'b'].map((exporter) => simulateDelivery({ clock, exporter, isFanOut: true }));
  exporters.forEach((exporter, index) => (exporter.respond = () => ({ fail: failures[index] })));
  const outcome = new FanOut().deliver(exporters.map((exporter) => exporter.createExportTask(0)));
  await clock.advance(1);
  expect(await outcome).toMatchObject(expected);
  expect(exporters.map(({ files }) => files.size)).toEqual([0, expected.ok ? 1 : 0]);
});

test('a request succeeds if one optional exporter rejects it and another is unavailable', async () => {
  const clock = createFakeClock();
  const tasks = (['invalid', 'unavailable'] as const).map((fail) => {
    const simulation = simulateDelivery({ clock, exporter: fail, capacity: 0, required: false });
    simulation.respond = () => ({ fail });
    return simulation.createExportTask(0);
  });
  const outcome = new FanOut().deliver(tasks);
  await clock.advance(1);
  expect(await outcome).toMatchObject({ ok: true });
});
