// Converts OTLP/JSON to protobuf in one pass, without intermediate objects, so 64-bit integers remain exact.
import type { Allocate } from '../../json/byte-writer.js';
import { CLOSE_ARRAY, CLOSE_OBJECT, COLON, COMMA, OPEN_ARRAY, OPEN_OBJECT, QUOTE } from '../../json/chars.js';
import { END, JsonScanner } from '../../json/scanner.js';
import { unescapeString, writeUnescaped } from '../../json/strings.js';
import { MalformedError } from '../outcome.js';
import type { FieldSchema } from '../protobuf/schema.js';
import { WireWriter } from '../protobuf/wire-writer.js';
import { LENGTH } from '../protobuf/wire.js';
import { type JsonField, getJsonMessage, type JsonMessage } from './json-keys.js';
import { writeScalar } from './json-scalars.js';

/** Far deeper than any real value, yet low enough to limit the open frames to a few tens of megabytes. */
const MAX_DEPTH = 200_000;
const LETTER_N = 0x6e;
const NO_MARK = -1;

/** Called for each top-level field that the message type does not declare. `value` is a view of the JSON text. */
export type UnknownFieldListener = (key: string, value: Buffer) => void;

/** An open JSON object, or an open array if `list` is set. Frames are reused through `child`. */
class Frame {
  list: JsonField | undefined;
  mark = NO_MARK;
  child: Frame | undefined;

  constructor(
    public message: JsonMessage,
    readonly parent: Frame | undefined,
    readonly depth: number,
  ) {}
}

class Converter {
  private readonly scanner: JsonScanner;
  private readonly view: DataView;
  private readonly writer: WireWriter;
  /** The last key that `parseKey` has read. Every unknown key is read by `parseKey`. */
  private lastKey = '';

  constructor(
    json: Buffer,
    allocate?: Allocate,
    private readonly onUnknownField?: UnknownFieldListener,
  ) {
    this.scanner = new JsonScanner(json);
    this.view = this.scanner.view;
    this.writer = new WireWriter(json.length + 16, allocate);
  }

  /**
   * Converts the whole input as a `message`. Iterates instead of recursing, so that one deeply nested value cannot
   * overflow the stack and fail the request.
   */
  convert(message: JsonMessage): Buffer {
    const { scanner, writer } = this;
    if (!scanner.accept(OPEN_OBJECT)) this.fail('expected an object');
    let isFirst = true;
    for (let frame: Frame | undefined = new Frame(message, undefined, 0); frame !== undefined;) {
      const next = scanner.peek();
      if (next === (frame.list === undefined ? CLOSE_OBJECT : CLOSE_ARRAY)) {
        scanner.position++;
        if (frame.mark !== NO_MARK) writer.end(frame.mark);
        frame = frame.parent;
        isFirst = false;
        continue;
      }
      if (!isFirst && next !== COMMA) this.fail('expected a comma or a closing bracket');
      if (!isFirst) scanner.position++;
      const opened = this.convertItem(frame);
      isFirst = opened !== undefined;
      frame = opened ?? frame;
    }
    if (scanner.peek() !== END) this.fail('unexpected text after the request');
    return writer.finish();
  }

  /** Converts the next member or element of `frame`. For an object or array, returns its newly opened frame. */
  private convertItem(frame: Frame): Frame | undefined {
    const { scanner, writer } = this;
    const field = frame.list ?? this.matchKey(frame.message);
    const first = scanner.peek();
    if (field === undefined) return this.skipUnknownField(frame);
    if (first === LETTER_N) return this.skip(frame.list?.schema);
    const { schema, inner } = field;
    if (schema.repeated && frame.list === undefined) {
      if (!scanner.accept(OPEN_ARRAY)) this.fail(`${schema.name} must be an array`);
      const packed = schema.wireType !== LENGTH && scanner.peek() !== CLOSE_ARRAY;
      return this.pushFrame(frame, frame.message, field, packed ? writer.begin(schema.number) : NO_MARK);
    }
    if (inner !== undefined) {
      if (first !== OPEN_OBJECT) this.fail(`${schema.name} must contain objects`);
      scanner.position++;
      return this.pushFrame(frame, inner, undefined, writer.begin(schema.number));
    }
    if (schema.type === 'string') this.convertString(schema, first);
    else this.convertScalar(schema);
    return undefined;
  }

  /**
   * Reads a key and its colon, and returns the field of `message`, if any. Unescaped camelCase keys take a fast path.
   */
  private matchKey(message: JsonMessage): JsonField | undefined {
    const { scanner } = this;
    const { position, end } = scanner;
    const candidates = message.byInitial[position + 1 < end ? scanner.bytes[position + 1]! & 31 : 0]!;
    for (let i = 0; i < candidates.length; i++) {
      const field = candidates[i]!;
      if (!field.key.matchesAt(this.view, position, end)) continue;
      scanner.position += field.key.length;
      return field;
    }
    return scanner.peek() === QUOTE && scanner.position > position ? this.matchKey(message) : this.parseKey(message);
  }

  /** The slow path of `matchKey`, for any valid JSON key. */
  private parseKey(message: JsonMessage): JsonField | undefined {
    const { scanner } = this;
    if (!scanner.scanString()) this.fail('expected a key');
    this.lastKey = unescapeString(scanner.bytes, scanner.tokenStart + 1, scanner.position - 1).toString();
    if (!scanner.accept(COLON)) this.fail('expected a colon');
    return message.byName.get(this.lastKey);
  }

  /** Skips the value of an unknown field, and passes a top-level one to `onUnknownField`. */
  private skipUnknownField({ depth }: Frame): undefined {
    const { scanner } = this;
    const start = scanner.position;
    this.skip(undefined);
    if (depth === 0) this.onUnknownField?.(this.lastKey, scanner.bytes.subarray(start, scanner.position));
    return undefined;
  }

  /** Skips an unknown field or a null. In a list of messages, a null becomes an empty message. */
  private skip(list: FieldSchema | undefined): undefined {
    if (list && !list.message) this.fail(`${list.name} must not contain null`);
    if (!this.scanner.scanValue()) this.fail('expected a value');
    if (list) this.writer.end(this.writer.begin(list.number));
    return undefined;
  }

  private convertString(schema: FieldSchema, first: number): void {
    const { scanner, writer } = this;
    if (!scanner.scanString()) this.fail(`${schema.name} must be a ${first === QUOTE ? 'valid JSON ' : ''}string`);
    const mark = writer.begin(schema.number);
    writeUnescaped(writer, scanner.bytes, scanner.tokenStart + 1, scanner.position - 1, this.view);
    writer.end(mark);
  }

  private convertScalar(schema: FieldSchema): void {
    const { scanner, writer } = this;
    if (!scanner.scanScalar()) this.fail(`expected a ${schema.type} for ${schema.name}`);
    if (!schema.repeated && schema.wireType !== LENGTH) writer.writeTag(schema.number, schema.wireType);
    const expected = writeScalar(writer, schema, scanner);
    if (expected) this.fail(`${schema.name} must be ${expected}`, scanner.tokenStart);
  }

  /** Returns the frame for an object or array nested in `parent`. `mark` identifies its open protobuf field, if any. */
  private pushFrame(parent: Frame, message: JsonMessage, list: JsonField | undefined, mark: number): Frame {
    if (parent.depth === MAX_DEPTH) this.fail(`the nesting depth exceeds ${MAX_DEPTH}`);
    const frame = (parent.child ??= new Frame(message, parent, parent.depth + 1));
    frame.message = message;
    frame.list = list;
    frame.mark = mark;
    return frame;
  }

  /** Throws a MalformedError for byte offset `at`. At the end of the input, `reason` is replaced by a fixed message. */
  private fail(reason: string, at = this.scanner.position): never {
    const detail = at >= this.scanner.end ? 'unexpected end of input' : reason;
    throw new MalformedError(`Not valid OTLP/JSON at byte ${at}: ${detail}`);
  }
}

/** Converts OTLP/JSON to a protobuf message of type `typeName`. Throws `MalformedError` if `json` is invalid. */
export function jsonToProtobuf(
  typeName: string,
  json: Buffer,
  allocate?: Allocate,
  onUnknownField?: UnknownFieldListener,
): Buffer {
  return new Converter(json, allocate, onUnknownField).convert(getJsonMessage(typeName));
}
