// Overloads each manifest's container, and asserts that its peak memory stays below the manifest's memory limit.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { afterEach, describe, expect, test } from 'vitest';
import { parse } from 'yaml';
import { SIGNALS } from '../../src/otlp/signals.js';
import { sendSpans, createToolSpan } from '../support/agent.js';
import { toJson } from '../support/encodings.js';
import { createRequest, createSpan, createTool } from '../support/otlp.js';
import { readExample } from '../support/recipes.js';
import { createClient } from '../support/client.js';
import { cleanUp, waitUntil } from '../support/sidecar.js';
import { COLLECTOR, findObject, renderManifests, startMockCollector, startPod, toMiB } from './support/pod.js';
import { ROOT, stopAll } from './support/programs.js';

afterEach(() => stopAll().then(cleanUp));

const MiB = 1024 * 1024;
const generateArray = <T>(length: number, createItem: (i: number) => T) =>
  Array.from({ length }, (_, i) => createItem(i));

/** Repeats `part` up to a size of `bytes`. Concatenated protobuf requests form one valid request. */
const fillRequest = (part: Buffer, bytes: number) =>
  Buffer.concat(generateArray(Math.floor(bytes / part.length), () => part));
const createToolSet = (set: number, size = 40) => generateArray(size, (i) => createTool(`tool_${set}_${i}`));
/** Each part requires one edit, so the whole batch is rebuilt and nearly all of its bytes are forwarded. */
const PROMPTS = createRequest('traces', [createToolSpan(createToolSet(0), { prompt: 'x'.repeat(200_000) })]);

interface Load {
  protocol: 'grpc' | 'http/protobuf' | 'http/json';
  clientCount: number;
  gzip?: boolean;
  body(maxBytes: number): Buffer;
}

const LOADS: Record<string, Load> = {
  'largest requests': { protocol: 'grpc', clientCount: 8, body: (max) => fillRequest(PROMPTS, max) },
  'largest requests, gzipped': {
    protocol: 'http/protobuf',
    clientCount: 8,
    gzip: true,
    body: (max) => fillRequest(PROMPTS, max),
  },
  'largest requests, as JSON': {
    protocol: 'http/json',
    clientCount: 8,
    body: (max) => toJson(SIGNALS.traces.requestType, fillRequest(PROMPTS, max * 0.95)),
  },
  'tool sets that never repeat': {
    protocol: 'grpc',
    clientCount: 4,
    body: (max) =>
      Buffer.concat(
        generateArray(max / 10_000, (set) => createRequest('traces', [createToolSpan(createToolSet(set))])),
      ),
  },
  'lists of 10,000 tools': {
    protocol: 'grpc',
    clientCount: 4,
    body: (max) =>
      Buffer.concat(
        generateArray(max / 2.5e6, (set) => createRequest('traces', [createToolSpan(createToolSet(set, 10_000))])),
      ),
  },
  'many ordinary requests': { protocol: 'grpc', clientCount: 200, body: () => fillRequest(PROMPTS, MiB) },
  'very many tiny requests': {
    protocol: 'grpc',
    clientCount: 1000,
    body: () => createRequest('traces', [createSpan()]),
  },
};

describe.each([
  ['agent', 'default', 'example'],
  ['agent', 'strict', 'example'],
  ['agent', 'pii', 'example'],
  ['agent', 'the pair recipe', 'example'],
  ['toolsieve-gateway', 'default', 'gateway'],
])('%s under %s', (name, policy, directory) => {
  test('stays within its memory limit under every overload', { timeout: 900_000 }, async () => {
    const objects = [...(await renderManifests(directory)), ...(await renderManifests('policy'))];
    const isPair = policy === 'the pair recipe';
    const text = isPair
      ? readExample('Phoenix with content, an APM without', 'policy.yaml')
      : readFileSync(join(ROOT, `config/policies/${policy}.yaml`), 'utf8');
    findObject(objects, 'ConfigMap', 'toolsieve-policy').data['policy.yaml'] = text;
    const { data } = objects.find(({ data }) => data?.['toolsieve.yaml']);
    const { limits } = parse(data['toolsieve.yaml']);
    const exporter = { endpoint: `http://${COLLECTOR}` };
    if (isPair) data['toolsieve.yaml'] += `exporters: ${JSON.stringify({ phoenix: exporter, apm: exporter })}`;
    // A slow downstream keeps requests in memory.
    const collector = await startMockCollector({ record: false, respond: () => sleep(200) });
    const pod = await startPod(objects, name, { [COLLECTOR]: [collector.port] });
    const peaks = { idle: pod.readMemoryMiB('VmRSS') };

    for (const [loadName, { protocol, clientCount, gzip, body }] of Object.entries(LOADS)) {
      const bytes = body(toMiB(limits.max_request_bytes) * MiB);
      const client = createClient(protocol, protocol === 'grpc' ? pod.grpc : pod.http, { gzip, raw: true });
      const sendRequest = () => client.send('traces', bytes);
      const replies = (
        await Promise.all(
          generateArray(clientCount, async () => [await sendRequest(), await sendRequest(), await sendRequest()]),
        )
      ).flat();
      expect(replies.filter(({ ok, retryable }) => !ok && !retryable)).toEqual([]);
      await waitUntil(async () => (await sendRequest()).ok, `${loadName} to be accepted without concurrent requests`);
      client.close();
      peaks[loadName] = pod.readMemoryMiB('VmHWM');
    }
    console.log(`${name}, ${policy}: peak MiB so far`, peaks);
    expect(await pod.getMetric('toolsieve_refused_requests_total', { reason: 'overloaded' })).toBeGreaterThan(0);
    expect(await sendSpans(pod)).toMatchObject({ ok: true });
    expect(pod.readMemoryMiB('VmHWM')).toBeLessThan(toMiB(pod.container.resources.limits.memory));
  });
});
