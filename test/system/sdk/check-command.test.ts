import { createRequire } from 'node:module';
import { fileURLToPath, pathToFileURL } from 'node:url';
import { afterAll, describe, expect, test } from 'vitest';
import { createInvalidTool } from '../../support/agent.js';
import { createTool } from '../../support/otlp.js';
import { cleanUp, runCli } from '../../support/sidecar.js';

const TSX = pathToFileURL(createRequire(import.meta.url).resolve('tsx')).href;
const AGENT = [process.execPath, '--import', TSX, fileURLToPath(new URL('agent.ts', import.meta.url))];

afterAll(cleanUp);

describe.each(['grpc', 'http/protobuf'])('check -- COMMAND, with the JavaScript SDK over %s', (protocol) => {
  test('exits with 0 for valid tools', async () => {
    const { code, stdout } = await runCli([
      'check',
      '--',
      ...AGENT,
      protocol,
      JSON.stringify([createTool('a'), createTool('b')]),
    ]);
    expect(stdout).toBe('The agent is done.\nValidated 2 tools in 1 value: no violations.\n');
    expect(code).toBe(0);
  });

  test('exits with 1 for a violation and reports its location', async () => {
    const tools = JSON.stringify([createTool('a'), createInvalidTool('b')]);
    const { code, stdout } = await runCli(['check', '--format', 'json', '--', ...AGENT, protocol, tools]);
    expect(JSON.parse(stdout).violations).toMatchObject([
      { service: 'shop', tool: 'b', rule: 'invalid_parameters', pointer: '/1/parameters/properties/canary_prop/type' },
    ]);
    expect(code).toBe(1);
  });
});

test('check -- COMMAND exits with 2 if the application records no tools', async () => {
  const { code, stderr } = await runCli(['check', '--', ...AGENT, 'http/json']);
  expect(stderr).toContain('no tool found');
  expect(code).toBe(2);
});
