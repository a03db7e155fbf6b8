// The bounds on the processing of one value, and on the work between two pauses.

/** A bound on the processing of one value. The part of a value beyond it cannot be inspected, and is masked. */
export type Limit = 'depth_limit' | 'size_limit' | 'work_limit';

/** A computation that can pause. Each `yield` lets other requests and health checks run. */
export type Steps<T = void> = Generator<void, T, void>;

/** One unit is about the cost of searching one byte, so this amount takes some tens of milliseconds. */
const UNITS_BETWEEN_PAUSES = 2 * 1024 * 1024;

/** Determines when to yield to the event loop. It counts work instead of time, so that the core needs no clock. */
export class YieldBudget {
  private consumedUnits = 0;

  /** Adds `units` of work. Returns true, and resets the count, when the caller should yield. */
  consume(units: number): boolean {
    this.consumedUnits += units;
    if (this.consumedUnits < UNITS_BETWEEN_PAUSES) return false;
    this.consumedUnits = 0;
    return true;
  }
}

/** Runs `steps` without pausing and returns their result. Use it only for work that is known to be small. */
export function runToCompletion<T>(steps: Steps<T>): T {
  for (;;) {
    const step = steps.next();
    if (step.done) return step.value;
  }
}
