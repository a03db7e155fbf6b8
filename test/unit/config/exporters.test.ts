import { afterAll, expect, test } from 'vitest';
import { resolveCatalogExporter, checkExporterNames } from '../../../src/config/policy/exporter-checks.js';
import { compilePolicy } from '../../../src/policy/policy.js';
import { getConfigError, createOtlpEnv, resolveConfig } from '../../support/config.js';
import { cleanUp } from '../../support/sidecar.js';

afterAll(cleanUp);

const TWO_EXPORTERS = `exporters:
  phoenix: { traces_endpoint: 'http://phoenix:6006/v1/traces', required: false, timeout: 2s }
  apm: { endpoint: 'https://apm.example:4318', compression: gzip, headers: { x-key: 007 } }
`;

test('each exporter has its own settings, and only the signals that it has an endpoint for', async () => {
  const [phoenix, apm] = (await resolveConfig({ yaml: TWO_EXPORTERS })).exporters;
  expect(phoenix).toEqual({
    name: 'phoenix',
    required: false,
    destinations: { traces: expect.objectContaining({ timeoutMs: 2000, compression: 'none' }) },
  });
  expect(apm).toMatchObject({ required: true, destinations: { logs: { timeoutMs: 5000, compression: 'gzip' } } });
  expect([phoenix, apm].map(({ destinations }) => destinations.traces.headers.current)).toEqual([
    {},
    { 'x-key': '007' },
  ]);
});

test('the OTEL_EXPORTER_OTLP_* variables apply only to the exporter named default', async () => {
  const env = createOtlpEnv({ ENDPOINT: 'https://apm.example:4318', HEADERS: 'authorization=secret' });
  const { exporters, warnings } = await resolveConfig({ yaml: TWO_EXPORTERS, env });
  expect(Object.keys(exporters[0].destinations)).toEqual(['traces']);
  expect(JSON.stringify(exporters)).not.toContain('secret');
  expect(warnings).toEqual([expect.stringMatching(/^Ignoring OTEL_EXPORTER_OTLP_HEADERS: .*named default/)]);
  const withDefault = await resolveConfig({ yaml: `${TWO_EXPORTERS}  default:\n`, env });
  expect(withDefault.exporters.map(({ destinations }) => destinations.traces.headers.current.authorization)).toEqual([
    undefined,
    undefined,
    'secret',
  ]);
});

test.each([
  [{ yaml: `exporter: { endpoint: none }\n${TWO_EXPORTERS}` }, /yaml:2.*set exporters or exporter, not both/],
  [{ yaml: TWO_EXPORTERS, flags: { export: 'stdout' } }, /^--export: .*named default/],
  [{ yaml: 'exporters:' }, /must not be empty/],
  [{ yaml: 'exporters: { apm: { timeout: 1s } }' }, /exporters\.apm: requires endpoint/],
  [{ yaml: 'exporters: { apm: { endpont: none } }' }, /nearest valid key is endpoint/],
  [{ yaml: 'exporters: { apm: { endpoint: "http://a:1", timeout: 0s } }' }, /exporters\.apm\.timeout: must be between/],
  ...['../up', 'otlp/apm', 'APM', 'a.b', '__proto__'].map((name) => [
    { yaml: `exporters: { "${name}": { endpoint: none } }` },
    /lower-case letters/,
  ]),
] as any[])('the exporter config %j is an error', async (sources, message) => {
  expect(await getConfigError(sources)).toMatch(message);
});

test('forwarding client credentials to several backends causes a warning', async () => {
  const { warnings } = await resolveConfig({ yaml: `${TWO_EXPORTERS}receiver: { forward_headers: [Authorization] }` });
  expect(warnings).toEqual([expect.stringContaining('forwarded to phoenix, apm')]);
});

test('the catalog is sent to the named exporter, or to the only one that exports logs', async () => {
  const resolveCatalog = async (catalog, yaml: string) =>
    resolveCatalogExporter(compilePolicy({ catalog }), (await resolveConfig({ yaml })).exporters);
  const withLogs = `${TWO_EXPORTERS}  loki: { logs_endpoint: 'http://loki:3100/otlp/v1/logs' }`;
  expect([
    await resolveCatalog({}, TWO_EXPORTERS),
    await resolveCatalog({ exporter: 'loki' }, withLogs),
    await resolveCatalog(undefined, TWO_EXPORTERS),
  ]).toEqual(['apm', 'loki', undefined]);
  await expect(resolveCatalog({}, withLogs)).rejects.toThrow(/must set exporter, since apm, loki all export logs/);
  await expect(resolveCatalog({ exporter: 'amp' }, TWO_EXPORTERS)).rejects.toThrow(
    /unknown exporter "amp"; configured: phoenix, apm/,
  );
  await expect(resolveCatalog({ exporter: 'phoenix' }, TWO_EXPORTERS)).rejects.toThrow(
    /no logs endpoint; set endpoint or logs_endpoint for phoenix/,
  );
  await expect(resolveCatalog({}, 'exporter: { endpoint: stdout, logs_endpoint: none }')).rejects.toThrow(
    /no logs endpoint/,
  );
});

test('each unknown exporter name in a policy causes a warning', async () => {
  const policy = compilePolicy({
    overrides: [{ match: { exporter: 'pheonix' }, tools: { parameters: 'keep' } }],
    redact: [{ name: 'r', keys: ['a'], except_exporters: ['phoenix', 'Apm'], action: 'drop' }],
  });
  expect(
    checkExporterNames(policy, (await resolveConfig({ yaml: TWO_EXPORTERS })).exporters).map(
      (text) => /"(.*)"/.exec(text)![1],
    ),
  ).toEqual(['pheonix', 'Apm']);
});
