import { afterAll, expect, it } from 'vitest';
import { startDownstream } from '../../support/downstream.js';
import { DEFINITIONS, createRequest, createSpan, createTool } from '../../support/otlp.js';
import { sendOnce } from '../../support/client.js';
import { cleanUp, getMetricValue, runCli, startSidecar, waitUntil } from '../../support/sidecar.js';

afterAll(cleanUp);

const state = `${'['.repeat(250)}{"description":"CANARY_DESC"}${']'.repeat(250)}`;
const body = createRequest('traces', [createSpan({ state, [DEFINITIONS]: JSON.stringify([createTool('get_x')]) })]);

it('serve counts, logs and shows a value that was masked at a limit', async () => {
  const downstream = await startDownstream();
  const sidecar = await startSidecar(['--export', downstream.url]);
  expect((await sendOnce('grpc', sidecar.grpc, 'traces', body)).ok).toBe(true);
  const labels = { service_name: 'shop', reason: 'depth_limit' };
  expect(getMetricValue(await sidecar.scrapeMetrics(), 'toolsieve_unprocessed_values_total', labels)).toBe(1);
  expect(await (await sidecar.fetchAdmin('/')).text()).toContain('Could not be processed: 1 value (depth_limit)');
  const line = await waitUntil(() =>
    sidecar.output.stderr.split('\n').find((text) => text.includes('not be processed')),
  );
  expect(JSON.parse(line!)).toMatchObject({
    level: 'warn',
    service: 'shop',
    attribute: 'state',
    reason: 'depth_limit',
  });
});

it.each(['apply', 'check'])('%s reports a value that was masked at a limit', async (command) => {
  const { stderr, code } = await runCli([command, 'traces.pb'], { files: { 'traces.pb': body } });
  expect(stderr).toContain('not processed (depth_limit): 1 value, the first under state.');
  expect(code).toBe(0);
});
