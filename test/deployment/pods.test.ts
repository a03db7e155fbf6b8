// Runs each manifest's container with the manifest's arguments, environment variables, config and mounts.
import { createHmac } from 'node:crypto';
import { cpSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { afterEach, describe, expect, test } from 'vitest';
import { sendSpans, createToolSpan } from '../support/agent.js';
import { MARKER, decodeRecords, createRequest, toAttributes } from '../support/otlp.js';
import { createClient } from '../support/client.js';
import { cleanUp, createTempDirectory, waitUntil } from '../support/sidecar.js';
import { runSmokeTest } from './support/smoke-test.js';
import { COLLECTOR, findObject, MANIFESTS, renderManifests, startMockCollector, startPod } from './support/pod.js';
import { stopAll, registerStop } from './support/programs.js';

afterEach(() => stopAll().then(cleanUp));

/** Copies the manifests, replaces the policy file's text with `policy`, and returns the copy's directory. */
function copyManifests(policy: string) {
  const copy = createTempDirectory();
  cpSync(MANIFESTS, copy, { recursive: true });
  writeFileSync(join(copy, 'policy/policy.yaml'), policy);
  return copy;
}

const findPolicy = (objects: any[]) => findObject(objects, 'ConfigMap', 'toolsieve-policy');

describe.each([
  { name: 'agent', directory: 'example', probe: 'startupProbe' },
  { name: 'toolsieve-gateway', directory: 'example-gateway', probe: 'livenessProbe' },
] as const)('$name', ({ name, directory, probe }) => {
  test('passes the smoke test, reloads the policy without a rollout, and exits with code 0', async () => {
    const [objects, collector] = [await renderManifests(directory), await startMockCollector()];
    const pod = await startPod(objects, name, { [COLLECTOR]: [collector.port] });
    expect(await pod.runProbe(probe)).toBe(true);
    await runSmokeTest(pod, collector);

    const edited = await renderManifests(join(copyManifests('tools: { description: keep }'), directory));
    expect(findObject(edited, 'Deployment', name)).toEqual(findObject(objects, 'Deployment', name));
    pod.updateConfigMap(findPolicy(edited));
    await waitUntil(() => pod.getMetric('toolsieve_policy_reloads_total', { outcome: 'ok' }));
    await sendSpans(pod);
    expect(String(collector.accepted.at(-1)!.body)).toContain('CANARY_DESC');
    expect(await pod.stop()).toBe(0);
    expect(pod.output()).not.toMatch(/"level":"error"/);
  });

  test.each(['invalid', 'missing'])(
    `passes its ${probe} and forwards nothing while the policy is %s`,
    async (state) => {
      const collector = await startMockCollector();
      const invalidObjects = await renderManifests(join(copyManifests('tools: { descripton: keep }'), directory));
      const objects = invalidObjects.filter((object) => state === 'invalid' || object !== findPolicy(invalidObjects));
      const pod = await startPod(objects, name, { [COLLECTOR]: [collector.port] });
      const expectReady = async (ready: boolean) =>
        pod.container.readinessProbe && expect(await pod.runProbe('readinessProbe')).toBe(ready);
      expect(await pod.runProbe(probe)).toBe(true);
      await expectReady(false);
      expect(await sendSpans(pod)).toMatchObject({ ok: false, retryable: true });
      expect(collector.requests).toEqual([]);

      pod.updateConfigMap(findPolicy(await renderManifests('policy')));
      await waitUntil(() => pod.getMetric('toolsieve_ready'));
      await expectReady(true);
      await runSmokeTest(pod, collector);
    },
  );
});

test('the sidecar accepts no OTLP from other pods, and its spool survives a container crash', async () => {
  const [objects, collector, emptyDir] = [
    await renderManifests('example'),
    await startMockCollector(),
    createTempDirectory(),
  ];
  await collector.stop();
  const startAgentPod = () => startPod(objects, 'agent', { [COLLECTOR]: [collector.port] }, emptyDir);
  const pod = await startAgentPod();
  expect(await pod.runProbe('startupProbe')).toBe(true);
  expect(await sendSpans({ grpc: await pod.publish(4317) })).toMatchObject({ ok: false });
  await expect(fetch(`http://${await pod.publish(4318)}`)).rejects.toThrow();
  expect(await sendSpans(pod)).toMatchObject({ ok: true });

  await pod.stop('SIGKILL');
  await collector.start();
  await startAgentPod();
  await waitUntil(() => collector.accepted.length === 1);
});

test('the gateway acknowledges nothing that the downstream has not accepted', async () => {
  const collector = await startMockCollector({ respond: () => ({ fail: 'unavailable' }) });
  const pod = await startPod(await renderManifests('example-gateway'), 'toolsieve-gateway', {
    [COLLECTOR]: [collector.port],
  });
  expect(await sendSpans(pod)).toMatchObject({ ok: false, retryable: true });
  expect(await pod.runProbe('readinessProbe')).toBe(true);
});

test('gateway replicas hash a label with the key in their Secret', async () => {
  const secret = { kind: 'Secret', metadata: { name: 'toolsieve-hash-key' }, stringData: { key: 'shared key' } };
  const manifests = copyManifests('redact: [{ name: users, keys: [user], action: drop }]');
  const objects = [...(await renderManifests(join(manifests, 'example-gateway'))), secret];
  const collector = await startMockCollector();
  const pod = await startPod(objects, 'toolsieve-gateway', { [COLLECTOR]: [collector.port] });
  const client = createClient('grpc', pod.grpc);
  registerStop(() => client.close());
  const metric = { name: 'm', gauge: { dataPoints: [{ attributes: toAttributes({ user: 'ann' }) }] } };
  await client.send('metrics', createRequest('metrics', [metric]));
  expect(String(collector.accepted[0].body)).toContain(createHmac('sha256', 'shared key').update('ann').digest('hex'));
});

test("two gateway replicas share a sidecar's load, and killing one loses no acknowledged span", async () => {
  const objects = await renderManifests('example-gateway');
  // Each replica has its own downstream, so that the test can kill one replica while it has requests in flight.
  const downstreams = [await startMockCollector(), await startMockCollector()];
  const replicas = await Promise.all(
    downstreams.map(({ port }) => startPod(objects, 'toolsieve-gateway', { [COLLECTOR]: [port] })),
  );
  const ports = replicas.map(({ grpc }) => Number(grpc.split(':')[1]));
  const sidecar = await startPod(objects, 'agent', { 'toolsieve-gateway:4317': ports });

  const client = createClient('grpc', sidecar.grpc);
  const acknowledged: string[] = [];
  const refusals: string[] = [];
  let [next, isLoadRunning] = [0, true];
  registerStop(() => ((isLoadRunning = false), client.close()));
  const load = Array.from({ length: 4 }, async () => {
    for (; isLoadRunning; await sleep(10)) {
      const names = Array.from({ length: 10 }, () => String(next++));
      const spans = names.map((name) => createToolSpan(undefined, {}, { name }));
      const { ok, message } = await client.send('traces', createRequest('traces', spans));
      if (ok) acknowledged.push(...names);
      else refusals.push(message);
    }
  });

  await waitUntil(() => downstreams.every(({ accepted }) => accepted.length > 0), 'both replicas to receive traffic');
  const before = downstreams.map(({ accepted }) => accepted.length);
  const countRequests = () => downstreams.map(({ accepted }, i) => accepted.length - before[i]);
  await waitUntil(() => countRequests()[0] + countRequests()[1] >= 200);
  expect(Math.min(...countRequests())).toBeGreaterThan(80);

  await new Promise<void>((resolve) => (downstreams[0].respond = () => (resolve(), 'hang')));
  await replicas[0].stop('SIGKILL');
  const countAtKill = acknowledged.length;
  await waitUntil(() => acknowledged.length > countAtKill + 1000);
  isLoadRunning = false;
  await Promise.all(load);
  await waitUntil(async () => (await sidecar.getMetric('toolsieve_spool_batches')) === 0);

  const bodies = downstreams.flatMap(({ accepted }) => accepted.map(({ body }) => body));
  const arrived = new Set(bodies.flatMap((body) => decodeRecords('traces', body).map(({ name }) => name)));
  expect(acknowledged.filter((name) => !arrived.has(name))).toEqual([]);
  expect(refusals).toEqual([]);
  expect(String(Buffer.concat(bodies))).not.toMatch(MARKER);
});
