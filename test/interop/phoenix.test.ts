// The recipe for two back ends, with a real OpenInference application, a real Phoenix and a real Collector.
import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { delimiter, join } from 'node:path';
import { beforeAll, describe, expect, test } from 'vitest';
import { type FileCollector, findFreeAddresses, startFileCollector } from '../support/collector.js';
import { startDownstream } from '../support/downstream.js';
import { MARKER, fromAttributes, decodeRecords } from '../support/otlp.js';
import { readCodeBlock, readExample } from '../support/recipes.js';
import { sendOnce } from '../support/client.js';
import { createTempDirectory, type Sidecar, startSidecar, waitUntil } from '../support/sidecar.js';
import { createIsolatedOptions, type Python, SCRIPTS, setUpPython } from './python.js';
import { requireCollector, SETUP_TIMEOUT_MS, captureWrittenLines } from './support.js';

const RECIPE = 'Phoenix with content, an APM without';
const HASH = 'toolsieve.tools.hash';
const CONVERSATION = ['KEEP_SYSTEM', 'KEEP_PROMPT', 'KEEP_ARGUMENT', 'KEEP_RESULT', 'KEEP_REPLY'];

let python: Python, phoenix: string, collector: FileCollector, sidecar: Sidecar, jqDirectory: string;

requireCollector();

beforeAll(async () => {
  jqDirectory = execFileSync('test/interop/jq.sh', { encoding: 'utf8' }).trim();
  python = await setUpPython('phoenix');
  return python.stop;
}, SETUP_TIMEOUT_MS);

beforeAll(async () => {
  const [address] = await findFreeAddresses(1);
  phoenix = `http://${address}`;
  const server = spawn(python.program, [join(SCRIPTS, 'serve_phoenix.py')], {
    ...createIsolatedOptions({ PHOENIX_PORT: new URL(phoenix).port }),
    stdio: ['ignore', 'ignore', 'pipe'],
  });
  const killServer = () => server.kill('SIGKILL');
  process.on('exit', killServer);
  const exited = once(server, 'close');
  let stderr = '';
  server.stderr.setEncoding('utf8').on('data', (text) => (stderr += text));
  const isUp = () => {
    if (server.stderr.closed) throw new Error(`Phoenix exited:\n${stderr}`);
    return fetch(`${phoenix}/healthz`).catch(() => false);
  };
  await waitUntil(isUp, 'Phoenix to start', 300_000);
  return () => (killServer(), exited);
}, SETUP_TIMEOUT_MS);

beforeAll(async () => {
  collector = await startFileCollector();
  const addresses = { 'http://phoenix:6006': phoenix, 'https://otlp.example.com:4317': `http://${collector.grpc}` };
  sidecar = await startSidecar([], {
    config: readExample(RECIPE, 'toolsieve.yaml', addresses),
    policy: readExample(RECIPE, 'policy.yaml'),
  });
  return collector.stop;
});

/** Runs the application and returns the spans that it sent. A proxy records them and forwards them unchanged. */
async function runApplication(variant: string) {
  const proxy = await startDownstream('http/protobuf', {
    async respond({ signal, body }) {
      const reply = await sendOnce('http/protobuf', sidecar.http, signal, body);
      return reply.ok ? undefined : reply;
    },
  });
  await python
    .run([join(SCRIPTS, 'run_openinference.py'), variant], {
      OTEL_EXPORTER_OTLP_ENDPOINT: proxy.url,
      OTEL_RESOURCE_ATTRIBUTES: `service.name=${variant},openinference.project.name=${variant}`,
    })
    .finally(proxy.stop);
  expect(proxy.accepted.length).toBe(proxy.requests.length);
  return proxy.accepted.flatMap(({ signal, body }) => (signal === 'traces' ? decodeRecords(signal, body) : []));
}

/** Polls until `project` has `count` spans, because Phoenix stores spans some time after it responds. */
const waitForPhoenixSpans = (project: string, count: number) =>
  waitUntil(async () => {
    const response = await fetch(`${phoenix}/v1/projects/${project}/spans`);
    const { data } = response.ok ? ((await response.json()) as any) : { data: [] };
    return data.length >= count && data;
  }, `${count} spans in Phoenix`);

const indexById = (spans: any[], getId: (span) => string, read: (span) => object) =>
  Object.fromEntries(spans.map((span) => [getId(span), read(span)]));

/** Looks up `hash` by running the recipe's jq command on the Collector's output so far. */
function findDefinitions(hash: string) {
  const output = execFileSync('sh', ['-c', readCodeBlock('Looking up a hash', 'jq ')], {
    cwd: createTempDirectory({ 'otel.jsonl': collector.readLines().join('\n') }),
    env: { PATH: jqDirectory + delimiter + process.env.PATH, HASH: hash },
    encoding: 'utf8',
  });
  return output && JSON.parse(output);
}

describe.for(['openai', 'decorator'])('OpenInference, %s', (variant) => {
  let sent: Record<string, Record<string, any>>, collectorSpans: any[], traceLines: string[];

  beforeAll(async () => {
    const { result, lines } = await captureWrittenLines(collector, () => runApplication(variant));
    sent = indexById(
      result,
      (span) => span.spanId.toString('hex'),
      (span) => fromAttributes(span.attributes),
    );
    traceLines = lines.filter((line) => JSON.parse(line).resourceSpans);
    collectorSpans = traceLines
      .flatMap((line) => JSON.parse(line).resourceSpans)
      .flatMap(({ scopeSpans }) => scopeSpans)
      .flatMap(({ spans }) => spans);
  });

  test('Phoenix has the prompts and the tool definitions as they were sent', async () => {
    const spans = await waitForPhoenixSpans(variant, Object.keys(sent).length);
    const stored = indexById(
      spans,
      (span) => span.context.span_id,
      (span) => span.attributes,
    );
    // Phoenix flattens the JSON of `tool.parameters` into many attributes.
    const selectContent = (attributes: object) =>
      Object.fromEntries(
        Object.entries(attributes).filter(
          ([key, value]) => key !== 'tool.parameters' && /KEEP_|CANARY_/.test(String(value)),
        ),
      );

    expect(stored).toMatchObject(indexById(Object.keys(sent), String, (id) => selectContent(sent[id])));
    for (const marker of [...CONVERSATION, 'CANARY_DESC', 'CANARY_PARAM_DESC'])
      expect(JSON.stringify(stored)).toContain(marker);
  });

  test('the Collector has every span, with the names of its tools and no content', () => {
    expect(collectorSpans.map(({ spanId }) => spanId).sort()).toEqual(Object.keys(sent).sort());
    expect(traceLines.join()).toContain('search_orders');
    expect(traceLines.join()).not.toMatch(MARKER);
    // This assertion also covers the catalog records.
    expect(collector.readLines().join()).not.toContain('KEEP_');
  });

  test('the hash on a span identifies its definitions in the catalog', async () => {
    const spans = await waitForPhoenixSpans(variant, Object.keys(sent).length);
    const calls = collectorSpans.filter(({ spanId }) => sent[spanId]['llm.tools.0.tool.json_schema']);
    expect(calls.length).toBeGreaterThan(1);

    for (const { spanId, attributes } of calls) {
      const hash = fromAttributes(attributes)[HASH];
      expect(hash).toBeTypeOf('string');
      expect(spans.find(({ context }) => context.span_id === spanId).attributes[HASH]).toBe(hash);

      const expectedTools = Object.entries(sent[spanId])
        .filter(([key]) => /^llm\.tools\.\d+\.tool\.json_schema$/.test(key))
        .map(([, text]) => JSON.parse(text))
        .map((tool) => tool.function ?? tool)
        .map(({ name, description, parameters }) => ({ type: 'function', name, description, parameters }));
      expect(await waitUntil(() => findDefinitions(hash), 'the catalog record')).toEqual(expectedTools);
    }
    expect(findDefinitions('0'.repeat(64))).toBe('');
  });

  test('all the calls share one catalog record', async () => {
    const readCatalogRecords = () =>
      collector
        .readLines()
        .flatMap((line) => JSON.parse(line).resourceLogs ?? [])
        .filter(({ resource }) => fromAttributes(resource.attributes)['service.name'] === variant)
        .flatMap(({ scopeLogs }) => scopeLogs)
        .flatMap(({ logRecords }) => logRecords);
    await waitUntil(() => readCatalogRecords().length, 'the catalog record');
    expect(readCatalogRecords()).toMatchObject([
      { eventName: 'toolsieve.tools', spanId: expect.toBeOneOf(Object.keys(sent)) },
    ]);
  });
});
