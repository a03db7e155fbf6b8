/** The longest configurable duration, which also stands for "no limit". Node's timers overflow at about 596 hours. */
export const MAX_DURATION_MS = 500 * 3_600_000;

/**
 * Limits a computed `delayMs` to the range of a timer. Node replaces a negative or overflowing delay with 1 ms, and
 * prints a warning that is not JSON.
 */
export const clampTimerDelay = (delayMs: number): number => Math.min(Math.max(delayMs, 0), MAX_DURATION_MS);

/** Time, timers and the random source for jitter. Tests inject their own, so that they do not sleep. */
export interface Clock {
  /** Returns a monotonic time in milliseconds. */
  now(): number;
  /** Returns the wall-clock time in epoch milliseconds. */
  date(): number;
  /** Calls `callback` after `ms`. Returns a function that cancels the timer, which does not keep the process alive. */
  after(ms: number, callback: () => unknown): () => void;
  random(): number;
}

export const SYSTEM_CLOCK: Clock = {
  now: () => performance.now(),
  date: () => Date.now(),
  after(ms, callback) {
    const timer = setTimeout(callback, clampTimerDelay(Math.ceil(ms))).unref();
    return () => clearTimeout(timer);
  },
  random: () => Math.random(),
};
