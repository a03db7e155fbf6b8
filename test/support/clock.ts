import { setImmediate } from 'node:timers/promises';
import { createSeededRandom } from './random.js';

/** Returns a `Clock` whose time changes only in `advance`. `seed` determines the values of `random`. */
export function createFakeClock(seed = 1) {
  const { nextInt } = createSeededRandom(seed);
  const timers = new Set<{ dueAt: number; callback: () => unknown }>();
  let now = 0;
  return {
    now: () => now,
    date: () => now,
    random: () => nextInt(1e6) / 1e6,
    after(ms: number, callback: () => unknown) {
      const timer = { dueAt: now + Math.ceil(ms), callback };
      timers.add(timer);
      return () => void timers.delete(timer);
    },
    countTimers: () => timers.size,
    /** Advances the time by `ms` and runs the timers that become due. Returns early once `isDone` returns true. */
    async advance(ms: number, isDone = () => false) {
      for (const end = now + ms; ;) {
        await setImmediate();
        if (isDone()) return;
        now = end;
        for (const { dueAt } of timers) now = Math.min(now, dueAt);
        const due = [...timers].filter(({ dueAt }) => dueAt === now);
        if (due.length === 0) return;
        // A poller's callback returns a promise, and sets the next timer only after the file has been read.
        await Promise.all(due.map((timer) => timers.delete(timer) && timer.callback()));
      }
    },
  };
}
