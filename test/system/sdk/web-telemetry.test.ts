// Checks that pii and strict preserve the series, routes and span names of an auto-instrumented web application.
import { execFile } from 'node:child_process';
import { createRequire } from 'node:module';
import { fileURLToPath, pathToFileURL } from 'node:url';
import { promisify } from 'node:util';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { type Downstream, startDownstream } from '../../support/downstream.js';
import { decodeRecords, decodeRequest, fromAttributes } from '../../support/otlp.js';
import { cleanUp, startSidecar } from '../../support/sidecar.js';

const TSX = pathToFileURL(createRequire(import.meta.url).resolve('tsx')).href;
const APP = ['--import', TSX, fileURLToPath(new URL('web-app.ts', import.meta.url))];
const POLICIES = ['pii', 'strict'];
/** One application runs at each address. `pii` preserves the private one, and detects the others. */
const INSTANCE_IDS = ['10.4.1.17:8080', '203.0.113.7:8080', '203.0.113.8:8080'];

/** The downstream of each policy's sidecar. `direct` receives the same telemetry unprocessed. */
const downstreams: Record<string, Downstream> = {};
beforeAll(async () => {
  for (const name of ['direct', ...POLICIES]) downstreams[name] = await startDownstream('http/protobuf');
  const urls = [downstreams.direct.url];
  for (const name of POLICIES) {
    const args = ['--export', downstreams[name].url, '--protocol', 'http/protobuf', '--policy', `builtin:${name}`];
    urls.push(`http://${(await startSidecar(args)).http}`);
  }
  const inherited = Object.fromEntries(Object.entries(process.env).filter(([name]) => !/^OTEL_|_proxy$/i.test(name)));
  for (const id of INSTANCE_IDS) {
    const env = { ...inherited, OTEL_RESOURCE_ATTRIBUTES: `service.name=shop,service.instance.id=${id}` };
    await promisify(execFile)(process.execPath, [...APP, ...urls], { env, timeout: 100_000 });
  }
});
afterAll(() => {
  cleanUp();
  return Promise.all(Object.values(downstreams).map((downstream) => downstream.stop()));
});

const getBodies = (name: string, signal: string) =>
  downstreams[name].accepted.filter((request) => request.signal === signal).map(({ body }) => body);
const getSpans = (name: string) => getBodies(name, 'traces').flatMap((body) => decodeRecords('traces', body));

/** Returns the identity of each data point as Prometheus derives it: the instance, the metric's name and the labels. */
const getSeries = (name: string) =>
  getBodies(name, 'metrics').flatMap((body) => {
    const { resource } = decodeRequest('metrics', body).resourceMetrics[0];
    const instance = fromAttributes(resource.attributes)['service.instance.id'];
    return decodeRecords('metrics', body).flatMap((metric) =>
      (metric.sum ?? metric.gauge ?? metric.histogram).dataPoints.map(({ attributes }) => ({
        instance,
        metric: metric.name,
        labels: fromAttributes(attributes),
      })),
    );
  });

test('the application reports HTTP, database and runtime telemetry', () => {
  expect(getSeries('direct').map(({ metric }) => metric)).toEqual(
    expect.arrayContaining([
      'http.server.request.duration',
      'http.client.request.duration',
      'db.client.operation.duration',
      'nodejs.eventloop.utilization',
    ]),
  );
  expect(getSpans('direct').map(({ name }) => name)).toEqual(
    expect.arrayContaining(['GET /orders/:id', 'GET /api/products?q=bluefinch', expect.stringContaining('BEGIN')]),
  );
});

describe.each(POLICIES)('%s', (policy) => {
  test('preserves the number of series, and their labels', () => {
    const countSeries = (name: string) => new Set(getSeries(name).map((series) => JSON.stringify(series))).size;
    const getLabels = (name: string) => getSeries(name).map(({ metric, labels }) => ({ metric, labels }));
    expect(countSeries(policy)).toBe(countSeries('direct'));
    expect(getLabels(policy)).toEqual(getLabels('direct'));
    expect(getSeries(policy)[0].instance).toBe(INSTANCE_IDS[0]);
  });

  test('preserves the routes', () => {
    const getRoutes = (name: string) =>
      getSpans(name).map(({ attributes }) => fromAttributes(attributes)['http.route']);
    expect(getRoutes(policy)).toContain('/orders/:id');
    expect(getRoutes(policy)).toEqual(getRoutes('direct'));
  });

  test('preserves the span names, except for query values', () => {
    const expected = getSpans('direct').map(({ name }) =>
      policy === 'strict' ? name.replace('bluefinch', '****') : name,
    );
    expect(getSpans(policy).map(({ name }) => name)).toEqual(expected);
  });
});

test.each([
  ['pii', '10.9.8.7'],
  ['pii', '203.0.113.'],
  ['strict', 'bluefinch'],
  ['strict', 'kestrel'],
])('%s removes %s', (policy, text) => {
  const containsText = (name: string) => downstreams[name].accepted.some(({ body }) => body.includes(text));
  expect([containsText('direct'), containsText(policy)]).toEqual([true, false]);
});
