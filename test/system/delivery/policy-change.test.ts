// A stored batch passes the policy that is active when it is sent.
import { once } from 'node:events';
import { cpSync, mkdirSync, renameSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { dirname, join } from 'node:path';
import { afterAll, describe, test } from 'vitest';
import { createToolSpan, sendSpans } from '../../support/agent.js';
import { getRecordNames } from '../../support/delivery.js';
import { startDownstream } from '../../support/downstream.js';
import { getAcceptedNames, setUpNumberedTraffic } from '../../support/numbered-traffic.js';
import { createTool, MARKER } from '../../support/otlp.js';
import { cleanUp, createTempDirectory, startSidecar, waitUntil } from '../../support/sidecar.js';

afterAll(cleanUp);

const REPORT_ONLY = { tools: { mode: 'report' } };
const RULES = [
  { name: 'content', preset: 'genai_content', action: 'drop' },
  { name: 'secrets', detect: ['api_key'], action: 'mask' },
];
const NAMES = ['1', '2', '3'];
const SENSITIVE = { 'gen_ai.prompt': 'CANARY_PROMPT', note: 'Bearer CANARY_9f8e7d6c5b4a3f2e1d0c' };

/** Stores three spans for the first exporter, with a tool, a prompt and a token in each. */
async function storeSpans(context, exporters: string[], policy: object) {
  const traffic = await setUpNumberedTraffic(context, exporters, { policy });
  const [downstream] = traffic.downstreams;
  downstream.respond = () => ({ fail: 'unavailable' });
  for (const name of NAMES) await sendSpans(traffic.sidecar, [createToolSpan([createTool('a')], SENSITIVE, { name })]);
  context.expect(downstream.requests[0].body.toString()).toContain('CANARY_PROMPT');
  return traffic;
}

async function expectRedacted({ expect }, traffic, downstream) {
  downstream.respond = () => {};
  await traffic.waitForDrain();
  expect(getAcceptedNames(downstream)).toEqual(NAMES);
  expect(downstream.accepted.map(({ body }) => body).join()).not.toMatch(MARKER);
}

describe.concurrent('stored batches', () => {
  test('pass a policy that is reloaded, and are not counted again', async (context) => {
    const traffic = await storeSpans(context, ['default'], REPORT_ONLY);
    const { sidecar, downstreams } = traffic;
    writeFileSync(join(sidecar.cwd, 'policy.yaml'), JSON.stringify({ redact: RULES }));
    sidecar.child.kill('SIGHUP');
    await sidecar.waitForLog(/^Policy loaded$/);
    // An attempt that began before the reload must not be the one that succeeds.
    await waitUntil(() => !MARKER.test(downstreams[0].requests.at(-1)!.body.toString()));
    await expectRedacted(context, traffic, downstreams[0]);
    for (const name of ['received', 'definitions', 'exported'])
      await waitUntil(async () => (await sidecar.getMetric(`toolsieve_${name}_total`)) === 3, name);
  });

  test('pass the policy of the next start', async (context) => {
    const traffic = await storeSpans(context, ['default'], REPORT_ONLY);
    await traffic.start({ policy: { redact: RULES } });
    await expectRedacted(context, traffic, traffic.downstreams[0]);
  });

  test('pass the policy of the exporter that they are moved to', async (context) => {
    const policy = {
      overrides: [{ match: { exporter: 'llm' }, tools: { description: 'keep' } }],
      redact: RULES.map((rule) => ({ ...rule, except_exporters: ['llm'] })),
    };
    const traffic = await storeSpans(context, ['llm', 'apm'], policy);
    const [, apm] = traffic.downstreams;
    await waitUntil(() => apm.accepted.length === 3 && traffic.listFiles('.batch').length === 3);
    await traffic.sidecar.stop('SIGKILL');
    apm.accepted.length = 0;
    for (const path of traffic.listFiles('.batch')) {
      const target = path.replace('exporter-llm', 'exporter-apm');
      mkdirSync(dirname(target), { recursive: true });
      renameSync(path, target);
    }
    await traffic.start();
    await expectRedacted(context, traffic, apm);
  });

  test('whose files record no policy wait for the first policy, and pass it', async ({ expect, onTestFinished }) => {
    const directory = createTempDirectory();
    cpSync(new URL('fixtures/spool-v1', import.meta.url), directory, { recursive: true });
    const downstream = await startDownstream('grpc');
    let policy: string | undefined = undefined;
    const server = createServer((_, response) => response.writeHead(policy ? 200 : 503).end(policy));
    await once(server.listen(0, '127.0.0.1'), 'listening');
    onTestFinished(() => (server.close().closeAllConnections(), downstream.stop()));
    const url = `http://127.0.0.1:${(server.address() as any).port}/policy.yaml`;
    const sidecar = await startSidecar(['--spool', directory, '--export', downstream.url, '--policy', url]);
    expect([await sidecar.getMetric('toolsieve_spool_batches'), downstream.requests]).toEqual([3, []]);
    policy = JSON.stringify({ redact: [{ name: 'names', pattern: 'first', action: 'mask' }] });
    sidecar.child.kill('SIGHUP');
    await waitUntil(() => downstream.accepted.length === 3);
    expect(getRecordNames(downstream.accepted.find(({ signal }) => signal === 'traces')!)).toEqual([
      '****',
      'second',
      'third',
    ]);
  });
});
