import { expect, test } from 'vitest';
import { FanOut } from '../../../src/delivery/fan-out.js';
import { FAILURE_CAUSES } from '../../../src/otlp/outcome.js';
import { createFakeClock } from '../../support/clock.js';
import { type Random, createSeededRandom } from '../../support/random.js';
import { type MockBehaviour, simulateDelivery } from '../../support/simulated-delivery.js';

const MAX_RETRY_AFTER_MS = 330_000;

/** Generates one fault. `invalid` and `too_large` apply to all requests; otherwise only poison batches cause them. */
function generateFault({ pick, nextInt }: Random): () => MockBehaviour {
  const ms = pick([1, 1, 100, 2000, 7000, Infinity]);
  const fail = pick([undefined, ...FAILURE_CAUSES]);
  const percentage = fail === 'invalid' || fail === 'too_large' ? 100 : pick([10, 50, 90, 100, 100]);
  const retryAfterMs = fail === 'unavailable' ? pick([undefined, undefined, 0, 1000, 1e12]) : undefined;
  return () => (nextInt(100) < percentage ? { ms, fail, retryAfterMs } : {});
}

test('under random faults no acknowledged batch is lost, and the circuit breaker recovers from every state', async () => {
  const states = new Set<string>();
  let quarantinedCount = 0;
  for (let seed = 0; seed < 3000; seed++) {
    const random = createSeededRandom(seed);
    const { pick, nextInt } = random;
    const capacity = pick([0, 25, Infinity, Infinity]);
    const simulation = simulateDelivery({
      seed,
      capacity,
      isFanOut: seed % 2 === 1,
      stored: capacity && pick([0, 0, 1, 20]),
    });
    const poison = pick([undefined, undefined, 'invalid', 'internal'] as const);
    const isPoisoned = (id: number) => !!poison && id % 13 === 0 && id < 30;
    const withPoison = (fault: () => MockBehaviour) => (id: number) => {
      const behaviour = fault();
      return isPoisoned(id) && !behaviour.fail ? { ...behaviour, fail: poison } : behaviour;
    };
    for (let faultCount = 1 + nextInt(5); faultCount > 0; faultCount--) {
      simulation.respond = withPoison(generateFault(random));
      await simulation.sendTraffic(nextInt(12), pick([1, 10, 400, 4000]), () => states.add(simulation.getState()));
    }

    simulation.respond = withPoison(() => ({}));
    const isDrained = () => [...simulation.files].every(isPoisoned) && simulation.open === 0;
    await simulation.clock.advance(2 * MAX_RETRY_AFTER_MS, isDrained);
    // The remaining batches are detected as poison only if other traffic succeeds.
    for (let round = 0; round < 100 && (simulation.files.size > 0 || simulation.getState() !== 'up'); round++)
      await simulation.sendTraffic(1, 30_000);

    const undelivered = [...simulation.acknowledged].filter((id) => !simulation.arrived.has(id));
    const withoutResponse = simulation.requests.filter(
      ({ id }) => !simulation.responses.has(id) && !simulation.acknowledged.has(id),
    );
    expect({
      seed,
      undelivered: undelivered.sort(),
      withoutResponse,
      state: simulation.getState(),
      files: simulation.files.size,
    }).toEqual({
      seed,
      undelivered: simulation.quarantined.filter(isPoisoned).sort(),
      withoutResponse: [],
      state: 'up',
      files: 0,
    });
    quarantinedCount += simulation.quarantined.length;
  }
  expect([...states].sort()).toEqual(['down', 'rejecting', 'unresponsive', 'up']);
  expect(quarantinedCount).toBeGreaterThan(100);
});

const TENANTS = [{}, { 'x-tenant': 'red' }, { 'x-tenant': 'blue' }, { authorization: 'a' }, { authorization: 'b' }];

test('with several exporters and tenants, every required exporter receives every acknowledged batch', async () => {
  const totals = { acknowledged: 0, refused: 0, retriedInQuarantine: 0 };
  for (let seed = 0; seed < 500; seed++) {
    const random = createSeededRandom(seed);
    const { pick, nextInt } = random;
    const clock = createFakeClock(seed);
    const capacity = pick([0, 10, Infinity, Infinity]);
    const exporters = ['a', 'b', 'c'].map((exporter) =>
      simulateDelivery({ clock, exporter, capacity, isFanOut: true, required: exporter !== 'c' }),
    );
    const fanOut = new FanOut();
    const tenantById: object[] = [];
    const acknowledged: number[] = [];
    /** The violations of the guarantee, each described by a text. */
    const errors: string[] = [];
    const sendRequest = (headers: object) => {
      const id = tenantById.push(headers) - 1;
      const sentAt = clock.now();
      void fanOut.deliver(exporters.map((exporter) => exporter.createExportTask(id, { headers }))).then(({ ok }) => {
        if (capacity === Infinity && clock.now() - sentAt > 500) errors.push(`the client of ${id} waited`);
        if (!ok) return totals.refused++;
        acknowledged.push(id);
        for (const { arrived, files, retriedInQuarantine } of exporters.slice(0, 2))
          if (![arrived, files, retriedInQuarantine].some((ids) => ids.has(id))) errors.push(`${id} is nowhere`);
      });
    };
    /** Returns a responder that applies `fault` to `tenant`, or to all tenants, and checks the headers of each request. */
    const createResponder = (fault: () => MockBehaviour, tenant?: object) => (id: number, headers: object) => {
      if (JSON.stringify(headers) !== JSON.stringify(tenantById[id])) errors.push(`${id} has other headers`);
      return !tenant || tenant === tenantById[id] ? fault() : {};
    };

    for (let faultCount = 1 + nextInt(4); faultCount > 0; faultCount--) {
      for (const exporter of exporters)
        exporter.respond = createResponder(pick([generateFault(random), () => ({})]), pick([undefined, pick(TENANTS)]));
      const intervalMs = pick([1, 10, 400, 4000]);
      for (let count = nextInt(25); count > 0; count--) await (sendRequest(pick(TENANTS)), clock.advance(intervalMs));
      totals.retriedInQuarantine += exporters[0].retriedInQuarantine.size;
    }
    for (const exporter of exporters) exporter.respond = createResponder(() => ({}));
    const isDrained = () =>
      exporters.every(({ files, retriedInQuarantine, open }) => files.size + retriedInQuarantine.size + open === 0);
    await clock.advance(3 * MAX_RETRY_AFTER_MS, isDrained);

    const undelivered = exporters.slice(0, 2).map(({ arrived }) => acknowledged.filter((id) => !arrived.has(id)));
    expect({ seed, errors, undelivered }).toEqual({ seed, errors: [], undelivered: [[], []] });
    totals.acknowledged += acknowledged.length;
  }
  expect(Math.min(...Object.values(totals))).toBeGreaterThan(50);
});
