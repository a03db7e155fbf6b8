import { expect, test } from 'vitest';
import { compilePolicy } from '../../../src/policy/policy.js';
import { Relay } from '../../../src/sidecar/relay.js';
import { createBatch } from '../../support/delivery.js';

test('a request that arrives while the start fails receives a retryable refusal', async () => {
  const settings: any = {
    exporters: [{ name: 'default', destinations: { traces: {} } }],
    limits: { cacheBytes: 1024 },
  };
  const relay = new Relay(settings, () => Promise.reject(new Error('The spool is locked')), {} as any, {} as any);
  relay.activatePolicy(compilePolicy({}));
  expect(await relay.handle(createBatch(['a']))).toMatchObject({ ok: false, cause: 'unavailable' });
});
