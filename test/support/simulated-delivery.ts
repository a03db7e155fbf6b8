// Runs the delivery logic on a fake clock, with an in-memory spool and a downstream that a function simulates.
import { Downstream } from '../../src/delivery/downstream.js';
import { TenantRouter } from '../../src/delivery/tenant-router.js';
import { CredentialWaitList, getTenantId } from '../../src/exporter/credentials.js';
import { ACCEPTED, type FailureCause } from '../../src/otlp/outcome.js';
import { createFakeClock } from './clock.js';
import { createRotating } from './rotating.js';

export const TIMEOUT_MS = 5000;

/**
 * The response to one request, sent after `ms`. Without `fail` the batch is accepted. If `ms` exceeds the timeout, the
 * request times out.
 */
export interface MockBehaviour {
  ms?: number;
  fail?: FailureCause;
  retryAfterMs?: number;
}

/** Returns a batch whose body is its `id`. */
const createNumberedBatch = (id: number, overrides = {}) => ({
  signal: 'traces' as const,
  body: Buffer.from(`${id}`),
  headers: {},
  items: 1,
  ...overrides,
});

/**
 * Creates a simulation of one exporter, in which each batch has a numeric id. The spool initially contains `stored`
 * batches and accepts at most `capacity`. Several exporters can share a `clock`.
 */
export function simulateDelivery({
  isFanOut = false,
  required = true,
  seed = 1,
  clock = createFakeClock(seed),
  exporter = 'default',
  stored = 0,
  capacity = Infinity,
  maxOpenBytes = 2 ** 30,
} = {}) {
  const createSpoolFile = (batch) => {
    const id = Number(batch.body);
    const tenant = getTenantId(batch);
    return { id, batch, tenant, name: `${id}`, state: 'batch', signal: 'traces', items: 1, storedAt: 0, bytes: 4096 };
  };
  /** The ids of the pending batches. */
  const files = new Set(Array.from({ length: stored }, (_, id) => id));
  const spool: any = {
    quota: { getFreeBytes: () => Infinity },
    dequeueRecovered: () => [...files].map((id) => createSpoolFile(createNumberedBatch(id))),
    async store(_, batch) {
      if (files.size >= capacity) throw new Error('full');
      files.add(Number(batch.body));
      return createSpoolFile(batch);
    },
    read: async ({ batch }) => batch,
    remove: async ({ id }) => void (files.delete(id), simulation.retriedInQuarantine.delete(id)),
    quarantine(file, state) {
      file.state = state;
      files.delete(file.id);
      if (state === 'aside') simulation.quarantined.push(file.id);
      simulation.retriedInQuarantine[state === 'aside' ? 'delete' : 'add'](file.id);
    },
  };
  const transport: any = {
    send: ({ body, headers, credentials }, timeoutMs: number) =>
      new Promise((resolve) => {
        const id = Number(body);
        const { ms = 1, fail, retryAfterMs } = simulation.respond(id, { ...headers, ...credentials }) ?? {};
        simulation.requests.push({ id, at: clock.now(), timeoutMs });
        simulation.maxOpen = Math.max(simulation.maxOpen, ++simulation.open);
        clock.after(Math.min(ms, timeoutMs), () => {
          const cause = ms > timeoutMs ? 'unavailable' : fail;
          simulation.open--;
          if (!cause) simulation.arrived.add(id);
          resolve(cause ? { ok: false, cause, message: cause, retryAfterMs } : ACCEPTED);
        });
      }),
  };
  const discardLog = () => {};
  const destination: any = { kind: 'remote', label: 'there', timeoutMs: TIMEOUT_MS, headers: createRotating({}) };
  const log = { info: discardLog, warn: discardLog, error: discardLog, throttled: discardLog };
  const router = new TenantRouter(new Downstream(exporter, 'traces', destination, transport, log, clock), {
    maxExportBytes: Infinity,
    required,
    hasOtherExporters: isFanOut,
    shutdown: { isStopping: false, waiters: new Set() },
  });
  let nextId = stored;

  const simulation = {
    clock,
    files,
    router,
    /** Returns the export task of batch `id`, for a `FanOut`. */
    createExportTask: (id: number, overrides = {}) => ({ router, batch: createNumberedBatch(id, overrides) }),
    respond: (() => {}) as (id: number, headers: Record<string, string>) => MockBehaviour | void,
    requests: [] as { id: number; at: number; timeoutMs: number }[],
    open: 0,
    maxOpen: 0,
    arrived: new Set<number>(),
    acknowledged: new Set(files),
    responses: new Map<number, string>(),
    quarantined: [] as number[],
    retriedInQuarantine: new Set<number>(),
    /** Returns the state of the circuit breaker for the tenant with `headers`. */
    getState: (headers = {}) => router['forwarders'].get(getTenantId({ headers }))?.breaker.state.name ?? 'up',
    /** Sends a batch and returns its id immediately. The response is added to `responses` as the clock advances. */
    send(overrides = {}) {
      const id = nextId++;
      void router.deliver(createNumberedBatch(id, overrides)).then((outcome) => {
        simulation.responses.set(id, outcome.ok ? 'ok' : outcome.cause);
        if (outcome.ok) simulation.acknowledged.add(id);
      });
      return id;
    },
    /** Sends `count` batches, and advances the clock by `intervalMs` after each. */
    async sendTraffic(count: number, intervalMs: number, onSent = () => {}) {
      for (let sent = 0; sent < count; sent++, onSent()) await (simulation.send(), clock.advance(intervalMs));
    },
  };
  const context = { spool, maxExportBytes: Infinity, applyPolicy: async (_, batch) => batch };
  if (capacity > 0) router.attachSpool(context, maxOpenBytes, new CredentialWaitList());
  return simulation;
}
