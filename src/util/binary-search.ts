/** Returns the largest integer from `min` to `max` for which `predicate` is true, or `min` if there is none. */
export function findLargest(min: number, max: number, predicate: (candidate: number) => boolean): number {
  while (min < max) {
    const middle = Math.ceil((min + max) / 2);
    if (predicate(middle)) min = middle;
    else max = middle - 1;
  }
  return min;
}
