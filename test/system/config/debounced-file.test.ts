// Tests that a partially written policy file is never activated.
import { createHmac } from 'node:crypto';
import { appendFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, describe, expect, onTestFinished, test } from 'vitest';
import { sendSpans, createToolSpan } from '../../support/agent.js';
import { startDownstream } from '../../support/downstream.js';
import { startInProcess } from '../../support/in-process.js';
import { cleanUp, createTempDirectory, runCli, startSidecar, waitUntil } from '../../support/sidecar.js';
import { KEEP, replaceFile, sha256, STRIP } from './support.js';

afterAll(cleanUp);

/** KEEP and STRIP are each a valid policy without this suffix. */
const REDACT = 'redact: [{ name: users, keys: [user], action: mask }]\n';
const SERVE = ['--export', 'stdout', '--policy', 'policy.yaml'];
const WAITING = /waiting until it has been unchanged/;
const DEBOUNCE_MS = 5000;
const POLL_INTERVAL_MS = 1000;
/** One poll detects a change, and another one ends the debounce. */
const MAX_RELOAD_DELAY_MS = DEBOUNCE_MS + 2 * POLL_INTERVAL_MS;

async function startWithPolicyFile(files: Record<string, string>, policyKeys = {}) {
  const downstream = await startDownstream('grpc');
  onTestFinished(downstream.stop);
  const config = { policy: { source: 'policy.yaml', ...policyKeys } };
  const sidecar = await startInProcess({ flags: { export: downstream.url }, config, files });
  return {
    ...sidecar,
    path: join(sidecar.directory, 'policy.yaml'),
    isActive: async (policy: string) =>
      (await sidecar.getMetric('toolsieve_policy_info', { hash: sha256(policy) })) === 1,
    countReloads: (outcome: string) => sidecar.getMetric('toolsieve_policy_reloads_total', { outcome }),
    findLogs: (pattern: RegExp) => sidecar.logs.filter(({ msg }) => pattern.test(msg)),
    /** Sends a span with a `user` attribute, and returns the exported request as text. */
    async exportUser() {
      expect(await sendSpans(sidecar, [createToolSpan([], { user: 'CANARY_USER' })])).toMatchObject({ ok: true });
      return downstream.accepted.at(-1)!.body.toString();
    },
  };
}

describe('while the sidecar runs', () => {
  test('a file is activated five seconds after its last change, and never while partially written', async () => {
    const sidecar = await startWithPolicyFile({ 'policy.yaml': STRIP + REDACT });
    writeFileSync(sidecar.path, KEEP);
    await sidecar.clock.advance(DEBOUNCE_MS - 1);
    expect(await sidecar.exportUser()).not.toContain('CANARY_USER');
    appendFileSync(sidecar.path, REDACT);
    await sidecar.clock.advance(DEBOUNCE_MS - 1);
    expect(await sidecar.isActive(STRIP + REDACT)).toBe(true);
    await sidecar.clock.advance(2 * POLL_INTERVAL_MS + 1);
    expect(await sidecar.isActive(KEEP + REDACT)).toBe(true);
    expect(await sidecar.countReloads('ok')).toBe(1);
    expect(sidecar.findLogs(WAITING)).toHaveLength(1);
  });

  test('a file that is briefly missing or invalid causes no error', async () => {
    const sidecar = await startWithPolicyFile({ 'policy.yaml': STRIP });
    rmSync(sidecar.path);
    await sidecar.clock.advance(DEBOUNCE_MS - 1);
    expect(sidecar.findLogs(WAITING)).toHaveLength(1);
    writeFileSync(sidecar.path, 'tools: { descri');
    await sidecar.clock.advance(DEBOUNCE_MS - 1);
    expect(await sidecar.getMetric('toolsieve_policy_last_reload_successful')).toBe(1);
    writeFileSync(sidecar.path, KEEP);
    await sidecar.clock.advance(MAX_RELOAD_DELAY_MS);
    expect(await sidecar.isActive(KEEP)).toBe(true);
    expect(sidecar.logs.filter(({ level }) => level === 'error')).toEqual([]);
    expect(await sidecar.countReloads('failed')).toBe(0);
  });

  test('a file that is still missing after the debounce causes an error', async () => {
    const sidecar = await startWithPolicyFile({ 'policy.yaml': STRIP });
    rmSync(sidecar.path);
    await sidecar.clock.advance(MAX_RELOAD_DELAY_MS);
    expect(sidecar.findLogs(/did not load/)).toMatchObject([{ cause: expect.stringMatching(/no such file/) }]);
    expect(await sidecar.getMetric('toolsieve_policy_last_reload_successful')).toBe(0);
  });

  test('a reload skips the debounce, and later polls do not undo it', async () => {
    const sidecar = await startWithPolicyFile({ 'policy.yaml': STRIP });
    writeFileSync(sidecar.path, KEEP);
    await sidecar.clock.advance(POLL_INTERVAL_MS);
    expect(sidecar.findLogs(WAITING)).toHaveLength(1);
    await sidecar.reload();
    expect(await sidecar.isActive(KEEP)).toBe(true);
    await sidecar.clock.advance(MAX_RELOAD_DELAY_MS);
    expect(await sidecar.isActive(KEEP)).toBe(true);
    expect(await sidecar.countReloads('ok')).toBe(1);
  });

  test('a new hash key is applied to the active policy, not to the partially written one', async () => {
    const files = { 'policy.yaml': STRIP + REDACT.replace('mask', 'hash'), key: 'first' };
    const sidecar = await startWithPolicyFile(files, { hash_key_file: 'key' });
    writeFileSync(sidecar.path, STRIP);
    replaceFile(join(sidecar.directory, 'key'), 'second');
    await sidecar.clock.advance(DEBOUNCE_MS - 1);
    await waitUntil(() => sidecar.countReloads('ok'));
    expect(await sidecar.exportUser()).toContain(createHmac('sha256', 'second').update('CANARY_USER').digest('hex'));
  });

  test('wait_for_file refuses telemetry until the file is complete', async () => {
    const sidecar = await startWithPolicyFile({}, { wait_for_file: true });
    writeFileSync(sidecar.path, STRIP);
    await sidecar.clock.advance(DEBOUNCE_MS - 1);
    expect(await sendSpans(sidecar)).toMatchObject({ ok: false, retryable: true });
    appendFileSync(sidecar.path, REDACT);
    await sidecar.clock.advance(MAX_RELOAD_DELAY_MS);
    expect(await sidecar.exportUser()).not.toContain('CANARY_USER');
  });
});

describe.concurrent('at startup', () => {
  test('a policy file is loaded without the debounce', async ({ expect }) => {
    const sidecar = await startSidecar(SERVE, { files: { 'policy.yaml': STRIP } });
    expect(sidecar.getLogs()).toMatchObject([{ msg: 'toolsieve started', policy_hash: sha256(STRIP) }]);
  });

  test('a policy is loaded from a pipe, which can be read only once', async ({ expect }) => {
    const wrapper = ['bash', '-c', 'exec "$@" --policy <(echo "{}")', 'bash'];
    const sidecar = await startSidecar(['--export', 'none'], { wrapper });
    expect(sidecar.started.policy_hash).toBe(sha256('{}\n'));
  });

  test('validate reads the policy file without the debounce', async ({ expect }) => {
    const cwd = createTempDirectory({ 'policy.yaml': STRIP });
    // The file changes continuously, so a command that debounced it would never exit.
    const writer = setInterval(() => appendFileSync(join(cwd, 'policy.yaml'), '\n'), 100);
    const result = await runCli(['validate', '--policy', 'policy.yaml'], { cwd }).finally(() => clearInterval(writer));
    expect(result.code).toBe(0);
  });
});
