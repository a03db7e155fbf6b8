import { CLOSE_ARRAY, CLOSE_OBJECT, COLON, COMMA, OPEN_ARRAY, OPEN_OBJECT, QUOTE } from '../../json/chars.js';
import { JsonScanner } from '../../json/scanner.js';
import { writeUnescaped } from '../../json/strings.js';
import { ARRAY, BOOL, DOUBLE, ELEMENT, INT, KEY, MAP, STRING, VALUE } from './values.js';
import { WireWriter } from './wire-writer.js';
import { FIXED64, VARINT } from './wire.js';

/** Encodes `json` as an AnyValue. `json` must be valid and of bounded depth. */
export function encodeJsonValue(json: Buffer): Buffer {
  const writer = new WireWriter(json.length * 2 + 16);
  writeValue(writer, new JsonScanner(json));
  return writer.finish();
}

/** Consumes the next JSON value, which must be valid, from `scanner` and writes it as the content of an AnyValue. */
function writeValue(writer: WireWriter, scanner: JsonScanner): void {
  const first = scanner.peek();
  if (first === QUOTE) return writeString(writer, STRING, scanner);
  if (first !== OPEN_ARRAY && first !== OPEN_OBJECT) return writeLiteral(writer, scanner);
  scanner.position++;
  const list = writer.begin(first === OPEN_ARRAY ? ARRAY : MAP);
  while (!scanner.accept(first === OPEN_ARRAY ? CLOSE_ARRAY : CLOSE_OBJECT)) {
    const element = writer.begin(ELEMENT);
    if (first === OPEN_OBJECT) {
      writeString(writer, KEY, scanner);
      scanner.accept(COLON);
      const value = writer.begin(VALUE);
      writeValue(writer, scanner);
      writer.end(value);
    } else writeValue(writer, scanner);
    writer.end(element);
    scanner.accept(COMMA);
  }
  writer.end(list);
}

/** Consumes the next JSON string from `scanner` and writes it, unescaped, as field number `field`. */
function writeString(writer: WireWriter, field: number, scanner: JsonScanner): void {
  scanner.scanString();
  const mark = writer.begin(field);
  writeUnescaped(writer, scanner.bytes, scanner.tokenStart + 1, scanner.position - 1);
  writer.end(mark);
}

/** Writes the next number or boolean as an AnyValue member. Writes nothing for null. */
function writeLiteral(writer: WireWriter, scanner: JsonScanner): void {
  if (!scanner.scanScalar()) throw new Error('encodeJsonValue requires valid JSON');
  const text = scanner.bytes.toString('latin1', scanner.tokenStart, scanner.position);
  if (text === 'null') return;
  if (text === 'true' || text === 'false') {
    writer.writeTag(BOOL, VARINT);
    writer.writeByte(text === 'true' ? 1 : 0);
  } else if (/^-?\d{1,19}$/.test(text) && BigInt.asIntN(64, BigInt(text)) === BigInt(text)) {
    writer.writeTag(INT, VARINT);
    writer.writeVarint64(BigInt(text));
  } else {
    writer.writeTag(DOUBLE, FIXED64);
    writer.writeDouble(Number(text));
  }
}
