// These tests only resolve settings; nothing connects to the hosts and addresses below.
import { hostname, networkInterfaces } from 'node:os';
import { afterAll, describe, expect, test } from 'vitest';
import { getConfigError, createOtlpEnv, resolveConfig } from '../../support/config.js';
import { cleanUp } from '../../support/sidecar.js';

afterAll(cleanUp);

const summarizeDestination = ({ protocol, target, tls }) => `${protocol} ${target}${tls ? ' tls' : ''}`;
const resolveTraces = async (sources) => (await resolveConfig(sources)).destinations.traces;

test.each([
  ['http://collector:4317', 'grpc collector:4317'],
  ['http://collector:4317/', 'grpc collector:4317'],
  ['http://collector:9000', 'grpc collector:9000'],
  ['https://vendor.example', 'grpc vendor.example:443 tls'],
  ['http://[2001:db8::1]:4317', 'grpc [2001:db8::1]:4317'],
  ['http://collector:4318', 'http/protobuf http://collector:4318/v1/traces'],
  ['https://vendor.example/api/otel/', 'http/protobuf https://vendor.example/api/otel/v1/traces tls'],
  ['http://phoenix:6006/v1/traces', 'http/protobuf http://phoenix:6006/v1/traces'],
  ['collector:4317', 'grpc collector:4317 tls'],
  ['collector:4318', 'http/protobuf https://collector:4318/v1/traces tls'],
  ['collector:80/otel', 'http/protobuf https://collector:80/otel/v1/traces tls'],
  ['localhost:5317', 'grpc localhost:5317'],
  ['dns:///gateway:4317', 'grpc dns:///gateway:4317 tls'],
  ['unix:/run/otlp.sock', 'grpc unix:/run/otlp.sock'],
])('--export %s resolves to %s', async (url, expected) => {
  expect(summarizeDestination(await resolveTraces({ flags: { export: url } }))).toBe(expected);
});

test.each([
  [{ ENDPOINT: 'https://vendor.example' }, 'http/protobuf https://vendor.example/v1/traces tls'],
  [{ ENDPOINT: 'http://collector:4317' }, 'grpc collector:4317'],
  [{ ENDPOINT: 'http://collector:9000', PROTOCOL: 'GRPC' }, 'grpc collector:9000'],
  [{ ENDPOINT: 'collector:4317', INSECURE: 'True' }, 'grpc collector:4317'],
  [{ ENDPOINT: 'https://collector:4317', INSECURE: 'true' }, 'grpc collector:4317 tls'],
  [{ ENDPOINT: 'http://a:4317', TRACES_ENDPOINT: 'http://b:9000' }, 'http/protobuf http://b:9000/'],
  [{ ENDPOINT: 'http://a:1', TRACES_ENDPOINT: '' }, 'http/protobuf http://a:1/v1/traces'],
  [{ ENDPOINT: 'http://a:1', PROTOCOL: 'grpc', TRACES_PROTOCOL: 'http/json' }, 'http/json http://a:1/v1/traces'],
])('the variables %j resolve to %s', async (variables, expected) => {
  expect(summarizeDestination(await resolveTraces({ env: createOtlpEnv(variables) }))).toBe(expected);
});

test.each(['stdot', 'grpc://collector:4317', 'http://', 'http://a:99999', 'http://user:SECRET@'])(
  '--export %s is an error that does not quote the value',
  async (url) => {
    expect(await getConfigError({ flags: { export: url } })).toBe(
      '--export: must be a URL such as http://collector:4317, or stdout or none',
    );
  },
);

test('the order of precedence is flags, config file, environment variables, defaults', async () => {
  const env = createOtlpEnv({
    TRACES_ENDPOINT: 'http://env:1',
    PROTOCOL: 'http/json',
    TIMEOUT: '1234',
    COMPRESSION: 'gzip',
  });
  const yaml = 'exporter: { endpoint: "http://file:1", protocol: grpc, timeout: 2s, compression: none }';
  expect(await resolveTraces({ env })).toMatchObject({ target: 'http://env:1/', timeoutMs: 1234, compression: 'gzip' });
  expect(await resolveTraces({ env, yaml })).toMatchObject({ target: 'file:1', timeoutMs: 2000, compression: 'none' });
  expect(
    await resolveTraces({ env, yaml, flags: { export: 'http://flag:1', protocol: 'http/protobuf' } }),
  ).toMatchObject({
    target: 'http://flag:1/v1/traces',
    protocol: 'http/protobuf',
  });
  expect(await resolveTraces({ env, yaml: 'exporter: { protocol: grpc }' })).toMatchObject({
    target: 'env:1',
    timeoutMs: 1234,
  });
});

test('each signal can have its own downstream, or none at all', async () => {
  const yaml = 'exporter: { traces_endpoint: "http://a:1/t", logs_endpoint: none }';
  expect((await resolveConfig({ yaml })).destinations).toEqual({
    traces: expect.objectContaining({ target: 'http://a:1/t' }),
    logs: { kind: 'none' },
  });
});

test('an invalid number or enum value in a variable is ignored with a warning', async () => {
  const env = createOtlpEnv({ ENDPOINT: 'http://a:1', TIMEOUT: '5s', COMPRESSION: 'gzip', TRACES_COMPRESSION: 'zstd' });
  const { destinations, warnings } = await resolveConfig({ env });
  expect(destinations.traces).toMatchObject({ timeoutMs: 5000, compression: 'gzip' });
  expect(warnings).toEqual([expect.stringMatching(/_TIMEOUT is ignored/), expect.stringMatching(/_COMPRESSION is/)]);
});

describe('credentials', () => {
  const HEADERS = 'Authorization=Basic%20a+b==, x-tenant = 7,';

  test('in the variables are decoded, and sent to --export unless the variables specify another server', async () => {
    for (const variables of [{ HEADERS }, { HEADERS, ENDPOINT: 'https://vendor.example:443/otlp' }]) {
      const { headers } = await resolveTraces({
        env: createOtlpEnv(variables),
        flags: { export: 'https://vendor.example' },
      });
      expect(headers.current).toEqual({ authorization: 'Basic a+b==', 'x-tenant': '7' });
    }
  });

  test.each(['https://other.example', 'http://vendor.example:443'])(
    'in the variables are not sent to %s',
    async (url) => {
      const env = createOtlpEnv({
        HEADERS,
        ENDPOINT: 'https://vendor.example',
        CLIENT_KEY: 'key.pem',
        PROTOCOL: 'http/json',
      });
      const { destinations, warnings } = await resolveConfig({ env, flags: { export: url } });
      expect(destinations.traces.headers.current).toEqual({});
      expect(destinations.traces.protocol).toBe('grpc');
      expect(warnings).toEqual([expect.stringMatching(/^Ignoring .*_PROTOCOL, .*_HEADERS, .*_CLIENT_KEY: /)]);
    },
  );

  test('in a per-signal variable replace the general ones, and the config file’s headers override both', async () => {
    const env = createOtlpEnv({ ENDPOINT: 'http://a:1', HEADERS: 'a=1,b=1', LOGS_HEADERS: 'c=1' });
    const { destinations } = await resolveConfig({ env, yaml: 'exporter: { headers: { B: 2 } }' });
    expect(destinations.traces.headers.current).toEqual({ a: '1', b: '2' });
    expect(destinations.logs.headers.current).toEqual({ b: '2', c: '1' });
  });

  test('in a URL become a header and are omitted from the label', async () => {
    const { headers, label, target } = await resolveTraces({ flags: { export: 'https://me:p%40ss@a/otel?key=k' } });
    expect([label, target]).toEqual(['https://a/otel/v1/traces', 'https://a/otel/v1/traces?key=k']);
    expect(headers.current).toEqual({ authorization: `Basic ${btoa('me:p@ss')}` });
  });

  test.each(['Bearer SECRET', 'Authorization: Basic SECRET==', 'a=SECRET%0Ab'])(
    'in the invalid header list %s are not quoted in the error',
    async (text) => {
      const message = await getConfigError({ env: createOtlpEnv({ ENDPOINT: 'http://a:1', HEADERS: text }) });
      expect(message).toMatch(/^OTEL_EXPORTER_OTLP_HEADERS: /);
      expect(message).not.toMatch(/SECRET/i);
    },
  );
});

describe('a downstream that is the sidecar itself', () => {
  const OWN_LISTENER_ERROR = /is this sidecar's own listener/;
  const localIps = Object.values(networkInterfaces()).flatMap((list) => list!.map(({ address }) => address));

  test.each([
    'http://localhost:4317',
    'http://LOCALHOST.:4318/v1/traces',
    '127.0.0.1:4317',
    'http://127.1:4317',
    'http://0.0.0.0:4317',
    'http://[::1]:4318',
    'http://[::ffff:127.0.0.1]:4317',
    'dns:///localhost:4317',
    'http://localhost:9464',
  ])('is an error if specified as %s', async (url) => {
    expect(await getConfigError({ env: createOtlpEnv({ LOGS_ENDPOINT: url }) })).toMatch(
      /^OTEL_EXPORTER_OTLP_LOGS_ENDPOINT: .* own listener/,
    );
  });

  test('is an error for every local host name and address if the listener binds all interfaces', async () => {
    for (const host of [hostname(), '127.0.0.2', ...localIps.map((ip) => (ip.includes(':') ? `[${ip}]` : ip))]) {
      expect(await getConfigError({ flags: { grpc: ':4317', export: `http://${host}:4317` } }), host).toMatch(
        OWN_LISTENER_ERROR,
      );
    }
  });

  test.each([
    { export: 'http://localhost:5317' },
    { export: 'http://localhost:4317', grpc: 'off' },
    { export: 'http://127.0.0.2:4317' },
    { export: 'http://collector:4317', grpc: ':4317' },
  ])('is not reported for the flags %j', async (flags) => {
    expect(await getConfigError({ flags })).toBe('no error');
  });
});
