// Runs the examples in docs/migration.md through the Collector's redaction processor.
// test/unit/docs/policy-examples.test.ts runs the same examples through toolsieve.
import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { expect, onTestFinished, test } from 'vitest';
import { parse } from 'yaml';
import { SIGNAL_NAMES } from '../../src/otlp/signals.js';
import { sendOnce } from '../support/client.js';
import { findFreeAddresses, startCollector } from '../support/collector.js';
import { startDownstream } from '../support/downstream.js';
import { decodeRequest } from '../support/otlp.js';
import { decodeForComparison, encodeExample, readPolicyExamples } from '../support/policy-examples.js';
import { waitUntil } from '../support/sidecar.js';
import { requireCollector } from './support.js';

requireCollector();

const PAGE = 'docs/migration.md';
const examples = readPolicyExamples(PAGE).filter(({ processor }) => processor !== 'toolsieve');

/** Returns the config of a Collector that listens on `address`, redacts with `settings` and exports to `url`. */
function createCollectorConfig(settings: object | undefined, address: string, url: string) {
  const pipeline = { receivers: ['otlp'], processors: ['redaction'], exporters: ['otlp_http'] };
  return {
    receivers: { otlp: { protocols: { grpc: { endpoint: address } } } },
    processors: { redaction: settings },
    exporters: { otlp_http: { endpoint: url } },
    service: { pipelines: Object.fromEntries(SIGNAL_NAMES.map((signal) => [signal, pipeline])) },
  };
}

test.for(examples.map((example) => [example.title, example] as const))(
  'the Collector has the output documented in %s',
  async ([, { collectorSettings, signal, input, output }]) => {
    const backend = await startDownstream('http/protobuf');
    onTestFinished(backend.stop);
    const [address] = await findFreeAddresses(1);
    const collector = await startCollector(createCollectorConfig(collectorSettings, address, backend.url));
    onTestFinished(collector.stop);

    expect(await sendOnce('grpc', address, signal, encodeExample(signal, input))).toMatchObject({ ok: true });
    const { body } = await waitUntil(() => backend.accepted[0]);
    expect(JSON.stringify(decodeRequest(signal, body))).not.toMatch(/"droppedAttributesCount":[1-9]/);
    expect(decodeForComparison(signal, body)).toEqual(decodeForComparison(signal, encodeExample(signal, output)));
  },
);

/** Returns the keys of `settings` at every depth. */
const listNestedKeys = (settings: unknown): string[] =>
  settings?.constructor === Object
    ? Object.entries(settings).flatMap(([key, value]) => [key, ...listNestedKeys(value)])
    : [];

test("the page covers every setting of the Collector's processor, and names the tested version", () => {
  const config = JSON.stringify(createCollectorConfig({}, '127.0.0.1:0', 'http://127.0.0.1:0'));
  const runCollector = (...args: string[]) =>
    execFileSync('.cache/otelcol', args, { encoding: 'utf8', env: { COLLECTOR_CONFIG: config } });
  const defaults = parse(runCollector('print-config', '--config', 'env:COLLECTOR_CONFIG')).processors.redaction;
  const page = readFileSync(PAGE, 'utf8');

  const exampleKeys = new Set(examples.flatMap(({ collectorSettings }) => Object.keys(collectorSettings!)));
  expect([...exampleKeys].sort()).toEqual(Object.keys(defaults).sort());
  expect(listNestedKeys(defaults).filter((key) => !page.includes(`\`${key}\``))).toEqual([]);
  expect(page).toContain(`version ${/[\d.]{5,}/.exec(runCollector('--version'))![0]} of the Collector`);
});
