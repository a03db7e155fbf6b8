import fc from 'fast-check';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { cpSync, mkdirSync, readdirSync, readFileSync, renameSync, rmSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, describe, expect, test } from 'vitest';
import { lockDirectory } from '../../../src/util/directory-lock.js';
import { decodeSpoolFile, encodeSpoolFile } from '../../../src/delivery/spool/format.js';
import { Quota } from '../../../src/delivery/spool/quota.js';
import { Spool } from '../../../src/delivery/spool/spool.js';
import { SIGNAL_NAMES } from '../../../src/otlp/signals.js';
import { createBatch, listFiles, getRecordNames, setUpDelivery } from '../../support/delivery.js';
import { cleanUp, createTempDirectory, waitUntil } from '../../support/sidecar.js';

afterAll(cleanUp);

const BLOCK = 4096;
const QUEUES = SIGNAL_NAMES.map((signal) => ({ exporter: 'default', signal }));
const openSpool = (directory = createTempDirectory(), maxBytes = 2 ** 30) =>
  Spool.open({ directory, explicit: true, maxBytes }, new Quota(maxBytes, QUEUES, false), () => {});
const getFreeBytes = (spool: Spool) => spool.quota.getFreeBytes({ exporter: 'default', signal: 'traces' }, '');

describe('format', () => {
  const batches = fc.record(
    {
      signal: fc.constantFrom(...SIGNAL_NAMES),
      headers: fc.dictionary(fc.stringMatching(/^x-[a-z]+$/), fc.string({ unit: 'grapheme' })),
      isRelaxed: fc.boolean(),
      body: fc.uint8Array({ maxLength: 300 }).map((bytes) => Buffer.from(bytes)),
    },
    { noNullPrototype: true },
  );

  test('a batch round-trips, and a truncated file or a flipped bit is detected', () => {
    const property = fc.property(batches, fc.nat(), fc.nat(7), (batch, seed, bit) => {
      const file = Buffer.concat(encodeSpoolFile(batch));
      expect(decodeSpoolFile(file)).toEqual(batch);
      const offset = seed % file.length;
      expect(decodeSpoolFile(file.subarray(0, offset))).toBe('corrupt');
      file[offset] ^= 1 << bit;
      expect(decodeSpoolFile(file)).toBe(offset >= 8 && offset < 12 && file.readUInt32BE(8) > 1 ? 'newer' : 'corrupt');
    });
    fc.assert(property, { seed: 5, numRuns: 1000 });
  });

  test('credentials are never stored', () => {
    const file = Buffer.concat(
      encodeSpoolFile(createBatch(['a'], { credentials: { authorization: 'SECRET' }, headers: { tenant: 'blue' } })),
    );
    expect(file.includes('SECRET')).toBe(false);
    expect(decodeSpoolFile(file)).toMatchObject({ headers: { tenant: 'blue' } });
  });

  // Users upgrade with batches on disk. Never rewrite these fixtures: add a directory for a new version.
  test('a version 1 spool drains', async (context) => {
    const directory = createTempDirectory();
    cpSync(new URL('fixtures/spool-v1', import.meta.url), directory, { recursive: true });
    const { downstream, delivery } = await setUpDelivery(context, { spool: { directory } });
    await delivery.close(60_000);
    const seen = downstream.accepted.map((sent) => [sent.signal, getRecordNames(sent), sent.headers['x-tenant']]);
    expect(seen.sort()).toEqual([
      ['logs', ['first', 'second'], 'blue'],
      ['metrics', ['tokens'], 'blue'],
      ['traces', ['first', 'second', 'third'], 'blue'],
    ]);
    expect(listFiles(directory)).toEqual(['1798761600000-100000000003-traces-1.aside']);
  });
});

describe('files', () => {
  test('spool files and directories are accessible only to their owner', async () => {
    const directory = join(createTempDirectory(), 'new', 'spool');
    const spool = await openSpool(directory);
    await spool.store('default', createBatch(['a']));
    const modes = ['..', '.', ...readdirSync(directory)].map((name) => statSync(join(directory, name)).mode & 0o777);
    expect(modes).toEqual([0o700, 0o700, 0o600, 0o600]);
    await spool.close();
  });

  test('incomplete writes are deleted, and unrelated files are preserved', async () => {
    const directory = createTempDirectory({ '1-a-traces-1.tmp': 'torn', 'notes.tmp': 'mine', 'lock-mine.sock': '' });
    await (await openSpool(directory)).close();
    expect(readdirSync(directory).sort()).toEqual(['lock-mine.sock', 'notes.tmp']);
  });

  test('after any operations, accounting matches disk usage, quotas are enforced, and no pending batch is evicted', async () => {
    const steps = fc.array(
      fc.tuple(
        fc.constantFrom('store', 'store', 'store', 'store', 'remove', 'quarantine', 'reopen'),
        fc.constantFrom(...SIGNAL_NAMES),
        fc.nat(5 * BLOCK),
      ),
      { minLength: 20, maxLength: 40 },
    );
    const maxBytes = 40 * BLOCK;
    let refusals = 0;
    const property = fc.asyncProperty(steps, async (list) => {
      const directory = createTempDirectory();
      const getUsedBytes = (pattern: RegExp) =>
        listFiles(directory)
          .filter((name) => pattern.test(name))
          .reduce((sum, name) => sum + Math.ceil(statSync(join(directory, name)).size / BLOCK) * BLOCK, 0);
      let spool = await openSpool(directory, maxBytes);
      const held: any[] = [];
      for (const [step, signal, size] of list) {
        if (step === 'store') {
          const batch = { signal, headers: {}, body: Buffer.alloc(size, held.length), items: size };
          await spool.store('default', batch).then(
            (stored) => held.push({ stored, batch }),
            () => refusals++,
          );
        } else if (step === 'reopen') {
          await spool.close();
          spool = await openSpool(directory, maxBytes);
          const found = spool.dequeueRecovered({ exporter: 'default', signal });
          expect(found).toHaveLength(held.filter(({ batch }) => batch.signal === signal).length);
          expect(held.map(({ stored }) => stored)).toEqual(expect.arrayContaining(found));
        } else if (held.length > 0) {
          const [{ stored }] = held.splice(size % held.length, 1);
          if (step === 'remove') await spool.remove(stored);
          else spool.quarantine(stored, 'aside', 'invalid');
          await waitUntil(() => !listFiles(directory).includes(`${stored.name}.batch`));
        }
        expect(getFreeBytes(spool)).toBe(maxBytes - getUsedBytes(/batch/));
        expect(getUsedBytes(/(logs|metrics).*batch/)).toBeLessThanOrEqual(maxBytes / 2);
        expect(getUsedBytes(/./)).toBeLessThanOrEqual(maxBytes);
      }
      for (const { stored, batch } of held)
        expect(((await spool.read(stored)) as any).body.equals(batch.body)).toBe(true);
      await spool.close();
    });
    await fc.assert(property, { seed: 5, numRuns: 20 });
    expect(refusals).toBeGreaterThan(10);
  });

  test('writes in progress count against the quota', async () => {
    const spool = await openSpool(createTempDirectory(), 3 * BLOCK);
    const results = await Promise.allSettled(
      Array.from({ length: 10 }, () => spool.store('default', createBatch(['a']))),
    );
    expect(results.filter(({ status }) => status === 'fulfilled')).toHaveLength(3);
    await spool.close();
  });

  test('quarantined files are evicted, oldest first, and counted only when a new batch needs the space', async (context) => {
    const files = [1, 2, 3, 4].map((i) => `${i}-a-traces-${i}.aside`);
    const directory = createTempDirectory(Object.fromEntries(files.map((file) => [file, 'refused'])));
    const { send, getStatus, logs } = await setUpDelivery(context, {
      spool: { directory, maxBytes: 5 * BLOCK },
      downstream: { respond: () => ({ fail: 'unavailable' }) },
    });
    await send(['fits']);
    expect(await send(['can never fit'], { size: 5 * BLOCK })).toMatchObject({ ok: false });
    expect(listFiles(directory, '.aside')).toEqual(files);
    expect(await send(['needs two blocks'], { size: BLOCK })).toMatchObject({ ok: true });
    expect(listFiles(directory, '.aside')).toEqual(files.slice(2));
    expect(getStatus().deleted).toBe(3);
    expect(logs).toContainEqual(expect.objectContaining({ file: '1-a-traces-1', items: 1 }));
  });

  test.for([false, true])(
    'a deleted directory is recreated and locked again (recreated externally: %s)',
    async (recreated, context) => {
      const directory = join(createTempDirectory(), 'spool');
      const { send, downstream, getStatus, getDeliveredNames } = await setUpDelivery(context, { spool: { directory } });
      downstream.respond = () => ({ fail: 'unavailable' });
      await send(['gone', 'too']);
      rmSync(directory, { recursive: true });
      if (recreated) mkdirSync(directory);
      expect(await Promise.all([send(['a']), send(['b'])])).toMatchObject([{ ok: true }, { ok: true }]);
      await expect(lockDirectory(directory)).rejects.toThrow('another toolsieve is using it');
      downstream.respond = () => {};
      await waitUntil(() => getStatus().spool.batches === 0 && getStatus().spool.capacityBytes === 2 ** 30);
      expect([getDeliveredNames().sort(), getStatus().deleted]).toEqual([['a', 'b'], 2]);
    },
  );

  test('the quota of a file whose deletion failed is released when a retry succeeds', async () => {
    const directory = createTempDirectory();
    const spool = await openSpool(directory, BLOCK);
    const stored = await spool.store('default', createBatch(['a']));
    // Root can delete from any directory, so a directory at the file's path simulates a read-only disk.
    const file = join(directory, `${stored.name}.batch`);
    renameSync(file, `${file}.kept`);
    mkdirSync(file);
    await spool.remove(stored);
    expect(getFreeBytes(spool)).toBe(0);
    rmSync(file, { recursive: true });
    renameSync(`${file}.kept`, file);
    await waitUntil(() => getFreeBytes(spool) === BLOCK);
    expect(listFiles(directory)).toEqual([]);
    await spool.close();
  });
});

describe('lock', () => {
  test('at most one concurrent caller acquires the lock, which can be acquired again after release', async () => {
    const directory = createTempDirectory();
    const results = await Promise.allSettled(Array.from({ length: 6 }, () => lockDirectory(directory)));
    const winners = results.flatMap((result) => (result.status === 'fulfilled' ? result.value : []));
    expect(winners.length).toBeLessThanOrEqual(1);
    await winners[0]?.release();
    await (await lockDirectory(directory)).release();
    expect(readdirSync(directory)).toEqual([]);
  });

  test('a stopped process retains the lock, and a killed process releases it', async ({ onTestFinished }) => {
    const directory = join(createTempDirectory(), process.platform === 'linux' ? 'long'.repeat(50) : 'spool');
    const module = new URL('../../../dist/util/directory-lock.js', import.meta.url);
    const script = `globalThis.lock = await (await import('${module}')).lockDirectory(process.argv[1]);
      console.log('held'); process.stdin.resume();`;
    const holder = spawn(process.execPath, ['--input-type=module', '-e', script, directory]);
    onTestFinished(() => void holder.kill('SIGKILL'));
    await once(holder.stdout, 'data');
    holder.kill('SIGSTOP');
    await expect(lockDirectory(directory)).rejects.toThrow('another toolsieve is using it');
    holder.kill('SIGKILL');
    await once(holder, 'exit');
    expect(readdirSync(directory)).toHaveLength(1);
    await (await lockDirectory(directory)).release();
    expect(readdirSync(directory)).toEqual([]);
  });
});

describe('opening', () => {
  const createInvalidPath = () => join(createTempDirectory({ file: '' }), 'file', 'spool');

  test('an explicitly configured directory that cannot be opened is an error', async (context) => {
    await expect(setUpDelivery(context, { spool: { directory: createInvalidPath() } })).rejects.toThrow(
      /spool directory.*ENOTDIR.*--spool/,
    );
    const { directory } = await setUpDelivery(context);
    await expect(setUpDelivery(context, { spool: { directory } })).rejects.toThrow(/another toolsieve is using it/);
  });

  test('a default directory that cannot be opened causes one warning and back-pressure', async (context) => {
    const { send, downstream, logs } = await setUpDelivery(context, {
      spool: { directory: createInvalidPath(), explicit: false },
    });
    expect(await send(['a'])).toMatchObject({ ok: true });
    downstream.respond = () => ({ fail: 'unavailable' });
    expect(await send(['b'])).toMatchObject({ ok: false, cause: 'unavailable' });
    expect(logs.filter(({ message }) => /spool/.test(message))).toHaveLength(1);
  });

  test('a locked default directory is acquired when its lock is released', async (context) => {
    const first = await setUpDelivery(context, { downstream: { respond: () => ({ fail: 'unavailable' }) } });
    await first.send(['a']);
    const second = await setUpDelivery(context, { spool: { directory: first.directory, explicit: false } });
    expect(second.delivery.getStatus().spoolDirectory).toBeUndefined();
    await first.delivery.close(0);
    await waitUntil(() => second.getDeliveredNames().includes('a'));
  });

  test('a corrupt file is quarantined, a file of a newer version is unchanged, and the others drain', async (context) => {
    const encodeFile = (name: string) => Buffer.concat(encodeSpoolFile(createBatch([name])));
    const newer = encodeFile('newer').fill(2, 11, 12);
    const files = { '1-a-traces-7.batch': encodeFile('torn').subarray(0, -1), '2-a-traces-1.batch': newer };
    const directory = createTempDirectory({
      ...files,
      '3-a-traces-1.batch': encodeFile('good'),
      '4-a-traces-2.batch': '',
    });
    const { delivery, getDeliveredNames, getStatus, logs } = await setUpDelivery(context, { spool: { directory } });
    await delivery.close(60_000);
    expect(getDeliveredNames()).toEqual(['good']);
    expect(getStatus().quarantined).toBe(9);
    expect(listFiles(directory)).toEqual(['1-a-traces-7.aside', '2-a-traces-1.batch', '4-a-traces-2.aside']);
    expect(readFileSync(join(directory, '2-a-traces-1.batch'))).toEqual(newer);
    expect(logs.map(({ message }) => message).join()).toMatch(/newer toolsieve/);
    expect(logs).toContainEqual(expect.objectContaining({ file: '1-a-traces-7', reason: 'the file is corrupt' }));
  });
});
