/** A histogram with explicit buckets, because the SDK has no histogram that is read at scrape time. */
export class Histogram {
  /** A count for each of `boundaries`, and a last one for all larger values. */
  readonly counts: number[];
  count = 0;
  sum = 0;

  constructor(readonly boundaries: number[]) {
    this.counts = new Array<number>(boundaries.length + 1).fill(0);
  }

  record(value: number): void {
    let bucket = 0;
    while (bucket < this.boundaries.length && value > this.boundaries[bucket]!) bucket++;
    this.counts[bucket]!++;
    this.count++;
    this.sum += value;
  }
}
