import { allocateUnpooled, ByteWriter, copyBytes } from './byte-writer.js';

export const EMPTY_BYTES = Buffer.alloc(0);

/**
 * Each edit has a slot of four numbers: the start and end of the replaced range, the location of the replacement (an
 * offset in `packed`, or a negated one-based index in `referenced`) and the replacement's length.
 */
const SLOT_SIZE = 4;
const NO_SLOTS = new Int32Array(0);

/** Longer replacements are stored by reference. Shorter ones share one buffer, which costs less than a Buffer each. */
const MAX_PACKED_BYTES = 128;

/** A sorted list of replacements of non-overlapping ranges. It is compact, because one text can need millions. */
export class Edits {
  count = 0;
  /** The net change in length, in bytes, of all edits so far. */
  growth = 0;
  private slots = NO_SLOTS;
  private packed: ByteWriter | undefined;
  private referenced: Buffer[] | undefined;

  /** Records that `bytes` replaces the range from `start` to `end`. Consecutive deletions merge into one edit. */
  replace(start: number, end: number, bytes: Buffer): void {
    this.growth += bytes.length - (end - start);
    const last = this.count - 1;
    if (bytes.length === 0 && last >= 0 && this.getEnd(last) === start && this.getSize(last) === 0) {
      this.slots[last * SLOT_SIZE + 1] = end;
      return;
    }
    const at = this.insertSlot(start) * SLOT_SIZE;
    const { slots } = this;
    slots[at] = start;
    slots[at + 1] = end;
    slots[at + 3] = bytes.length;
    if (bytes.length > MAX_PACKED_BYTES) slots[at + 2] = -(this.referenced ??= []).push(bytes);
    else {
      slots[at + 2] = (this.packed ??= new ByteWriter(MAX_PACKED_BYTES)).length;
      this.packed.copy(bytes);
    }
  }

  getStart(index: number): number {
    return this.slots[index * SLOT_SIZE]!;
  }

  getEnd(index: number): number {
    return this.slots[index * SLOT_SIZE + 1]!;
  }

  /** Returns the replacement bytes of the edit at `index`. */
  getBytes(index: number): Buffer {
    const from = this.slots[index * SLOT_SIZE + 2]!;
    return from < 0 ? this.referenced![-from - 1]! : this.packed!.bytes.subarray(from, from + this.getSize(index));
  }

  /** Discards the edit at index `first` and all later edits. */
  undo(first: number): void {
    this.growth -= this.sumGrowth(first);
    this.count = first;
  }

  /** Returns a copy of `source[start, end)` to which the edits from index `first` onward are applied. */
  apply(source: Buffer, start = 0, end = source.length, first = 0, allocate = allocateUnpooled): Buffer {
    const target = allocate(end - start + this.sumGrowth(first));
    let at = 0;
    for (let index = first; index < this.count; start = this.getEnd(index++)) {
      at = copyBytes(source, start, this.getStart(index), target, at);
      const from = this.slots[index * SLOT_SIZE + 2]!;
      if (from < 0) at += this.getBytes(index).copy(target, at);
      else at = copyBytes(this.packed!.bytes, from, from + this.getSize(index), target, at);
    }
    copyBytes(source, start, end, target, at);
    return target;
  }

  /** Returns the length of the replacement of the edit at `index`. */
  private getSize(index: number): number {
    return this.slots[index * SLOT_SIZE + 3]!;
  }

  /** Returns the net change in length of the edits from index `first` onward. */
  private sumGrowth(first: number): number {
    let growth = 0;
    for (let index = first; index < this.count; index++)
      growth += this.getSize(index) - (this.getEnd(index) - this.getStart(index));
    return growth;
  }

  /**
   * Inserts a slot for an edit at offset `start`, in sorted order, and returns its index. Most edits arrive in order,
   * but a length prefix is known only after the edits that follow it.
   */
  private insertSlot(start: number): number {
    if (this.count * SLOT_SIZE === this.slots.length) {
      const larger = new Int32Array(Math.max(this.slots.length * 2, 4 * SLOT_SIZE));
      larger.set(this.slots);
      this.slots = larger;
    }
    let index = this.count;
    while (index > 0 && this.getStart(index - 1) > start) index--;
    if (index < this.count) this.slots.copyWithin((index + 1) * SLOT_SIZE, index * SLOT_SIZE, this.count * SLOT_SIZE);
    this.count++;
    return index;
  }
}
