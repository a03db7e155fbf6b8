import { expect, it } from 'vitest';
import { runFuzzer, TARGETS } from '../../fuzz/mutations.js';

const RUN_COUNT = 1000;

it.each(Object.keys(TARGETS))('the %s neither crashes nor leaks on mutated input', async (target) => {
  // Enough mutated inputs must be accepted, because a refused input tests no processing.
  expect(await runFuzzer(target, 1, RUN_COUNT)).toBeGreaterThan(RUN_COUNT / 20);
});
