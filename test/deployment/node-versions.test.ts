// V8 and Node write their own warnings to stderr, and those differ between major versions.
import { join } from 'node:path';
import { afterEach, describe, expect, onTestFinished, test } from 'vitest';
import { createToolSpan } from '../support/agent.js';
import { startDownstream } from '../support/downstream.js';
import { MARKER, createRequest } from '../support/otlp.js';
import { PROTOCOLS, sendOnce } from '../support/client.js';
import { cleanUp, startSidecar } from '../support/sidecar.js';
import { IMAGE_NODE, NODE_26, runProgram } from './support/programs.js';

afterEach(cleanUp);

test('the Node 26 installation has that major version', async () => {
  expect((await runProgram(join(NODE_26, 'bin/node'), ['--version'])).stdout).toMatch(/^v26\./);
});

describe.each([
  ["the image's Node", IMAGE_NODE],
  ['Node 26', NODE_26],
])('on %s', (_, installation) => {
  test.each(PROTOCOLS)('serve forwards %s, and every line on stderr is JSON', async (protocol) => {
    const downstream = await startDownstream(protocol);
    onTestFinished(downstream.stop);
    const args = ['--export', downstream.url, '--protocol', protocol, '--spool', 'spool'];
    const sidecar = await startSidecar(args, { nodePath: join(installation, 'bin/node') });

    const address = protocol === 'grpc' ? sidecar.grpc : sidecar.http;
    expect((await sendOnce(protocol, address, 'traces', createRequest('traces', [createToolSpan()]))).ok).toBe(true);
    expect((await sidecar.fetchAdmin('/')).status).toBe(200);
    expect(await sidecar.getMetric('toolsieve_received_total')).toBe(1);
    expect(await sidecar.stop()).toBe(0);

    const forwarded = downstream.accepted.map(({ body }) => body.toString());
    expect(forwarded).toEqual([expect.stringContaining('get_weather')]);
    expect(forwarded[0]).not.toMatch(MARKER);
    for (const line of sidecar.output.stderr.trimEnd().split('\n')) expect(() => JSON.parse(line), line).not.toThrow();
  });
});
