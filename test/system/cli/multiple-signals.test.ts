// One OTLP/JSON object that contains several signals, in `apply`, `check` and `serve`.
import { afterAll, describe, expect, it, onTestFinished } from 'vitest';
import { type Signal, SIGNALS } from '../../../src/otlp/signals.js';
import { createInvalidTool } from '../../support/agent.js';
import { startDownstream } from '../../support/downstream.js';
import { toAttributes, DEFINITIONS, decodeRecords, createTool } from '../../support/otlp.js';
import { sendOnce } from '../../support/client.js';
import { cleanUp, runCli, startSidecar } from '../../support/sidecar.js';

afterAll(cleanUp);

const json = JSON.stringify;
const TRACE_ID = Buffer.alloc(16, 0xfb);
const runOnFile = (command: string, content: string, ...args: string[]) =>
  runCli([command, 'in', ...args], { files: { in: content } });

type ToolFactory = (name: string) => object;
const createStrippedTool: ToolFactory = (name) => ({ type: 'function', name });

function createRecord(definition: object, idEncoding: BufferEncoding = 'hex') {
  return { traceId: TRACE_ID.toString(idEncoding), attributes: toAttributes({ [DEFINITIONS]: json([definition]) }) };
}

/** Returns the resource lists of each signal, with tools from `createTool`. */
function createResources(createTool: ToolFactory) {
  return {
    spans: [{ scopeSpans: [{ spans: [createRecord(createTool('in_span'))] }] }],
    tempoSpans: [{ scopeSpans: [{ spans: [createRecord(createTool('in_span'), 'base64')] }] }],
    logs: [{ scopeLogs: [{ logRecords: [createRecord(createTool('in_log'))] }] }],
    metrics: [{ scopeMetrics: [{ metrics: [{ name: 'calls', gauge: { dataPoints: [{ asInt: '1' }] } }] }] }],
  };
}

type Resources = ReturnType<typeof createResources>;
const { spans, logs } = createResources(createTool);
const stripped = createResources(createStrippedTool);

const getViolatingTools = (stdout: string) =>
  JSON.parse(stdout)
    .violations.map(({ tool }) => tool)
    .sort();

describe.concurrent.each<[string, (resources: Resources) => object]>([
  ['spans first', (r) => ({ resourceSpans: r.spans, resourceLogs: r.logs })],
  ['metrics first', (r) => ({ resourceMetrics: r.metrics, resourceLogs: r.logs, resourceSpans: r.spans })],
  ["logs before Tempo's ids", (r) => ({ resourceLogs: r.logs, resourceSpans: r.tempoSpans })],
  ["logs next to Tempo's batches", (r) => ({ batches: r.tempoSpans, resourceLogs: r.logs })],
  ["logs in Tempo's trace", (r) => ({ trace: { resourceSpans: r.tempoSpans, resourceLogs: r.logs }, metrics: {} })],
  ["logs next to Tempo's trace", (r) => ({ trace: { resourceSpans: r.tempoSpans }, resourceLogs: r.logs })],
  ["logs in Jaeger's result", (r) => ({ result: { resourceSpans: r.spans, resourceLogs: r.logs } })],
])('an object with %s', (_, createObject) => {
  it('is written back by apply as one object', async () => {
    const { code, stdout } = await runOnFile('apply', json(createObject(createResources(createTool))));
    expect([code, JSON.parse(stdout)]).toEqual([0, createObject(stripped)]);
  });

  it('is validated by check', async () => {
    const content = json(createObject(createResources(createInvalidTool)), null, 2);
    const { code, stdout } = await runOnFile('check', content, '--format', 'json');
    expect([code, getViolatingTools(stdout)]).toEqual([1, ['in_log', 'in_span']]);
  });
});

describe.concurrent('apply', () => {
  const expected = { resourceSpans: stripped.spans, resourceLogs: stripped.logs };

  it.each([
    ['snake_case keys', json({ resource_spans: spans, resource_logs: logs })],
    ['an escaped key', `{"resourceSpans":${json(spans)},"resource\\u004cogs":${json(logs)}}`],
    ['a null list', json({ resourceMetrics: null, resourceSpans: spans, resourceLogs: logs })],
    ['empty lists', json({ resourceSpans: spans, resourceMetrics: [], resourceProfiles: [], resourceLogs: logs })],
    ['an unknown key', json({ resourceSpans: spans, note: { resourceMetrics: 3 }, resourceLogs: logs })],
  ])('reads %s', async (_, content) => {
    expect((await runOnFile('apply', content)).stdout).toBe(`${json(expected)}\n`);
  });

  it('concatenates the lists of a repeated key', async () => {
    const members = json({ resourceSpans: spans, resourceLogs: logs }).slice(1, -1);
    const { stdout } = await runOnFile('apply', `{${members},${members},"resourceLogs":null}`);
    expect(JSON.parse(stdout)).toEqual({
      resourceSpans: [...stripped.spans, ...stripped.spans],
      resourceLogs: [...stripped.logs, ...stripped.logs],
    });
  });

  it('processes every signal regardless of --signal', async () => {
    const { stdout } = await runOnFile('apply', json({ resourceSpans: spans, resourceLogs: logs }), '--signal', 'logs');
    expect(JSON.parse(stdout)).toEqual(expected);
  });

  it.each([
    [json({ resourceSpans: spans, resourceLogs: {} }), 'resourceLogs must be an array'],
    [json({ resourceSpans: spans, resourceProfiles: [{}] }), 'contains profiles'],
    [json({ ResourceSpans: spans }), 'is not a tool list, a request to a model or OTLP'],
    [json({ trace: { resourceSpans: spans }, result: { resourceLogs: logs } }), 'unknown key or wrapper'],
    [json({ trace: { resourceSpans: spans }, data: { batches: spans } }), 'unknown key or wrapper'],
    [json({ resourceLogs: [], result: { batches: spans } }), 'unknown key or wrapper'],
    [json({ resourceSpans: spans, ResourceLogs: logs }), 'unknown key or wrapper'],
  ])('fails instead of skipping telemetry (%#)', async (content, message) => {
    const result = await runOnFile('apply', content);
    expect(result).toEqual({ code: 2, stdout: '', stderr: expect.stringContaining(message) });
  });
});

it('check -- COMMAND validates every signal of a request', async () => {
  const broken = createResources(createInvalidTool);
  const script = `fetch(process.env.OTEL_EXPORTER_OTLP_ENDPOINT + '/v1/traces', {
    method: 'POST', headers: { 'content-type': 'application/json' }, body: process.argv[1],
  }).then((response) => response.text()).then((text) => console.log('response', text))`;
  const body = json({ resourceSpans: broken.spans, resourceLogs: broken.logs });
  const command = [process.execPath, '-e', script, body];
  const { code, stdout, stderr } = await runCli(['check', '--format', 'json', '--', ...command]);
  expect([code, getViolatingTools(stdout), stderr]).toEqual([1, ['in_log', 'in_span'], 'response {}\n']);
});

describe('serve', () => {
  async function sendThroughSidecar(signal: Signal, object, downstreamResponse?: object) {
    const downstream = await startDownstream('http/protobuf', { respond: () => downstreamResponse });
    onTestFinished(() => downstream.stop());
    const sidecar = await startSidecar(['--export', downstream.url, '--protocol', 'http/protobuf']);
    const response = await sendOnce('http/json', sidecar.http, signal, Buffer.from(json(object)), { raw: true });
    const exported = downstream.requests.flatMap(({ signal, body }) => decodeRecords(signal, body).map(() => signal));
    return { response, exported };
  }

  const LOGS_WARNING = `Ignored the logs in this request; send them to ${SIGNALS.logs.httpPath}.`;

  it('exports the signal of the path, and warns of each other signal once', async () => {
    const object = { resourceLogs: logs, resourceSpans: spans, resource_logs: logs, resourceProfiles: [{}] };
    const message = `${LOGS_WARNING} Ignored the profiles in this request; profiles are not supported.`;
    expect(await sendThroughSidecar('traces', object)).toMatchObject({
      response: { code: 200, rejected: 0, message },
      exported: ['traces'],
    });
  });

  it('warns if the request contains only another signal', async () => {
    expect(await sendThroughSidecar('metrics', { resource_logs: logs })).toMatchObject({
      response: { code: 200, rejected: 0, message: LOGS_WARNING },
      exported: [],
    });
  });

  it("combines the warning with the downstream's partial success, even a long one", async () => {
    const partialSuccess = { rejected: 1, message: 'too old '.repeat(500) };
    const { response } = await sendThroughSidecar(
      'traces',
      { resourceSpans: spans, resourceLogs: logs },
      partialSuccess,
    );
    expect(response).toMatchObject({ code: 200, rejected: 1 });
    expect(response.message).toContain(`${LOGS_WARNING} too old`);
  });

  it('does not warn of an empty list, null, or a nested key', async () => {
    const object = { resourceSpans: [{ ...spans[0], resourceLogs: logs }], resourceLogs: [], resourceMetrics: null };
    expect(await sendThroughSidecar('traces', object)).toMatchObject({
      response: { code: 200, message: '' },
      exported: ['traces'],
    });
  });
});
