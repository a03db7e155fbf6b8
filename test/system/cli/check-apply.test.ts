import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { afterAll, describe, expect, it } from 'vitest';
import { inferProtobufSignal } from '../../../src/otlp/infer-signal.js';
import { protobufToJson } from '../../../src/otlp/json/to-json.js';
import { SIGNALS } from '../../../src/otlp/signals.js';
import { createInvalidTool, createToolSpan } from '../../support/agent.js';
import {
  toAnyValue,
  toAttributes,
  DEFINITIONS,
  MARKER,
  fromAttributes,
  decodeRecords,
  createRequest,
  createSpan,
  createTool,
} from '../../support/otlp.js';
import { cleanUp, createTempDirectory, MAIN, runCli } from '../../support/sidecar.js';

afterAll(cleanUp);

const json = JSON.stringify;
const traces = createRequest('traces', [
  createToolSpan([createTool('good'), createInvalidTool('bad')], { note: 'a@example.com' }),
]);
const logs = createRequest('logs', [{ attributes: toAttributes({ [DEFINITIONS]: [createTool('good')] }) }]);
const toJsonLine = (signal, body) => protobufToJson(SIGNALS[signal].requestType, body).toString();
const toIndentedJson = (text: string) => json(JSON.parse(text), null, 2);
const toWindowsText = (text: string) => `\ufeff${text.replaceAll('\n', '\r\n')}\r\n`;
const runOnFile = (command: string, content: string | Buffer, ...args: string[]) =>
  runCli([command, 'in', ...args], { files: { in: content } });

describe.concurrent('check', () => {
  it.each([
    ['protobuf', traces],
    ['OTLP/JSON', toJsonLine('traces', traces)],
    ['indented OTLP/JSON saved on Windows', toWindowsText(`\n${toIndentedJson(toJsonLine('traces', traces))}`)],
  ])('reports a violation in %s, with its complete pointer', async (_, content) => {
    const { code, stdout } = await runOnFile('check', content, '--format', 'json');
    expect(code).toBe(1);
    expect(JSON.parse(stdout)).toMatchObject({
      tools: 2,
      violations: [
        {
          service: 'shop',
          tool: 'bad',
          rule: 'invalid_parameters',
          pointer: '/1/parameters/properties/canary_prop/type',
          fix: expect.stringContaining('draft-07'),
        },
      ],
    });
  });

  it('aggregates JSON lines of several signals, and lists a repeated violation once', async () => {
    const lines = [
      '{}',
      toJsonLine('traces', traces),
      '',
      toJsonLine('logs', logs).replace('{', '{"resourceSpans":[],'),
      toJsonLine('traces', traces),
    ].join('\n');
    const { code, stdout } = await runOnFile('check', toWindowsText(lines));
    expect(code).toBe(1);
    expect(stdout).toContain('in:2: invalid_parameters (2 times)');
    expect(stdout).toContain('Validated 5 tools in 3 values: 1 violation.');
  });

  it.each([
    json([createTool('天気')]),
    toWindowsText(json([createTool('天気')], null, '\t')),
    `\n\n${json([createTool('a')])}`,
  ])('accepts the valid tool list %j', async (list) => {
    expect(await runOnFile('check', list)).toMatchObject({
      code: 0,
      stdout: 'Validated 1 tool in 1 value: no violations.\n',
    });
  });

  it('groups violations of one rule in text, and lists each in JSON', async () => {
    const list = json([...'abcdefgh'].map((name) => ({ name, inputSchema: { type: 'object' } })));
    expect((await runOnFile('check', list)).stdout.split('\n')).toEqual([
      'in: missing_type in 8 tools',
      `  attribute ${DEFINITIONS}`,
      '  tools     a at /0',
      '            b at /1',
      '            c at /2',
      '            d at /3',
      '            e at /4',
      '            and 3 more; --format json lists them all',
      expect.stringContaining('Add "type"'),
      expect.stringContaining('save {"tools": [...]}'),
      '',
      'Validated 8 tools in 1 value: 8 violations.',
      '',
    ]);
    expect(JSON.parse((await runOnFile('check', list, '--format', 'json')).stdout).violations).toHaveLength(8);
  });

  it('counts a tool once regardless of its index, and groups by service', async () => {
    const [a, b] = [createInvalidTool('a'), createInvalidTool('b')];
    const shop = createRequest('traces', [createToolSpan([a, b]), createToolSpan([b, a])]);
    const bank = createRequest('traces', [createToolSpan([a])], { service: 'bank' });
    const { stdout } = await runOnFile('check', Buffer.concat([shop, bank]));
    expect(stdout.match(/^in: .*\n.*/gm)).toEqual([
      'in: invalid_parameters in 2 tools (4 times)\n  service   shop',
      'in: invalid_parameters\n  service   bank',
    ]);
  });

  it.each([createTool('a'), { a: { description: 'CANARY_' } }, json([createTool('a')])])(
    'reports not_array for %j',
    async (value) => {
      expect(await runOnFile('check', json(value))).toMatchObject({
        code: 1,
        stdout: expect.stringContaining('not_array'),
      });
    },
  );

  it.each([{ functionDeclarations: [{ name: 'a' }] }, { type: 'image_generation', model: 'm' }])(
    'validates a top-level list of %j against the convention',
    async (entry) => {
      expect((await runOnFile('check', json([entry]))).stdout).toContain('in: missing_name');
    },
  );

  it('reports invalid_json for unstructured text in brackets', async () => {
    expect((await runOnFile('check', '[see the wiki]')).stdout).toContain('in: invalid_json');
  });

  it('reports the line and column of a syntax error in a tool list', async () => {
    const { code, stdout, stderr } = await runOnFile('check', `[\n${json(createTool('a'))},\n]`);
    expect([code, stdout]).toEqual([1, expect.stringContaining('invalid_json')]);
    expect(stderr).toContain('in:3:1: not valid JSON');
  });

  it.each([
    ['', 'in is empty'],
    ['[]', 'no tool found'],
    [`[${toJsonLine('logs', logs)}]`, 'an array of requests'],
    [json([{ model: 'm', input: 'Hello', tools: [createTool('a')] }]), 'an array of requests'],
    ['{"a": 1}', 'not a tool list, a request to a model or OTLP'],
    ['{"result": {"a": 1}}', 'not a tool list, a request to a model or OTLP'],
    ['{"tools": [\n{"name": "a"', 'in:2:13: not valid JSON; unexpected end of input'],
    [`${toJsonLine('logs', logs)}\n[]`, 'in:2:1: expected a JSON object'],
    [json({ data: [{ traceID: 'ab', spans: [], processes: {} }], total: 0 }), "Jaeger's own JSON"],
    [json({ traceID: 'ab', spans: [], processes: {} }), "Jaeger's own JSON"],
    [json([{ traceId: 'ab', id: 'cd', name: 'chat' }]), "Zipkin's own JSON"],
    ['// tools\n[]', 'in:1:1: expected JSON that contains tools'],
    [Buffer.from('\ufeff[]', 'utf16le'), 'save it as UTF-8'],
    [gzipSync(traces), 'compressed with gzip'],
    [Buffer.from('28b52ffd04580900006100', 'hex'), 'compressed with zstd; pipe it'],
    [Buffer.from('0000000b28b52ffd04580900006100', 'hex'), 'compressed with zstd, a request at a time'],
    [traces.subarray(0, -5), 'in: Not valid OTLP protobuf'],
    [`${toJsonLine('logs', logs)}\n${toJsonLine('logs', logs).slice(0, -9)}`, 'in:2: Not valid OTLP/JSON'],
    [createRequest('traces', [createSpan()]), 'no tool found'],
  ])('exits 2 for invalid file %#', async (content, cause) => {
    expect(await runOnFile('check', content)).toMatchObject({ code: 2, stderr: expect.stringContaining(cause) });
  });

  it('exits 2 for a missing file or command', async () => {
    expect(await runCli(['check', 'gone'])).toMatchObject({
      code: 2,
      stderr: 'toolsieve: cannot read gone: no such file or directory\n',
    });
    expect(await runCli(['check', '--', './gone'])).toMatchObject({
      code: 2,
      stderr: expect.stringContaining('cannot run ./gone'),
    });
  });

  it('fails when an export was refused, and does not wait for a connection that was left open', async () => {
    const script = `const url = new URL(process.env.OTEL_EXPORTER_OTLP_ENDPOINT);
      const idleClient = \`require('net').connect(\${url.port}, '127.0.0.1', () => console.log('up')).on('error', () => {}).resume()\`;
      require('child_process').spawn(process.execPath, ['-e', idleClient], { stdio: ['ignore', 'pipe', 'ignore'] })
        .stdout.once('data', () => fetch(url, { method: 'POST' }).then(() => process.exit()));`;
    const result = await runCli(['check', '--', process.execPath, '-e', script]);
    expect(result).toMatchObject({ code: 2, stderr: expect.stringContaining('1 request could not be validated') });
  });

  it('exits with the code of a command that fails', async () => {
    expect((await runCli(['check', '--', process.execPath, '-e', 'process.exit(7)'])).code).toBe(7);
  });

  it('validates definitions under any key, and escapes control characters in names', async () => {
    const unknown = {
      'acme.request': json({ body: [createInvalidTool('b')] }),
      chat: 'my name and description',
    };
    const { stdout } = await runOnFile(
      'check',
      createRequest('traces', [createToolSpan([createInvalidTool('a\n\u001b[2Jb')], unknown)]),
    );
    expect(stdout).toMatch(/invalid_input_schema[^]*attribute acme.request/);
    expect(stdout).toContain('a\\u000a\\u001b[2Jb');
  });

  it("honours the policy's ignore list", async () => {
    const files = { in: traces, 'policy.yaml': 'ignore: [{ rule: invalid_parameters }]' };
    expect(await runCli(['check', 'in', '--policy', 'policy.yaml'], { files })).toMatchObject({
      code: 0,
      stdout: expect.stringContaining('1 value ignored'),
    });
  });
});

describe.concurrent('apply', () => {
  const strict = ['--policy', join(process.cwd(), 'config/policies/strict.yaml')];

  it('writes protobuf for protobuf on stdin', () => {
    const output = execFileSync(process.execPath, [MAIN, 'apply'], { input: logs, stdio: 'pipe' });
    expect(fromAttributes(decodeRecords('logs', output)[0].attributes)).toEqual({
      [DEFINITIONS]: [{ type: 'function', name: 'good' }],
    });
  });

  it('streams a long protobuf file, regardless of resource size', () => {
    const requests = [100, 3e6, 100, 7e5, 7e5, 5e6, 100].map((size) =>
      createRequest('traces', [createSpan({ note: 'x'.repeat(size) })]),
    );
    const input = Buffer.concat([...requests, traces]);
    const output = execFileSync(process.execPath, [MAIN, 'apply'], { input, stdio: 'pipe', maxBuffer: Infinity });
    expect(output.indexOf(Buffer.concat(requests))).toBe(0);
    expect(decodeRecords('traces', output)).toHaveLength(8);
    expect(output.includes('CANARY_')).toBe(false);
  });

  it('writes JSON lines for JSON lines, and prints a summary', async () => {
    const input = `${toJsonLine('traces', traces)}\n${toJsonLine('logs', logs)}\n`;
    const { code, stdout, stderr } = await runOnFile('apply', input, ...strict);
    expect(code).toBe(0);
    expect(stdout).not.toMatch(MARKER);
    expect(stdout.split('\n', 2).map((text) => Object.keys(JSON.parse(text)))).toEqual([
      ['resourceSpans'],
      ['resourceLogs'],
    ]);
    expect(stderr).toContain(`${Buffer.byteLength(input)} bytes before, ${Buffer.byteLength(stdout)} bytes after`);
    expect(stderr).toMatch(/rule genai_content: 0 hits\nrule free_text: \d+ hits?\n/);
  });

  it('lists the keys that each rule changed, with counts and bytes', async () => {
    const sent = { 'a.0.note': 'two words', 'a.1.note': 'and three more', 'b\nc': 'a b', id: 'x' };
    const { stderr } = await runCli(['apply', 'in', ...strict], {
      files: { in: createRequest('traces', [createToolSpan([createTool('a')], sent)]) },
    });
    expect(stderr).toContain(
      'rule free_text: 3 hits\n  a.N.note: 2 values, 27 bytes less\n  b\\u000ac: 1 value, 5 bytes less\nrule credentials: 0 hits\n',
    );
  });

  it('writes a stripped tool list for a tool list', async () => {
    expect((await runOnFile('apply', toWindowsText(json([createTool('a')], null, 2)))).stdout).toBe(
      '[{"type":"function","name":"a"}]\n',
    );
  });

  it('refuses JSON that contains no tool', async () => {
    expect(await runOnFile('apply', '{"servers":{"shop":{"port":1}}}')).toMatchObject({ code: 2, stdout: '' });
  });

  it('writes the output for each line before the next line arrives', async () => {
    const child = spawn(process.execPath, [MAIN, 'apply', '-'], { cwd: createTempDirectory() });
    child.stdin.write(`${toJsonLine('logs', logs)}\n`);
    expect(String(await once(child.stdout, 'data'))).toContain('resourceLogs');
    child.stdin.end();
    expect(await once(child, 'close')).toEqual([0, null]);
  });
});

it.each([
  ['traces', createSpan()],
  ['traces', { name: 'a', attributes: toAttributes({ key: 'a longer value' }) }],
  ['traces', { traceId: Buffer.alloc(16, 'a'), startTimeUnixNano: '1' }],
  ['logs', { body: toAnyValue('a'), traceId: Buffer.alloc(16, 1) }],
  ['logs', { timeUnixNano: '1' }],
  ['metrics', { name: 'sixteen.letters.', description: '8 bytes.', histogram: { dataPoints: [{}] } }],
] as const)('detects the signal of a protobuf file of %s from its record (%#)', (signal, record) => {
  expect(inferProtobufSignal(createRequest(signal, [record]))).toBe(signal);
});
