// The hint for a built-in policy whose `builtin:` prefix is missing.
import { afterAll, describe, test } from 'vitest';
import { cleanUp, runCli, startSidecar } from '../../support/sidecar.js';

afterAll(cleanUp);

const COMMANDS = [
  ['serve', '--export', 'none', '--grpc', '0', '--http', '0', '--admin', '0'],
  ['check'],
  ['apply'],
  ['validate'],
];
const files = { 'literal.yaml': 'policy: { source: pii }', 'variable.yaml': "policy: { source: '${env:POLICY}' }" };
const SOURCES = [
  ['--policy', 'pii'],
  ['--config', 'literal.yaml'],
  ['--config', 'variable.yaml'],
];
const PII_ERROR = /cannot read .*pii: no such file or directory; for the built-in policy, specify builtin:pii$/m;

describe.concurrent('a policy file that does not exist', () => {
  test.for(COMMANDS.flatMap((command) => SOURCES.map((source) => ({ args: [...command, ...source] }))))(
    'suggests builtin:pii for $args',
    async ({ args }, { expect }) => {
      const result = await runCli(args, { files, env: { POLICY: 'pii' } });
      expect(result).toMatchObject({ code: 2, stderr: expect.stringMatching(PII_ERROR) });
    },
  );

  test.for([
    ['strict.yaml', '; for the built-in policy, specify builtin:strict'],
    ['report_only', '; for the built-in policy, specify builtin:report-only'],
    ['built-in:PII', '; for the built-in policy, specify builtin:pii'],
    ['policy.yaml', ''],
    ['policies/pii.yaml', ''],
  ])('named %s has the hint %j', async ([path, hint], { expect }) => {
    const { stderr } = await runCli(['validate', '--policy', path]);
    expect(stderr).toBe(`toolsieve: cannot read ${path}: no such file or directory${hint}\n`);
  });

  test('is logged with the hint under wait_for_file', async ({ expect }) => {
    const sidecar = await startSidecar(['--export', 'none'], {
      config: { policy: { source: 'pii', wait_for_file: true } },
    });
    expect((await sidecar.waitForLog(/^The policy did not load/)).cause).toMatch(PII_ERROR);
  });
});

test('a file that has the name of a built-in policy is read as a file', async ({ expect }) => {
  const result = await runCli(['validate', '--policy', 'pii'], { files: { pii: 'tools: { mode: invalid }' } });
  expect(result.stderr).toMatch(/^toolsieve: pii:1: tools.mode: must be /);
});
