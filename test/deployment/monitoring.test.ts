// A real Prometheus, with the shipped config, discovers a sidecar and a gateway through a real kube-apiserver.
import { randomInt } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { parse } from 'yaml';
import { createInvalidTool, sendSpans, createToolSpan } from '../support/agent.js';
import { cleanUp, createTempDirectory, waitUntil } from '../support/sidecar.js';
import { createPodManifest, startCluster } from './support/cluster.js';
import { POD_IP } from './support/container.js';
import { COLLECTOR, findObject, renderManifests, startMockCollector, startPod } from './support/pod.js';
import { findFreePort, PROMETHEUS, PROMTOOL, ROOT, runProgram, startProgram, stopAll } from './support/programs.js';

const MONITORING = join(ROOT, 'config/monitoring');
const readMonitoringFile = (name: string) => readFileSync(join(MONITORING, name), 'utf8');
const NAMES = ['agent', 'toolsieve-gateway'];

const pods: Record<string, Awaited<ReturnType<typeof startPod>>> = {};
let address: string;
let objects: any[];

async function callApi(path: string, parameters = {}) {
  const { data, error }: any = await (
    await fetch(`http://${address}/api/v1/${path}?${new URLSearchParams(parameters)}`)
  ).json();
  if (error) throw new Error(error);
  return data;
}

const runQuery = async (query: string): Promise<any[]> => (await callApi('query', { query })).result;

beforeAll(async () => {
  const { runKubectl, kubeconfig } = await startCluster();
  const collector = await startMockCollector();
  objects = await renderManifests('example-gateway');
  findObject(objects, 'ConfigMap', 'toolsieve-policy').data['policy.yaml'] +=
    'catalog: {}\nredact: [{ name: users, keys: [user.email], action: mask }]';
  const peers = { [COLLECTOR]: [collector.port], 'toolsieve-gateway:4317': [collector.port] };
  for (const name of NAMES) {
    const pod = (pods[name] = await startPod(objects, name, peers));
    // Prometheus connects to the pod's IP address and declared port, so the admin port is published there.
    const podIP = `127.${randomInt(2, 255)}.${randomInt(255)}.${randomInt(2, 255)}`;
    await pod.publish(pod.adminPort, POD_IP, { host: podIP, port: pod.adminPort });
    await runKubectl('create --filename -', createPodManifest(findObject(objects, 'Deployment', name)));
    const status = { phase: 'Running', podIP, podIPs: [{ ip: podIP }] };
    await runKubectl(`patch pod ${name} --subresource=status --patch ${JSON.stringify({ status })}`);
  }

  const config = parse(readMonitoringFile('prometheus.yaml'));
  config.global = { evaluation_interval: '1s' };
  config.scrape_configs[0].scrape_interval = '2s';
  config.scrape_configs[0].kubernetes_sd_configs[0].kubeconfig_file = kubeconfig;
  const cwd = createTempDirectory({
    'prometheus.json': JSON.stringify(config),
    'alerts.yaml': readMonitoringFile('alerts.yaml'),
  });
  address = `127.0.0.1:${await findFreePort()}`;
  const flags = ['--config.file=prometheus.json', '--storage.tsdb.path=data', `--web.listen-address=${address}`];
  await startProgram(PROMETHEUS, flags, { cwd, env: {} }).waitFor(async () => (await runQuery('up == 1')).length === 2);
}, 300_000);
afterAll(() => stopAll().then(cleanUp));

test('Prometheus scrapes the admin port of each pod, and no other port', async () => {
  const { activeTargets } = await callApi('targets');
  expect(activeTargets.map(({ labels }) => labels).sort((a, b) => a.instance.localeCompare(b.instance))).toEqual(
    NAMES.map((instance) => ({ job: 'toolsieve', namespace: 'default', instance })),
  );
});

test('the first violation fires only one alert, which names the service', async () => {
  expect((await callApi('alerts')).alerts).toEqual([]);
  await sendSpans(pods.agent, [createToolSpan([createInvalidTool('refund')])]);
  expect(await waitUntil(async () => (await callApi('alerts')).alerts[0])).toMatchObject({
    state: 'firing',
    labels: { alertname: 'ToolsieveViolations', namespace: 'default' },
    annotations: { summary: 'shop sends tool definitions that violate invalid_parameters, through agent-lib' },
  });
});

const sendTraffic = () =>
  sendSpans(pods.agent, [createToolSpan([createInvalidTool('refund')], { 'user.email': 'a@example.com' })]);

test('the metrics pass promtool and include every metric that an alert uses', async () => {
  await sendTraffic();
  const metrics = await pods.agent.scrapeMetrics();
  expect(await runProgram(PROMTOOL, ['check', 'metrics'], { input: metrics })).toEqual({ stdout: '', stderr: '' });
  for (const name of readMonitoringFile('alerts.yaml').match(/toolsieve_\w+/g)!)
    expect(metrics).toContain(`# TYPE ${name} `);
});

const dashboard = JSON.parse(readMonitoringFile('dashboard.json'));
const expandVariables = (text: string) =>
  text.replaceAll('$__rate_interval', '1m').replaceAll('$namespace', 'default').replaceAll('$service', 'shop');

test.each<[string, string]>(dashboard.panels.flatMap(({ title, targets }) => targets.map(({ expr }) => [title, expr])))(
  'the panel "%s" has data',
  async (_, expr) => {
    // With the fallback, the query would return data even if the main expression returned none.
    const expression = expandVariables(expr).replace(' or vector(0)', '');
    await waitUntil(
      async () => (await sendTraffic(), (await runQuery(expression)).some(({ value }) => isFinite(value[1]))),
      expression,
    );
  },
);

test("the dashboard's variables have values", async () => {
  const values = dashboard.templating.list
    .filter(({ type }) => type === 'query')
    .map(({ query }) => /^label_values\((.*), (\w+)\)$/.exec(expandVariables(query))!)
    .map(([, series, label]) => callApi(`label/${label}/values`, { 'match[]': series }));
  expect(await Promise.all(values)).toEqual([['default'], ['shop']]);
});

test.each(NAMES)('the PodMonitor names a label and a port that %s has', (name) => {
  const { selector, podMetricsEndpoints } = parse(readMonitoringFile('pod-monitor.yaml')).spec;
  expect(findObject(objects, 'Deployment', name).spec.template.metadata.labels).toHaveProperty(
    selector.matchExpressions[0].key,
  );
  expect(pods[name].container.ports.map(({ name }) => name)).toContain(podMetricsEndpoints[0].port);
});
