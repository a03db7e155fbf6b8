// One interface to a value, whether it is an OTLP structure, JSON text or a Python repr. Parsing is lazy.
import type { Edits } from '../json/edits.js';
import type { Splicer } from '../otlp/protobuf/splicer.js';
import { ByteMemo } from '../util/memo.js';

/** `text` is a string or bytes. `other` is an unquoted token that has no JSON type, such as `<class 'A'>`. */
export type Kind = 'map' | 'list' | 'text' | 'number' | 'boolean' | 'null' | 'other';

/** The maximum number of children that lookahead caches, which bounds memory. Walk itself has no such limit. */
export const MAX_LOOKAHEAD = 10_001;

export const keyStrings = new ByteMemo((key) => key);

export abstract class Value {
  abstract readonly kind: Kind;
  /** True for an OTLP structure, false for data written as text. */
  abstract readonly isStructured: boolean;
  readonly depth: number;
  /** The children that `getChild` has read so far. */
  lookahead: Value[] | undefined;
  private cachedMembers: Map<string, Value> | undefined;

  constructor(
    readonly bytes: Buffer,
    readonly start: number,
    readonly parent: Value | undefined,
  ) {
    this.depth = parent ? parent.depth + 1 : 0;
  }

  /** Undefined for a list item, and for data embedded in a text. */
  abstract get key(): string | undefined;
  /**
   * The end offset in `bytes`. The real end of an incomplete value is unknown, so it extends to the end of its text, or
   * to the next line of unstructured text.
   */
  abstract get end(): number;
  /** False if the text is truncated or malformed inside this value. */
  abstract get isComplete(): boolean;
  /** Whether `getText` must make an unescaped copy. */
  abstract get hasEscapes(): boolean;

  /** Returns the unescaped contents of a text, or the literal of any other scalar. */
  abstract getText(): Buffer;
  /** Returns whether this value is a text that starts like JSON or a repr. */
  abstract startsWithData(): boolean;
  /**
   * Returns the child after `previous`, or the first child. The children of a text are the data embedded in it: the
   * data that it starts with, or the data at any offset if `isUnstructured`.
   */
  abstract next(previous?: Value, isUnstructured?: boolean): Value | undefined;
  /** Returns this member's key as a text value, or undefined if the key cannot be edited as one. */
  abstract getKeyAsValue(): Value | undefined;

  /** Encodes `text` as a replacement for this value, in this value's format. */
  abstract encodeText(text: Buffer): Buffer;
  /** Encodes `json` as a replacement for this value, in this value's format. A text remains a text. */
  abstract encodeJson(json: Buffer): Buffer;
  /** Parses `source` as a replacement for this value, with the same key and parent. */
  abstract withSource(source: Buffer): Value;
  /** Returns a copy that has no parent, and shares no memory with the request. */
  abstract copy(): Value;

  /**
   * Converts `inner`, which are edits of `getText()`, into edits of the source. Only Walk edits values, so only Walk
   * calls this method and the next four.
   */
  abstract editText(inner: Edits, edits: Splicer): void;
  /** Removes `child` from this container. `previous` is set only if an earlier child is preserved. */
  abstract removeChild(child: Value, edits: Splicer, previous: Value | undefined, next: Value | undefined): void;
  /** Removes everything after the child `last`, and adds any missing closing quote or bracket. */
  abstract truncateAfterChild(last: Value | undefined, edits: Splicer): void;
  /** Corrects the protobuf length within this value for the edits made since `edits.growth` was `growthBefore`. */
  abstract updateLengthPrefix(edits: Splicer, growthBefore: number): void;
  /** Corrects the protobuf lengths that enclose this member, and replaces its key if `key` is set. */
  abstract finishMember(edits: Splicer, growthBefore: number, key: Buffer | undefined): void;

  get isContainer(): boolean {
    return this.kind === 'map' || this.kind === 'list';
  }

  /** The offset at which parsing stopped. For an incomplete value, it can be far before `end`. */
  get readEnd(): number {
    return this.end;
  }

  getSource(): Buffer {
    return this.bytes.subarray(this.start, this.end);
  }

  /** Returns the contents of a complete text, or undefined for any other value. */
  getString(): string | undefined {
    return this.kind === 'text' && this.isComplete ? this.getText().toString() : undefined;
  }

  /** Returns the child at `index`, and caches the children up to it in `lookahead`. */
  getChild(index: number): Value | undefined {
    const lookahead = (this.lookahead ??= []);
    const count = Math.min(index + 1, MAX_LOOKAHEAD);
    for (let child; lookahead.length < count && (child = this.next(lookahead.at(-1)));) lookahead.push(child);
    return lookahead[index];
  }

  /** Returns the first MAX_LOOKAHEAD children. */
  getChildren(): Value[] {
    this.getChild(MAX_LOOKAHEAD - 1);
    return this.lookahead!;
  }

  /** Returns a map's members by key. For a duplicate key the last member is used, as in JSON.parse. */
  getMembers(): Map<string, Value> {
    if (this.cachedMembers) return this.cachedMembers;
    const members = new Map<string, Value>();
    for (const child of this.kind === 'map' ? this.getChildren() : []) {
      const { key } = child;
      if (key !== undefined) members.set(key, child);
    }
    return (this.cachedMembers = members);
  }

  /** Returns the data in a text, through up to `levels` serializations. Any other value is returned unchanged. */
  unwrap(levels = 8): Value {
    return (this.kind === 'text' && levels > 0 && this.getChild(0)?.unwrap(levels - 1)) || this;
  }

  /** Returns whether this value is a text that contains exactly one embedded value, apart from whitespace. */
  isAllData(): boolean {
    const data = this.kind === 'text' ? this.next() : undefined;
    const isBlank = (start: number, end?: number): boolean => data!.bytes.toString('utf8', start, end).trim() === '';
    return data !== undefined && isBlank(0, data.start) && isBlank(data.end);
  }

  /** Returns this value if it has a key, or else its nearest ancestor that has one, or else the root. */
  findNearestKeyed(): Value {
    return this.key === undefined && this.parent ? this.parent.findNearestKeyed() : this;
  }

  /**
   * Returns about the last `length` characters of the dotted path. Keys can be huge, so the full path is never built.
   */
  getPathSuffix(length: number): string {
    const ownKey = this.key?.slice(-length) ?? '';
    const parentSuffix = ownKey.length < length ? this.parent?.getPathSuffix(length - ownKey.length) : undefined;
    return parentSuffix && ownKey ? `${parentSuffix}.${ownKey}` : parentSuffix || ownKey;
  }
}
