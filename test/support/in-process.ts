// Runs the sidecar in the test's own process, on a clock that the test advances.
import { join } from 'node:path';
import { onTestFinished } from 'vitest';
import { readInputs } from '../../src/config/inputs.js';
import type { Flags } from '../../src/config/settings.js';
import { startSidecar } from '../../src/sidecar/sidecar.js';
import { createFakeClock } from './clock.js';
import { createTempDirectory, getMetricValue } from './sidecar.js';

interface InProcessOptions {
  flags?: Flags;
  config?: object;
  /** Written to the directory of the config file. */
  files?: Record<string, string>;
  clock?: ReturnType<typeof createFakeClock>;
}

/** The listeners are on free ports unless `flags` specifies others. The sidecar is closed after the test. */
export async function startInProcess({ flags, config = {}, files, clock = createFakeClock() }: InProcessOptions) {
  const directory = createTempDirectory({ ...files, 'toolsieve.yaml': JSON.stringify(config) });
  const logs: any[] = [];
  const createWriter = (level: string) => (msg, fields) => void logs.push({ level, msg, ...fields });
  const [info, warn, error] = ['info', 'warn', 'error'].map(createWriter);
  const log = { info, warn, error, throttled: (_key, msg, fields) => warn(msg, fields) };
  const defaultFlags = { grpc: '0', http: '0', admin: '0', config: join(directory, 'toolsieve.yaml') };
  const sidecar = await startSidecar(await readInputs({ ...defaultFlags, ...flags }, {}), { log, clock });

  let closing: Promise<void> | undefined;
  const closeSidecar = () => (closing ??= sidecar.close());
  onTestFinished(closeSidecar);
  async function getMetric(name: string, labels?: Record<string, string>) {
    const response = await fetch(`http://${sidecar.addresses.admin}/metrics`);
    return getMetricValue(await response.text(), name, labels);
  }
  return { ...sidecar.addresses, reload: sidecar.reload, close: closeSidecar, directory, clock, logs, getMetric };
}
