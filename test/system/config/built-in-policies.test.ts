// Tests `builtin:NAME` policies, from a working directory outside the package.
import { readFileSync } from 'node:fs';
import { afterAll, expect, test } from 'vitest';
import { createToolSpan } from '../../support/agent.js';
import { createRequest } from '../../support/otlp.js';
import { cleanUp, runCli, startSidecar } from '../../support/sidecar.js';
import { sha256, exportSpan } from './support.js';

afterAll(cleanUp);

const hashPolicyFile = (name: string) => sha256(readFileSync(`config/policies/${name}.yaml`));
const withEmail = createToolSpan(undefined, { note: 'from ann@example.com' });

test.each(['default', 'report-only', 'pii', 'strict'])('builtin:%s has the hash of its file', async (name) => {
  const result = await runCli(['validate', '--policy', `builtin:${name}`]);
  expect(result).toMatchObject({ code: 0, stdout: `${hashPolicyFile(name)}\n` });
});

test('serve loads a built-in policy from policy.source, and does not poll it', async () => {
  const sidecar = await startSidecar(['--export', 'stdout'], { config: { policy: { source: 'builtin:pii' } } });
  expect(sidecar.started.policy_hash).toBe(hashPolicyFile('pii'));
  sidecar.child.kill('SIGHUP');
  expect(await exportSpan(sidecar, withEmail)).not.toContain('ann@example.com');
  expect(await sidecar.getMetric('toolsieve_policy_last_reload_successful')).toBe(1);
  // A constant timestamp would trigger the alert for a stale policy.
  expect(await sidecar.getMetric('toolsieve_policy_last_fetch_timestamp_seconds')).toBeUndefined();
});

test('check and apply accept a built-in policy', async () => {
  const files = { in: createRequest('traces', [withEmail]) };
  expect((await runCli(['check', 'in', '--policy', 'builtin:strict'], { files })).code).toBe(0);
  const { stdout } = await runCli(['apply', 'in', '--policy', 'builtin:strict'], { files });
  expect(stdout).toContain('get_weather');
  expect(stdout).not.toContain('ann@example.com');
});

test.each(['builtin:strikt', 'builtin:', 'builtin:../stdout'])(
  '%s is an error that lists the built-in policies',
  async (name) => {
    const files = { 'toolsieve.yaml': 'policy: { wait_for_file: true }' };
    const args = ['serve', '--config', 'toolsieve.yaml', '--export', 'none', '--policy', name];
    const names = 'builtin:default, builtin:pii, builtin:report-only, builtin:strict';
    expect(await runCli(args, { files })).toMatchObject({
      code: 2,
      stderr: `toolsieve: --policy: ${name} not found; the built-in policies are ${names}\n`,
    });
  },
);
