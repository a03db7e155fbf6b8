// The Value implementation for data that is serialized as text, such as JSON or a repr.
import { skipBom, BACKSLASH, CLOSE_PAREN, getCloser, COMMA, isQuote } from '../json/chars.js';
import { type Edits, EMPTY_BYTES } from '../json/edits.js';
import { escapeString, quoteString, mapSourceOffsets, unescapeString } from '../json/strings.js';
import { DataScanner, startsWithData } from './data-scanner.js';
import { keyStrings, type Kind, Value } from './value.js';

const UNKNOWN = -1;

export class TextValue extends Value {
  readonly isStructured = false;
  readonly kind: Kind;
  readonly hasEscapes: boolean;
  /**
   * An upper bound on the nesting depth. Set once the value has been scanned as strict JSON, to avoid a second check.
   */
  jsonDepth: number | undefined;
  private readonly keyStart: number;
  private readonly keyEnd: number;
  private readonly bodyStart: number;
  private readonly bodyEnd: number;
  /** The offset at which scanning stopped: after the value, or at an error. UNKNOWN for an unscanned container. */
  private stopOffset: number;
  private isTerminated: boolean;
  /** The value of `end` if this value is incomplete. */
  private incompleteEnd: number;
  private contents: Buffer | undefined;

  /** Creates a value from the token that `scanner` has just read. */
  private constructor(
    private readonly scanner: DataScanner,
    parent: Value | undefined,
    private cachedKey?: string,
  ) {
    super(scanner.bytes, scanner.valueStart, parent);
    this.kind = scanner.kind;
    this.hasEscapes = scanner.escaped;
    this.keyStart = scanner.keyStart;
    this.keyEnd = scanner.keyEnd;
    this.bodyStart = scanner.bodyStart;
    this.bodyEnd = scanner.bodyEnd;
    this.stopOffset = this.isContainer ? UNKNOWN : scanner.position;
    this.isTerminated = scanner.isComplete;
    this.incompleteEnd = scanner.end;
  }

  /**
   * Returns the embedded value after `previous` in `text`, which may have any format. After a malformed value, the
   * remainder is searched as unstructured text.
   */
  static nextInText(text: Value, previous: TextValue | undefined, isUnstructured = false): TextValue | undefined {
    if (!previous && !isUnstructured && !text.startsWithData()) return undefined;
    const scanner = previous?.scanner ?? new DataScanner(text.getText());
    const mustSearch = isUnstructured || scanner.hasEmbeddedData || previous?.isComplete === false;
    scanner.position = previous?.resolveEnd().stopOffset ?? skipBom(scanner.bytes);
    while (previous && scanner.accept(COMMA));
    const mayStartHere = !scanner.hasEmbeddedData && scanner.peek() !== BACKSLASH;
    const startsHere = mayStartHere && startsWithData(scanner.bytes, scanner.position, scanner.end);
    const isFound = (startsHere && !(previous && mustSearch)) || (mustSearch && scanner.findData());
    return isFound ? TextValue.read(scanner, text) : undefined;
  }

  /** Reads the value at the scanner's position. A sequence of fields such as `a=1 b=2` is read as a map. */
  private static read(scanner: DataScanner, parent: Value | undefined, key?: string): TextValue {
    if (scanner.isAtField()) {
      // `a=1 b=2` is a map without brackets.
      scanner.kind = 'map';
      scanner.keyStart = scanner.keyEnd = scanner.valueStart = scanner.bodyStart = scanner.position;
    } else scanner.readValueToken(false);
    return new TextValue(scanner, parent, key);
  }

  get key(): string | undefined {
    if (this.cachedKey !== undefined || this.keyEnd === this.keyStart) return this.cachedKey;
    const { bytes, keyStart, keyEnd } = this;
    const quotes = isQuote(bytes[keyEnd - 1]!) ? 1 : 0;
    const key = keyStrings.find(this.scanner.view, keyStart + quotes, keyEnd - quotes);
    const isPlain = !key.includes('\\') && (quotes === 0 || isQuote(bytes[keyStart]!));
    return (this.cachedKey = isPlain ? key : (this.getKeyAsValue()?.getString() ?? key));
  }

  get end(): number {
    return this.isComplete ? this.stopOffset : this.incompleteEnd;
  }

  override get readEnd(): number {
    return this.resolveEnd().stopOffset;
  }

  get isComplete(): boolean {
    return this.resolveEnd().isTerminated;
  }

  /** The name before the brackets of `Class(field=…)`; empty for other values. */
  get className(): string {
    if (this.kind !== 'map' || this.isUnbracketed) return '';
    return this.bytes.toString('latin1', this.start, this.bodyStart - 1).trimEnd();
  }

  /** Sets the length of a container whose bytes are already known, so that it need not be scanned. */
  setLength(length: number): void {
    this.stopAt(this.start + length, true);
  }

  getText(): Buffer {
    const { bytes, bodyStart, bodyEnd } = this;
    if (this.kind !== 'text') return this.getSource();
    this.contents ??= this.hasEscapes ? unescapeString(bytes, bodyStart, bodyEnd) : bytes.subarray(bodyStart, bodyEnd);
    return this.contents;
  }

  override getString(): string | undefined {
    const { bodyStart, bodyEnd } = this;
    const isPlain = this.kind === 'text' && this.isTerminated && !this.hasEscapes;
    return isPlain ? this.bytes.toString('utf8', bodyStart, bodyEnd) : super.getString();
  }

  startsWithData(): boolean {
    return this.kind === 'text' && startsWithData(this.bytes, this.bodyStart, this.bodyEnd);
  }

  next(previous?: TextValue, isUnstructured?: boolean): TextValue | undefined {
    if (!this.isContainer)
      return this.kind === 'text' ? TextValue.nextInText(this, previous, isUnstructured) : undefined;
    const { scanner } = this;
    const from = previous?.resolveEnd().stopOffset ?? this.bodyStart;
    if (previous?.isTerminated === false) return this.stopAt(from, false, previous.incompleteEnd);
    scanner.position = from;
    if (this.isUnbracketed) {
      while (scanner.accept(COMMA));
      if (!scanner.isAtField() || !scanner.nextMember()) return this.stopAt(from, true);
      // Without brackets, unstructured text may follow a member, and the end of the text is not a truncation.
      scanner.isComplete = scanner.kind !== 'text' || scanner.bodyEnd < scanner.end;
    } else if (!scanner.nextMember()) {
      const { position, unstructuredStart } = scanner;
      return position < unstructuredStart ? this.stopAt(position + 1, true) : this.stopAt(position, false, position);
    }
    return new TextValue(scanner, this);
  }

  getKeyAsValue(): TextValue | undefined {
    if (this.keyEnd === this.keyStart) return undefined;
    this.scanner.position = this.keyStart;
    this.scanner.readValueToken(true);
    return this.scanner.kind === 'text' ? new TextValue(this.scanner, this.parent) : undefined;
  }

  encodeText(text: Buffer): Buffer {
    if (this.kind !== 'text') return quoteString(text);
    const opening = this.bytes.subarray(this.start, this.bodyStart);
    return Buffer.concat([opening, escapeString(text, opening.at(-1)), this.quotes]);
  }

  encodeJson(json: Buffer): Buffer {
    return this.kind === 'text' ? this.encodeText(json) : json;
  }

  withSource(source: Buffer): TextValue {
    return TextValue.read(new DataScanner(source), this.parent, this.key);
  }

  copy(): TextValue {
    return TextValue.read(new DataScanner(Buffer.from(this.getSource())), undefined, this.key);
  }

  editText(inner: Edits, edits: Edits): void {
    const { bytes, bodyStart, bodyEnd } = this;
    if (this.kind !== 'text') return edits.replace(this.start, this.end, quoteString(inner.apply(this.getText())));
    const offset = this.hasEscapes ? mapSourceOffsets(bytes, bodyStart, bodyEnd) : (at: number) => bodyStart + at;
    for (let index = 0; index < inner.count; index++) {
      const escaped = escapeString(inner.getBytes(index), bytes[bodyStart - 1]);
      edits.replace(offset(inner.getStart(index)), offset(inner.getEnd(index)), escaped);
    }
  }

  /** Removes `child` with the separator before it, or with the separator after it if `child` is the first member. */
  removeChild(child: TextValue, edits: Edits, previous: Value | undefined, next: TextValue | undefined): void {
    const { end } = child;
    const endsTuple = this.bytes[end] === COMMA && this.bytes[end + 1] === CLOSE_PAREN;
    if (previous) edits.replace(previous.end, end, EMPTY_BYTES);
    else edits.replace(child.keyStart, next?.keyStart ?? (endsTuple ? end + 1 : end), EMPTY_BYTES);
  }

  truncateAfterChild(last: TextValue | undefined, edits: Edits): void {
    const opener = this.bytes[this.bodyStart - 1]!;
    if (this.kind === 'text') return this.isTerminated ? undefined : edits.replace(this.bodyEnd, this.end, this.quotes);
    if (!this.next(last) && this.isComplete && (this.isUnbracketed || this.bytes[this.end - 1] === getCloser(opener)))
      return;
    const closer = this.isUnbracketed ? EMPTY_BYTES : Buffer.of(getCloser(opener));
    edits.replace(last?.end ?? this.bodyStart, this.end, closer);
  }

  updateLengthPrefix(): void {}

  finishMember(edits: Edits, _growthBefore: number, key: Buffer | undefined): void {
    if (key) edits.replace(this.keyStart, this.keyEnd, key);
  }

  /** The string's opening quote characters, without a prefix letter. */
  private get quotes(): Buffer {
    return this.bytes.subarray(isQuote(this.bytes[this.start]!) ? this.start : this.start + 1, this.bodyStart);
  }

  private get isUnbracketed(): boolean {
    return this.bodyStart === this.start;
  }

  /** Records where scanning stopped and whether the value is terminated. Returns undefined, for use in `next`. */
  private stopAt(stopOffset: number, isTerminated: boolean, incompleteEnd = stopOffset): undefined {
    this.incompleteEnd = incompleteEnd;
    this.stopOffset = stopOffset;
    this.isTerminated = isTerminated;
  }

  /** Scans to the end of this container if `stopOffset` is still unknown. */
  private resolveEnd(): this {
    if (this.stopOffset !== UNKNOWN) return this;
    if (this.isUnbracketed) for (let child = this.next(); child;) child = this.next(child);
    else {
      const { scanner } = this;
      const ending = scanner.skipContainer(this.start, this.bodyStart);
      if (ending === 'json') this.jsonDepth = scanner.maxDepth;
      this.stopAt(scanner.position, ending !== 'open', scanner.unstructuredStart);
    }
    return this;
  }
}
