// Renders the manifests, and starts their toolsieve container as a kubelet would.
import { mkdtempSync, renameSync, symlinkSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { parseAllDocuments } from 'yaml';
import { startDownstream } from '../../support/downstream.js';
import { createTempDirectory, getMetricValue } from '../../support/sidecar.js';
import { POD_IP, startContainer } from './container.js';
import { IMAGE } from './dockerfile.js';
import { KUBECTL, ROOT, runProgram, registerStop } from './programs.js';

export const MANIFESTS = join(ROOT, 'config/kubernetes');
/** The address of the downstream in the manifests. */
export const COLLECTOR = 'otel-collector.observability:4317';

/** Runs kustomize on `directory`, which is resolved against `MANIFESTS`, and returns the Kubernetes objects. */
export async function renderManifests(directory: string): Promise<any[]> {
  const { stdout } = await runProgram(KUBECTL, ['kustomize', resolve(MANIFESTS, directory)]);
  return parseAllDocuments(stdout).map((document) => document.toJS());
}

export const findObject = (objects: any[], kind: string, name: string) =>
  objects.find((object) => object.kind === kind && object.metadata.name === name);

export const findToolsieveContainer = ({ initContainers = [] as any[], containers }) =>
  [...initContainers, ...containers].find(({ name }) => name === 'toolsieve');

export const toMiB = (quantity: string) => parseInt(quantity) * (quantity.includes('Gi') ? 1024 : 1);

/** Writes `files` in a kubelet's layout: each file is a symlink through `..data`, which is replaced atomically. */
function writeProjectedVolume(directory: string, files: Record<string, string>, linkedNames: Set<string>) {
  const version = mkdtempSync(join(directory, '..version'));
  for (const [name, text] of Object.entries(files)) writeFileSync(join(version, name), text);
  symlinkSync(version.slice(directory.length + 1), join(directory, '..next'));
  renameSync(join(directory, '..next'), join(directory, '..data'));
  for (const name of Object.keys(files).filter((name) => !linkedNames.has(name))) {
    symlinkSync(join('..data', name), join(directory, name));
    linkedNames.add(name);
  }
}

export async function startMockCollector(options = {}) {
  const collector = await startDownstream('grpc', options);
  registerStop(() => collector.stop());
  return collector;
}

/**
 * Starts the toolsieve container of the Deployment `name`, with the checkout mounted as the image's files. `emptyDir`
 * is the directory of the emptyDir volume; pass the same directory again to simulate a container restart.
 */
export async function startPod(
  objects: any[],
  name: string,
  peers: Record<string, number[]>,
  emptyDir = createTempDirectory(),
) {
  const { spec } = findObject(objects, 'Deployment', name).spec.template;
  const container = findToolsieveContainer(spec);
  const updates: Record<string, (files: Record<string, string>) => void> = {};

  const mounts = container.volumeMounts.map(({ name, mountPath, readOnly, subPath = '' }) => {
    const { configMap, secret } = spec.volumes.find((volume) => volume.name === name);
    if (secret) {
      const data = findObject(objects, 'Secret', secret.secretName)?.stringData;
      if (!data && !secret.optional) throw new Error(`The pod would wait for the Secret ${secret.secretName}`);
      return { from: createTempDirectory(data), to: mountPath };
    }
    if (!configMap) return { from: emptyDir, to: mountPath, writable: !readOnly };
    const [directory, linkedNames] = [createTempDirectory(), new Set<string>()];
    const data = findObject(objects, 'ConfigMap', configMap.name)?.data;
    if (!data && !configMap.optional) throw new Error(`The pod would wait for the ConfigMap ${configMap.name}`);
    (updates[configMap.name] = (files) => writeProjectedVolume(directory, files, linkedNames))(data ?? {});
    return { from: join(directory, subPath), to: mountPath };
  });
  const fields = { 'status.podIP': POD_IP };
  const env = container.env.map(({ name, value, valueFrom }) => [name, value ?? fields[valueFrom.fieldRef.fieldPath]]);
  // Node caps its heap at about half of a container's memory limit.
  env.push(['NODE_OPTIONS', `--max-old-space-size=${toMiB(container.resources.limits.memory) / 2}`]);
  const running = await startContainer({
    command: [...(container.command ?? IMAGE.entrypoint), ...container.args],
    env: { ...IMAGE.env, ...Object.fromEntries(env) },
    user: IMAGE.user,
    mounts: [{ from: ROOT, to: '/app' }, ...mounts],
    peers,
  });

  const adminPort = container.ports.find(({ name }) => name === 'toolsieve-admin').containerPort;
  const admin = await running.publish(adminPort);
  const scrapeMetrics = async () => (await fetch(`http://${admin}/metrics`)).text();
  // A sidecar's client runs in the same pod, so it connects over loopback.
  const otlpHost = spec.containers.includes(container) ? POD_IP : '127.0.0.1';
  return {
    ...running,
    container,
    admin,
    adminPort,
    grpc: await running.publish(4317, otlpHost),
    http: await running.publish(4318, otlpHost),
    scrapeMetrics,
    getMetric: async (name: string, labels = {}) => getMetricValue(await scrapeMetrics(), name, labels),
    /** Updates the mounted files, as `kubectl apply` of the changed ConfigMap would. */
    updateConfigMap: ({ metadata, data }) => updates[metadata.name](data),
    /** Returns true if the HTTP request of `probe` succeeds. */
    async runProbe(probe: 'startupProbe' | 'readinessProbe' | 'livenessProbe') {
      const { port, path } = container[probe].httpGet;
      return (await fetch(`http://${await running.publish(port)}${path}`)).ok;
    },
  };
}
