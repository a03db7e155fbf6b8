// Files are polled by path, which follows symlink swaps and renames, and works on mounts that send no events.
import type { Clock } from './clock.js';

/**
 * Calls `poll` repeatedly, waiting `delayMs` before each call, so that calls never overlap. If `delayMs` is a function,
 * it is evaluated for each wait. Returns a function that stops the polling.
 */
export function startPolling(clock: Clock, delayMs: number | (() => number), poll: () => unknown): () => void {
  const getDelayMs = typeof delayMs === 'number' ? () => delayMs : delayMs;
  let isStopped = false;
  let cancelTimer = clock.after(getDelayMs(), pollAndReschedule);

  async function pollAndReschedule(): Promise<void> {
    await poll();
    if (!isStopped) cancelTimer = clock.after(getDelayMs(), pollAndReschedule);
  }

  return () => {
    isStopped = true;
    cancelTimer();
  };
}
