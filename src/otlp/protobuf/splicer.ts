import { Edits, EMPTY_BYTES } from '../../json/edits.js';
import { type FieldReader, getVarintSize, writeVarint } from './wire.js';

/** A scratch buffer for each length prefix width. `Edits` copies replacements this short, so they can be reused. */
const PREFIXES = [0, 1, 2, 3, 4, 5].map((width) => Buffer.alloc(width));

/** Collects edits to protobuf bytes. Only the changed ranges and the enclosing length prefixes are re-encoded. */
export class Splicer extends Edits {
  /** Removes the current field of `field`, including its tag. */
  remove(field: FieldReader): void {
    this.replace(field.fieldStart, field.valueEnd, EMPTY_BYTES);
  }

  /** Replaces the value of a length-prefixed field with `bytes`, and updates its length prefix. */
  rewrite(field: FieldReader, bytes: Buffer): void {
    const growthBefore = this.growth;
    this.replace(field.valueStart, field.valueEnd, bytes);
    this.resize(field, growthBefore);
  }

  /** Updates the length prefix of `field` for the edits recorded since `growth` was `growthBefore`. */
  resize(field: FieldReader, growthBefore: number): void {
    if (this.growth === growthBefore) return;
    const length = field.valueEnd - field.valueStart + this.growth - growthBefore;
    const prefix = PREFIXES[getVarintSize(length)]!;
    writeVarint(prefix, 0, length);
    this.replace(field.lengthStart, field.valueStart, prefix);
  }
}
