// The Value implementation for an OTLP AnyValue in protobuf encoding.
import { type Edits, EMPTY_BYTES } from '../json/edits.js';
import { createView } from '../json/words.js';
import type { Splicer } from '../otlp/protobuf/splicer.js';
import { encodeJsonValue } from '../otlp/protobuf/value-from-json.js';
import {
  AttributeReader,
  BYTES,
  KEY,
  nextElement,
  readMember,
  getScalarText,
  STRING,
  encodeStringValue,
} from '../otlp/protobuf/values.js';
import { FieldReader } from '../otlp/protobuf/wire.js';
import { startsWithData } from './data-scanner.js';
import { TextValue } from './text-value.js';
import { keyStrings, type Kind, Value } from './value.js';

/** The Kind for each field number of an AnyValue's member. */
const KINDS: Kind[] = ['null', 'text', 'boolean', 'number', 'number', 'list', 'map', 'text'];

/** Returns whether an AnyValue may contain nested keys. It does not allocate, since it may run on every attribute. */
export function mayContainData(bytes: Buffer, start: number, end: number): boolean {
  const kind = start < end ? KINDS[bytes[start]! >> 3] : 'null';
  // An unknown field may precede the member.
  if (kind !== 'text') return kind === 'list' || kind === 'map' || kind === undefined;
  let at = start + 1;
  while (at < end && bytes[at++]! >= 0x80);
  return startsWithData(bytes, at, end);
}

export class WireValue extends Value {
  readonly isStructured = true;
  readonly isComplete = true;
  readonly hasEscapes = false;
  readonly kind: Kind;
  readonly end: number;
  private readonly member: FieldReader | undefined;
  private cachedView: DataView | undefined;

  /** For a child, `element` is its field in the list or map, and `entry` the KeyValue in that field. */
  constructor(
    bytes: Buffer,
    private cachedKey?: string,
    parent?: Value,
    private readonly element?: FieldReader,
    private readonly entry?: AttributeReader,
  ) {
    super(bytes, (entry?.value ?? element)?.valueStart ?? 0, parent);
    this.end = (entry?.value ?? element)?.valueEnd ?? bytes.length;
    this.member = readMember(bytes, this.start, this.end);
    this.kind = KINDS[this.member?.field ?? 0]!;
  }

  get key(): string | undefined {
    return (this.cachedKey ??= this.entry && keyStrings.find(this.view, this.entry.keyStart, this.entry.keyEnd));
  }

  /** The AnyValue's field number, which distinguishes bytes from a string and a double from an integer. */
  get field(): number | undefined {
    return this.member?.field;
  }

  getText(): Buffer {
    const { member } = this;
    if (this.kind === 'text') return this.bytes.subarray(member!.valueStart, member!.valueEnd);
    return Buffer.from(getScalarText(member) ?? 'null');
  }

  startsWithData(): boolean {
    return this.kind === 'text' && startsWithData(this.bytes, this.member!.valueStart, this.member!.valueEnd);
  }

  next(previous?: Value, isUnstructured?: boolean): Value | undefined {
    if (!this.isContainer)
      return this.kind === 'text' ? TextValue.nextInText(this, previous as TextValue, isUnstructured) : undefined;
    const element = new FieldReader(this.bytes, this.getOffsetAfter(previous as WireValue), this.member!.valueEnd);
    if (!nextElement(element)) return undefined;
    const entry = this.kind === 'map' ? new AttributeReader(this.bytes).read(element) : undefined;
    return new WireValue(this.bytes, undefined, this, element, entry);
  }

  getKeyAsValue(): WireValue | undefined {
    const field = this.findKeyField();
    // A KeyValue's key has the field number and type of an AnyValue's string.
    return field && new WireValue(this.bytes.subarray(field.fieldStart, field.valueEnd));
  }

  encodeText(text: Buffer): Buffer {
    return encodeStringValue(text, this.field === BYTES ? BYTES : STRING);
  }

  encodeJson(json: Buffer): Buffer {
    return this.kind === 'text' ? this.encodeText(json) : encodeJsonValue(json);
  }

  withSource(source: Buffer): WireValue {
    return new WireValue(source, this.key, this.parent);
  }

  copy(): WireValue {
    return new WireValue(Buffer.from(this.getSource()), this.key);
  }

  editText(inner: Edits, edits: Splicer): void {
    if (this.kind !== 'text')
      return edits.replace(this.start, this.end, encodeStringValue(inner.apply(this.getText())));
    const { valueStart } = this.member!;
    for (let index = 0; index < inner.count; index++)
      edits.replace(valueStart + inner.getStart(index), valueStart + inner.getEnd(index), inner.getBytes(index));
  }

  removeChild(child: WireValue, edits: Splicer): void {
    edits.remove(child.element!);
  }

  truncateAfterChild(last: WireValue | undefined, edits: Splicer): void {
    if (this.isContainer && this.next(last))
      edits.replace(this.getOffsetAfter(last), this.member!.valueEnd, EMPTY_BYTES);
  }

  updateLengthPrefix(edits: Splicer, growthBefore: number): void {
    if (this.kind === 'text' || this.isContainer) edits.resize(this.member!, growthBefore);
  }

  finishMember(edits: Splicer, growthBefore: number, key: Buffer | undefined): void {
    if (this.entry) edits.resize(this.entry.value, growthBefore);
    const keyField = key && this.findKeyField();
    if (keyField) edits.replace(keyField.fieldStart, keyField.valueEnd, key);
    edits.resize(this.element!, growthBefore);
  }

  private get view(): DataView {
    return (this.cachedView ??= this.element ? (this.parent as WireValue).view : createView(this.bytes));
  }

  /** Returns the offset after the element `child`, or the offset of the first element if `child` is undefined. */
  private getOffsetAfter(child: WireValue | undefined): number {
    return child?.element!.valueEnd ?? this.member!.valueStart;
  }

  private findKeyField(): FieldReader | undefined {
    for (const field = this.entry && this.element!.readMessage(); field?.next();) if (field.field === KEY) return field;
    return undefined;
  }
}
