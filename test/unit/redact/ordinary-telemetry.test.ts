// Checks that redaction preserves the identity of metrics, and telemetry that is not content.
import { createHmac } from 'node:crypto';
import { describe, expect, test } from 'vitest';
import { parsePolicy } from '../../../src/config/policy/policy-file.js';
import {
  createRequest,
  createSpan,
  decodeRecords,
  decodeRequest,
  encodeRequest,
  fromAttributes,
  toAttributes,
} from '../../support/otlp.js';
import {
  createProcessor,
  createRulePolicy,
  HASH_KEY,
  loadBuiltInPolicy,
  processSpan,
} from '../../support/processing.js';

const [PII, STRICT] = ['pii', 'strict'].map(loadBuiltInPolicy);
const computeHmac = (text: string) => createHmac('sha256', HASH_KEY).update(text).digest('hex');
const createGauge = (labels = {}) => ({ name: 'm', gauge: { dataPoints: [{ attributes: toAttributes(labels) }] } });

describe("a metric's resource and scope", () => {
  async function processOrigin(policy: object, attributes: object, scopeName = 'library') {
    const scope = { name: scopeName, attributes: toAttributes(attributes) };
    const request = encodeRequest('metrics', {
      resourceMetrics: [
        { resource: { attributes: scope.attributes }, scopeMetrics: [{ scope, metrics: [createGauge()] }] },
      ],
    });
    const { body } = await createProcessor(policy).process('metrics', request);
    const [{ resource, scopeMetrics }] = decodeRequest('metrics', body).resourceMetrics;
    expect(scopeMetrics[0].scope.attributes).toEqual(resource.attributes);
    return { attributes: fromAttributes(resource.attributes), scopeName: scopeMetrics[0].scope.name };
  }

  test("have a detector's matches hashed", async () => {
    expect(await processOrigin(PII, { 'service.instance.id': '203.0.113.7:8080' }, 'scraper/203.0.113.8')).toEqual({
      attributes: { 'service.instance.id': `${computeHmac('203.0.113.7')}:8080` },
      scopeName: `scraper/${computeHmac('203.0.113.8')}`,
    });
  });

  test.each([
    createRulePolicy({ keys: ['worker'], action: 'drop' }),
    createRulePolicy({ keys: ['worker'], action: 'mask' }),
    createRulePolicy({ keys: ['worker'], action: 'label' }),
    createRulePolicy({ keys: ['worker'], action: 'truncate', max_chars: 3 }),
    createRulePolicy({ pattern: 'queue', action: 'drop' }),
    STRICT,
  ])('have an entire value hashed under %j', async (policy) => {
    const { attributes } = await processOrigin(policy, { worker: 'run --queue a' });
    expect(attributes).toEqual({ worker: computeHmac('run --queue a') });
  });

  test('do not affect the same resource in traces', async () => {
    const processor = createProcessor(PII);
    const origin = { resource: { 'host.ip': '203.0.113.7' } };
    await processor.process('metrics', createRequest('metrics', [createGauge()], origin));
    const { body } = await processor.process('traces', createRequest('traces', [createSpan()], origin));
    expect(body.toString()).toContain('<ip_address>');
  });
});

describe('a CIDR range in allow', () => {
  test.each([
    ['172.16.0.0/12', '172.31.255.254', '172.32.0.1'],
    ['172.20.1.1/12', '172.16.0.0', '172.15.255.255'],
    ['203.0.113.7/32', '203.0.113.7', '203.0.113.8'],
    ['fc00::/7', 'FD12:3456::1', 'fe00::1'],
    ['2001:db8::/33', '2001:0db8:7fff:0:0:0:0:1', '2001:db8:8000::1'],
    ['::/0', '2001:db8::1', '203.0.113.7'],
    ['0.0.0.0/0', '203.0.113.7', '2001:db8::1'],
  ])('%s preserves %s and not %s, under any key', async (range, inside, outside) => {
    const policy = createRulePolicy({ detect: ['ip_address'], allow: [range] });
    const { attributes } = await processSpan({ 'client.address': `${inside} and ${outside}` }, policy);
    expect(attributes['client.address']).toBe(`${inside} and ****`);
  });

  test.each([
    ['10.0.0.0/33', 'the prefix length must be from 0 to 32'],
    ['10.0.0.0/', 'the prefix length must be from 0 to 32'],
    ['10.0.0.0/255.0.0.0', 'the prefix length must be from 0 to 32'],
    ['fc00::/129', 'the prefix length must be from 0 to 128'],
    ['10.0.0/8', '10.0.0 is not an IP address'],
    ['10.0.0.256/8', '10.0.0.256 is not an IP address'],
    ['fc00:/7', 'fc00: is not an IP address'],
  ])('%s is an error', (range, cause) => {
    const yaml = `redact:\n  - name: r\n    detect: [ip_address]\n    action: mask\n    allow:\n      - '${range}'`;
    expect(() => parsePolicy(Buffer.from(yaml), 'policy.yaml')).toThrow(
      `policy.yaml:6: redact[0].allow[0]: "${range}" is not a CIDR range: ${cause}`,
    );
  });

  test('does not change the meaning of a glob with a slash', async () => {
    const policy = createRulePolicy({ pattern: '\\S+/\\S+', allow: ['12/34', 'a.b/*'] });
    expect((await processSpan({ text: '12/34 a.b/c 56/78' }, policy)).attributes.text).toBe('12/34 a.b/c ****');
  });
});

describe('pii', () => {
  test.each([
    { 'k8s.pod.ip': '10.4.1.17', 'network.peer.address': 'fd00:10:244::5', 'host.ip': ['fe80::1c2d', '169.254.3.4'] },
    { 'url.full': 'http://192.168.1.5:8080/user', 'db.client.connection.pool.name': '172.20.0.9:5432/shop' },
    { 'http.request.header.x-forwarded-host': ['10.4.1.17'], 'messaging.client.id': 'consumer-10.4.1.17' },
    { note: 'The client could not connect to 10.4.1.17', peers: '{"client":{"port":1},"server":{"ip":"10.4.1.17"}}' },
  ])('preserves the private addresses in %j', async (attributes) => {
    expect((await processSpan(attributes, PII)).untouched).toBe(true);
  });

  test.each([
    ...[
      'client.address',
      'http.client_ip',
      'client.socket.address',
      'enduser.ip',
      'userIpAddress',
      'REMOTE_ADDR',
      'clientIPv4',
      'user.device.ip',
    ].map((key) => ({ [key]: '10.9.8.7' })),
    ...['x-forwarded-for', 'x_real_ip', 'cf-connecting-ip', 'x-envoy-external-address', 'forwarded'].map((name) => ({
      [`http.request.header.${name}`]: ['for=10.9.8.7;proto=https, for=10.9.8.6'],
    })),
    { request: { client: { address: '10.9.8.7' } } },
    { request: '{"client": {"ip": "10.9.8.7"}}' },
    { request: "{'headers': {'X-Forwarded-For': '10.9.8.7, 10.9.8.6'}}" },
    { request: '{"client": {"address": "10.9.8.7", "po' },
    { headers: [{ name: 'X-Forwarded-For', value: '10.9.8.7' }] },
    { headers: '[{"value":"10.9.8.7","key":"x-real-ip"}]' },
    { headers: [['x-real-ip', '10.9.8.7']] },
    { line: 'GET / X-Forwarded-For: 10.9.8.7, 2001:db8::1, 10.9.8.6' },
    { line: 'X-Real-IP:10.9.8.7' },
    { line: 'open() failed, client: 10.9.8.7, server: shop' },
    { 'url.full': 'http://geo/lookup?client_ip=10.9.8.7' },
  ])("replaces an end user's private address in %j", async (attributes) => {
    const output = JSON.stringify((await processSpan(attributes, PII)).attributes);
    expect(output).toContain('<ip_address>');
    expect(output).not.toContain('10.9.8.');
  });
});

describe('strict', () => {
  async function processLabel(key: string, text: string) {
    const { body } = await createProcessor(STRICT).process(
      'metrics',
      createRequest('metrics', [createGauge({ [key]: text })]),
    );
    return fromAttributes(decodeRecords('metrics', body)[0].gauge.dataPoints[0].attributes)[key];
  }

  test.each([
    ['result', 'success'],
    ['cache.result', 'partial hit'],
    ['response', '200'],
    ['user.login.result', 'denied'],
    ['status', 'Request Header Fields Too Large'],
    ['action', 'end of minor GC'],
    ['gc', 'G1 Young Generation'],
    ['id', "CodeHeap 'non-profiled nmethods'"],
    ['is_first_request', 'False'],
    ['state', 'Out of Memory'],
    ['state', 'waiting for table lock'],
    ['plan', 'Plan A'],
    ['customer.tier', 'Gold Plus'],
    ['route', 'GET /api/users/{id}'],
    ['span_name', 'DELETE /api/v2/organizations/:organization/members/:member'],
  ])('preserves the label %s=%s', async (key, text) => expect(await processLabel(key, text)).toBe(text));

  test.each([
    ['prompt', 'Bluefinch'],
    ['query', 'insulin'],
    ['input', '1042'],
    ['tool.result', 'sunny'],
    ['llm.response', 'Paris'],
    ['user_response', 'Paris'],
    ['response', 'It is mild'],
    ['search', 'red shoes'],
    ['db.statement', 'TRUNCATE orders'],
    ['operation', 'SELECT id FROM orders'],
    ['customer', 'Jane Doe'],
    ['label', 'cancel my order'],
    ['label', 'draft severance memo before Friday'],
    ['label', '请总结这份合并协议'],
    ['reason', 'Too late. Sorry'],
    ['reason', 'customer Jane Doe has diabetes'],
    ['name', 'Draft severance memo before lunch'],
    ['display_name', 'Jane Doe'],
    ['created_by', 'Jane Doe'],
    ['user.city', 'San Francisco'],
    ['search_string', 'divorce lawyer'],
    ['gen_ai.intent', 'draft severance memo'],
    ['openai.response', 'Paris'],
    ['command', 'DROP TABLE orders'],
    ['command', 'update orders set paid'],
    ['phone', '(415) 555-0132'],
    ['result', '4155550132'],
    ['header', 'Basic dXNlcjpwYXNz'],
    ['route', 'GET /reset/f3a9c1d27be04a56'],
  ])('hashes the label %s=%s', async (key, text) => expect(await processLabel(key, text)).toBe(computeHmac(text)));

  test.each([
    { 'app.synthetic_request': 'true', 'cached.response': 'FALSE', 'app.display.name': 'Order Desk' },
    {
      'http.response.body.size': '19',
      'tool.output.length': '7',
      num_results: '3',
      'body.size_kb': '2',
      'input.tokens': '12',
    },
    { 'gen_ai.output.messages.0.message.tool_calls.0.tool_call.function.name': 'get_weather' },
    { 'gen_ai.input.messages.1.parts.0.name': 'get_weather', 'output.function_call.name': 'get_time' },
  ])('preserves %j', async (attributes) => expect((await processSpan(attributes, STRICT)).untouched).toBe(true));

  test.each([
    { prompt: '1042', question: 'Bluefinch', 'tool.input.amount': '19', result: 'sunny', 'gen_ai.prompt': 'true' },
    { 'request.body.size': 'Bluefinch', 'tool.args.size': '{"city":"Zurich"}', result: '{"city":"Zurich"}' },
    { 'tool.input.name': 'Bluefinch', 'output.tool_calls.0.function.arguments.tool_call.name': 'Bluefinch' },
    { 'output.tool_calls.0.function.name': 'the Bluefinch merger', status: 'Bluefinch merger' },
  ])('removes %j', async (attributes) => expect((await processSpan(attributes, STRICT)).attributes).toEqual({}));

  test("preserves a called tool's name on a flattened GenAI event", async () => {
    const preserved = { 'event.name': 'gen_ai.choice', 'tool_calls.0.function.name': 'get_weather' };
    const record = { attributes: toAttributes({ ...preserved, 'tool_calls.0.function.arguments': 'Zurich' }) };
    const { body } = await createProcessor(STRICT).process('logs', createRequest('logs', [record]));
    expect(fromAttributes(decodeRecords('logs', body)[0].attributes)).toEqual(preserved);
  });

  test.each([
    ['GET /api/products?x=y', { 'http.target': '/api/products?x=y' }, 'GET /api/products?x=****'],
    ['GET /api?x=y&page=2', { 'url.query': 'x=y&page=2' }, 'GET /api?x=****&page=****'],
    ['GET /find?insulin', { 'http.target': '/find?insulin' }, 'GET /find?****'],
    [
      'GET https://ann@shop.example/a#b',
      { 'url.full': 'https://ann@shop.example/a#b' },
      'GET https://****@shop.example/a#****',
    ],
    ['GET /users/:id?/posts', {}, 'GET /users/:id?/posts'],
    ['POST /checkout success', { result: 'success' }, 'POST /checkout success'],
    ['GET /a Not Found', { status: 'Not Found' }, 'GET /a Not Found'],
    ['pg.query:COMMIT shop', { 'db.query.text': 'COMMIT' }, 'pg.query:COMMIT shop'],
    ['chat success', { result: 'success', 'gen_ai.request.model': 'm' }, 'chat success'],
    ['reply Take two aspirin', { response: 'Take two aspirin', 'gen_ai.request.model': 'm' }, 'reply ****'],
    ['step find divorce lawyers', { action: 'find divorce lawyers', 'agent.name': 'a' }, 'step ****'],
    ['deny customer Jane Doe', { reason: 'customer Jane Doe' }, 'deny ****'],
    ['Take two aspirin', { response: 'Take two aspirin' }, '****'],
    ['Add to cart', { action: 'Add to cart' }, 'Add to cart'],
    ['find Bluefinch', { 'db.query.text': 'Bluefinch' }, 'find ****'],
    ['search insulin', { query: 'insulin' }, 'search ****'],
    ['weather sunny', { 'tool.result': 'sunny' }, 'weather ****'],
    ['open https://shop.example/a', { 'input.value': 'https://shop.example/a' }, 'open ****'],
  ])('exports the span name %s with %j as %s', async (name, attributes, expected) => {
    const { body } = await createProcessor(STRICT).process(
      'traces',
      createRequest('traces', [createSpan(attributes, { name })]),
    );
    expect(decodeRecords('traces', body)[0].name).toBe(expected);
  });
});
