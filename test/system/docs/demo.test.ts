import { exec } from 'node:child_process';
import { promisify } from 'node:util';
import { expect, test } from 'vitest';
import { TOOLS } from '../../demo/tools.js';

test('the demo prints the input, the output and the metrics within one screen, and exits', async () => {
  const { stdout } = await promisify(exec)('npm run --silent demo');
  const [, before, after, violation, metrics] = stdout.split(/^(?:BEFORE|AFTER|VIOLATION|METRICS):/m);

  for (const secret of ['fraud_score', 'approval queue', 'not-a-real-token', 'billing.example.com', 'amount']) {
    expect(before).toContain(secret);
    expect(after + violation + metrics).not.toContain(secret);
  }
  for (const { type, name } of TOOLS) expect(after).toContain(JSON.stringify({ type, name }));
  expect(violation).toContain('refund_order: invalid_parameters at /1/parameters/properties/*/type');
  expect(metrics).toMatch(/toolsieve_violations_total\{.*rule="invalid_parameters".*\} 5$/m);

  const lines = stdout.trimEnd().split('\n');
  expect(lines.length).toBeLessThanOrEqual(35);
  expect(lines.filter((line) => line.length > 100)).toEqual([]);
});
