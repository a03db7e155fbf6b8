// Measures a gateway's throughput across a link with delay. The baseline is a grpc-js server with default flow-control
// windows that does no processing.
// Run: npm run build && npx tsx test/bench/gateway-link.ts
import { readFileSync } from 'node:fs';
import { startDownstream } from '../support/downstream.js';
import { createRequest, createSpan } from '../support/otlp.js';
import { createClient } from '../support/client.js';
import { startSidecar } from '../support/sidecar.js';
import { startSlowLink } from '../support/slow-link.js';

const ROUND_TRIP_MS = 20;
const RUN_MS = 3000;
const BATCH = createRequest(
  'traces',
  Array.from({ length: 512 }, () => createSpan({ prompt: 'x'.repeat(2000) })),
);

async function measureThroughput(port: number, inFlight: number) {
  const link = await startSlowLink(port, ROUND_TRIP_MS);
  const client = createClient('grpc', `127.0.0.1:${link.port}`);

  /** Sends batches for `ms` and returns the mean milliseconds per batch. */
  async function sendFor(ms: number) {
    const start = performance.now();
    let batches = 0;
    const sendBatches = async () => {
      for (; performance.now() - start < ms; batches++) {
        const reply = await client.send('traces', BATCH);
        if (!reply.ok) throw new Error(reply.message);
      }
    };
    await Promise.all(Array.from({ length: inFlight }, sendBatches));
    return (performance.now() - start) / batches;
  }

  await sendFor(RUN_MS / 3);
  const msPerBatch = await sendFor(RUN_MS);
  client.close();
  link.close();
  return { 'MB/s': +(BATCH.length / 1000 / msPerBatch).toFixed(1), 'ms per batch': Math.round(msPerBatch * inFlight) };
}

const baseline = await startDownstream('grpc', { record: false });
const gateway = await startSidecar(['--export', baseline.url], {
  config: readFileSync(new URL('../../config/kubernetes/gateway/toolsieve.yaml', import.meta.url), 'utf8'),
  policy: readFileSync(new URL('../../config/kubernetes/policy/policy.yaml', import.meta.url), 'utf8'),
  env: { POD_IP: '127.0.0.1' },
});

const servers = { 'stock grpc-js, 64 KiB window': baseline.port, gateway: Number(gateway.grpc.split(':')[1]) };
const rows: object[] = [];
for (const [server, port] of Object.entries(servers)) {
  for (const inFlight of [1, 8])
    rows.push({ server, 'in flight': inFlight, ...(await measureThroughput(port, inFlight)) });
}
console.log(`Batches of ${BATCH.length} bytes on one connection, ${ROUND_TRIP_MS} ms round trip`);
console.table(rows);
await Promise.all([gateway.stop(), baseline.stop()]);
