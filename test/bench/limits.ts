// Measures the sidecar process on very large input and on input that never repeats.
import { setTimeout as sleep } from 'node:timers/promises';
import { gzipSync } from 'node:zlib';
import { createToolSpan } from '../support/agent.js';
import { LARGE_INPUTS } from '../support/large-inputs.js';
import { readMemoryMiB } from '../support/memory.js';
import { DEFINITIONS, createRequest, createSpan, createTool } from '../support/otlp.js';
import {
  encodeField,
  encodeNestedArrays,
  encodeTraces,
  encodeValue,
  encodeSpanAttribute,
} from '../support/raw-wire.js';
import { createClient } from '../support/client.js';
import { startSidecar } from '../support/sidecar.js';
import { startSink } from './load.js';
import { PIN_TO_CORE } from './sides.js';

const MIB = 1 << 20;
const generateArray = <T>(count: number, generate: (index: number) => T) =>
  Array.from({ length: count }, (_, index) => generate(index));
const encodeDefinitions = (value: Buffer) => encodeTraces(encodeSpanAttribute(DEFINITIONS, value));
const createRequestOfMiB = (size: number) =>
  Buffer.concat(Array(size).fill(createRequest('traces', [createSpan({ note: 'x'.repeat(MIB - 200) })])));

/**
 * Each entry has a base count and a function that generates a request with `count` elements. `salt` varies the content
 * so that the cache cannot serve the request.
 */
const SCALABLE_INPUTS: Record<string, [number, (count: number, salt: number) => Buffer]> = {
  'tools in a list': [
    1000,
    (count, salt) =>
      createRequest('traces', [createToolSpan(generateArray(count, (i) => createTool(`t${salt}_${i}`)))]),
  ],
  'enum values': [
    50_000,
    (count, salt) =>
      createRequest('traces', [
        createToolSpan([createTool('a', { parameters: { enum: generateArray(count, (i) => `${salt}_${i}`) } })]),
      ]),
  ],
  'descriptions on a span': [
    10_000,
    (count) =>
      createRequest('traces', [
        createSpan(Object.fromEntries(generateArray(count, (i) => [`llm.tools.${i}.description`, 'text']))),
      ]),
  ],
  'spans in a batch': [10_000, (count) => createRequest('traces', Array(count).fill(createToolSpan()))],
};

/** Encodes a request of 1,000 spans, each with a distinct service and tool set. */
const encodeDistinctServices = (batch: number) =>
  Buffer.concat(
    generateArray(1000, (i) => {
      const id = `${batch}_${i}`;
      const resource = encodeField(
        1,
        encodeField(1, encodeField(1, 'service.name'), encodeField(2, encodeField(1, id))),
      );
      return encodeField(
        1,
        resource,
        encodeField(
          2,
          encodeField(2, encodeSpanAttribute(DEFINITIONS, encodeField(1, `[{"name":"${id}","description":"text"}]`))),
        ),
      );
    }),
  );

export async function* measureLimits() {
  yield ['Input', 'Answer', 'Seconds', 'Peak MiB', 'Slowest /healthz, ms'];
  const sink = await startSink('grpc');

  /** Sends `bodies` to a new sidecar while polling /healthz, and returns one table row. */
  async function runTrial(
    name: string,
    bodies: Iterable<Buffer>,
    { concurrency = 1, gzipped = false, warmUp = Buffer.alloc(0), policy = undefined, signal = 'traces' } = {},
  ) {
    const sidecar = await startSidecar(['--export', sink.address], { wrapper: PIN_TO_CORE, policy });
    const headers = gzipped ? { 'content-encoding': 'gzip' } : {};
    const client = gzipped
      ? createClient('http/protobuf', sidecar.http, { headers })
      : createClient('grpc', sidecar.grpc);
    if (!gzipped) await client.send('traces', warmUp);
    let maxProbeMs = 0;
    let done = false;
    const probing = (async () => {
      for (; !done; await sleep(10)) {
        const start = performance.now();
        await (await sidecar.fetchAdmin('/healthz')).text();
        maxProbeMs = Math.max(maxProbeMs, performance.now() - start);
      }
    })();
    const outcomes = new Set<string>();
    const start = performance.now();
    for (const body of bodies) {
      for (const { ok, retryable } of await Promise.all(generateArray(concurrency, () => client.send(signal, body)))) {
        outcomes.add(ok ? 'accepted' : retryable ? 'retry' : 'refused');
      }
    }
    const seconds = ((performance.now() - start) / 1000).toFixed(2);
    done = true;
    await probing;
    const peak = readMemoryMiB(sidecar.child.pid!, 'VmHWM');
    client.close();
    await sidecar.stop();
    return [name, [...outcomes].sort().join(' or '), seconds, peak, Math.round(maxProbeMs)];
  }

  yield runTrial('A gzip bomb of 1 GiB', [Buffer.concat(Array(1024).fill(gzipSync(createRequestOfMiB(1))))], {
    gzipped: true,
  });
  yield runTrial('A request of 65 MiB', [createRequestOfMiB(65)]);
  yield runTrial('Eight at once that inflate to 60 MiB', [gzipSync(createRequestOfMiB(60))], {
    concurrency: 8,
    gzipped: true,
  });
  yield runTrial('A definition of 10,000 levels', [encodeDefinitions(encodeNestedArrays(10_000, encodeValue(1)))]);
  yield runTrial('A definition of 60 MB of `{},`', [encodeDefinitions(encodeValue(`[${'{},'.repeat(20e6)}{}]`))]);
  for (const [description, [baseCount, generate]] of Object.entries(SCALABLE_INPUTS)) {
    for (const count of [baseCount, baseCount * 10])
      yield runTrial(`${count.toLocaleString('en-US')} ${description}`, [generate(count, 1)], {
        warmUp: generate(baseCount, 2),
      });
  }
  for (const [name, { body, ...options }] of Object.entries(LARGE_INPUTS)) yield runTrial(name, [body()], options);
  for (const batches of [300, 1000]) {
    const bodies = (function* () {
      for (let batch = 0; batch < batches; batch++) yield encodeDistinctServices(batch);
    })();
    yield runTrial(`${(batches * 1000).toLocaleString('en-US')} distinct tool sets and services`, bodies);
  }
  sink.stop();
}
