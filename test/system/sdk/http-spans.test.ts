// Checks that spans from the real HTTP instrumentations remain useful under the strict policy.
import { execFile } from 'node:child_process';
import { createRequire } from 'node:module';
import { resolve } from 'node:path';
import { fileURLToPath, pathToFileURL } from 'node:url';
import { promisify } from 'node:util';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { type Downstream, startDownstream } from '../../support/downstream.js';
import { decodeRequest, fromAttributes } from '../../support/otlp.js';
import { cleanUp, startSidecar } from '../../support/sidecar.js';

const TSX = pathToFileURL(createRequire(import.meta.url).resolve('tsx')).href;
const APP = ['--import', TSX, fileURLToPath(new URL('http-app.ts', import.meta.url))];

const QUERY = 'q=bluefinch+merger&page=2';
const MASKED_QUERY = 'q=****&page=****';
const USER_AGENT =
  'Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/126.0.0.0 Safari/537.36';
const ERROR_TEXT = 'No answer about the kestrel account';
const [SERVER, CLIENT] = [2, 3];
const STATUS_ERROR = 2;

/** The application exports each span twice: unprocessed to `direct`, and through the sidecar to `downstream`. */
let direct: Downstream, downstream: Downstream, port: number;
beforeAll(async () => {
  [direct, downstream] = await Promise.all([startDownstream(), startDownstream()]);
  const sidecar = await startSidecar(['--export', downstream.url, '--policy', resolve('config/policies/strict.yaml')]);
  const exports = ['--export', direct.url, '--export', `http://${sidecar.grpc}`];
  const inherited = Object.entries(process.env).filter(([name]) => !/^OTEL_|_proxy$/i.test(name));
  const { stdout } = await promisify(execFile)(
    process.execPath,
    [...APP, ...exports, '--query', QUERY, '--user-agent', USER_AGENT, '--error', ERROR_TEXT],
    { env: { ...Object.fromEntries(inherited), OTEL_SERVICE_NAME: 'shop' }, timeout: 100_000 },
  );
  port = Number(stdout);
});
afterAll(() => {
  cleanUp();
  return Promise.all([direct.stop(), downstream.stop()]);
});

const getResourceSpans = ({ accepted }: Downstream): any[] =>
  accepted.flatMap(({ body }) => decodeRequest('traces', body).resourceSpans);

const getSpans = (receiver: Downstream): any[] =>
  getResourceSpans(receiver)
    .flatMap(({ scopeSpans }) => scopeSpans)
    .flatMap(({ scope, spans }) =>
      spans.map((span) => ({
        ...span,
        library: scope.name,
        attributes: fromAttributes(span.attributes),
        events: (span.events ?? []).map(({ name, attributes }) => ({ name, attributes: fromAttributes(attributes) })),
      })),
    );

/** Returns the spans of `library` and `kind` that `downstream` received for requests to `path`. */
const findSpans = (library: string, kind: number, path: string) =>
  getSpans(downstream).filter(
    (span) =>
      span.library === `@opentelemetry/instrumentation-${library}` &&
      span.kind === kind &&
      (span.attributes['url.path'] ?? new URL(span.attributes['url.full']).pathname) === path,
  );

const getCommonAttributes = () => ({
  'http.request.method': 'GET',
  'server.address': '127.0.0.1',
  'server.port': port,
  'user_agent.original': USER_AGENT,
});

describe('a server span', () => {
  test.each([
    {
      path: '/customers/42/orders',
      name: 'GET /customers/:id/orders',
      code: 200,
      route: { 'http.route': '/customers/:id/orders' },
    },
    { path: '/broken', name: 'GET', code: 500, route: {} },
  ])('with status $code preserves its name, route, path and query keys', ({ path, name, code, route }) => {
    const attributes = {
      ...getCommonAttributes(),
      ...route,
      'http.response.status_code': code,
      'url.path': path,
      'url.query': MASKED_QUERY,
    };
    // There is one span for each client.
    expect(findSpans('http', SERVER, path)).toMatchObject([
      { name, attributes },
      { name, attributes },
    ]);
  });
});

describe.each([
  { library: 'http', errorType: 'Error' },
  { library: 'undici', errorType: 'ERR_GAVE_UP' },
])('a client span of instrumentation-$library', ({ library, errorType }) => {
  const getClientAttributes = (path: string) => ({
    ...getCommonAttributes(),
    'url.full': `http://127.0.0.1:${port}${path}?${MASKED_QUERY}`,
  });

  test.each([
    { path: '/customers/42/orders', code: 200 },
    { path: '/broken', code: 500 },
  ])('with status $code preserves its URL, with the query values masked', ({ path, code }) => {
    expect(findSpans(library, CLIENT, path)).toMatchObject([
      { name: 'GET', attributes: { ...getClientAttributes(path), 'http.response.status_code': code } },
    ]);
  });

  test('for a failed request preserves the error type and omits the error text', () => {
    const spans = findSpans(library, CLIENT, '/stalled');
    expect(spans).toMatchObject([
      { name: 'GET', attributes: { ...getClientAttributes('/stalled'), 'error.type': errorType } },
    ]);
    expect(spans[0].status.code).toBe(STATUS_ERROR);
    expect(spans[0].status.message ?? '').toBe('');
    expect(spans[0].events).toEqual([{ name: 'exception', attributes: { 'exception.type': 'ERR_GAVE_UP' } }]);
  });
});

test('every span preserves its ids, times, status code and attributes, except query values', () => {
  const getSortedSpans = (receiver: Downstream) => getSpans(receiver).sort((a, b) => a.spanId.compare(b.spanId));
  const [sent, received] = [getSortedSpans(direct), getSortedSpans(downstream)];
  expect(sent).toHaveLength(12);
  expect(received).toHaveLength(12);
  for (const [index, { attributes, events, status, ...rest }] of sent.entries()) {
    expect(received[index]).toMatchObject(rest);
    expect(received[index].status.code).toBe(status.code);
    expect(received[index].events).toHaveLength(events.length);
    expect(received[index].attributes).toEqual(JSON.parse(JSON.stringify(attributes).replaceAll(QUERY, MASKED_QUERY)));
  }
});

test('only the command arguments are removed from the detected resource', () => {
  const { 'process.command_args': args, ...rest } = fromAttributes(getResourceSpans(direct)[0].resource.attributes);
  expect(args).toContain(QUERY);
  expect(rest).toMatchObject({
    'service.name': 'shop',
    'process.pid': expect.any(Number),
    'process.executable.path': process.execPath,
    'process.runtime.version': process.versions.node,
    'host.name': expect.any(String),
    'host.arch': expect.any(String),
    'os.type': expect.any(String),
    'os.version': expect.any(String),
  });
  expect(fromAttributes(getResourceSpans(downstream)[0].resource.attributes)).toEqual(rest);
});

test.each(['bluefinch', 'merger', 'page=2', 'kestrel', '--query'])('removes %s from all output', (text) => {
  const containsText = ({ accepted }: Downstream) => accepted.some(({ body }) => String(body).includes(text));
  expect(containsText(direct)).toBe(true);
  expect(containsText(downstream)).toBe(false);
});
