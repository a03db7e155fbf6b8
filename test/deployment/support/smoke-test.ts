import { expect } from 'vitest';
import { createInvalidTool, createToolSpan } from '../../support/agent.js';
import type { Downstream } from '../../support/downstream.js';
import { DEFINITIONS, fromAttributes, decodeRecords, createRequest, createTool } from '../../support/otlp.js';
import { PROTOCOLS, sendOnce } from '../../support/client.js';
import { getMetricValue } from '../../support/sidecar.js';

/** Asserts for each protocol that definitions are stripped, prompts are preserved, and the violation is counted. */
export async function runSmokeTest({ grpc, http, admin }, downstream: Downstream) {
  const spans = [createToolSpan([createTool('get_weather'), createInvalidTool('refund')], { prompt: 'Hello' })];
  for (const protocol of PROTOCOLS) {
    const reply = await sendOnce(protocol, protocol === 'grpc' ? grpc : http, 'traces', createRequest('traces', spans));
    expect(reply).toMatchObject({ ok: true });
    const [arrived] = decodeRecords('traces', downstream.accepted.pop()!.body);
    expect(fromAttributes(arrived.attributes)).toEqual({
      [DEFINITIONS]: '[{"type":"function","name":"get_weather"},{"type":"function","name":"refund"}]',
      prompt: 'Hello',
      'toolsieve.violations': ['invalid_parameters'],
    });
  }
  const metrics = await (await fetch(`http://${admin}/metrics`)).text();
  expect(getMetricValue(metrics, 'toolsieve_violations_total', { rule: 'invalid_parameters' })).toBe(PROTOCOLS.length);
  expect(await (await fetch(`http://${admin}/`)).text()).toContain('refund');
}
