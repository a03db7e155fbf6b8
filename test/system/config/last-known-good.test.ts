// Tests the last known good policy, which is saved from a URL and restored after a restart.
import { createHmac } from 'node:crypto';
import {
  chownSync,
  copyFileSync,
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  rmSync,
  statSync,
  truncateSync,
  writeFileSync,
} from 'node:fs';
import { join } from 'node:path';
import { afterAll, describe, test, vi } from 'vitest';
import { readInputs } from '../../../src/config/inputs.js';
import { LivePolicy } from '../../../src/config/policy/live-policy.js';
import { sendSpans, createToolSpan } from '../../support/agent.js';
import { startDownstream } from '../../support/downstream.js';
import { cleanUp, createTempDirectory, type Sidecar, startSidecar, waitUntil } from '../../support/sidecar.js';
import { waitForPolicy, startPolicyServer, replaceFile, sha256, STRIP } from './support.js';

afterAll(cleanUp);

const POLICY = `${STRIP}redact: [{ name: users, keys: [user], action: hash }]\n`;
const getReloadStatus = (sidecar: Sidecar) => sidecar.getMetric('toolsieve_policy_last_reload_successful');

/** Starts a policy server, and runs a sidecar until it has saved POLICY. `copy` is the path of the saved file. */
async function prepareSavedPolicy(onTestFinished) {
  const server = Object.assign(await startPolicyServer(onTestFinished), { body: POLICY });
  const downstream = await startDownstream();
  onTestFinished(downstream.stop);
  const cwd = createTempDirectory({ key: 'first' });
  const spool = join(cwd, 'state/spool');
  const url = `${server.url.replace('//', '//ann:SECRET_PASSWORD@')}?token=SECRET_TOKEN`;
  const launchSidecar = (source = url, directory = spool, key = 'SECRET_HEADER') =>
    startSidecar(['--export', downstream.url, '--spool', directory], {
      cwd,
      config: { policy: { source, poll_interval: '1h', hash_key_file: 'key', headers: { 'x-key': key } } },
    });
  const listCopies = () =>
    readdirSync(spool)
      .filter((name) => name.startsWith('policy-'))
      .map((name) => join(spool, name));
  const first = await launchSidecar();
  await waitUntil(() => listCopies().some((path) => path.endsWith('.kept')));
  await first.stop();
  return { server, downstream, cwd, spool, url, launchSidecar, listCopies, copy: listCopies()[0] };
}

describe.concurrent('the last known good policy', () => {
  test('is active and reported as stale until the server recovers', async ({ expect, onTestFinished }) => {
    const { server, downstream, cwd, launchSidecar } = await prepareSavedPolicy(onTestFinished);
    await server.stop();
    const sidecar = await launchSidecar();
    const isHashedWith = async (key: string) => {
      await sendSpans(sidecar, [createToolSpan([], { user: 'ann' })]);
      return String(downstream.accepted.at(-1)!.body).includes(createHmac('sha256', key).update('ann').digest('hex'));
    };
    expect(await isHashedWith('first')).toBe(true);
    expect(await sidecar.waitForLog(/is stale/)).toMatchObject({ level: 'warn', hash: sha256(POLICY) });
    replaceFile(join(cwd, 'key'), 'second');
    await waitUntil(() => isHashedWith('second'));
    expect(await getReloadStatus(sidecar)).toBe(0);

    await server.start();
    await waitUntil(() => getReloadStatus(sidecar));
  });

  test('is readable only by its owner, and contains no credential', async ({ expect, onTestFinished }) => {
    const { spool, copy, listCopies } = await prepareSavedPolicy(onTestFinished);
    expect(listCopies()).toEqual([copy]);
    expect([spool, copy].map((path) => statSync(path).mode & 0o777)).toEqual([0o700, 0o600]);
    expect(copy + readFileSync(copy, 'utf8')).not.toContain('SECRET');
  });

  test.for([
    ['does not respond', { isUnresponsive: true }],
    ['returns 500', { status: 500 }],
    ['sends an invalid policy', { body: 'redact: 1' }],
  ] as const)('is restored and retained if the server %s', async ([, fault], { expect, onTestFinished }) => {
    const { server, launchSidecar, copy } = await prepareSavedPolicy(onTestFinished);
    Object.assign(server, fault);
    const sidecar = await launchSidecar();
    expect(sidecar.started.policy_hash).toBe(sha256(POLICY));
    expect(await getReloadStatus(sidecar)).toBe(0);
    expect(readFileSync(copy, 'utf8')).toContain(POLICY);
  });

  test('is replaced, in memory and on disk, by a new policy from the server', async ({ expect, onTestFinished }) => {
    const { server, launchSidecar, copy } = await prepareSavedPolicy(onTestFinished);
    server.status = 503;
    const sidecar = await launchSidecar();
    Object.assign(server, { status: 200, body: STRIP });
    expect((await sidecar.waitForLog(/removes rules/)).removed).toBe('users');
    await waitUntil(() => readFileSync(copy, 'utf8').endsWith(STRIP));
    await sidecar.stop();
    await server.stop();
    expect((await launchSidecar()).started.policy_hash).toBe(sha256(STRIP));
  });

  test('is restored only for the same URL and headers, ignoring the password', async ({ expect, onTestFinished }) => {
    const { server, url, spool, launchSidecar } = await prepareSavedPolicy(onTestFinished);
    await server.stop();
    for (const [source, directory, hash, key] of [
      [url.replace('SECRET_TOKEN', 'other'), spool, undefined],
      [url.replace('policy.yaml', 'other.yaml'), spool, undefined],
      [url.replace('ann', 'bob'), spool, undefined],
      [url, 'off', undefined],
      [url, spool, undefined, 'other'],
      [url.replace('SECRET_PASSWORD', 'other'), spool, sha256(POLICY)],
    ]) {
      const sidecar = await launchSidecar(source, directory, key);
      expect(sidecar.started.policy_hash, source).toBe(hash);
      await sidecar.stop();
    }
  });

  test('is not restored from a file that was saved for another URL', async ({ expect, onTestFinished }) => {
    const { server, launchSidecar, copy, listCopies } = await prepareSavedPolicy(onTestFinished);
    const other = await launchSidecar(server.url);
    const otherCopy = await waitUntil(() => listCopies().find((path) => path !== copy && path.endsWith('.kept')));
    await other.stop();
    await server.stop();
    copyFileSync(otherCopy, copy);
    expect((await launchSidecar()).started.policy_hash).toBeUndefined();
  });

  test.for([
    [
      'truncated to a valid policy',
      (path) => truncateSync(path, readFileSync(path).indexOf('redact')),
      'checksum mismatch',
    ],
    ['empty', (path) => truncateSync(path), 'checksum mismatch'],
    ['a policy without a checksum', (path) => writeFileSync(path, STRIP), 'checksum mismatch'],
    ['owned by another user', (path) => chownSync(path, 12345, 12345), 'another user'],
  ] as const)('is ignored, and then saved again, if the file is %s', async ([, corrupt, cause], context) => {
    const { expect, onTestFinished, skip } = context;
    if (cause === 'another user' && process.getuid!() !== 0) skip('only root can change the owner of a file');
    const { server, launchSidecar, copy } = await prepareSavedPolicy(onTestFinished);
    const { ino } = statSync(copy);
    await server.stop();
    corrupt(copy);
    const sidecar = await launchSidecar();
    expect((await sidecar.waitForLog(/^Cannot restore the last known good policy/)).cause).toContain(cause);
    expect(await sendSpans(sidecar)).toMatchObject({ ok: false, retryable: true });
    await server.start();
    await waitUntil(() => statSync(copy).ino !== ino);
    expect(readFileSync(copy, 'utf8')).toContain(POLICY);
  });

  test('is deleted if it cannot be updated, and the new policy is activated', async ({ expect, onTestFinished }) => {
    const { server, launchSidecar, copy } = await prepareSavedPolicy(onTestFinished);
    mkdirSync(`${copy}.tmp`);
    server.body = STRIP;
    const sidecar = await launchSidecar();
    await sidecar.waitForLog(/^Cannot save the last known good policy/);
    await waitForPolicy(sidecar, STRIP);
    expect([existsSync(copy), await getReloadStatus(sidecar)]).toEqual([false, 1]);

    rmSync(`${copy}.tmp`, { recursive: true });
    sidecar.child.kill('SIGHUP');
    await waitUntil(() => existsSync(copy));
  });

  test('is saved only after activation, and sets stale when restored', async ({ expect, onTestFinished }) => {
    const server = await startPolicyServer(onTestFinished);
    const directory = createTempDirectory();
    const log = { info: vi.fn(), warn: vi.fn(), error: vi.fn(), throttled: vi.fn() };
    const startPolicy = async (onPolicy = () => {}) => {
      const policy = new LivePolicy(await readInputs({ policy: server.url }, {}), log, onPolicy, directory);
      await policy.start();
      await policy.refresh();
      return policy;
    };
    const rejectPolicy = () => {
      throw new Error('rejected');
    };
    expect(await startPolicy(rejectPolicy)).toMatchObject({ active: undefined, stale: false, lastError: 'rejected' });
    expect(readdirSync(directory)).toEqual([]);
    expect(await startPolicy()).toMatchObject({ stale: false, lastError: undefined });

    server.status = 503;
    expect(await startPolicy(rejectPolicy)).toMatchObject({ active: undefined, stale: false });
    const policy = await startPolicy();
    expect(policy).toMatchObject({ stale: true, fetchedAt: undefined, lastError: expect.stringContaining('503') });
    server.status = 200;
    await policy.refresh();
    expect(policy).toMatchObject({ stale: false, lastError: undefined });
  });
});
