import { createHash } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { afterAll, describe, test } from 'vitest';
import { cleanUp, runCli } from '../../support/sidecar.js';

afterAll(cleanUp);

const SERVE = ['serve', '--grpc', '0', '--http', '0', '--admin', '0'];
const files = {
  'policy.yaml': '{}',
  'etc/toolsieve.yaml': 'exporter: { endpoint: none }\npolicy: { source: users.yaml, hash_key: k }',
  'etc/users.yaml': 'redact: [{ name: users, keys: [user], action: hash }]',
  'bad.yaml': 'limits:\n  max_request_bytes: 64',
};

describe.concurrent('the command line', () => {
  test('prints its version', async ({ expect }) => {
    const { version } = JSON.parse(readFileSync('package.json', 'utf8'));
    expect(await runCli(['--version'])).toEqual({ code: 0, stdout: `${version}\n`, stderr: '' });
  });

  test.for([
    [['check', '--', ''], /specify a command after --/],
    [['sevre'], /unknown command 'sevre'; the nearest valid command is serve\n/],
    [['reload'], /unknown command 'reload'; the valid commands are serve, check, apply, validate, help\n/],
    [['apply', '--polcy', 'x'], /unknown option '--polcy'; the nearest valid option is --policy\n/],
    [['serve', '--port', '1'], /unknown option '--port'; the valid options are --config, --policy, --export, /],
    [['validate', '-x'], /unknown option '-x'; the valid options are --config, --policy, --help\n/],
    [['serve', '--exprot=user:password'], /unknown option '--exprot'; the nearest valid option is --export\n/],
    [['--policy', 'policy.yaml', 'serve'], /unknown option '--policy'; specify it after the command\n/],
    [[...SERVE, '--protocol', 'http'], /Allowed choices are grpc, http\/protobuf, http\/json/],
    [SERVE, /no downstream is configured; set --export/],
    [[...SERVE, '--export', 'none', '--no-strip', '--policy', 'policy.yaml'], /--no-strip cannot be used with/],
    [[...SERVE, '--no-strip', '--config', 'etc/toolsieve.yaml'], /toolsieve.yaml:2: policy.source: --no-strip/],
    [['validate'], /specify --config, --policy or both/],
    [['validate', '--config', 'bad.yaml'], /bad.yaml:2: limits.max_request_bytes/],
    [['validate', '--policy', 'etc/users.yaml'], /users.yaml:1: .*hash_key/],
  ] as const)('rejects %j with a one-line error and exit code 2', async ([args, message], { expect }) => {
    const { code, stdout, stderr } = await runCli([...args], { files });
    expect(stderr).toMatch(/^toolsieve: .*\n$/);
    expect(stderr).toMatch(message);
    expect([code, stdout]).toEqual([2, '']);
  });

  test('validate prints the hash of a policy whose path is relative to the config', async ({ expect }) => {
    const hash = createHash('sha256').update(files['etc/users.yaml']).digest('hex');
    const result = await runCli(['validate', '--config', 'etc/toolsieve.yaml'], { files });
    expect(result).toMatchObject({ code: 0, stdout: `${hash}\n` });
  });
});
