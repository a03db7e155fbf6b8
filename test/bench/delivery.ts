// Benchmarks of the sidecar process against a downstream with high latency or intermittent failures.
import { setTimeout as sleep } from 'node:timers/promises';
import { createBatch, generateNames, createSpoolDirectory } from '../support/delivery.js';
import { startDownstream } from '../support/downstream.js';
import { readMemoryMiB } from '../support/memory.js';
import { createSeededRandom } from '../support/random.js';
import { createClient } from '../support/client.js';
import { startSidecar, waitUntil } from '../support/sidecar.js';
import { PIN_TO_CORE } from './sides.js';

const SPOOLED_BATCHES = 2000;
const SPANS = generateNames(50);

async function startPipeline(protocol, spool: string, respond) {
  const downstream = await startDownstream(protocol, { record: false, respond });
  const args = ['--export', downstream.url, '--protocol', protocol, '--spool', spool];
  const sidecar = await startSidecar(args, { wrapper: PIN_TO_CORE });
  return { sidecar, stop: () => sidecar.stop().then(downstream.stop) };
}

/** Returns the seconds and the peak MiB needed to drain the spool to a downstream that responds after 100 ms. */
async function measureDrain(protocol) {
  let arrived = 0;
  const spool = createSpoolDirectory(Array(SPOOLED_BATCHES).fill(SPANS));
  const { sidecar, stop } = await startPipeline(protocol, spool, () => sleep(100).then(() => void arrived++));
  const startedAt = performance.now();
  await waitUntil(() => arrived >= SPOOLED_BATCHES, 'the spool to drain', 120_000);
  const row = [((performance.now() - startedAt) / 1000).toFixed(1), readMemoryMiB(sidecar.child.pid!, 'VmHWM')];
  await stop();
  return row;
}

/** Returns the maximum number of acknowledged but undelivered batches while one export request in ten fails. */
async function measureMaxLag(protocol) {
  const { nextInt } = createSeededRandom(1);
  let [acknowledged, arrived, maxLag] = [0, 0, 0];
  const respondFlakily = () => (nextInt(10) === 0 ? { fail: 'unavailable' } : void arrived++);
  const { sidecar, stop } = await startPipeline(protocol, 'spool', respondFlakily);
  const client = createClient('grpc', sidecar.grpc);
  const { body } = createBatch(SPANS, { size: 1000 });
  for (
    let sent = 0, startedAt = performance.now();
    sent < 1500;
    await sleep(Math.max(1, startedAt + ++sent * 10 - performance.now()))
  ) {
    void client
      .send('traces', body)
      .then(({ ok }) => (maxLag = Math.max(maxLag, (acknowledged += Number(ok)) - arrived)));
  }
  await waitUntil(() => arrived >= 1500, 'every batch to arrive');
  client.close();
  await stop();
  return maxLag;
}

export async function* measureDelivery() {
  yield [
    'Export',
    '2,000 stored batches at 100 ms, s',
    'Peak MiB',
    'Most batches behind when one request in ten fails',
  ];
  for (const protocol of ['grpc', 'http/protobuf'])
    yield [protocol, ...(await measureDrain(protocol)), await measureMaxLag(protocol)];
}
