import { AsyncResource } from 'node:async_hooks';
import { setFlagsFromString } from 'node:v8';
import { afterEach, expect, test, vi } from 'vitest';
import { startGcScheduler } from '../../../src/runtime/gc.js';
import { applyRuntimeTuning } from '../../../src/runtime/tuning.js';

// Unless mocked, both modules would modify the process that runs the tests.
vi.mock('node:v8');
vi.mock('../../../src/runtime/gc.js');

const { bind } = AsyncResource.prototype;

afterEach(() => {
  vi.clearAllMocks();
  AsyncResource.prototype.bind = bind;
});

const getAppliedTuning = () => ({
  flagCount: vi.mocked(setFlagsFromString).mock.calls.length,
  isPatched: AsyncResource.prototype.bind !== bind,
  forcesCollections: vi.mocked(startGcScheduler).mock.calls.length > 0,
});

const NO_TUNING = { flagCount: 0, isPatched: false, forcesCollections: false };

test.each([
  ['20.20.2', { flagCount: 3, isPatched: true, forcesCollections: true }],
  ['22.12.0', NO_TUNING],
  ['24.16.0', { flagCount: 4, isPatched: true, forcesCollections: true }],
  ['26.10.0', { flagCount: 3, isPatched: false, forcesCollections: true }],
  ['28.0.0', NO_TUNING],
])('on Node %s, the applied tuning is %j', (nodeVersion, expected) => {
  applyRuntimeTuning(nodeVersion, {});
  expect(getAppliedTuning()).toEqual(expected);
});

test.each(['20.20.2', '24.16.0'])('TOOLSIEVE_RUNTIME_TUNING=off disables all tuning on Node %s', (nodeVersion) => {
  applyRuntimeTuning(nodeVersion, { TOOLSIEVE_RUNTIME_TUNING: 'off' });
  expect(getAppliedTuning()).toEqual(NO_TUNING);
});
