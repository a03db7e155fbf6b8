// Runs the configs in docs/recipes.md, with only their addresses changed.
import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { gunzipSync } from 'node:zlib';
import { expect, onTestFinished, test } from 'vitest';
import { parse } from 'yaml';
import { sendSpans, createToolSpan } from '../support/agent.js';
import { findFreeAddresses, startCollector } from '../support/collector.js';
import { startDownstream } from '../support/downstream.js';
import { decodeRequest, MARKER, createTool } from '../support/otlp.js';
import { readExample } from '../support/recipes.js';
import { sendOnce } from '../support/client.js';
import { startSidecar, waitUntil } from '../support/sidecar.js';
import { requireCollector, createSampleRequests } from './support.js';

requireCollector();

const UNSTRIPPED = createSampleRequests([createTool('get_weather')]);

test.for([
  {
    name: 'Langfuse',
    origin: 'https://cloud.langfuse.com',
    env: { LANGFUSE_AUTH: btoa('pk:sk') },
    url: '/api/public/otel/v1/traces',
    headers: { authorization: `Basic ${btoa('pk:sk')}`, 'x-langfuse-ingestion-version': '4' },
  },
  {
    name: 'Phoenix',
    origin: 'http://phoenix:6006',
    env: { PHOENIX_API_KEY: 'key' },
    url: '/v1/traces',
    headers: { authorization: 'Bearer key' },
  },
  {
    name: 'MLflow',
    origin: 'http://mlflow:5000',
    env: {},
    url: '/v1/traces',
    headers: { 'x-mlflow-experiment-id': '0' },
  },
])('$name receives only unstripped traces, at its path and with its headers', async (recipe) => {
  const requests: object[] = [];
  const mock = createServer(async (request, response) => {
    const { url, headers } = request;
    const body = await buffer(request);
    requests.push({
      url,
      headers,
      body: decodeRequest('traces', headers['content-encoding'] ? gunzipSync(body) : body),
    });
    response.end();
  });
  await once(mock.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void mock.close());
  const addresses = { [recipe.origin]: `http://127.0.0.1:${(mock.address() as AddressInfo).port}` };
  const sidecar = await startSidecar([], {
    config: readExample(recipe.name, 'toolsieve.yaml', addresses),
    policy: readExample('LLM back ends', 'policy.yaml'),
    env: recipe.env,
  });

  for (const signal of ['traces', 'logs', 'metrics'] as const)
    expect(await sendOnce('grpc', sidecar.grpc, signal, UNSTRIPPED[signal])).toMatchObject({ ok: true });
  const headers = { ...recipe.headers, 'content-type': 'application/x-protobuf' };
  expect(requests).toMatchObject([{ url: recipe.url, headers, body: decodeRequest('traces', UNSTRIPPED.traces) }]);
});

test('an existing Collector routes telemetry through the sidecar between its two processors', async () => {
  const heading = 'Beside an existing Collector';
  const backend = await startDownstream('http/protobuf');
  onTestFinished(backend.stop);
  const [grpc, http, toolsieve, returnAddress] = await findFreeAddresses(4);
  const addresses = {
    '0.0.0.0:4317': grpc,
    '0.0.0.0:4318': http,
    '127.0.0.1:14317': toolsieve,
    '127.0.0.1:14319': returnAddress,
    'http://127.0.0.1:14319': `http://${returnAddress}`,
    'https://backend:4318': backend.url,
  };
  // This Collector build has neither processor. A transform replaces each, and records whether it ran before stripping.
  const config = parse(
    readExample(heading, 'otelcol.yaml', addresses).replace(/k8s_attributes|probabilistic_sampler/g, 'transform/$&'),
  );
  for (const name of Object.keys(config.processors)) {
    const isUnstripped = 'IsMatch(span.attributes["gen_ai.tool.definitions"], "CANARY")';
    config.processors[name] = { trace_statements: [`set(span.attributes["${name}"], "whole") where ${isUnstripped}`] };
  }
  const collector = await startCollector(config);
  onTestFinished(collector.stop);
  const sidecarConfig = readExample(heading, 'toolsieve.yaml', addresses);
  await startSidecar(['--grpc', parse(sidecarConfig).receiver.grpc.endpoint], { config: sidecarConfig });

  for (const signal of ['traces', 'logs'] as const) {
    await sendOnce('grpc', grpc, signal, UNSTRIPPED[signal]);
    const { body } = await waitUntil(() => backend.accepted.find((request) => request.signal === signal));
    expect(String(body)).toContain('get_weather');
    expect(String(body)).not.toMatch(MARKER);
  }
  expect(String(backend.accepted[0].body).match(/transform\/[a-z8_]+/g)).toEqual(['transform/k8s_attributes']);
});

test('a rule in report mode only counts matches, and redacts once the mode is removed', async () => {
  const backend = await startDownstream();
  onTestFinished(backend.stop);
  const policy = readExample('Trying a rule in report mode', 'policy.yaml');
  const sidecar = await startSidecar(['--export', backend.url], { policy });
  async function sendAndGetForwarded() {
    await sendSpans(sidecar, [createToolSpan(undefined, { note: 'from ann@example.com' })]);
    return String(backend.accepted.at(-1)!.body);
  }

  expect(await sendAndGetForwarded()).toContain('from ann@example.com');
  expect(await sidecar.getMetric('toolsieve_redactions_total', { rule: 'emails', mode: 'report' })).toBe(1);
  writeFileSync(join(sidecar.cwd, 'policy.yaml'), policy.replace('mode: report, ', ''));
  sidecar.child.kill('SIGHUP');
  await waitUntil(() => sidecar.getMetric('toolsieve_policy_reloads_total', { outcome: 'ok' }));
  expect(await sendAndGetForwarded()).toContain('from ****');
});
