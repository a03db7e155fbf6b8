// The load generator and the sink, which are the same for every side. The sink counts the markers in every request.
import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { gunzipSync } from 'node:zlib';
import grpc from '@grpc/grpc-js';
import { protobufToJson } from '../../src/otlp/json/to-json.js';
import { SIGNALS } from '../../src/otlp/signals.js';
import { createSeededRandom } from '../support/random.js';
import { createClient } from '../support/client.js';
import type { Setup } from './sides.js';
import { PRESERVED_MARKERS, SECRET, STAMP } from './workloads.js';

function findOffsets(body: Buffer, text: string) {
  const offsets: number[] = [];
  for (let offset = -1, needle = Buffer.from(text); (offset = body.indexOf(needle, offset + 1)) >= 0;)
    offsets.push(offset);
  return offsets;
}

const countMarkers = (body: Buffer) => [...PRESERVED_MARKERS, SECRET].map((marker) => findOffsets(body, marker).length);

export async function startSink(protocol: Setup['protocol']) {
  const counts = [0, 0, 0];
  let received = 0;
  const getByteCount = () => received;
  function recordRequest(body: Buffer) {
    received += body.length;
    // A catalog record is expected to contain the text that was stripped from the spans.
    if (!body.subarray(0, 4096).includes('event.name\x12\x11\n\x0ftoolsieve.tools'))
      countMarkers(body).forEach((count, index) => (counts[index] += count));
  }
  if (protocol === 'grpc') {
    const returnBytes = (bytes: Buffer) => bytes;
    const server = new grpc.Server({ 'grpc.max_receive_message_length': -1 });
    for (const { grpcPath } of Object.values(SIGNALS)) {
      server.register(
        grpcPath,
        (call, done) => done(null, (recordRequest(call.request), Buffer.alloc(0))),
        returnBytes,
        returnBytes,
        'unary',
      );
    }
    const port = await new Promise((resolve) =>
      server.bindAsync('127.0.0.1:0', grpc.ServerCredentials.createInsecure(), (_, port) => resolve(port)),
    );
    return { address: `127.0.0.1:${port}`, counts, getByteCount, stop: () => server.forceShutdown() };
  }
  const server = createServer(async (request, response) => {
    const body = Buffer.concat(await request.toArray());
    recordRequest(request.headers['content-encoding'] === 'gzip' ? gunzipSync(body) : body);
    response.setHeader('content-type', request.headers['content-type']!).end(protocol === 'http/json' ? '{}' : '');
  });
  server.keepAliveTimeout = 0;
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return {
    address: `127.0.0.1:${(server.address() as AddressInfo).port}`,
    counts,
    getByteCount,
    stop: () => server.close().closeAllConnections(),
  };
}

export type Sink = Awaited<ReturnType<typeof startSink>>;

/**
 * Returns a load generator that sends `bodies` cyclically to `address`, and throws if the marker counts at `sink`
 * differ from the expected counts.
 */
export function createLoad(
  { workload, protocol, gzip }: Setup,
  bodies: Buffer[],
  address: string,
  sink: Sink,
  /** How many kinds of marker must reach the sink, in the order records, tool names, secrets. */
  preservedMarkerCount: number,
) {
  const client = createClient(protocol, address, { gzip, raw: true });
  const random = createSeededRandom(1);
  const requests = bodies
    .map((body) => (protocol === 'http/json' ? protobufToJson(SIGNALS[workload.signal].requestType, body) : body))
    .map((body) => ({ body, markers: countMarkers(body), stamps: workload.stamp ? findOffsets(body, STAMP) : [] }));
  let sent = 0;
  let serial = 0;

  /** Sends requests for `seconds`. Returns each request's latency in milliseconds and the number of records sent. */
  async function runFor(seconds: number, inFlight: number) {
    const expected = [...sink.counts];
    const before = expected[0];
    const latencies: number[] = [];
    const end = performance.now() + seconds * 1000;
    async function sendRequests() {
      while (performance.now() < end) {
        const { body, markers, stamps } = requests[sent++ % requests.length];
        const stamped = stamps.length > 0 ? Buffer.from(body) : body;
        for (const offset of stamps)
          stamped.write(`${workload.stamp!(serial++, random)}`.padStart(8, '0'), offset + STAMP.length - 8);
        const start = performance.now();
        const reply = await client.send(workload.signal, stamped);
        latencies.push(performance.now() - start);
        if (!reply.ok || reply.rejected > 0) throw new Error(`A request failed: ${reply.message}`);
        markers.forEach((count, index) => (expected[index] += index < preservedMarkerCount ? count : 0));
      }
    }
    await Promise.all(Array.from({ length: inFlight }, sendRequests));
    if (`${sink.counts}` !== `${expected}`) {
      throw new Error(
        `Records, tool names and secrets at the sink: ${sink.counts.join(', ')}; expected ${expected.join(', ')}`,
      );
    }
    return { latencies, records: expected[0] - before };
  }
  return { runFor, close: () => client.close() };
}
