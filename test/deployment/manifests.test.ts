import { cpSync, readFileSync } from 'node:fs';
import { join, relative } from 'node:path';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { parse } from 'yaml';
import { VERSION } from '../../src/config/files/files.js';
import { cleanUp, createTempDirectory } from '../support/sidecar.js';
import { createPodManifest, startCluster } from './support/cluster.js';
import { findObject, MANIFESTS, renderManifests, findToolsieveContainer } from './support/pod.js';
import { ROOT, stopAll } from './support/programs.js';

const DRY_RUN = 'apply --namespace restricted --dry-run=server --validate=strict --warnings-as-errors';
let runKubectl: Awaited<ReturnType<typeof startCluster>>['runKubectl'];

beforeAll(async () => {
  ({ runKubectl } = await startCluster());
  await runKubectl('create namespace restricted');
  const levels = ['enforce', 'warn'].map((mode) => `pod-security.kubernetes.io/${mode}=restricted`);
  await runKubectl(`label namespace restricted ${levels.join(' ')}`);
});
afterAll(() => stopAll().then(cleanUp));

test.each(['policy', 'gateway', 'example', 'example-gateway'])(
  '%s and its pods pass a server-side dry run under restricted Pod Security',
  async (directory) => {
    const objects = await renderManifests(directory);
    const { stdout } = await runKubectl(`${DRY_RUN} --kustomize ${join(MANIFESTS, directory)}`);
    expect(stdout.match(/created \(server dry run\)/g)).toHaveLength(objects.length);
    // Pod Security only warns about a Deployment; it is enforced on pods.
    for (const workload of objects.filter(({ kind }) => kind === 'Deployment')) {
      await runKubectl(`${DRY_RUN} --filename -`, createPodManifest(workload));
    }
  },
);

test("the manual's kustomization passes the dry run, and sets the image and the downstream", async () => {
  const [example] = /# kustomization.yaml\n[^`]*/.exec(readFileSync(join(ROOT, 'docs/deployment.md'), 'utf8'))!;
  const directory = createTempDirectory({ 'kustomization.yaml': example });
  cpSync(MANIFESTS, directory, { recursive: true });
  await runKubectl(`${DRY_RUN} --kustomize ${directory}`);
  expect(
    findToolsieveContainer(findObject(await renderManifests(directory), 'Deployment', 'agent').spec.template.spec),
  ).toMatchObject({
    image: `registry.example.com/toolsieve:${VERSION}`,
    env: [{ value: 'https://collector.example.com:4317' }],
  });
});

test('the dry run rejects an unsafe pod and an unknown field', async () => {
  const pod = createPodManifest(findObject(await renderManifests('example'), 'Deployment', 'agent'));
  const sidecar = findToolsieveContainer(pod.spec);
  sidecar.securityContext.allowPrivilegeEscalation = true;
  await expect(runKubectl(`${DRY_RUN} --filename -`, pod)).rejects.toThrow('violates PodSecurity');
  sidecar.restartPolcy = 'Always';
  await expect(runKubectl(`${DRY_RUN} --filename -`, pod)).rejects.toThrow('unknown field');
});

test.each(['Deployment', 'StatefulSet', 'DaemonSet', 'Job'])(
  'the component puts the sidecar first in a labelled %s, and changes nothing else',
  async (kind) => {
    const unlabelled = findObject(await renderManifests('gateway'), 'Deployment', 'toolsieve-gateway');
    const app = { name: 'app', image: 'app:1' };
    const spec = {
      initContainers: [{ ...app, name: 'migrate' }],
      containers: [app],
      terminationGracePeriodSeconds: 90,
    };
    const labels = { app: 'mine' };
    const workload = {
      kind,
      apiVersion: kind === 'Job' ? 'batch/v1' : 'apps/v1',
      metadata: { name: 'mine', labels: { toolsieve: 'sidecar' } },
      spec:
        kind === 'Job'
          ? { template: { spec: { ...spec, restartPolicy: 'Never' } } }
          : { selector: { matchLabels: labels }, template: { metadata: { labels }, spec } },
    };
    const component = relative(createTempDirectory(), join(MANIFESTS, 'sidecar'));
    const directory = createTempDirectory({
      'kustomization.yaml': JSON.stringify({ resources: ['mine.json', 'other.json'], components: [component] }),
      'mine.json': JSON.stringify(workload),
      'other.json': JSON.stringify(unlabelled),
    });
    const objects = await renderManifests(directory);
    const { initContainers, ...rest } = findObject(objects, kind, 'mine').spec.template.spec;
    expect(initContainers).toMatchObject([{ name: 'toolsieve', restartPolicy: 'Always' }, { name: 'migrate' }]);
    expect(rest).toMatchObject({ containers: [app], terminationGracePeriodSeconds: 90 });
    expect(findObject(objects, 'Deployment', 'toolsieve-gateway')).toEqual(unlabelled);
    await runKubectl(`apply --dry-run=server --validate=strict --kustomize ${directory}`);
  },
);

test('the sidecar has no probe or limit that can make a running pod unready or evict it', async () => {
  const { spec } = findObject(await renderManifests('example'), 'Deployment', 'agent').spec.template;
  const sidecar = findToolsieveContainer(spec);
  expect(Object.keys(sidecar).filter((key) => key.endsWith('Probe'))).toEqual(['startupProbe']);
  expect(Object.keys(sidecar.resources.limits)).toEqual(['memory']);
  expect(spec.volumes.flatMap(({ emptyDir }) => emptyDir ?? [])).toEqual([{}]);
});

test.each([
  ['agent', 30],
  ['toolsieve-gateway', 0],
])('%s has the current version, a read-only root, and a sufficient grace period', async (name, applicationSeconds) => {
  const objects = await renderManifests('example-gateway');
  const { spec } = findObject(objects, 'Deployment', name).spec.template;
  const { image, securityContext, lifecycle } = findToolsieveContainer(spec);
  expect(image).toBe(`toolsieve:${VERSION}`);
  expect(securityContext.readOnlyRootFilesystem).toBe(true);
  const { configMap } = spec.volumes.find(({ name }) => name === 'toolsieve-config');
  const config = parse(findObject(objects, 'ConfigMap', configMap.name).data['toolsieve.yaml']);
  const requiredSeconds =
    applicationSeconds + (lifecycle?.preStop.sleep.seconds ?? 0) + parseInt(config.shutdown_timeout);
  expect(spec.terminationGracePeriodSeconds).toBeGreaterThan(requiredSeconds);
});

test("the gateway's Service, budget and autoscaler select only the gateway pods", async () => {
  const objects = await renderManifests('example-gateway');
  const [deployment, service, budget, autoscaler] = [
    'Deployment',
    'Service',
    'PodDisruptionBudget',
    'HorizontalPodAutoscaler',
  ].map((kind) => findObject(objects, kind, 'toolsieve-gateway').spec);
  for (const selector of [service.selector, budget.selector.matchLabels]) {
    expect(deployment.template.metadata.labels).toMatchObject(selector);
    expect(findObject(objects, 'Deployment', 'agent').spec.template.metadata.labels).not.toMatchObject(selector);
  }
  expect(service.clusterIP).toBe('None');
  expect(autoscaler).toMatchObject({ minReplicas: 2, scaleTargetRef: { name: 'toolsieve-gateway' } });
  expect(deployment.replicas).toBeUndefined();
});
