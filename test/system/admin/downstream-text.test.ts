// A downstream's error may quote the batch, so the admin listener must not show the error of a relaxed exporter.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterEach, expect, onTestFinished, test } from 'vitest';
import type { Protocol } from '../../../src/config/settings.js';
import { sendSpans } from '../../support/agent.js';
import { type MockResponse, startDownstream } from '../../support/downstream.js';
import { cleanUp, type Sidecar, startSidecar, waitUntil } from '../../support/sidecar.js';

afterEach(cleanUp);

const QUOTED = 'cannot index PROMPT';
const RULE = { name: 'content', preset: 'genai_content', action: 'drop' };
const STRICT = { redact: [RULE] };
const RELAXED = { redact: [{ ...RULE, except_exporters: ['llm'] }] };

async function startFailingDownstream(protocol: Protocol, response: MockResponse) {
  const downstream = await startDownstream(protocol, { respond: () => response });
  onTestFinished(downstream.stop);
  return { downstream, llm: { endpoint: downstream.url, protocol } };
}

const getPage = async (sidecar: Sidecar) => (await sidecar.fetchAdmin('/')).text();

async function expectTextOnlyInLog(sidecar: Sidecar) {
  await waitUntil(() => sidecar.output.stderr.includes(QUOTED));
  const page = await getPage(sidecar);
  expect(page + (await sidecar.scrapeMetrics())).not.toContain('PROMPT');
  expect(page).toContain('The log has the reason');
}

test.each<[Protocol, object]>([
  ...[400, 401, 403, 404, 413, 429, 500, 503].map((code): [Protocol, object] => ['http/protobuf', { code }]),
  ...[3, 7, 12, 14, 16].map((code): [Protocol, object] => ['grpc', { code }]),
  ['http/json', { rejected: 1 }],
  ['grpc', { rejected: 1 }],
])('the text of a relaxed exporter is hidden: %s %j', async (protocol, response) => {
  const { llm } = await startFailingDownstream(protocol, { ...response, message: QUOTED });
  // Without a spool, the client's refusal repeats the downstream's text.
  const sidecar = await startSidecar([], { config: { exporters: { llm } }, policy: RELAXED });
  await sendSpans(sidecar);
  await expectTextOnlyInLog(sidecar);
});

test('the text stays hidden after a policy update removes the exception', async () => {
  const { llm } = await startFailingDownstream('grpc', { fail: 'invalid', message: QUOTED });
  const sidecar = await startSidecar([], { config: { exporters: { llm } }, policy: RELAXED });
  await sendSpans(sidecar);
  writeFileSync(join(sidecar.cwd, 'policy.yaml'), JSON.stringify(STRICT));
  sidecar.child.kill('SIGHUP');
  await sidecar.waitForLog(/^Policy loaded$/);
  await expectTextOnlyInLog(sidecar);
});

test.each([
  ['hidden', RELAXED],
  ['shown', STRICT],
])(
  'after a restart, the text is %s according to the policy that a stored batch is sent under',
  async (mode, policy) => {
    const { llm } = await startFailingDownstream('grpc', { fail: 'unavailable', message: QUOTED });
    const config = { exporters: { llm }, spool: { directory: 'spool' } };
    const first = await startSidecar([], { config, policy: RELAXED });
    await sendSpans(first);
    await first.stop('SIGKILL');

    const second = await startSidecar([], { config, policy, cwd: first.cwd });
    await second.waitForLog(/downstream is unavailable/);
    expect(await getPage(second)).toContain(mode === 'shown' ? QUOTED : 'The log has the reason');
    expect((await getPage(second)).includes('PROMPT')).toBe(mode === 'shown');
  },
);

test('the text is hidden for a catalog record, which contains the stripped definitions', async () => {
  const { llm, downstream } = await startFailingDownstream('grpc', undefined);
  downstream.respond = ({ signal }) => (signal === 'logs' ? { fail: 'invalid', message: QUOTED } : undefined);
  const sidecar = await startSidecar([], { config: { exporters: { llm } }, policy: { catalog: {} } });
  await sendSpans(sidecar);
  await expectTextOnlyInLog(sidecar);
});

test('the text is hidden for a catalog record that a gateway forwards', async () => {
  const { llm, downstream } = await startFailingDownstream('grpc', undefined);
  downstream.respond = ({ signal }) => (signal === 'logs' ? { fail: 'invalid', message: QUOTED } : undefined);
  const gateway = await startSidecar([], { config: { exporters: { llm } }, policy: { catalog: {} } });
  await sendSpans(await startSidecar(['--export', `http://${gateway.grpc}`], { policy: { catalog: {} } }));
  await expectTextOnlyInLog(gateway);
});

test("the page shows a relaxed exporter's network error code, and another exporter's text", async () => {
  const { llm, downstream } = await startFailingDownstream('http/protobuf', undefined);
  const { llm: apm } = await startFailingDownstream('grpc', { fail: 'unavailable', message: 'disk is full' });
  const sidecar = await startSidecar(['--spool', 'spool'], { config: { exporters: { llm, apm } }, policy: RELAXED });
  await downstream.stop();
  await sendSpans(sidecar);
  expect(await getPage(sidecar)).toMatch(
    /Outage of traces for exporter llm[^]*ECONNREFUSED[^]*exporter apm[^]*disk is full/,
  );
});
