import { createHmac } from 'node:crypto';
import { chmodSync, mkdirSync, readdirSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, afterEach, beforeAll, expect, test, vi } from 'vitest';
import { loadGeneratedHashKey } from '../../../src/config/policy/generated-hash-key.js';
import { createClient } from '../../support/client.js';
import { type Downstream, startDownstream } from '../../support/downstream.js';
import { createRequest, toAttributes } from '../../support/otlp.js';
import { cleanUp, createTempDirectory, type Sidecar, startSidecar, waitUntil } from '../../support/sidecar.js';
import { countReloads, getWarningLogs, replaceFile } from './support.js';

let downstream: Downstream;
beforeAll(async () => void (downstream = await startDownstream()));
afterEach(cleanUp);
afterAll(() => downstream.stop());

const createPolicy = (action: string) => ({ redact: [{ name: 'users', keys: ['user'], action }] });
const hashUser = (key: string) => createHmac('sha256', key).update('ann').digest('hex');
const readKey = (spool: string) => readFileSync(join(spool, 'hash-key'), 'utf8').trim();
const getKeyWarnings = (sidecar: Sidecar) => getWarningLogs(sidecar).filter(({ msg }) => msg.includes('hash key'));

const startWithSpool = (spool: string, config?: object) =>
  startSidecar(['--export', downstream.url, '--spool', spool], { policy: createPolicy('drop'), config });

/** Sends a data point with the label `user`, and returns the exported hash of that label. */
async function exportLabel(sidecar: Sidecar) {
  const client = createClient('http/protobuf', sidecar.http);
  const metric = { name: 'm', gauge: { dataPoints: [{ attributes: toAttributes({ user: 'ann' }) }] } };
  await client.send('metrics', createRequest('metrics', [metric]));
  client.close();
  return /[\da-f]{64}/.exec(String(downstream.accepted.pop()!.body))![0];
}

test('a generated key is readable only by its owner, and is used again after a kill', async () => {
  const spool = join(createTempDirectory(), 'spool');
  const path = join(spool, 'hash-key');
  const first = await startWithSpool(spool);
  const label = await exportLabel(first);
  expect(label).toBe(hashUser(readKey(spool)));
  expect(statSync(path).mode & 0o777).toBe(0o600);
  expect(readdirSync(spool).filter((name) => name.startsWith('hash-key'))).toEqual(['hash-key']);
  await first.stop('SIGKILL');

  chmodSync(path, 0o660);
  const second = await startWithSpool(spool);
  expect(await exportLabel(second)).toBe(label);
  expect(statSync(path).mode & 0o777).toBe(0o600);
  expect([first, second].flatMap(getKeyWarnings)).toEqual([]);
});

test.each(['', 'abc\n'])('the corrupt key file %j is replaced', async (content) => {
  const spool = createTempDirectory({ 'hash-key': content });
  const sidecar = await startWithSpool(spool);
  expect(await exportLabel(sidecar)).toBe(hashUser(readKey(spool)));
  expect(readKey(spool)).toHaveLength(64);
  await sidecar.waitForLog(/Replaced a corrupt hash key/);
});

test.each([
  ['the spool is off', () => 'off'],
  ['it is not a regular file', () => createTempDirectory({ 'hash-key/file': '' })],
])('if %s, the process uses one random key and warns once', async (cause, getSpool) => {
  const sidecar = await startWithSpool(getSpool());
  expect(await exportLabel(sidecar)).toBe(await exportLabel(sidecar));
  await sidecar.stop();
  expect(getKeyWarnings(sidecar)).toMatchObject([{ cause }]);
});

test('a directory that cannot be created yields a random key and a warning', () => {
  const directory = join(createTempDirectory({ file: '' }), 'file/spool');
  const log: any = { warn: vi.fn() };
  expect(loadGeneratedHashKey(directory, log)).toHaveLength(64);
  expect(log.warn.mock.calls).toMatchObject([
    [expect.stringContaining('Cannot store'), { file: join(directory, 'hash-key') }],
  ]);
});

test('no key is generated if one is configured', async () => {
  const spool = createTempDirectory();
  expect(await exportLabel(await startWithSpool(spool, { policy: { hash_key: 'k' } }))).toBe(hashUser('k'));
  expect(readdirSync(spool)).not.toContain('hash-key');
});

test('action hash does not accept a generated key', async () => {
  const spool = createTempDirectory({ 'hash-key': 'a'.repeat(64) });
  const starting = startSidecar(['--export', downstream.url, '--spool', spool], { policy: createPolicy('hash') });
  await expect(starting).rejects.toThrow('hash requires a key');
});

test('a missing hash_key_file is an error unless it is optional', async () => {
  await expect(startWithSpool('off', { policy: { hash_key_file: 'key' } })).rejects.toThrow('cannot read');
});

test.each(['drop', 'hash'])('an optional hash_key_file applies to action %s once it exists', async (action) => {
  const config = { policy: { hash_key_file: 'secret/key', hash_key_optional: true, wait_for_file: true } };
  const sidecar = await startSidecar(['--export', downstream.url], { config, policy: createPolicy(action) });
  expect((await sidecar.fetchAdmin('/readyz')).ok).toBe(action === 'drop');
  mkdirSync(join(sidecar.cwd, 'secret'));
  replaceFile(join(sidecar.cwd, 'secret/key'), 'shared key');
  await waitUntil(() => countReloads(sidecar, 'ok'));
  expect(await exportLabel(sidecar)).toBe(hashUser('shared key'));
});
