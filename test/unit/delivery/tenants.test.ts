import { expect, test } from 'vitest';
import { type MockBehaviour, simulateDelivery } from '../../support/simulated-delivery.js';

const RED = { headers: { 'x-tenant': 'red' } };
const BLUE = { headers: { 'x-tenant': 'blue' } };

/** Sends one batch for each of `requests` in every round, and returns the responses by request. */
async function sendRounds(simulation, roundCount: number, requests: object[], intervalMs = 1000) {
  const ids = requests.map(() => [] as number[]);
  for (let round = 0; round < roundCount; round++)
    for (const [index, request] of requests.entries()) {
      ids[index].push(simulation.send(request));
      await simulation.clock.advance(intervalMs);
    }
  return ids.map((list) => list.map((id) => simulation.responses.get(id)));
}

test.each<MockBehaviour>([{ fail: 'unavailable', retryAfterMs: 60_000 }, { ms: Infinity }, { fail: 'invalid' }])(
  "a tenant that fails with %j does not delay another tenant's batches",
  async (fault) => {
    const simulation = simulateDelivery();
    simulation.respond = (_, headers) => (headers['x-tenant'] === 'red' ? fault : {});
    for (let round = 0; round < 50; round++) {
      for (let count = 0; count < 10; count++) simulation.send({ headers: { 'x-tenant': 'red' } });
      await simulation.clock.advance(6000);
      const id = simulation.send({ headers: { 'x-tenant': 'blue' } });
      await simulation.clock.advance(1);
      expect(simulation.arrived).toContain(id);
    }
    expect(simulation.router.getStatus()).toMatchObject({ outage: undefined, failingTenants: { count: 1 } });
  },
);

test.each(['invalid', 'unauthenticated'] as const)(
  'a tenant that has never been accepted receives its %s, even while a revoked tenant fails too',
  async (fail) => {
    const simulation = simulateDelivery();
    await sendRounds(simulation, 1, [RED]);
    simulation.respond = (_, { 'x-tenant': tenant }) =>
      tenant === 'blue' ? {} : { fail: tenant ? 'forbidden' : fail };
    const [withoutHeader] = await sendRounds(simulation, 30, [{}, RED, BLUE]);
    expect(new Set(withoutHeader.slice(3))).toEqual(new Set([fail]));
  },
);

test("a client's wrong key does not end another tenant's outage", async () => {
  const simulation = simulateDelivery();
  simulation.respond = (_, { authorization }) => ({ fail: authorization ? 'unauthenticated' : 'unavailable' });
  await sendRounds(simulation, 1, [BLUE, { headers: { authorization: 'wrong' } }], 1);
  expect(simulation.router.getStatus().outage).toMatchObject({ cause: 'unavailable' });
});

test.each([
  [2500, 10],
  [60_000, 0],
])("after %i ms in which a client's key is rejected, %i of its batches are pending", async (deniedMs, pendingCount) => {
  const simulation = simulateDelivery();
  simulation.respond = () => ({ fail: 'unavailable' });
  await sendRounds(simulation, 10, [{ headers: { authorization: 'key' } }]);
  simulation.respond = () => ({ fail: 'forbidden' });
  await simulation.clock.advance(deniedMs);
  expect([simulation.files.size, simulation.retriedInQuarantine.size]).toEqual([pendingCount, 10 - pendingCount]);
});

test('tenants that have only quarantined batches yield their retry queues to new ones', async () => {
  const simulation = simulateDelivery();
  simulation.respond = () => ({ fail: 'unavailable' });
  await sendRounds(
    simulation,
    1,
    Array.from({ length: 256 }, (_, index) => ({ headers: { authorization: `${index}` } })),
    1,
  );
  simulation.respond = (_, { authorization }) =>
    authorization ? { fail: 'unauthenticated' } : { fail: 'unavailable' };
  await simulation.clock.advance(60_000);
  await sendRounds(simulation, 1, [RED], 1);
  expect(simulation.getState(RED.headers)).toBe('down');
});

test("a tenant that never gets a response leaves memory for another tenant's drain", async () => {
  const simulation = simulateDelivery({ maxOpenBytes: 4 * 4096 });
  simulation.respond = (_, { 'x-tenant': tenant }) => (tenant === 'red' ? { ms: Infinity } : { fail: 'unavailable' });
  await sendRounds(simulation, 20, [RED, BLUE]);
  simulation.respond = (_, { 'x-tenant': tenant }) => (tenant === 'red' ? { ms: Infinity } : {});
  await simulation.clock.advance(2500);
  expect(simulation.arrived.size).toBe(20);
});

test('all tenants together have at most 256 stored batches in flight', async () => {
  const simulation = simulateDelivery();
  simulation.respond = () => ({ fail: 'unavailable' });
  await sendRounds(
    simulation,
    30,
    Array.from({ length: 100 }, (_, index) => ({ headers: { 'x-tenant': `${index}` } })),
    0,
  );
  simulation.respond = () => ({ ms: 1000 });
  simulation.maxOpen = 0;
  await simulation.clock.advance(60_000);
  expect([simulation.arrived.size, simulation.maxOpen <= 257]).toEqual([3000, true]);
});
