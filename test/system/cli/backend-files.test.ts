// `check` and `apply` on the files of the Collector's file exporter and of Grafana Tempo.
import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { afterAll, describe, expect, it } from 'vitest';
import { createInvalidTool, createToolSpan } from '../../support/agent.js';
import { toAttributes, DEFINITIONS, createRequest, createSpan, createTool } from '../../support/otlp.js';
import { cleanUp, createTempDirectory, MAIN, runCli } from '../../support/sidecar.js';

afterAll(cleanUp);

const json = JSON.stringify;
const runOnFile = (command: string, content: string | Buffer, ...args: string[]) =>
  runCli([command, 'in', ...args], { files: { in: content } });

describe.concurrent('protobuf with a length before each request', () => {
  const encodeFramed = (...requests: Buffer[]) =>
    Buffer.concat(requests.flatMap((body) => [Buffer.from(body.length.toString(16).padStart(8, '0'), 'hex'), body]));
  const createLogs = (tools: object[]) =>
    createRequest('logs', [{ attributes: toAttributes({ [DEFINITIONS]: json(tools) }) }]);
  const traces = createRequest('traces', [createToolSpan([createInvalidTool('bad')])]);
  const metrics = createRequest('metrics', [{ name: 'calls', gauge: { dataPoints: [{ asInt: 1 }] } }]);
  const stripped = createLogs([{ type: 'function', name: 'a' }]);

  it('is validated, with the signal detected for each request', async () => {
    const { code, stdout } = await runOnFile('check', encodeFramed(metrics, createLogs([createTool('a')]), traces));
    expect([code, stdout]).toEqual([1, expect.stringContaining('Validated 2 tools in 2 values: 1 violation.')]);
  });

  it('is written back in the same framing, regardless of request size', () => {
    const others = [Buffer.alloc(0), createRequest('traces', [createSpan({ note: 'x'.repeat(3e6) })]), metrics];
    const input = encodeFramed(...others, createLogs([createTool('a')]));
    const output = execFileSync(process.execPath, [MAIN, 'apply'], { input, stdio: 'pipe', maxBuffer: Infinity });
    expect(output.equals(encodeFramed(...others, stripped))).toBe(true);
  });

  it('is streamed: apply writes each request before the input ends', async () => {
    const child = spawn(process.execPath, [MAIN, 'apply'], { cwd: createTempDirectory() });
    child.stdin.write(encodeFramed(createLogs([createTool('a')])));
    expect(await once(child.stdout, 'data')).toEqual([encodeFramed(stripped)]);
    child.stdin.end();
    expect(await once(child, 'close')).toEqual([0, null]);
  });

  it.each([2, 30])('reports the offset of a request that is truncated after %i bytes', async (bytes) => {
    const first = encodeFramed(metrics);
    expect(await runOnFile('check', Buffer.concat([first, encodeFramed(traces).subarray(0, bytes)]))).toMatchObject({
      code: 2,
      stderr: expect.stringContaining(`in ends inside the request at byte ${first.length}`),
    });
  });
});

const TRACE_ID = Buffer.from('00fbff0405060708090a0b0c0d0e0f10', 'hex');
const SPAN_ID = Buffer.from('fffefdfcfbfaf9f8', 'hex');
const resource = { attributes: toAttributes({ 'service.name': 'shop' }) };
const scope = { name: 'agent-lib' };

function createSpans(tools: object[], encoding: 'base64' | 'hex') {
  const ids = { traceId: TRACE_ID.toString(encoding), spanId: SPAN_ID.toString(encoding) };
  // An attribute value that resembles the keys and ids which the dialect conversion rewrites.
  const lookalike = json({ batches: 1, resourceSpans: 2, kind: 3, ...ids });
  return [
    {
      ...ids,
      parentSpanId: ids.spanId,
      name: 'chat 天気',
      kind: 'SPAN_KIND_CLIENT',
      startTimeUnixNano: '1700000000123456789',
      attributes: toAttributes({ [DEFINITIONS]: json(tools), traceId: ids.traceId, batches: lookalike }),
      links: [ids],
      status: { code: 'STATUS_CODE_ERROR' },
    },
  ];
}

const createResources = (tools: object[], encoding: 'base64' | 'hex' = 'base64') => [
  { resource, scopeSpans: [{ scope, spans: createSpans(tools, encoding) }] },
];
const createLegacyResources = (tools: object[], encoding: 'base64' | 'hex') => [
  { resource, instrumentationLibrarySpans: [{ instrumentationLibrary: scope, spans: createSpans(tools, encoding) }] },
];

describe.concurrent.each<[string, (tools: object[]) => object]>([
  ["Tempo's API", (tools) => ({ batches: createResources(tools) })],
  ["an older Tempo's API", (tools) => ({ batches: createLegacyResources(tools, 'base64') })],
  [
    "Tempo's API v2",
    (tools) => ({ trace: { resourceSpans: createResources(tools) }, metrics: { inspectedBytes: '9' } }),
  ],
  ["Grafana's download", (tools) => ({ batches: createLegacyResources(tools, 'hex') })],
  ['an older OTLP', (tools) => ({ resourceSpans: createLegacyResources(tools, 'hex') })],
])('a trace from %s', (_, createTrace) => {
  it('is validated by check', async () => {
    const { stdout } = await runOnFile(
      'check',
      json(createTrace([createInvalidTool('bad')]), null, 2),
      '--format',
      'json',
    );
    expect(JSON.parse(stdout).violations).toMatchObject([
      { service: 'shop', library: 'agent-lib', tool: 'bad', trace_id: TRACE_ID.toString('hex') },
    ]);
  });

  it('is written by apply in the same dialect', async () => {
    const { stdout } = await runOnFile('apply', json(createTrace([createTool('a')])));
    expect(JSON.parse(stdout)).toEqual(createTrace([{ type: 'function', name: 'a' }]));
  });
});

it("reads the OTLP that Jaeger's API v3 returns", async () => {
  const trace = { result: { resourceSpans: createResources([createTool('a')], 'hex') } };
  expect((await runOnFile('check', json(trace))).stdout).toBe('Validated 1 tool in 1 value: no violations.\n');
});
