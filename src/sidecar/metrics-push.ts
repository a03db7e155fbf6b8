import type { Destination } from '../config/settings.js';
import { openTransport } from '../exporter/open-transport.js';
import type { Log } from '../telemetry/log.js';
import type { Metrics } from '../telemetry/sidecar-state.js';
import { getErrorMessage } from '../util/errors.js';

const TIMEOUT_MS = 5000;

/**
 * Sends the sidecar's own metrics to `destination` every `intervalMs`. Returns a function that sends them a final time
 * and closes the transport. Pushes bypass the spool and the delivery totals: the metrics are cumulative, so the next
 * push replaces a lost one.
 */
export function startMetricsPush(
  loadMetrics: () => Promise<Metrics>,
  destination: Destination,
  intervalMs: number,
  log: Log,
): (timeoutMs: number) => Promise<void> {
  const transport = openTransport(destination, log);
  const logFailure = (cause: string): void =>
    log.throttled('push', "Could not push the sidecar's own metrics", { cause });

  /** Exports the sidecar's own metrics once. A failure is logged, not thrown. */
  async function pushMetrics(timeoutMs: number): Promise<void> {
    try {
      const body = await (await loadMetrics()).toOtlp();
      const outcome = await transport.send({ signal: 'metrics', body, headers: {} }, timeoutMs);
      if (!outcome.ok || outcome.rejected > 0) logFailure(outcome.message);
    } catch (error) {
      logFailure(getErrorMessage(error));
    }
  }

  const timer = setInterval(() => void pushMetrics(TIMEOUT_MS), intervalMs);
  return async (timeoutMs) => {
    clearInterval(timer);
    await pushMetrics(timeoutMs);
    transport.close();
  };
}
