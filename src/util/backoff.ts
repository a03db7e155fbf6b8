import type { Clock } from './clock.js';

export interface BackoffSettings {
  initialMs: number;
  multiplier: number;
  maxMs: number;
}

/** Returns the exponential delay after `failureCount` consecutive failures, without jitter. */
export const getBackoffMs = ({ initialMs, multiplier, maxMs }: BackoffSettings, failureCount: number): number =>
  Math.min(maxMs, initialMs * multiplier ** (failureCount - 1));

/** Multiplies `delayMs` by a random factor between `minFactor` and `maxFactor`. */
export const addJitter = (clock: Clock, delayMs: number, minFactor: number, maxFactor: number): number =>
  delayMs * (minFactor + (maxFactor - minFactor) * clock.random());
