import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';
import { expect, test, vi } from 'vitest';
import { SourceStats } from '../../../src/processor/stats.js';
import { StatsAggregator, OVERFLOW } from '../../../src/telemetry/stats-aggregator.js';
import { Histogram } from '../../../src/telemetry/histogram.js';
import { throttleLog } from '../../../src/telemetry/log.js';

const silentLog = { info() {}, warn() {}, error() {}, throttled() {} };

function createInvalidStats(service: string, tool = 'a', library = 'lib') {
  const stats = new SourceStats(service, library);
  stats.definitions.invalid = 1;
  stats.definitionSizes.push(100);
  stats.violations.set('missing_type', 1);
  stats.examples.push({
    rule: 'missing_type',
    attribute: 'key',
    tool,
    toolCount: 1,
    otherTools: [],
    hidesName: false,
    pointer: '/0',
    traceId: '',
  });
  return stats;
}

function measureHeap() {
  setFlagsFromString('--expose-gc');
  runInNewContext('gc')();
  return process.memoryUsage().heapUsed;
}

test('counts a million services and tools in bounded memory', () => {
  const aggregator = new StatsAggregator({ maxSeries: 500, maxLabelLength: 128 }, silentLog);
  const initialBytes = measureHeap();
  // The first services are stored, and their truncated names must not retain the 1 MiB originals.
  for (let n = 0; n < 100; n++) aggregator.add(createInvalidStats(`${n}`.padEnd(1 << 20, 'x')));
  for (let n = 100; n < 1e6; n++) aggregator.add(createInvalidStats(`service ${n}`, `tool ${n}`));
  expect(measureHeap() - initialBytes).toBeLessThan(10 << 20);

  const sources = [...aggregator.sources.values()];
  expect(sources).toHaveLength(501);
  expect(sources[500]).toMatchObject({ service: OVERFLOW, definitions: { invalid: 1e6 - 500 } });
  expect([...sources[500].recent.values()].at(-1)).toMatchObject({ service: 'service 999999', tool: 'tool 999999' });
  aggregator.add(createInvalidStats('service 100'));
  expect(sources[100].definitions.invalid).toBe(2);
});

test('attributes stats to a tracked service even after libraries have reached maxSeries', () => {
  const aggregator = new StatsAggregator({ maxSeries: 3, maxLabelLength: 128 }, silentLog);
  for (const library of 'abcd') aggregator.add(new SourceStats('web', library));
  for (const library of 'abcde') aggregator.add(createInvalidStats('first', 'tool', library));
  aggregator.add(createInvalidStats('last'));
  expect(
    [...aggregator.sources.values()].map(
      (source) => `${source.service} ${source.library} ${source.definitions.invalid}`,
    ),
  ).toEqual(['first a 1', 'first b 1', 'first c 1', 'first (overflow) 2', 'last (overflow) 1']);
});

test('truncates labels, and replaces control characters and split surrogate pairs', () => {
  const aggregator = new StatsAggregator({ maxSeries: 9, maxLabelLength: 16 }, silentLog);
  for (const service of ['😀'.repeat(20), 'a\nb\0', '天気😀']) aggregator.add(createInvalidStats(service));
  expect([...aggregator.sources.values()].map(({ service }) => service)).toEqual([
    `${'😀'.repeat(7)}\uFFFD…`,
    'a\uFFFDb\uFFFD',
    '天気😀',
  ]);
});

test('throttleLog writes each key once a minute, and at most 30 keys', () => {
  let now = 0;
  const write = vi.fn();
  const log = throttleLog(write, { now: () => now });
  for (let n = 0; n < 10; n++) log('same', 'message');
  expect(write).toHaveBeenCalledTimes(1);
  for (let n = 0; n < 1000; n++) log(`key ${n}`, 'message');
  expect(write).toHaveBeenCalledTimes(30);
  now = 60_000;
  log('same', 'again');
  expect(write).toHaveBeenLastCalledWith('again', { suppressed_lines: 971 });
});

test('a histogram’s boundaries are inclusive', () => {
  const histogram = new Histogram([1, 10]);
  for (const value of [0, 1, 2, 10, 11]) histogram.record(value);
  expect(histogram).toMatchObject({ counts: [2, 2, 1], count: 5, sum: 24 });
});
