import { readInputs } from '../config/inputs.js';
import type { Flags } from '../config/settings.js';
import { applyRuntimeTuning } from '../runtime/tuning.js';
import { startSidecar } from '../sidecar/sidecar.js';
import { createStderrLog } from '../telemetry/log.js';

/** Runs the sidecar until SIGTERM or SIGINT, and reloads it on SIGHUP. */
export async function runServe(flags: Flags): Promise<never> {
  const onChunk = applyRuntimeTuning();
  // The handlers remain installed: a terminal and npm each send a SIGINT, and the second must not abort the shutdown.
  const stopSignal = new Promise((resolve) => process.on('SIGTERM', resolve).on('SIGINT', resolve));
  // Without a handler, a SIGHUP during startup would terminate the process.
  process.on('SIGHUP', () => {});

  const inputs = await readInputs(flags);
  const sidecar = await startSidecar(inputs, { log: createStderrLog(inputs.config.keys.log_level), onChunk });
  process.on('SIGHUP', () => void sidecar.reload());

  await stopSignal;
  await sidecar.close();
  await new Promise((resolve) => process.stderr.write('', resolve));
  process.exit(0);
}
