import { readdirSync } from 'node:fs';
import { availableParallelism } from 'node:os';
import { join, resolve } from 'node:path';
import { afterAll, beforeAll, describe, expect, test, vi } from 'vitest';
import { type Downstream, type ReceivedRequest, startDownstream } from '../support/downstream.js';
import { DEFINITIONS, MARKER, fromAttributes, decodeRecords } from '../support/otlp.js';
import { sendOnce } from '../support/client.js';
import { cleanUp, runCli, type Sidecar, startSidecar } from '../support/sidecar.js';
import { type Python, SCRIPTS, setUpPython } from './python.js';
import { SETUP_TIMEOUT_MS } from './support.js';

const TOOL_NAMES = ['get_weather', 'search_orders', 'send_email'];

const LIBRARIES = {
  google_adk: ['default', 'legacy'],
  langsmith: ['langchain', 'openai'],
  litellm: ['v1', 'v2', 'phoenix'],
  logfire: ['default', 'v1'],
  mlflow: ['openai', 'langchain', 'semconv'],
  openai_v2: ['default', 'latest'],
  openinference: ['openai', 'langchain', 'decorator'],
  openllmetry: ['openai', 'langchain', 'decorator'],
  pydantic_ai: ['default'],
  strands: ['default', 'latest'],
};
const SENDS_NO_DEFINITIONS = 'openai_v2';
/** This variant has its model and token counts only inside the reply, which the strict policy removes. */
const SENDS_NO_MEASUREMENTS = 'openinference decorator';

// Importing a library uses a full core for seconds.
vi.setConfig({ maxConcurrency: Math.min(availableParallelism(), 8), testTimeout: 300_000 });

let python: Python, backend: Downstream, byDefault: Sidecar, strict: Sidecar;

beforeAll(async () => {
  python = await setUpPython();
  backend = await startDownstream();
  // The scripts run concurrently, and the x-run header identifies the telemetry of each run.
  const config = { receiver: { forward_headers: ['x-run'] }, exporter: { endpoint: backend.url, timeout: '1m' } };
  byDefault = await startSidecar([], { config });
  strict = await startSidecar(['--policy', resolve('config/policies/strict.yaml')], { config });
  return python.stop;
}, SETUP_TIMEOUT_MS);

afterAll(() => {
  cleanUp();
  return backend.stop();
});

const getAcceptedRequests = (run: string) => backend.accepted.filter(({ headers }) => headers['x-run'] === run);
const joinBodies = (requests: ReceivedRequest[]) => requests.map(({ body }) => body).join('\n');
const getRecords = (requests: ReceivedRequest[], expectedSignal = 'traces') =>
  requests.flatMap(({ signal, body }) => (signal === expectedSignal ? decodeRecords(signal, body) : []));

describe('the Python SDK', () => {
  const script = join(SCRIPTS, 'run_sdk.py');
  const stripped = TOOL_NAMES.map((name) => ({ type: 'function', name }));

  test.for([
    ['grpc', 'none'],
    ['grpc', 'gzip'],
    ['http/protobuf', 'none'],
    ['http/protobuf', 'gzip'],
    ['http/protobuf', 'deflate'],
  ])('has its definitions stripped over %s with compression %s', async ([protocol, compression], { task }) => {
    await python.run([script], {
      OTEL_EXPORTER_OTLP_ENDPOINT: `http://${protocol === 'grpc' ? byDefault.grpc : byDefault.http}`,
      OTEL_EXPORTER_OTLP_PROTOCOL: protocol,
      OTEL_EXPORTER_OTLP_HEADERS: `x-run=${task.id}`,
      ...(compression !== 'none' && { OTEL_EXPORTER_OTLP_COMPRESSION: compression }),
    });

    const requests = getAcceptedRequests(task.id);
    const spans = getRecords(requests);
    for (const carriers of [spans, spans.flatMap(({ events }) => events), getRecords(requests, 'logs')]) {
      const [text, structured] = carriers.map(({ attributes }) => fromAttributes(attributes));
      expect(JSON.parse(text[DEFINITIONS])).toEqual(stripped);
      expect(structured[DEFINITIONS]).toEqual(stripped);
      expect(structured['gen_ai.input.messages']).toContain('KEEP_PROMPT');
    }
    expect(getRecords(requests, 'metrics')).toMatchObject([{ histogram: { dataPoints: [{ sum: 1234 }] } }]);
    expect(joinBodies(requests)).not.toMatch(MARKER);
  });

  test.for(['grpc', 'http/protobuf'])('passes check -- COMMAND over %s', async (protocol) => {
    const env = { OTEL_EXPORTER_OTLP_PROTOCOL: protocol };
    const { code, stdout } = await runCli(['check', '--', python.program, script], { env });
    expect({ code, stdout }).toEqual({ code: 0, stdout: 'Validated 18 tools in 6 values: no violations.\n' });
  });
});

/** Runs a library once, and forwards each of its requests unchanged to both sidecars. */
async function runLibrary(library: string, variant: string, run: string) {
  const proxy = await startDownstream('http/protobuf', {
    async respond({ signal, body }) {
      for (const [policy, { http }] of Object.entries({ byDefault, strict })) {
        const reply = await sendOnce('http/protobuf', http, signal, body, { headers: { 'x-run': run + policy } });
        if (!reply.ok) return reply;
      }
    },
  });
  await python
    .run([join(SCRIPTS, `run_${library}.py`), variant], { OTEL_EXPORTER_OTLP_ENDPOINT: proxy.url })
    .finally(proxy.stop);
  expect(proxy.accepted.length).toBe(proxy.requests.length);
  return {
    sent: proxy.requests,
    byDefault: getAcceptedRequests(`${run}byDefault`),
    strict: getAcceptedRequests(`${run}strict`),
  };
}

const findMatches = (requests: ReceivedRequest[], pattern: RegExp) =>
  joinBodies(requests).match(new RegExp(pattern, 'g'))?.sort() ?? [];
const findDistinctMatches = (requests: ReceivedRequest[], pattern: RegExp) => [
  ...new Set(findMatches(requests, pattern)),
];

/** Returns each span's timestamps and the attributes that contain a model name or a token count. */
const getMeasurements = (requests: ReceivedRequest[]) =>
  getRecords(requests).map(({ spanId, startTimeUnixNano, endTimeUnixNano, attributes }) => ({
    id: spanId.toString('hex'),
    times: [startTimeUnixNano, endTimeUnixNano],
    usage: Object.entries(fromAttributes(attributes)).filter(([key]) => /model(_name)?$|token|usage/i.test(key)),
  }));

describe('Python libraries', () => {
  test('every script is run', () => {
    const scripts = readdirSync(SCRIPTS).flatMap((file) => /^run_(.*)\.py$/.exec(file)?.[1] ?? []);
    expect(scripts.sort()).toEqual([...Object.keys(LIBRARIES), 'sdk'].sort());
  });

  const cases = Object.entries(LIBRARIES).flatMap(([library, variants]) => variants.map((name) => [library, name]));

  test.concurrent.for(cases)(
    '%s (%s) is processed correctly under the default and strict policies',
    async ([library, variant], { task, expect }) => {
      const { sent, byDefault, strict } = await runLibrary(library, variant, task.id);
      const [conversation, names] = [/KEEP_[A-Z]+/, new RegExp(TOOL_NAMES.join('|'))];
      const [model, tokens] = [/gpt-4o-mini|gemini-2\.5-flash/, /\b1234\b/];

      expect(MARKER.test(joinBodies(sent)), 'the library sent definitions').toBe(library !== SENDS_NO_DEFINITIONS);
      expect(findDistinctMatches(sent, conversation)).toEqual(
        expect.arrayContaining(['KEEP_PROMPT', 'KEEP_REPLY', 'KEEP_RESULT']),
      );

      expect.soft(findMatches(byDefault, MARKER), 'default policy').toEqual([]);
      expect.soft(findMatches(byDefault, conversation), 'default policy').toEqual(findMatches(sent, conversation));
      expect.soft(findDistinctMatches(byDefault, names), 'default policy').toEqual(findDistinctMatches(sent, names));

      expect.soft([...findMatches(strict, MARKER), ...findMatches(strict, conversation)], 'strict policy').toEqual([]);
      expect.soft(getMeasurements(strict), 'strict policy').toEqual(getMeasurements(sent));
      const usage = JSON.stringify(getMeasurements(strict).map(({ usage }) => usage));
      const isMeasured = model.test(usage) && tokens.test(usage);
      expect.soft(isMeasured, 'model and tokens').toBe(`${library} ${variant}` !== SENDS_NO_MEASUREMENTS);
      expect.soft(getRecords(strict, 'metrics'), 'strict policy').toEqual(getRecords(sent, 'metrics'));
    },
  );
});
