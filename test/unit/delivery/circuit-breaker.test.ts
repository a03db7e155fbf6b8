import { describe, expect, test } from 'vitest';
import { createSeededRandom } from '../../support/random.js';
import { simulateDelivery, TIMEOUT_MS } from '../../support/simulated-delivery.js';

const getIntervals = (times: number[]) => times.slice(1).map((at, i) => at - times[i]);

describe('the circuit breaker', () => {
  test.each([
    { fail: 'unavailable' },
    { fail: 'internal', ms: 100 },
    { fail: 'unavailable', retryAfterMs: 1000 },
  ] as const)(
    'one request in ten failing with %j is not an outage, and fewer than 50 batches are spooled at any time',
    async (fault) => {
      const { nextInt } = createSeededRandom(14);
      const simulation = simulateDelivery();
      simulation.respond = (id) => (id > 20 && nextInt(10) === 0 ? fault : { ms: fault.ms });
      let maxSpooled = 0;
      const states = new Set();
      await simulation.sendTraffic(3000, 10, () => {
        maxSpooled = Math.max(maxSpooled, simulation.files.size);
        states.add(simulation.getState());
      });
      await simulation.clock.advance(10_000);
      expect(maxSpooled).toBeLessThan(50);
      expect([[...states], simulation.arrived.size]).toEqual([['up'], 3000]);
    },
  );

  test.each([
    ['five consecutive failures', 5, 10],
    ['two failures a second apart', 2, 1000],
  ])('%s start an outage, and one fewer does not', async (_, failures, gapMs) => {
    const simulation = simulateDelivery({ capacity: 0 });
    await simulation.sendTraffic(1, gapMs);
    simulation.respond = () => ({ fail: 'unavailable' });
    await simulation.sendTraffic(failures - 1, gapMs);
    expect(simulation.getState()).toBe('up');
    await simulation.sendTraffic(1, gapMs);
    expect(simulation.getState()).toBe('down');
  });

  test.each([{ fail: 'invalid' }, { fail: 'too_large', retryAfterMs: 20_000 }] as const)(
    'one stored batch that always fails with %j without other traffic is not an outage, and is retried with backoff',
    async (fault) => {
      const simulation = simulateDelivery({ stored: 2 });
      simulation.respond = (id) => (id === 1 ? fault : {});
      await simulation.clock.advance(300_000);
      expect([simulation.getState(), simulation.requests.length < 30]).toEqual(['up', true]);
    },
  );

  test('a downstream that has never succeeded is down after its first failure', async () => {
    const simulation = simulateDelivery({ capacity: 0 });
    simulation.respond = () => ({ fail: 'unavailable' });
    await simulation.sendTraffic(1, 10);
    expect(simulation.getState()).toBe('down');
  });

  test('a run of rejections is an outage, in which rejected batches are stored until one is accepted', async () => {
    const simulation = simulateDelivery();
    simulation.respond = () => ({ fail: 'invalid' });
    await simulation.sendTraffic(10, 10);
    expect(simulation.getState()).toBe('rejecting');
    expect([...simulation.responses.values()]).toEqual([...Array(4).fill('invalid'), ...Array(6).fill('ok')]);
    simulation.respond = () => {};
    await simulation.clock.advance(1000);
    expect([...simulation.arrived].sort()).toEqual([4, 5, 6, 7, 8, 9]);
  });

  test('probes back off with jitter up to two seconds, and honour retryAfterMs up to five minutes', async () => {
    const simulation = simulateDelivery({ stored: 3 });
    simulation.respond = () => ({ fail: 'unavailable' });
    await simulation.clock.advance(400_000);
    const waits = getIntervals(simulation.requests.slice(20).map(({ at }) => at));
    expect([Math.min(...waits) >= 1000, Math.max(...waits) <= 2002, new Set(waits).size > 100]).toEqual([
      true,
      true,
      true,
    ]);
    simulation.respond = () => ({ fail: 'unavailable', retryAfterMs: 1e12 });
    simulation.requests.length = 0;
    await simulation.clock.advance(335_000);
    expect(getIntervals(simulation.requests.map(({ at }) => at)).map((ms) => ms >= 300_000)).toEqual([true]);
  });

  test.each([
    [undefined, TIMEOUT_MS],
    [1000, 800],
    [60_000, TIMEOUT_MS],
  ])('a client deadline in %s ms sets an export timeout of %s ms', (deadline, expected) => {
    const simulation = simulateDelivery();
    simulation.send({ deadline });
    expect(simulation.requests[0].timeoutMs).toBe(expected);
  });
});

describe('the drain', () => {
  test('sends 2,000 batches to a downstream with 100 ms latency in under ten seconds', async () => {
    const simulation = simulateDelivery({ stored: 2000 });
    simulation.respond = () => ({ ms: 100 });
    await simulation.clock.advance(10_000);
    expect([simulation.arrived.size, simulation.maxOpen]).toEqual([2000, 64]);
  });

  test('sends 2,000 batches in under ten seconds when one request in ten fails', async () => {
    const { nextInt } = createSeededRandom(14);
    const simulation = simulateDelivery({ stored: 2000 });
    simulation.respond = () => ({ ms: 100, fail: nextInt(10) === 0 ? 'internal' : undefined });
    await simulation.clock.advance(10_000);
    expect(simulation.arrived.size).toBe(2000);
  });

  test.each([1300, 6000])('catches up with live traffic when the downstream latency is %i ms', async (ms) => {
    const simulation = simulateDelivery({ stored: 200 });
    simulation.respond = () => ({ ms });
    await simulation.sendTraffic(2000, 200);
    expect(simulation.files.size).toBeLessThan(70);
  });

  test('limits the batches in flight to maxOpenBytes', async () => {
    const simulation = simulateDelivery({ stored: 200, maxOpenBytes: 5 * 4096 });
    await simulation.clock.advance(10_000);
    expect([simulation.arrived.size, simulation.maxOpen]).toEqual([200, 5]);
  });

  test('reduces its concurrency to the limit of the downstream', async () => {
    const simulation = simulateDelivery({ stored: 1000 });
    simulation.respond = () => (simulation.open >= 8 ? { fail: 'unavailable' } : { ms: 100 });
    await simulation.clock.advance(30_000);
    expect(simulation.arrived.size).toBe(1000);
    expect(simulation.requests.length).toBeLessThan(1350);
  });

  test('reduces its concurrency before queueing at the downstream would make live batches time out', async () => {
    const simulation = simulateDelivery({ stored: 500 });
    simulation.respond = () => ({ ms: 200 * (simulation.open + 1) });
    await simulation.clock.advance(200_000);
    expect(simulation.arrived.size).toBe(500);
    expect(200 * simulation.maxOpen).toBeLessThan(TIMEOUT_MS / 2);
  });
});

describe('a stored batch', () => {
  test.each([
    ['invalid', 3],
    ['internal', 12],
  ] as const)(
    'is quarantined on %s after %i attempts between which other batches succeeded',
    async (fail, attempts) => {
      const simulation = simulateDelivery({ stored: 1 });
      simulation.respond = (id) => (id === 0 ? { fail } : {});
      await simulation.sendTraffic(2000, 20);
      expect([simulation.quarantined, simulation.requests.filter(({ id }) => id === 0).length]).toEqual([
        [0],
        attempts,
      ]);
    },
  );

  test.each(['invalid', 'too_large', 'internal'] as const)(
    'is not quarantined on %s while no other batch succeeds',
    async (fail) => {
      const simulation = simulateDelivery({ stored: 2 });
      simulation.respond = (id) => (id === 1 ? { fail } : {});
      await simulation.clock.advance(600_000);
      expect([simulation.quarantined, [...simulation.files]]).toEqual([[], [1]]);
    },
  );

  test.each(['unavailable', 'forbidden', 'unsupported'] as const)('is never quarantined on %s', async (fail) => {
    const simulation = simulateDelivery({ stored: 1 });
    simulation.respond = (id) => (id === 0 ? { fail } : {});
    await simulation.sendTraffic(600, 1000);
    expect([simulation.quarantined, simulation.getState()]).toEqual([[], 'up']);
  });

  test('is quarantined after a few attempts, even among 100 poison batches', async () => {
    const simulation = simulateDelivery({ stored: 100 });
    simulation.respond = (id) => (id < 100 ? { fail: 'invalid' } : {});
    await simulation.sendTraffic(3000, 10);
    expect(simulation.quarantined).toHaveLength(100);
    expect(simulation.requests.filter(({ id }) => id < 100).length).toBeLessThan(600);
  });

  test('is not quarantined when one of two replicas rejects every batch as invalid', async () => {
    const { nextInt } = createSeededRandom(14);
    const simulation = simulateDelivery({ stored: 600 });
    simulation.respond = () => (nextInt(2) === 0 ? { fail: 'invalid' } : {});
    await simulation.sendTraffic(600, 100);
    expect(simulation.quarantined).toEqual([]);
  });
});

test.each([600, 480])(
  'in a fan-out, an exporter with %i ms latency, and 4.5 s on every fifth batch, does not lag or receive duplicates',
  async (ms) => {
    const simulation = simulateDelivery({ isFanOut: true });
    simulation.respond = (id) => ({ ms: id % 5 === 4 ? 4500 : ms + (id % 3) * 20 });
    await simulation.sendTraffic(1200, 100);
    expect(simulation.files.size).toBeLessThan(30);
    expect(new Set(simulation.requests.map(({ id }) => id)).size).toBe(simulation.requests.length);
  },
);

test('in a fan-out, an exporter with 600 ms latency builds no backlog at 200 requests a second', async () => {
  const simulation = simulateDelivery({ isFanOut: true });
  simulation.respond = () => ({ ms: 600 });
  await simulation.sendTraffic(3000, 5);
  expect([simulation.files.size <= 21, simulation.requests.length]).toEqual([true, 3000]);
});

test('attempts that outlast their requests are limited to maxOpenBytes', async () => {
  const simulation = simulateDelivery({ isFanOut: true, maxOpenBytes: 10 * 4096 });
  simulation.respond = () => ({ ms: 4000 });
  await simulation.sendTraffic(100, 100);
  expect([simulation.maxOpen < 30, simulation.acknowledged.size > 90]).toEqual([true, true]);
});

test('a lone downstream that is slower than its timeout delays clients by 500 ms, and receives no duplicates', async () => {
  const simulation = simulateDelivery({ stored: 1 });
  simulation.respond = () => ({ ms: 6000 });
  await simulation.clock.advance(20_000);
  simulation.requests.length = 0;
  await simulation.sendTraffic(50, 500);
  expect([simulation.responses.size, simulation.requests.length]).toEqual([50, 50]);
});
