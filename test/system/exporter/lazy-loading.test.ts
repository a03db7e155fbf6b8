import { afterAll, test } from 'vitest';
import { sendSpans } from '../../support/agent.js';
import { startDownstream } from '../../support/downstream.js';
import { cleanUp, startSidecar } from '../../support/sidecar.js';

afterAll(cleanUp);

const REPORT_MODULES = `
  process.on('exit', () => console.log(Object.keys(require.cache).some((path) => path.includes('grpc-js'))));
`;

test.concurrent.for([
  ['grpc', true],
  ['http/protobuf', false],
] as const)(
  'with an exporter for %s, loading grpc-js is %s',
  async ([protocol, isLoaded], { expect, onTestFinished }) => {
    const downstream = await startDownstream(protocol);
    onTestFinished(downstream.stop);
    const sidecar = await startSidecar(['--export', downstream.url, '--protocol', protocol], {
      config: { metrics: { push: true } },
      files: { 'report-modules.cjs': REPORT_MODULES },
      nodeArgs: ['--require', './report-modules.cjs'],
    });
    expect(await sendSpans(sidecar)).toMatchObject({ ok: true });
    await sidecar.stop();
    expect(sidecar.output.stdout).toBe(`${isLoaded}\n`);
  },
);
