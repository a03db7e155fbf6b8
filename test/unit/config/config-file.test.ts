import { Ajv } from 'ajv';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, describe, expect, test } from 'vitest';
import { parse } from 'yaml';
import { getConfigError, resolveConfig } from '../../support/config.js';
import { cleanUp } from '../../support/sidecar.js';

afterAll(cleanUp);

const EXPORT = 'exporter:\n  endpoint: http://127.0.0.1:5317\n';

test('the defaults listen on loopback only and have no downstream', async () => {
  expect(await resolveConfig({})).toMatchObject({
    receiver: {
      grpc: { address: { host: '127.0.0.1', port: 4317 } },
      http: { address: { host: '127.0.0.1', port: 4318 } },
    },
    admin: { address: { host: '127.0.0.1', port: 9464 } },
    limits: { maxRequestBytes: 64 << 20, maxExportBytes: 4 << 20, maxInFlightBytes: 128 << 20 },
    metricsPushIntervalMs: undefined,
  });
  expect((await resolveConfig({})).destinations).toEqual({});
});

test('a standard JSON Schema validator, as in an editor, accepts the schema and the sample config', () => {
  const validate = new Ajv({ allowUnionTypes: true }).compile(
    JSON.parse(readFileSync('config/schemas/config.schema.json', 'utf8')),
  );
  expect(validate(parse(readFileSync('config/stdout.yaml', 'utf8')))).toBe(true);
  expect(validate({ exporter: { timeout: 5 } })).toBe(false);
});

test.each([
  ['exporter:\n  endpiont: x', 'toolsieve.yaml:2: exporter.endpiont: unknown key; the nearest valid key is endpoint'],
  [
    'exporter:\n  auth: x',
    /:2: exporter.auth: unknown key; the valid keys are endpoint, traces_endpoint, .*, required$/,
  ],
  ['# note\n\nreceivers: {}', 'toolsieve.yaml:3: receivers: unknown key; the nearest valid key is receiver'],
  ['admin:\n  tls:\n    cert: a\n    key_file: b', /:3: admin.tls.cert: unknown key; .* is cert_file$/],
  ['admin:\n  tls:\n    cert_file: a', ':2: admin.tls: requires the key key_file'],
  ['admin:\n  tls:', ':2: admin.tls: requires the key cert_file'],
  ['exporter:\n  timeout: 5', ':2: exporter.timeout: must be a duration with a unit'],
  ['exporter:\n  protocol: http', ':2: exporter.protocol: must be grpc, http/protobuf or http/json'],
  ['limits:\n  cache_bytes: 1 gigabyte', ':2: limits.cache_bytes: must be a size in'],
  ['limits:\n  max_request_bytes: 64', ':2: limits.max_request_bytes: must be at least 1KiB; is the unit missing?'],
  ['limits:\n  read_timeout: 0s', ':2: limits.read_timeout: must be between 1ms and 500h'],
  ['shutdown_timeout: 9999h', ':1: shutdown_timeout: must be between'],
  ['limits:\n  max_series: many', ':2: limits.max_series: must be an integer'],
  ['metrics:\n  push: yes', ':2: metrics.push: must be true or false'],
  ['spool: off', ':1: spool: must be a mapping (keys: directory, max_bytes)'],
  ['- a', 'toolsieve.yaml:1: must be a mapping'],
  ['receiver:\n  bearer_tokens_file:', ':2: receiver.bearer_tokens_file: must be a string'],
  ['receiver:\n  bearer_tokens: []', ':2: receiver.bearer_tokens: must not be empty'],
  ['receiver:\n  forward_headers:\n    - a\n    - Content-Length', /:4: receiver.forward_headers\[1\]: .* reserved/],
  ['receiver:\n  grpc: { endpoint: localhost }', ':2: receiver.grpc.endpoint: must be host:port'],
  ['receiver:\n  grpc: { endpoint: off }\n  http: { endpoint: off }', 'both off'],
  ['admin:\n\u00A0\u00A0endpoint: off', ':2 (the line has a no-break space): '],
  ['admin: {}\nadmin: {}', ':2: this key is set twice'],
  ['admin: {}\n---\nspool: {}', ':2: a second YAML document'],
  ['admin:\n\tendpoint: off', ':2: Tabs are not allowed'],
  ['admin: &a\n  tls: *a', ':2: this alias is inside its own anchor'],
  ['policy:\n  hash_key: ${env:MISSING}', ':2: the environment variable MISSING is not set'],
  ['policy:\n  hash_key: ${file:/key}', ':2: write a variable as ${env:NAME}'],
  ['policy:\n  hash_key: ${env:MISSING:-}', ':2: policy.hash_key: must not be empty'],
  [Buffer.from('\uFEFFadmin: {}', 'utf16le'), 'toolsieve.yaml is not UTF-8 text'],
])('the config %j is an error with a line number and cause', async (yaml, message) => {
  expect(await getConfigError({ yaml })).toMatch(message);
});

test.each([
  'authorization: "SECRET',
  'authorization: *SECRET',
  'authorization: !SECRET',
  'authorization: >SECRET',
  'authorization: "a" SECRET',
  'authorization: "SECRET\\nline"',
  'authorization: [SECRET]',
  'authorization: SECRET: x',
  'authorization: a${SECRET',
  '{ authorization:Bearer SECRET }',
  '{ authorization=SECRET }',
])('the error for the header %s does not quote the secret', async (line) => {
  const message = await getConfigError({ yaml: `${EXPORT}  headers:\n    ${line}` });
  expect(message).toMatch(/^toolsieve.yaml:4: /);
  expect(message).not.toContain('SECRET');
});

test('the error message names a missing config file or an empty flag', async () => {
  expect(await getConfigError({ flags: { config: 'gone.yaml' } })).toBe(
    'cannot read gone.yaml: no such file or directory',
  );
  expect(await getConfigError({ flags: { policy: '' } })).toBe('--policy: must not be empty');
});

test('variables are expanded once, as strings, and numeric-looking values are preserved verbatim', async () => {
  const yaml = `${EXPORT}  headers:
    a: Bearer \${env:TOKEN}
    b: \${TOKEN}
    c: \${env:UNSET:-fallback}
    d: x\${env:EMPTY:-fallback}
    e: $$5 $TOKEN $\${env:TOKEN}
    f: 007
    g: \${env:NUMBER}
    # h: \${env:UNSET}
limits: { max_series: "\${env:SERIES}" }`;
  const TOKEN = '{a: "b"} # ${env:EMPTY} $&';
  const { destinations, limits } = await resolveConfig({ yaml, env: { TOKEN, EMPTY: '', NUMBER: '1e5', SERIES: '7' } });
  expect(destinations.traces.headers.current).toEqual({
    a: `Bearer ${TOKEN}`,
    b: TOKEN,
    c: 'fallback',
    d: 'x',
    e: '$5 $TOKEN ${env:TOKEN}',
    f: '007',
    g: '1e5',
  });
  expect(limits.maxSeries).toBe(7);
});

test('a file with a byte order mark, CRLF, an empty section and a merge key is parsed', async () => {
  const yaml = '\uFEFFspool:\r\nreceiver:\r\n  grpc: &any { endpoint: ":0" } # все\r\n  http: { <<: *any }\r\n';
  expect((await resolveConfig({ yaml })).receiver.http.address).toEqual({ host: '0.0.0.0', port: 0 });
});

test('a CR without an LF ends a line, and True is a boolean except in a header', async () => {
  const yaml = `# note\n${EXPORT}  headers: { a: True }\nmetrics: { push: True }`.replaceAll('\n', '\r');
  const { destinations, metricsPushIntervalMs } = await resolveConfig({ yaml });
  expect([destinations.traces.headers.current, metricsPushIntervalMs]).toEqual([{ a: 'True' }, 30_000]);
});

test.each([
  ['read_timeout: 250ms', { readTimeoutMs: 250 }],
  ['read_timeout: 1.5s', { readTimeoutMs: 1500 }],
  ['read_timeout: 1h2m3s', { readTimeoutMs: 3_723_000 }],
  ['cache_bytes: 2048', { cacheBytes: 2048 }],
  ['cache_bytes: 20MB', { cacheBytes: 20e6 }],
  ['cache_bytes: 1.5 KiB', { cacheBytes: 1536 }],
  ['cache_bytes: 4Gi', { cacheBytes: 2 ** 32 }],
])('%s is converted to milliseconds or bytes', async (line, limits) => {
  expect((await resolveConfig({ yaml: `limits: { ${line} }` })).limits).toMatchObject(limits);
});

test.each([
  ['[::]:1', { host: '::', port: 1 }],
  ['localhost:0', { host: 'localhost', port: 0 }],
  ['5000', { host: '127.0.0.1', port: 5000 }],
  ['off', undefined],
])('--grpc %s overrides the config file', async (grpc, address) => {
  const { receiver } = await resolveConfig({ yaml: 'receiver: { grpc: { endpoint: ":9" } }', flags: { grpc } });
  expect(receiver.grpc?.address).toEqual(address);
});

test('TOOLSIEVE_LISTEN_HOST applies only to listeners that have no configured endpoint', async () => {
  const { receiver, admin } = await resolveConfig({
    yaml: 'receiver: { http: { endpoint: "127.0.0.1:4318" } }',
    flags: { admin: '9464' },
    env: { TOOLSIEVE_LISTEN_HOST: '0.0.0.0' },
  });
  const hosts = [receiver.grpc, receiver.http, admin].map(({ address }) => address.host);
  expect(hosts).toEqual(['0.0.0.0', '127.0.0.1', '127.0.0.1']);
});

describe('the spool', () => {
  const resolveSpool = async (flags, yaml = EXPORT) =>
    (await resolveConfig({ yaml, flags, env: { XDG_STATE_HOME: '/state' } })).spool;

  test('defaults to a separate directory for each address under the state directory', async () => {
    const getSpoolPath = (name) => join('/state/toolsieve/spool', name);
    expect(await resolveSpool({})).toEqual({
      directory: getSpoolPath('127.0.0.1_4317'),
      explicit: false,
      maxBytes: 2 ** 30,
    });
    expect((await resolveSpool({ grpc: '[::1]:6000' })).directory).toBe(getSpoolPath('--1_6000'));
    expect((await resolveSpool({ grpc: 'off' })).directory).toBe(getSpoolPath('127.0.0.1_4318'));
  });

  test('is off with --spool off, without a remote downstream, or (with a warning) without a fixed port', async () => {
    expect(await resolveSpool({ spool: 'off' })).toBeUndefined();
    expect(await resolveSpool({ export: 'stdout' })).toBeUndefined();
    const { spool, warnings } = await resolveConfig({ yaml: EXPORT, flags: { grpc: '0', http: '0' } });
    expect([spool, warnings]).toEqual([undefined, [expect.stringContaining('--spool DIR')]]);
  });

  test('resolves its path relative to the config file, or to the working directory for --spool', async () => {
    const yaml = `${EXPORT}spool: { directory: queue }`;
    const { spool, directory } = await resolveConfig({ yaml });
    expect(spool).toMatchObject({ directory: join(directory, 'queue'), explicit: true });
    expect((await resolveSpool({ spool: 'here' }, yaml)).directory).toBe(join(process.cwd(), 'here'));
  });
});
