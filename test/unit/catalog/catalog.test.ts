// Tests the scheduling of catalog records with a fake clock.
import { expect, test } from 'vitest';
import { Catalog } from '../../../src/catalog/catalog.js';
import { ToolHistory } from '../../../src/catalog/tool-history.js';
import { ACCEPTED, type Outcome } from '../../../src/otlp/outcome.js';
import { createFailure } from '../../../src/otlp/status.js';
import { createToolSpan } from '../../support/agent.js';
import { fromAttributes, decodeRecords, createRequest, createSpan, createTool } from '../../support/otlp.js';
import { createProcessor } from '../../support/processing.js';

const HOUR = 3_600_000;

function setUp() {
  const catalogProcessor = createProcessor({ catalog: {} });
  const discardLog = () => {};
  const harness = {
    now: 0,
    outcome: ACCEPTED as Outcome,
    counts: { sent: 0, failed: 0, limited: 0, toolChanges: 0 },
    attempts: [] as any[],
    sendSets: (sets: object[][], origin?) =>
      harness.sendSpans(
        sets.map((tools) => createToolSpan(tools)),
        origin,
      ),
    /** Processes `spans`, and returns the changed tool names of each catalog record that results. */
    async sendSpans(spans: object[], { headers = {}, ...origin } = {} as any) {
      const before = harness.attempts.length;
      const body = createRequest('traces', spans, origin);
      const { toolSets } = await catalogProcessor.process('traces', body);
      await Promise.all(
        await catalog.add(toolSets.values(), { signal: 'traces', body, headers }, catalogProcessor, 'default'),
      );
      return harness.attempts.slice(before).map((record) => record['toolsieve.tools.changed'] ?? []);
    },
  };
  const catalog = new Catalog({
    clock: { now: () => harness.now, date: () => harness.now },
    log: { info: discardLog, warn: discardLog, error: discardLog, throttled: discardLog },
    getCounts: () => harness.counts,
    deliver: async (_, { body }) => (
      harness.attempts.push(fromAttributes(decodeRecords('logs', body)[0].attributes)),
      harness.outcome
    ),
  });
  return harness;
}

const set = [createTool('x'), createTool('y')];
const createSets = (count: number, from = 0) => Array.from({ length: count }, (_, n) => [createTool(`t${from + n}`)]);

test('each set of a service is sent once, and again after a day', async () => {
  const harness = setUp();
  await Promise.all([harness.sendSets([set, set]), harness.sendSets([set])]);
  expect(harness.attempts).toHaveLength(1);
  harness.now = 23 * HOUR;
  expect(await harness.sendSets([set])).toHaveLength(0);
  for (const other of [
    { service: 'other' },
    { resource: { 'service.namespace': 'eu' } },
    { headers: { 'x-tenant': 'b' } },
  ])
    expect(await harness.sendSets([set], other)).toHaveLength(1);
  expect(await harness.sendSets([set], { resource: { 'k8s.pod.name': 'another pod' } })).toHaveLength(0);
  harness.now = 24 * HOUR;
  expect(await harness.sendSets([set])).toEqual([[]]);
});

test.each([
  [createFailure('unavailable', 'down'), 16],
  [createFailure('invalid', 'too long'), 4],
  [{ ...ACCEPTED, rejected: 1 }, 4],
])('after %j, a set is counted as failed and retried with backoff until it is sent', async (outcome, attempts) => {
  const harness = setUp();
  harness.outcome = outcome;
  for (; harness.now < 600_000; harness.now += 1000) await harness.sendSets([set]);
  expect(harness.counts).toMatchObject({ sent: 0, failed: attempts });
  harness.outcome = ACCEPTED;
  harness.now += HOUR;
  await harness.sendSets([set]);
  await harness.sendSets([set]);
  expect(harness.counts).toMatchObject({ sent: 1, failed: attempts });
});

test('a new definition of a previously seen tool name is reported as changed once', async () => {
  const harness = setUp();
  const flipped = createTool('y', { annotations: { readOnlyHint: false } });
  expect(
    await harness.sendSets([
      set,
      [createTool('y'), createTool('z')],
      [createTool('twin'), createTool('twin', { strict: true })],
    ]),
  ).toEqual([[], [], []]);
  expect(await harness.sendSets([[createTool('x'), flipped]])).toEqual([['y']]);
  expect(await harness.sendSets([[flipped], [createTool('y')], [createTool('x', { api_key: 'rotated' })]])).toEqual([
    [],
    [],
    [],
  ]);
  expect(await harness.sendSets([[createTool('x', { description: 'its own' })]], { service: 'other' })).toEqual([[]]);
  expect(harness.counts.toolChanges).toBe(1);
});

test('a service whose sets never repeat is rate-limited, without hiding changes or limiting other services', async () => {
  const harness = setUp();
  await harness.sendSets(createSets(150));
  const changed = [createTool('t0', { description: 'new' })];
  expect(await harness.sendSets([changed])).toEqual([['t0']]);
  expect(harness.counts).toEqual({ sent: 101, limited: 50, failed: 0, toolChanges: 1 });
  const versions = Array.from({ length: 120 }, (_, n) => [createTool('t1', { description: `v${n}` })]);
  expect(await harness.sendSets(versions)).toHaveLength(99);
  expect(await harness.sendSets([set], { service: 'other' })).toHaveLength(1);
  harness.now = 60_000;
  expect(await harness.sendSets([versions[119], ...createSets(20, 150)])).toEqual([['t1'], ...Array(9).fill([])]);
});

test("name-only tools, and another library's format of a tool, are not changes", async () => {
  const harness = setUp();
  const createCustomSet = (description: string) => [createTool('x', { type: 'custom', description })];
  expect(await harness.sendSets([[{ type: 'function', name: 'x' }], set])).toEqual([[], []]);
  expect(await harness.sendSets([createCustomSet('a'), createCustomSet('b')], { library: 'other' })).toEqual([
    [],
    ['x'],
  ]);
});

test('a field that an attribute limit may have dropped is not a change', async () => {
  const harness = setUp();
  const partial = { 'llm.request.functions.0.name': 'x', 'llm.request.functions.0.description': 'd' };
  const complete = { ...partial, 'llm.request.functions.0.parameters': '{"type":"object"}' };
  const sets = [complete, partial, { ...complete, 'llm.request.functions.0.description': 'e' }];
  expect(await harness.sendSpans(sets.map((attrs) => createSpan(attrs, { droppedAttributesCount: 1 })))).toEqual([
    [],
    [],
    ['x'],
  ]);
});

test('the tool history is bounded per service and in total, and an evicted tool is not reported as changed', () => {
  const history = new ToolHistory();
  const recordTool = (service: string, name: string, digest: string) =>
    history.record(service, 'here', [{ type: 'function', name, digest, isDescribed: true, hasParameters: true }]);
  recordTool('stable', 'x', 'a');
  for (let n = 0; n < 30_000; n++) recordTool('noisy', `t${n}`, 'a');
  expect([recordTool('noisy', 't0', 'b'), recordTool('noisy', 't29999', 'b'), recordTool('stable', 'x', 'b')]).toEqual([
    0, 1, 1,
  ]);
  for (let n = 0; n < 30_000; n++) {
    recordTool(`service ${n}`, 'x', 'a');
    history.refresh('stable');
  }
  expect([recordTool('service 0', 'x', 'b'), recordTool('stable', 'x', 'c')]).toEqual([0, 1]);
});
