import { readdirSync } from 'node:fs';
import type { Protocol } from '../../src/config/settings.js';
import { openDelivery } from '../../src/delivery/delivery.js';
import { encodeSpoolFile } from '../../src/delivery/spool/format.js';
import { type Signal, SIGNAL_NAMES } from '../../src/otlp/signals.js';
import { startDownstream } from './downstream.js';
import { decodeRecords, createRequest } from './otlp.js';
import { createTempDirectory } from './sidecar.js';

/** Returns the sorted names in `directory` that end with `suffix`, excluding sockets. */
export const listFiles = (directory: string, suffix = '') =>
  readdirSync(directory)
    .filter((name) => name.endsWith(suffix) && !name.endsWith('.sock'))
    .sort();

/** Returns a batch with one span or log record for each of `names`, each padded by `size` bytes. */
export function createBatch(names: string[], { signal = 'traces' as Signal, size = 0, ...overrides } = {} as any) {
  const attributes = [{ key: 'x'.repeat(size) }];
  const items = names.map((name) => ({ name, eventName: name, attributes }));
  return { signal, body: createRequest(signal, items), headers: {}, items: names.length, ...overrides };
}

export const getRecordNames = ({ signal, body }) =>
  decodeRecords(signal, body).map((record) => record.name ?? record.eventName);

/** Returns `count` names that consist of `prefix` and an index: s0, s1, and so on. */
export const generateNames = (count: number, prefix = 's') => Array.from({ length: count }, (_, i) => `${prefix}${i}`);

/**
 * Opens a delivery in this process, with a downstream on loopback and a temporary spool. `options.downstream` and
 * `options.spool` override their defaults, and `spool: 'off'` disables the spool.
 */
export async function setUpDelivery(
  { onTestFinished },
  { protocol = 'grpc' as Protocol, timeoutMs = 20_000, maxExportBytes = 4 * 2 ** 20, ...options } = {} as any,
) {
  const downstream = await startDownstream(protocol, options.downstream);
  const spool = options.spool === 'off' ? undefined : { explicit: true, maxBytes: 2 ** 30, ...options.spool };
  if (spool) spool.directory ??= createTempDirectory();
  const logs: any[] = [];
  const recordLog = (message, fields) => void logs.push({ message, ...fields });
  onTestFinished(() => downstream.stop());
  const destinations = Object.fromEntries(
    SIGNAL_NAMES.map((name) => [name, downstream.destination(name, { timeoutMs })]),
  );
  const delivery = await openDelivery({
    exporters: [{ name: 'default', required: true, destinations }],
    spool,
    limits: { maxExportBytes, maxInFlightBytes: 128 * 2 ** 20 },
    hasTenants: options.hasTenants ?? false,
    applyPolicy: async (_, batch) => batch,
    log: {
      info: recordLog,
      warn: recordLog,
      error: recordLog,
      throttled: (_, message, fields) => recordLog(message, fields),
    },
  });
  onTestFinished(() => delivery.close(0));
  return {
    delivery,
    downstream,
    logs,
    directory: spool?.directory as string,
    send(names: string[], overrides = {}) {
      return delivery.deliver([['default', createBatch(names, overrides)]]);
    },
    getStatus: (signal: Signal = 'traces') => delivery.getStatus().queues.find((queue) => queue.signal === signal)!,
    getDeliveredNames: () => downstream.accepted.flatMap(getRecordNames),
  };
}

/** Creates a spool directory that contains `batches`, each a list of span names, with 1 KB of padding per span. */
export function createSpoolDirectory(batches: string[][]) {
  const files = batches.map((names, i) => [
    `${1000 + i}-a-traces-${names.length}.batch`,
    Buffer.concat(encodeSpoolFile(createBatch(names, { size: 1000 }))),
  ]);
  return createTempDirectory(Object.fromEntries(files));
}

/** Like `setUpDelivery`, with a spool that already contains `batches` and a downstream that calls `respond`. */
export const resumeDelivery = (context, batches: string[][], respond, options = {} as any) =>
  setUpDelivery(context, {
    ...options,
    spool: { ...options.spool, directory: createSpoolDirectory(batches) },
    downstream: { respond },
  });

/** Returns one single-span batch for each of `names`. */
export const toSingleBatches = (names: string[]) => names.map((name) => [name]);
