// Bugs and expected errors at the command line.
import { once } from 'node:events';
import { createServer } from 'node:net';
import { pathToFileURL } from 'node:url';
import { afterAll, describe, test } from 'vitest';
import { createRequest, createSpan } from '../../support/otlp.js';
import { cleanUp, MAIN, runCli } from '../../support/sidecar.js';

afterAll(cleanUp);

const SERVE = ['serve', '--export', 'none', '--grpc', '0', '--http', '0', '--admin', '0'];
const traces = createRequest('traces', [createSpan({})]);
const files = { 'traces.pb': traces, 'truncated.pb': traces.subarray(0, -1), 'policy.yaml': '{}' };

/** Returns a module that makes a method of a class in dist/ run `body`. */
const createFault = (path: string, className: string, method: string, body: string) => `
  import { ${className} } from '${new URL(`../${path}`, pathToFileURL(MAIN))}';
  function injectedFault() { throw new TypeError('injected'); }
  ${className}.prototype.${method} = function () { ${body} };
`;

describe.concurrent('a bug exits with 70 and its stack', () => {
  const SIDECAR_FAULT = ['config/files/secret-files.js', 'SecretFiles', 'watch'] as const;
  const READER_FAULT = ['otlp/protobuf/wire.js', 'FieldReader', 'readMessage', 'injectedFault()'] as const;

  test.for([
    ['when a file is parsed', ['check', 'traces.pb'], READER_FAULT],
    ['when a request is processed', ['apply', '--signal', 'traces', 'traces.pb'], READER_FAULT],
    [
      'when the policy is loaded',
      [...SERVE, '--policy', 'policy.yaml'],
      ['config/files/yaml-file.js', 'YamlFile', 'read', 'injectedFault()'],
    ],
    ['in a timer', SERVE, [...SIDECAR_FAULT, 'setTimeout(injectedFault)']],
    ['in an unhandled rejection', SERVE, [...SIDECAR_FAULT, 'Promise.resolve().then(injectedFault)']],
  ] as const)('%s', async ([, args, [path, className, method, body]], { expect }) => {
    const { code, stderr } = await runCli([...args], {
      files: { ...files, 'fault.mjs': createFault(path, className, method, body) },
      nodeArgs: ['--import', './fault.mjs'],
    });
    expect(stderr).toMatch(/toolsieve: internal error.*\nTypeError: injected\n +at .*injectedFault/);
    expect(code).toBe(70);
  });
});

describe.concurrent('an expected error exits with 2 and one line', () => {
  test.for([
    [['check', 'truncated.pb'], /^toolsieve: truncated.pb: Not valid OTLP protobuf.*\n$/],
    [['apply', '--signal', 'traces', 'truncated.pb'], /^toolsieve: truncated.pb: Not valid OTLP protobuf.*\n$/],
    [['check', 'absent.json'], /^toolsieve: cannot read absent.json: no such file or directory\n$/],
    [[...SERVE, '--policy', 'traces.pb'], /^toolsieve: traces.pb.*\n$/],
  ] as const)('for %j', async ([args, expected], { expect }) => {
    expect(await runCli([...args], { files })).toMatchObject({ code: 2, stderr: expect.stringMatching(expected) });
  });

  test('for a port that is in use', async ({ expect, onTestFinished }) => {
    const server = createServer();
    await once(server.listen(0, '127.0.0.1'), 'listening');
    onTestFinished(() => void server.close());
    const { code, stderr } = await runCli([...SERVE, '--admin', String((server.address() as any).port)]);
    expect(stderr).toMatch(/^toolsieve: Cannot listen on .* the port is in use.*\n$/);
    expect(code).toBe(2);
  });

  test.runIf(process.platform === 'linux')('for output that cannot be written', async ({ expect }) => {
    const wrapper = ['bash', '-c', 'exec "$@" > /dev/full', 'bash'];
    const { code, stderr } = await runCli(['apply', 'traces.pb'], { files, wrapper });
    expect(stderr).toMatch(/^toolsieve: ENOSPC.*\n$/);
    expect(code).toBe(2);
  });
});
