import { renameSync, writeFileSync } from 'node:fs';
import https from 'node:https';
import { join } from 'node:path';
import { afterAll, describe, test } from 'vitest';
import { createInvalidTool, sendSpans, createToolSpan } from '../../support/agent.js';
import { createAuthority } from '../../support/certificates.js';
import { startDownstream } from '../../support/downstream.js';
import { MARKER, createRequest } from '../../support/otlp.js';
import { sendOnce } from '../../support/client.js';
import { cleanUp, runCli, startSidecar, waitUntil } from '../../support/sidecar.js';

afterAll(cleanUp);

describe.concurrent('serve', () => {
  test('logs its addresses, downstream and policy in one line', async ({ expect, onTestFinished }) => {
    const downstream = await startDownstream('http/protobuf');
    onTestFinished(downstream.stop);
    const env = { OTEL_EXPORTER_OTLP_ENDPOINT: downstream.url, OTEL_EXPORTER_OTLP_HEADERS: 'x-key=SECRET' };
    const sidecar = await startSidecar(['--spool', 'queue'], { env });
    const address = expect.stringMatching(/^127\.0\.0\.1:[1-9]/);
    expect(sidecar.getLogs()).toEqual([
      expect.objectContaining({
        ...{ grpc: address, http: address, admin: address },
        export: `${downstream.url} (http/protobuf)`,
        policy: expect.stringMatching(/strip/i),
        spool: expect.stringMatching(/queue$/),
      }),
    ]);
    expect((await sendSpans(sidecar)).ok).toBe(true);
    expect(downstream.accepted[0].headers['x-key']).toBe('SECRET');
    expect(downstream.accepted[0].body.toString()).not.toMatch(MARKER);
    expect(await sidecar.stop()).toBe(0);
    expect(sidecar.output.stderr).not.toContain('SECRET');
  });

  test('with --no-strip counts violations, forwards the same bytes and survives SIGHUP', async ({
    expect,
    onTestFinished,
  }) => {
    const downstream = await startDownstream();
    onTestFinished(downstream.stop);
    const sidecar = await startSidecar(['--export', downstream.url, '--no-strip']);
    sidecar.child.kill('SIGHUP');
    await sendSpans(sidecar, [createToolSpan([createInvalidTool('a')])]);
    expect(downstream.accepted[0].body).toEqual(createRequest('traces', [createToolSpan([createInvalidTool('a')])]));
    expect(await sidecar.getMetric('toolsieve_violations_total', { rule: 'invalid_parameters' })).toBe(1);
  });

  test('reports a port that is in use, and the flag that sets it', async ({ expect }) => {
    const first = await startSidecar(['--export', 'none']);
    for (const name of ['grpc', 'admin']) {
      const args = [
        'serve',
        '--export',
        'none',
        '--grpc',
        '0',
        '--http',
        '0',
        '--admin',
        '0',
        `--${name}`,
        first[name],
      ];
      const { code, stderr } = await runCli(args);
      expect(stderr).toMatch(new RegExp(`^toolsieve: .*${first[name]}.* in use.*--${name}.*\n$`));
      expect(code).toBe(2);
    }
  });

  test('on SIGTERM fails readiness, completes in-flight requests and exits 0', async ({ expect, onTestFinished }) => {
    let release;
    const downstream = await startDownstream('grpc', { respond: () => new Promise((resolve) => (release = resolve)) });
    onTestFinished(downstream.stop);
    const config = { exporter: { timeout: '1m' }, shutdown_timeout: '1m' };
    const sidecar = await startSidecar(['--export', downstream.url], { config });
    const response = sendSpans(sidecar);
    await waitUntil(() => release);
    sidecar.child.kill('SIGTERM');
    await waitUntil(async () => (await sidecar.fetchAdmin('/readyz')).status === 503);
    sidecar.child.kill('SIGINT');
    expect((await sidecar.fetchAdmin('/healthz')).status).toBe(200);
    release();
    expect((await response).ok).toBe(true);
    expect(await sidecar.exited).toBe(0);
  });

  test('on SIGTERM spools a batch whose downstream does not respond, despite a long export timeout', async ({
    expect,
    onTestFinished,
  }) => {
    const downstream = await startDownstream('grpc', { respond: () => 'hang' });
    onTestFinished(downstream.stop);
    const args = ['--export', downstream.url, '--spool', 'queue'];
    const sidecar = await startSidecar(args, { config: { exporter: { timeout: '1h' }, shutdown_timeout: '4s' } });
    const response = sendSpans(sidecar);
    await waitUntil(() => downstream.requests.length);
    expect(await sidecar.stop()).toBe(0);
    expect((await response).ok).toBe(true);

    downstream.respond = () => {};
    await startSidecar(args, { cwd: sidecar.cwd });
    await waitUntil(() => downstream.accepted.length);
  });

  test('reloads rotated certificates and tokens without a restart', async ({ expect }) => {
    const [oldAuthority, newAuthority] = [await createAuthority(), await createAuthority()];
    const tls = { cert_file: 'cert', key_file: 'key' };
    const sidecar = await startSidecar(['--export', 'none'], {
      config: { receiver: { grpc: { tls }, bearer_tokens_file: 'tokens' }, admin: { tls } },
      files: { ...(await oldAuthority.issueCertificate()), tokens: 'old' },
    });
    const sendWithToken = ({ ca }, token) =>
      sendOnce(
        'grpc',
        sidecar.grpc.replace('127.0.0.1', 'localhost'),
        'traces',
        createRequest('traces', [createToolSpan()]),
        {
          tls: { ca },
          headers: { authorization: `Bearer ${token}` },
        },
      );
    const getHealthStatus = ({ ca }) =>
      new Promise((resolve) =>
        https
          .get(`https://${sidecar.admin}/healthz`, { ca, agent: false }, (response) =>
            resolve(response.resume().statusCode),
          )
          .on('error', () => resolve('untrusted')),
      );
    expect([
      (await sendWithToken(oldAuthority, 'old')).ok,
      await getHealthStatus(oldAuthority),
      await getHealthStatus(newAuthority),
    ]).toEqual([true, 200, 'untrusted']);

    for (const [name, text] of Object.entries({ ...(await newAuthority.issueCertificate()), tokens: 'new' })) {
      writeFileSync(join(sidecar.cwd, 'next'), text);
      renameSync(join(sidecar.cwd, 'next'), join(sidecar.cwd, name));
    }
    await waitUntil(
      async () => (await sendWithToken(newAuthority, 'new')).ok && (await getHealthStatus(newAuthority)) === 200,
    );
    expect((await sendWithToken(newAuthority, 'old')).code).toBe(16);
  });
});
