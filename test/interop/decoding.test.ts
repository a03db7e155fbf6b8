// The sidecar must decode a request as the Collector does. Each request is sent to a Collector twice: directly, and
// through the sidecar.
import { beforeAll, describe, expect, test } from 'vitest';
import { getAddress, type FileCollector, startFileCollector } from '../support/collector.js';
import { MARKER } from '../support/otlp.js';
import { sendOnce } from '../support/client.js';
import { type Sidecar, startSidecar } from '../support/sidecar.js';
import { DEPRECATED_SCOPES, JSON_VARIANTS, JSON_EDGE_CASES, REFUSED_JSON_CASES } from './json-cases.js';
import { requireCollector, captureWrittenLines } from './support.js';
import { REFUSED_WIRE_CASES, WIRE_EDGE_CASES } from './wire-cases.js';

requireCollector();

let collector: FileCollector, sidecar: Sidecar;
beforeAll(async () => {
  collector = await startFileCollector();
  sidecar = await startSidecar(['--export', `http://${collector.grpc}`]);
  return collector.stop;
});

async function sendBothWays(protocol, signal, body: Buffer | string) {
  async function sendTo(server) {
    const { result, lines } = await captureWrittenLines(collector, () =>
      sendOnce(protocol, getAddress(protocol, server), signal, Buffer.from(body), { raw: true }),
    );
    return { ...result, file: lines.join('\n') };
  }
  return { direct: await sendTo(collector), viaSidecar: await sendTo(sidecar) };
}

describe.for([
  { protocol: 'grpc', stripped: WIRE_EDGE_CASES, refused: REFUSED_WIRE_CASES, refusalCode: 3 },
  { protocol: 'http/protobuf', stripped: WIRE_EDGE_CASES, refused: REFUSED_WIRE_CASES, refusalCode: 400 },
  { protocol: 'http/json', stripped: JSON_EDGE_CASES, refused: REFUSED_JSON_CASES, refusalCode: 400 },
])('a description hidden in $protocol', ({ protocol, stripped, refused, refusalCode }) => {
  test.for(stripped)('is stripped: %s', async ([, signal, body]) => {
    const { direct, viaSidecar } = await sendBothWays(protocol, signal, body);
    expect(direct.file, 'without the sidecar').toMatch(MARKER);
    expect(viaSidecar).toMatchObject({ ok: true, file: expect.stringContaining('get_weather') });
    expect(viaSidecar.file).not.toMatch(MARKER);
  });

  test.for(refused)('is refused: %s', async ([, signal, body]) => {
    const { direct, viaSidecar } = await sendBothWays(protocol, signal, body);
    expect(direct.file, 'without the sidecar').toMatch(MARKER);
    expect(viaSidecar).toMatchObject({ code: refusalCode, file: '' });
    expect(viaSidecar.message).not.toMatch(MARKER);
  });
});

test('a description under deprecatedScopeSpans is not forwarded', async () => {
  const { direct, viaSidecar } = await sendBothWays('http/json', 'traces', DEPRECATED_SCOPES);
  expect([direct.ok, viaSidecar.ok]).toEqual([true, true]);
  expect(viaSidecar.file).not.toMatch(MARKER);
});

describe('the sidecar and the Collector decode OTLP/JSON identically', () => {
  test.for(JSON_VARIANTS)('%s', async ([, signal, body]) => {
    const { direct, viaSidecar } = await sendBothWays('http/json', signal, body);
    expect(direct).toMatchObject({ ok: true, message: '', file: expect.stringContaining('"name":"x"') });
    expect(viaSidecar).toEqual(direct);
  });
});
