// Runs the sidecar process with a spool, between a client that numbers its records and one mock per exporter.
import { readdirSync } from 'node:fs';
import { createClient } from './client.js';
import { createBatch, getRecordNames } from './delivery.js';
import { type Downstream, startDownstream } from './downstream.js';
import { createTempDirectory, type Sidecar, startSidecar, waitUntil } from './sidecar.js';

/** Returns the sorted names of the records that `downstream` has accepted, with any duplicates. */
export const getAcceptedNames = (downstream: Downstream) => downstream.accepted.flatMap(getRecordNames).sort();

/** `exporterNames` each get a mock downstream. No export times out, so a client that waited for one would hang. */
export async function setUpNumberedTraffic({ onTestFinished }, exporterNames: string[], options = {} as any) {
  const downstreams = await Promise.all(exporterNames.map(() => startDownstream('http/protobuf')));
  onTestFinished(() => Promise.all(downstreams.map(({ stop }) => stop())));
  const directory = createTempDirectory();
  let client;
  let nextNumber = 1000;
  onTestFinished(() => client.close());

  const traffic = {
    downstreams,
    sidecar: undefined as unknown as Sidecar,
    /** Starts the sidecar on the same spool, after killing any that is running. */
    async start({ config = {}, exporter = {}, ...overrides } = options) {
      await traffic.sidecar?.stop('SIGKILL');
      client?.close();
      const exporters = Object.fromEntries(
        downstreams.map(({ url }, index) => [
          exporterNames[index],
          { endpoint: url, protocol: 'http/protobuf', timeout: '1h', ...exporter },
        ]),
      );
      traffic.sidecar = await startSidecar(['--spool', directory], { ...overrides, config: { exporters, ...config } });
      client = createClient('grpc', traffic.sidecar.grpc);
    },
    /** Sends a request with `count` new records, and returns the reply with their `names`. */
    async send({ count = 1, signal = 'traces', size = 0, headers = {} } = {}) {
      const names = Array.from({ length: count }, () => String(nextNumber++));
      return { names, ...(await client.send(signal, createBatch(names, { signal, size }).body, { headers })) };
    },
    /** Sends `requestCount` requests in sequence, and returns the names of the records that were acknowledged. */
    async sendMany(requestCount: number, request = {}) {
      const acknowledged: string[] = [];
      for (let index = 0; index < requestCount; index++) {
        const { ok, names } = await traffic.send(request);
        if (ok) acknowledged.push(...names);
      }
      return acknowledged;
    },
    /** Returns the paths in the spool that end with `suffix`. */
    listFiles: (suffix: string) =>
      readdirSync(directory, { recursive: true })
        .filter((name) => String(name).endsWith(suffix))
        .map((name) => `${directory}/${name}`),
    waitForDrain: () => waitUntil(() => traffic.listFiles('.batch').length === 0, 'the spool to drain'),
  };
  await traffic.start();
  return traffic;
}
