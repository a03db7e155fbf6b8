// Serializes any Value as compact JSON.
import { ByteWriter } from '../json/byte-writer.js';
import { CLOSE_ARRAY, CLOSE_OBJECT, COLON, COMMA, OPEN_ARRAY, OPEN_OBJECT } from '../json/chars.js';
import { checkSyntax } from '../json/scanner.js';
import { writeQuoted } from '../json/strings.js';
import { DOUBLE } from '../otlp/protobuf/values.js';
import { type Change, type Decision, type Handler, KEEP } from './decision.js';
import { TextValue } from './text-value.js';
import type { Value } from './value.js';
import { applyDecision, MAX_WALK_DEPTH } from './walk.js';
import { WireValue } from './wire-value.js';

const returnKeep = (): Change => KEEP;

class JsonPrinter extends ByteWriter implements Handler {
  visit(value: Value): Decision {
    const last = this.bytes[this.length - 1];
    if (last !== OPEN_ARRAY && last !== OPEN_OBJECT) this.writeByte(COMMA);
    if (value.parent!.kind === 'map') {
      this.printString(Buffer.from(value.key ?? ''));
      this.writeByte(COLON);
    }
    return this.print(value, returnKeep);
  }

  /** Prints a scalar, or returns the decision that prints a container. Calls `onDone` when `value` is complete. */
  print(value: Value, onDone: () => Change): Decision {
    const { kind } = value;
    if (value.isContainer && value.depth < MAX_WALK_DEPTH) {
      this.writeByte(kind === 'map' ? OPEN_OBJECT : OPEN_ARRAY);
      const closeContainer = (): Change => {
        this.writeByte(kind === 'map' ? CLOSE_OBJECT : CLOSE_ARRAY);
        return onDone();
      };
      return { action: 'enter', handler: this, onExit: closeContainer };
    }
    if (kind === 'text' || kind === 'other') this.printString(value.getText());
    else if (value instanceof WireValue && value.field === DOUBLE)
      this.writeAscii(formatDouble(value.getText().toString()));
    else this.writeAscii(kind === 'number' || kind === 'boolean' ? value.getText().toString().toLowerCase() : 'null');
    return onDone();
  }

  private printString(text: Buffer): void {
    writeQuoted(this, text, 0, text.length);
  }
}

/** Formats a double with a fraction or an exponent, so that it is parsed back as a double. */
function formatDouble(text: string): string {
  return text === 'NaN' ? 'null' : /[.eI]/.test(text) ? text.replace('Infinity', '1e999') : `${text}.0`;
}

/**
 * Returns a decision that calls `decide` with the compact JSON of `value`, which is independent of format and spacing.
 */
export function withJson(value: Value, decide: (json: Buffer) => Change): Decision {
  const printer = new JsonPrinter(64);
  return printer.print(value, () => decide(printer.finish()));
}

/** Serializes `value`, whose size must be bounded. A value that is already valid JSON is returned byte for byte. */
export function toJson(value: Value): Buffer {
  if (value instanceof TextValue) {
    const source = value.getSource();
    if ((value.jsonDepth ?? Infinity) < MAX_WALK_DEPTH) return source;
    const { error, depth } = checkSyntax(source);
    if (!error && depth < MAX_WALK_DEPTH) return source;
  }
  const printer = new JsonPrinter(64);
  applyDecision(value, printer.print(value, returnKeep));
  return printer.finish();
}

/** Converts `value`, whose size must be bounded, to plain JavaScript data. */
export function toPlain(value: Value): unknown {
  return JSON.parse(toJson(value).toString());
}
