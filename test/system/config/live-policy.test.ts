// Tests policy reloads from a file and from a server, against a sidecar process.
import { createHmac } from 'node:crypto';
import { renameSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, describe, test } from 'vitest';
import { sendSpans, createToolSpan } from '../../support/agent.js';
import { createAuthority } from '../../support/certificates.js';
import { startDownstream } from '../../support/downstream.js';
import { DEFINITIONS, fromAttributes, decodeRecords, createRequest } from '../../support/otlp.js';
import { createClient, PROTOCOLS, sendOnce } from '../../support/client.js';
import { cleanUp, createTempDirectory, runCli, startSidecar, waitUntil } from '../../support/sidecar.js';
import {
  getErrorLogs,
  waitForPolicy,
  KEEP,
  startPolicyServer,
  countReloads,
  replaceFile,
  sha256,
  STRIP,
  exportSpan,
  getWarningLogs,
} from './support.js';

afterAll(cleanUp);

describe.concurrent('a policy file', () => {
  test('changes under load with no failed request and no mixed batch', async ({ expect, onTestFinished }) => {
    const batches: string[] = [];
    const downstream = await startDownstream('grpc', {
      record: false,
      respond({ body }) {
        const spans = decodeRecords('traces', body).map(({ attributes }) => fromAttributes(attributes));
        const seen = spans.map((attrs) => `${attrs[DEFINITIONS].includes('CANARY_DESC')} ${attrs.user}`);
        batches.push([...new Set(seen)].join());
      },
    });
    onTestFinished(downstream.stop);
    const strict = `${STRIP}redact: [{ name: users, keys: [user], action: mask }]`;
    const sidecar = await startSidecar(['--export', downstream.url], {
      policy: KEEP,
      config: { exporter: { timeout: '60s' } },
    });
    const client = createClient('grpc', sidecar.grpc);
    onTestFinished(client.close);
    // The request is large enough that the processor yields while processing it.
    const body = createRequest('traces', new Array(3000).fill(createToolSpan(undefined, { user: 'ann' })));
    const outcomes: boolean[] = [];
    let isLoadRunning = true;
    const load = [1, 2, 3].map(async () => {
      while (isLoadRunning) outcomes.push((await client.send('traces', body)).ok);
    });

    for (const text of [strict, KEEP, strict, KEEP]) {
      replaceFile(join(sidecar.cwd, 'policy.yaml'), text);
      sidecar.child.kill('SIGHUP');
      await waitUntil(() => batches.at(-1) === (text === KEEP ? 'true ann' : 'false ****'));
      await waitForPolicy(sidecar, text);
    }
    isLoadRunning = false;
    await Promise.all(load);
    expect(new Set(outcomes)).toEqual(new Set([true]));
    expect(new Set(batches)).toEqual(new Set(['true ann', 'false ****']));
    expect((await sidecar.scrapeMetrics()).match(/^toolsieve_policy_info.*/gm)).toEqual([
      `toolsieve_policy_info{hash="${sha256(KEEP)}"} 1`,
    ]);
    expect([await countReloads(sidecar, 'ok'), await countReloads(sidecar, 'failed')]).toEqual([4, 0]);
  });

  test('is reloaded after a ConfigMap’s symlink swap', async ({ expect }) => {
    const [v1, v2] = ['..2027_01_04_10_00_00.1234', '..2027_01_04_10_05_00.5678'];
    const cwd = createTempDirectory({ [`mount/${v1}/policy.yaml`]: '', [`mount/${v2}/policy.yaml`]: STRIP });
    // The file has just been modified, as in a new pod, which must not delay startup.
    writeFileSync(join(cwd, 'mount', v1, 'policy.yaml'), KEEP);
    symlinkSync(v1, join(cwd, 'mount/..data'));
    symlinkSync('..data/policy.yaml', join(cwd, 'mount/policy.yaml'));
    const sidecar = await startSidecar(['--export', 'stdout', '--policy', 'mount/policy.yaml'], { cwd });
    expect(sidecar.getLogs()).toEqual([sidecar.started]);
    expect(await exportSpan(sidecar)).toContain('CANARY_DESC');

    symlinkSync(v2, join(cwd, 'mount/..data_tmp'));
    renameSync(join(cwd, 'mount/..data_tmp'), join(cwd, 'mount/..data'));
    rmSync(join(cwd, 'mount', v1), { recursive: true });
    await waitForPolicy(sidecar, STRIP);
    expect(await exportSpan(sidecar)).not.toContain('CANARY_DESC');
    expect(getErrorLogs(sidecar)).toEqual([]);
  });

  test('that removes or relaxes rules causes a warning with their names', async ({ expect }) => {
    const createRule = (name, mode = 'enforce') => ({ name, mode, keys: [name], action: 'drop' });
    const hidesDelete = { match: { tool: 'delete_*' }, tools: { description: 'strip' } };
    const sidecar = await startSidecar(['--export', 'none'], {
      policy: { redact: [createRule('a'), createRule('b', 'report')] },
    });
    for (const policy of [
      { redact: [createRule('d'), createRule('c'), createRule('b'), createRule('a')] },
      { redact: [createRule('b', 'report'), createRule('d')] },
      { redact: [createRule('b', 'report'), createRule('d')], tools: { mode: 'report', parameters: 'keep' } },
      { redact: [createRule('d'), createRule('b')], tools: { description: 'keep' }, overrides: [hidesDelete] },
      {
        redact: [{ ...createRule('d'), except_exporters: ['default'] }, createRule('b')],
        tools: { description: 'keep' },
      },
      {
        redact: [
          { ...createRule('d'), keys: ['d', 'e'] },
          { ...createRule('b'), detect: ['email'] },
        ],
      },
      {
        redact: [
          { ...createRule('d'), keys: ['e'] },
          { ...createRule('b'), detect: ['phone', 'email'] },
        ],
      },
    ]) {
      replaceFile(join(sidecar.cwd, 'policy.yaml'), JSON.stringify(policy));
      sidecar.child.kill('SIGHUP');
      await waitForPolicy(sidecar, JSON.stringify(policy));
    }
    await waitUntil(() => getWarningLogs(sidecar).length >= 6);
    expect(getWarningLogs(sidecar).map((line) => [line.removed, line.relaxed])).toEqual([
      ['c, a', 'b'],
      [undefined, 'tools.mode, tools.parameters'],
      [undefined, 'tools.description'],
      [undefined, 'd, override for {"tool":"delete_*"}'],
      [undefined, 'b'],
      [undefined, 'd'],
    ]);
  });

  test('that is invalid, empty or deleted leaves the last known good policy active', async ({ expect }) => {
    const sidecar = await startSidecar(['--export', 'stdout'], { policy: KEEP });
    const path = join(sidecar.cwd, 'policy.yaml');
    const faults = [
      [() => replaceFile(path, 'tools:\n  descripton: keep'), /^policy.yaml:2: .* nearest valid key is description$/],
      [() => replaceFile(path, ''), /^policy.yaml:1: the policy is empty/],
      [() => rmSync(path), /^cannot read policy.yaml: no such file/],
    ] as const;
    for (const [index, [injectFault, cause]] of faults.entries()) {
      injectFault();
      sidecar.child.kill('SIGHUP');
      expect((await waitUntil(() => getErrorLogs(sidecar)[index])).cause).toMatch(cause);
      expect(await countReloads(sidecar, 'failed')).toBe(index + 1);
      expect(await sidecar.getMetric('toolsieve_policy_last_reload_successful')).toBe(0);
      expect((await sidecar.fetchAdmin('/readyz')).status).toBe(200);
      expect(await exportSpan(sidecar)).toContain('CANARY_DESC');
    }
    writeFileSync(path, STRIP);
    sidecar.child.kill('SIGHUP');
    await waitForPolicy(sidecar, STRIP);
    expect(await sidecar.getMetric('toolsieve_policy_last_reload_successful')).toBe(1);
  });

  test('that is missing at startup causes exit code 2, unless wait_for_file is set', async ({ expect }) => {
    const args = ['--export', 'none', '--policy', 'late.yaml'];
    expect(await runCli(['serve', '--grpc', '0', '--http', '0', '--admin', '0', ...args])).toMatchObject({
      code: 2,
      stderr: 'toolsieve: cannot read late.yaml: no such file or directory\n',
    });
    const sidecar = await startSidecar(args, { config: { policy: { wait_for_file: true } } });
    expect(await sendSpans(sidecar)).toMatchObject({ ok: false, retryable: true });
    writeFileSync(join(sidecar.cwd, 'late.yaml'), KEEP);
    sidecar.child.kill('SIGHUP');
    await waitForPolicy(sidecar, KEEP);
    expect((await sendSpans(sidecar)).ok).toBe(true);
  });

  test('hashes with the new key after hash_key_file is rotated', async ({ expect }) => {
    const sidecar = await startSidecar(['--export', 'stdout'], {
      config: { policy: { hash_key_file: 'key' } },
      policy: 'redact: [{ name: users, keys: [user], action: hash }]',
      files: { key: 'first key\n' },
    });
    const hashUser = (key) => createHmac('sha256', key).update('ann').digest('hex');
    expect(await exportSpan(sidecar, createToolSpan([], { user: 'ann' }))).toContain(hashUser('first key'));
    replaceFile(join(sidecar.cwd, 'key'), 'second key');
    await waitUntil(() => countReloads(sidecar, 'ok'));
    expect(await exportSpan(sidecar, createToolSpan([], { user: 'ann' }))).toContain(hashUser('second key'));
  });
});

describe.concurrent('a policy server', () => {
  test('that is down at startup, and again later, never weakens the policy', async ({ expect, onTestFinished }) => {
    const server = await startPolicyServer(onTestFinished);
    await server.stop();
    const config = { policy: { source: `${server.url}?token=SECRET`, poll_interval: '50ms' } };
    const sidecar = await startSidecar(['--export', 'stdout'], { config });
    expect([(await sidecar.fetchAdmin('/readyz')).status, (await sidecar.fetchAdmin('/healthz')).status]).toEqual([
      503, 200,
    ]);
    for (const protocol of PROTOCOLS) {
      const address = protocol === 'grpc' ? sidecar.grpc : sidecar.http;
      const response = await sendOnce(protocol, address, 'traces', createRequest('traces', [createToolSpan()]));
      expect(response).toMatchObject({ ok: false, retryable: true, message: expect.stringContaining('policy') });
    }
    expect(sidecar.output.stdout).toBe('');
    expect(await sidecar.getMetric('toolsieve_ready')).toBe(0);

    await server.start();
    await waitForPolicy(sidecar, KEEP);
    await waitUntil(() => server.notModified >= 2);
    expect([await countReloads(sidecar, 'ok'), await countReloads(sidecar, 'failed')]).toEqual([1, 1]);

    await server.stop();
    await waitUntil(async () => (await sidecar.getMetric('toolsieve_policy_last_reload_successful')) === 0);
    const lastFetch = await sidecar.getMetric('toolsieve_policy_last_fetch_timestamp_seconds');
    expect((await sidecar.fetchAdmin('/readyz')).status).toBe(200);
    expect(await exportSpan(sidecar)).toContain('CANARY_DESC');
    expect(await sidecar.getMetric('toolsieve_policy_last_fetch_timestamp_seconds')).toBe(lastFetch);
    expect(sidecar.output.stderr + (await (await sidecar.fetchAdmin('/')).text())).not.toContain('SECRET');

    server.body = STRIP;
    await server.start();
    await waitForPolicy(sidecar, STRIP);
    expect(await exportSpan(sidecar)).not.toContain('CANARY_DESC');
  });

  test('is queried over mutual TLS with the configured headers, and immediately on SIGHUP', async ({
    expect,
    onTestFinished,
  }) => {
    const { ca, issueCertificate } = await createAuthority();
    const server = await startPolicyServer(onTestFinished, { ca, ...(await issueCertificate()) });
    const files = { ca, ...(await issueCertificate()), token: 'Bearer one' };
    const tls = { ca_file: 'ca', cert_file: 'cert', key_file: 'key' };
    const policy = { source: server.url, poll_interval: '1h', tls, header_files: { authorization: 'token' } };
    const sidecar = await startSidecar(['--export', 'none'], { config: { policy }, files });
    await waitForPolicy(sidecar, KEEP);
    expect(server.requests[0].headers.authorization).toBe('Bearer one');

    server.body = STRIP;
    replaceFile(join(sidecar.cwd, 'token'), 'Bearer two');
    sidecar.child.kill('SIGHUP');
    await waitForPolicy(sidecar, STRIP);
    expect(server.requests.at(-1).headers.authorization).toBe('Bearer two');

    const withoutCa = await runCli(['validate', '--policy', server.url]);
    expect(withoutCa).toMatchObject({ code: 2, stderr: expect.stringMatching(/cannot fetch .* certificate/) });
  });

  test.for([
    [{ status: 302, headers: { location: '/elsewhere' } }, 'returned HTTP 302; redirects are not followed'],
    [{ status: 500 }, 'returned HTTP 500'],
    [{ headers: { 'content-length': 9999, connection: 'close' } }, 'aborted'],
    [{ body: '#'.repeat(5 << 20) }, 'larger than 4 MiB'],
    [{ body: '<html>Sign in</html>' }, 'policy.yaml:1: must be a mapping'],
  ] as const)(
    'that returns an invalid response causes exit code 2 (%#)',
    async ([response, cause], { expect, onTestFinished }) => {
      const server = Object.assign(await startPolicyServer(onTestFinished), response);
      const result = await runCli(['validate', '--policy', server.url]);
      expect(result).toMatchObject({ code: 2, stdout: '', stderr: expect.stringContaining(cause) });
      expect(server.requests).toHaveLength(1);
    },
  );
});
