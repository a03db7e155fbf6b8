// Unit tests of the alert rules, run by promtool. Each series has one sample per minute, starting at time 0.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, expect, test } from 'vitest';
import { parse } from 'yaml';
import { cleanUp, createTempDirectory } from '../support/sidecar.js';
import { PROMTOOL, ROOT, runProgram } from './support/programs.js';

afterAll(cleanUp);

const RULES = join(ROOT, 'config/monitoring/alerts.yaml');

/** Returns the series of a queue that has a spool, given the values of its oldest age and its downstream's state. */
const createQueueSeries = ({ age, up }: { age: string; up: string }) => ({
  'toolsieve_spool_oldest_age_seconds{exporter="apm",signal="traces"}': age,
  'toolsieve_downstream_up{exporter="apm",signal="traces"}': up,
  'toolsieve_spool_capacity_bytes{exporter="apm",signal="traces"}': '100x50',
});

/** Each case is a title, the input series, and for selected minutes the exact alerts that fire, once each. */
const CASES: [string, Record<string, string>, Record<number, string[]>][] = [
  [
    'Violations fires on the first violation, even if the pod then terminates',
    { 'toolsieve_last_violation_timestamp_seconds{service_name="shop",rule="missing_name"}': '_x4 290 290 stale' },
    { 3: [], 5: ['Violations'], 15: ['Violations'], 21: [] },
  ],
  [
    'Violations fires once for two pods, and resolves when the violations stop',
    {
      'toolsieve_last_violation_timestamp_seconds{instance="a"}': '1x30',
      'toolsieve_last_violation_timestamp_seconds{instance="b"}': '1x30',
    },
    { 1: ['Violations'], 16: [] },
  ],
  [
    'NoPolicy fires while no policy has loaded since start-up',
    { toolsieve_ready: '0x5 1', toolsieve_policy_last_reload_successful: '0x5 1' },
    { 1: [], 2: ['NoPolicy'], 6: [] },
  ],
  [
    'PolicyFailed fires while a policy reload fails',
    { toolsieve_ready: '1x9', toolsieve_policy_last_reload_successful: '1 0x5 1' },
    { 2: [], 3: ['PolicyFailed'], 7: [] },
  ],
  [
    'PolicyStale fires when the policy source stops responding',
    { toolsieve_policy_last_fetch_timestamp_seconds: '0+60x20 1200x30' },
    { 34: [], 36: ['PolicyStale'] },
  ],
  [
    'MixedPolicies fires for two policies in one namespace',
    {
      'toolsieve_policy_info{namespace="x",instance="a",hash="1"}': '1x30',
      'toolsieve_policy_info{namespace="x",instance="b",hash="2"}': '1x20 stale',
    },
    { 5: [], 15: ['MixedPolicies'], 22: [] },
  ],
  [
    'no alert fires for different policies in different namespaces',
    {
      'toolsieve_policy_info{namespace="x",instance="a",hash="1"}': '1x30',
      'toolsieve_policy_info{namespace="x",instance="b",hash="1"}': '1x30',
      'toolsieve_policy_info{namespace="y",instance="c",hash="2"}': '1x30',
    },
    { 20: [] },
  ],
  [
    'DownstreamDown fires for a sustained outage, but not for a brief one',
    { toolsieve_downstream_up: '0 0 1 0x9 1' },
    { 5: [], 8: ['DownstreamDown'], 13: [] },
  ],
  [
    'DeliveryDelayed fires while a batch stays pending without an outage',
    createQueueSeries({ age: '0+60x20 0x9', up: '1x30' }),
    { 15: [], 16: ['DeliveryDelayed'], 21: [] },
  ],
  [
    'DeliveryDelayed fires for an intermittent outage, which DownstreamDown misses',
    createQueueSeries({ age: '0+60x30', up: '0 0 0 1 '.repeat(8).trim() }),
    { 15: [], 16: ['DeliveryDelayed'], 30: ['DeliveryDelayed'] },
  ],
  [
    'DeliveryDelayed fires neither during a continuous outage, nor while the spool then drains promptly',
    createQueueSeries({ age: '0+60x35 0x14', up: '0x29 1x20' }),
    { 29: ['DownstreamDown'], 35: [], 45: [] },
  ],
  [
    'DeliveryDelayed fires if the spool does not drain after an outage',
    createQueueSeries({ age: '0+60x50', up: '0x29 1x20' }),
    { 39: [], 40: ['DeliveryDelayed'] },
  ],
  [
    'DeliveryDelayed does not fire for orphaned batches',
    { toolsieve_spool_oldest_age_seconds: '0+60x30', toolsieve_spool_batches: '3x30' },
    { 30: ['StrandedBatches'] },
  ],
  [
    'SpoolFilling fires for a growing spool, but not for a disabled one',
    {
      'toolsieve_spool_bytes{instance="a"}': '0+10x9',
      'toolsieve_spool_capacity_bytes{instance="a"}': '100x9',
      'toolsieve_spool_bytes{instance="b"}': '0x9',
      'toolsieve_spool_capacity_bytes{instance="b"}': '0x9',
    },
    { 5: [], 7: ['SpoolFilling'] },
  ],
  [
    'RefusingRequests fires for a sustained overload, but not for a brief one',
    { 'toolsieve_refused_requests_total{reason="overloaded"}': '0 9x19 9+5x20' },
    { 4: [], 12: [], 35: ['RefusingRequests'] },
  ],
  ...[
    'rejected_total',
    'lost_total',
    'spool_set_aside_total',
    'spool_deleted_total',
    'refused_requests_total{reason="too_large"}',
  ].map((name): (typeof CASES)[number] => [
    `DataDropped fires when ${name} increases`,
    { [`toolsieve_${name}`]: '0 0 1x30' },
    { 1: [], 2: ['DataDropped'], 20: [] },
  ]),
  [
    'ToolChanged fires when a tool changes',
    { toolsieve_tool_changes_total: '0x19 1x40' },
    { 19: [], 20: ['ToolChanged'], 40: [] },
  ],
  [
    'ToolChanged fires for a change before the first scrape, but not again after a gap in the scrapes',
    { toolsieve_tool_changes_total: '1x24 stale _x9 1x30' },
    { 1: ['ToolChanged'], 20: [], 45: [] },
  ],
  [
    'StrandedBatches fires for a removed exporter, but not for one that is only down',
    {
      'toolsieve_spool_batches{exporter="gone"}': '3x6 0',
      'toolsieve_spool_batches{exporter="apm"}': '3x9',
      'toolsieve_spool_capacity_bytes{exporter="apm"}': '100x9',
    },
    { 4: [], 5: ['StrandedBatches'], 8: [] },
  ],
  [
    'Down fires for an unreachable toolsieve target only',
    { 'up{job="toolsieve"}': '1 0x9', 'up{job="other"}': '0x10' },
    { 5: [], 6: ['Down'] },
  ],
  [
    'StaleSecrets fires after a failed secret rotation',
    { toolsieve_stale_secrets: '0 1x15' },
    { 5: [], 11: ['StaleSecrets'] },
  ],
];

test.each(CASES)('%s', async (_, series, firing) => {
  const unitTest = {
    interval: '1m',
    input_series: Object.entries(series).map(([series, values]) => ({ series, values })),
    promql_expr_test: Object.entries(firing).map(([minute, alerts]) => ({
      expr: 'count by (alertname) (ALERTS{alertstate="firing"})',
      eval_time: `${minute}m`,
      exp_samples: alerts.map((name) => ({ labels: `{alertname="Toolsieve${name}"}`, value: 1 })),
    })),
  };
  const cwd = createTempDirectory({ 'test.json': JSON.stringify({ rule_files: [RULES], tests: [unitTest] }) });
  expect((await runProgram(PROMTOOL, ['test', 'rules', 'test.json'], { cwd })).stdout).toContain('SUCCESS');
});

test('every alert rule is valid, and fires in at least one case', async () => {
  await runProgram(PROMTOOL, ['check', 'rules', '--lint-fatal', RULES]);
  const names = parse(readFileSync(RULES, 'utf8')).groups.flatMap(({ rules }) => rules.map(({ alert }) => alert));
  const fired = CASES.flatMap(([, , firing]) => Object.values(firing).flat());
  expect(new Set(fired.map((name) => `Toolsieve${name}`))).toEqual(new Set(names));
});
