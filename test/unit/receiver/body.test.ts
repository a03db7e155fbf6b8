import fc from 'fast-check';
import { expect, test } from 'vitest';
import { Body } from '../../../src/receiver/memory/body.js';
import { MemoryBudget, Reservation } from '../../../src/receiver/memory/budget.js';
import { createSeededRandom } from '../../support/random.js';

const MiB = 1024 * 1024;
const SOURCE = createSeededRandom(1).bytes(12 * MiB);

test('a body equals its chunks for any declared length, and is reserved until released', () => {
  const budget = new MemoryBudget(64 * MiB, 64 * MiB);
  const sizes = fc.array(fc.constantFrom(1, 300, 16_384, 65_536, MiB), { maxLength: 12 });
  const property = fc.property(
    sizes,
    fc.constantFrom(0, 0.5, 1, 1, 1, 3),
    fc.nat(999),
    (chunks, declaredRatio, offset) => {
      const reservation = new Reservation(budget);
      const body = new Body(reservation, 40 * MiB);
      const total = chunks.reduce((sum, size) => sum + size, 0);
      body.expectedLength = Math.floor(total * declaredRatio);
      for (const size of chunks) {
        expect(body.append(SOURCE.subarray(offset + body.length, offset + body.length + size))).toBe(true);
        expect(budget.usedBytes).toBeGreaterThanOrEqual(body.length);
        expect(budget.usedBytes).toBeLessThanOrEqual(16 * body.length + 256 * chunks.length);
      }
      const result = body.finish()!;
      expect(result.equals(SOURCE.subarray(offset, offset + total))).toBe(true);
      reservation.retain();
      reservation.release();
      expect(budget.usedBytes).toBeGreaterThanOrEqual(total);
      reservation.release();
      expect(budget.usedBytes).toBe(0);
    },
  );
  fc.assert(property, { seed: 13, numRuns: 300 });
});

test.each([15, 20, 31])('%i MiB of unknown length and a small request fit a budget of 32 MiB', (size) => {
  const budget = new MemoryBudget(32 * MiB, 96 * MiB);
  new Reservation(budget).reserve(10_000);
  const body = new Body(new Reservation(budget), 32 * MiB);
  while (body.length < size * MiB) expect(body.append(SOURCE.subarray(0, 65_536))).toBe(true);
  expect(body.finish()!.length).toBe(size * MiB);
  expect(budget.usedBytes).toBeLessThanOrEqual(32 * MiB);
});

test('the pool reuses a buffer only after it is released', () => {
  const budget = new MemoryBudget(64 * MiB, 64 * MiB);
  const [first, second] = [new Reservation(budget), new Reservation(budget)];
  const { buffer } = first.allocate(MiB);
  expect(second.allocate(MiB).buffer === buffer).toBe(false);
  first.release();
  expect(second.allocate(MiB - 1000).buffer === buffer).toBe(true);
});
