import { expect, test } from 'vitest';
import { findRelaxations } from '../../../src/config/policy/relaxations.js';

const keepOverride = { match: { tool: 't' }, tools: { description: 'keep' } };
const stripOverride = { match: { resource: { 'service.name': 'shop' } }, tools: { description: 'strip' } };
const [list, exempt] = [{ key: 'a' }, { key: 'b', holds: 'nothing' }];
const [TOOL, SHOP] = [keepOverride, stripOverride].map(({ match }) => `override for ${JSON.stringify(match)}`);

test.each<[any, any, string | undefined]>([
  [{ overrides: [keepOverride, stripOverride] }, { overrides: [keepOverride] }, SHOP],
  [{ overrides: [keepOverride, stripOverride] }, { overrides: [stripOverride, keepOverride] }, `${TOOL}, ${SHOP}`],
  [{ overrides: [stripOverride] }, { overrides: [{ ...stripOverride, tools: keepOverride.tools }] }, SHOP],
  [{}, { overrides: [keepOverride] }, TOOL],
  [{ overrides: [keepOverride] }, { overrides: [keepOverride, stripOverride] }, undefined],
  [{ tools: { max_bytes: 64 } }, {}, 'tools.max_bytes'],
  [{ tools: { max_bytes: 64 } }, { tools: { max_bytes: 65 } }, 'tools.max_bytes'],
  [{}, { tools: { max_bytes: 64 } }, undefined],
  [{}, { overrides: [{ ...stripOverride, tools: { max_bytes: 9000 } }] }, SHOP],
  [{ locations: [list] }, {}, 'location a'],
  [{}, { locations: [exempt] }, 'location b'],
  [{ locations: [list] }, { locations: [{ key: '*', holds: 'description' }, list] }, 'location *'],
  [{ locations: [exempt] }, { locations: [exempt, list] }, 'location a'],
  [{ locations: [exempt, list] }, { locations: [list, exempt, { key: 'c' }] }, 'location b, location a, location c'],
  [{ locations: [list] }, { locations: [list] }, undefined],
  [{ catalog: { exporter: 'a' } }, { catalog: { exporter: 'b' } }, 'catalog'],
  [{ catalog: {} }, {}, undefined],
])('a policy change from %j to %j may relax %s', (before, after, relaxed) => {
  expect(findRelaxations(before, after)?.relaxed).toBe(relaxed);
});

const RULE = { name: 'rule', keys: ['a'], action: 'mask' };
const truncateTo = (max_chars: number) => ({ action: 'truncate', max_chars });
const compareRules = (before: object, after: object) =>
  findRelaxations({ redact: [{ ...RULE, ...before }] } as any, { redact: [{ ...RULE, ...after }] } as any);

test.each([
  [{ action: 'drop' }, { action: 'mask' }],
  [{ action: 'drop' }, { action: 'label' }],
  [{ action: 'drop' }, { action: 'hash' }],
  [{}, { action: 'label' }],
  [{}, { action: 'hash' }],
  [{}, truncateTo(8)],
  [{ action: 'label' }, { action: 'hash' }],
  [truncateTo(8), { action: 'hash' }],
  [truncateTo(8), truncateTo(9)],
  [{}, { mode: 'report' }],
  [{ keys: ['a', 'b'] }, {}],
  [{ keys: undefined }, {}],
  [{}, { detect: ['email'] }],
  [{ keys: undefined }, { keys: undefined, body: true }],
  [{ except_keys: ['x'] }, { except_keys: ['x', 'y'] }],
  [{}, { except_exporters: ['apm'] }],
  [{ pattern: 'a' }, { pattern: 'a', allow: ['a'] }],
  [{}, { match: stripOverride.match }],
  [{}, { future_key: true }],
  [{ future_key: true }, {}],
  [{}, { action: 'future_action' }],
  [{}, { action: 'drop', except_exporters: ['apm'] }],
])('a rule that changes from %j to %j may be relaxed', (before, after) => {
  expect(compareRules(before, after)).toEqual({ relaxed: 'rule' });
});

test.each([
  [{}, { action: 'drop' }],
  [{ action: 'label' }, {}],
  [{ action: 'hash' }, { action: 'label' }],
  [truncateTo(8), {}],
  [truncateTo(8), truncateTo(7)],
  [{ mode: 'enforce' }, {}],
  [{}, { mode: 'enforce' }],
  [{ mode: 'report', action: 'drop' }, { mode: 'report' }],
  [{}, { keys: ['b', 'a'] }],
  [{ detect: ['email'] }, { detect: ['phone', 'email'] }],
  [{ except_keys: ['x', 'y'] }, { except_keys: ['y'] }],
  [{ except_exporters: ['apm'] }, {}],
  [{ pattern: 'a', allow: ['a'] }, { pattern: 'a' }],
  [{ match: stripOverride.match }, {}],
  [{ future_key: [1] }, { future_key: [1] }],
])('a rule that changes from %j to %j is not relaxed', (before, after) => {
  expect(compareRules(before, after)).toBeUndefined();
});

test('reordered rules may be relaxed, since each processes the output of the previous one', () => {
  const first: any = { name: 'secrets', detect: ['api_key'], action: 'mask' };
  const second: any = { name: 'length', ...truncateTo(20) };
  expect(findRelaxations({ redact: [first, second] }, { redact: [second, first] })).toEqual({
    relaxed: 'secrets, length',
  });
  expect(findRelaxations({ redact: [first, second] }, { redact: [second] })).toEqual({ removed: 'secrets' });
});

const EMAILS = { name: 'emails', detect: ['email'], action: 'drop' };
const EARLIER = { name: 'earlier', detect: ['iban'], action: 'mask' };

test.each<[any[], any[], string | undefined]>([
  [[EMAILS], [EARLIER, EMAILS], 'emails'],
  [[EARLIER, EMAILS], [{ ...EARLIER, detect: ['iban', 'email'] }, EMAILS], 'emails'],
  [[{ ...EARLIER, mode: 'report' }, EMAILS], [EARLIER, EMAILS], 'emails'],
  [[{ ...RULE, ...truncateTo(100) }, EMAILS], [{ ...RULE, ...truncateTo(14) }, EMAILS], 'emails'],
  [[EMAILS], [EMAILS, EARLIER], undefined],
  [[EMAILS], [{ ...EARLIER, mode: 'report' }, EMAILS], undefined],
  [[EMAILS], [{ ...EARLIER, action: 'drop' }, EMAILS], undefined],
])('a change before a detector rule, from %j to %j, may relax %s', (before, after, relaxed) => {
  expect(findRelaxations({ redact: before }, { redact: after })?.relaxed).toBe(relaxed);
});
