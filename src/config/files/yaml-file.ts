import { Ajv, type ValidateFunction } from 'ajv';
import { isMap, isNode, isScalar, isSeq, LineCounter, parseDocument, visit } from 'yaml';
import type { Document, ErrorCode, SchemaOptions } from 'yaml';
import { getErrorMessage, UsageError } from '../../util/errors.js';
import { decodeText, readPackagedJson } from './files.js';
import { describePath, describeSchemaErrors, type KeyPath } from './schema-errors.js';

const PARSE_OPTIONS = { merge: true, stringKeys: true, prettyErrors: false };

const QUOTE_HINT = 'put the value in single quotes';

const HINTS: Partial<Record<ErrorCode, string>> = {
  BAD_DQ_ESCAPE: 'a backslash in double quotes starts an escape; use single quotes',
  BAD_SCALAR_START: `a plain value cannot start with this character; ${QUOTE_HINT}`,
  BAD_ALIAS: `a value that starts with * is a YAML alias; ${QUOTE_HINT}`,
  TAG_RESOLVE_FAILED: `a value that starts with ! is a YAML tag; ${QUOTE_HINT}`,
  DUPLICATE_KEY: 'this key is set twice',
  MULTIPLE_DOCS: 'a second YAML document starts here; only one is allowed',
};

/** Compiles the validator for the schema `name` in config/schemas. Editors use the same schemas. */
export function compileSchema<T>(name: 'config' | 'policy', coerceTypes: boolean): ValidateFunction<T> {
  // The tests validate the schemas, and a validator runs once or twice, so disable the steps that only slow startup.
  const options = { strict: false, validateSchema: false, meta: false, inlineRefs: false, code: { optimize: false } };
  const ajv = new Ajv({ ...options, allErrors: true, verbose: true, coerceTypes });
  return ajv.compile<T>(readPackagedJson<object>(`config/schemas/${name}.schema.json`));
}

/** A parsed config or policy file that retains source positions, so that every error can include a line number. */
export class YamlFile {
  readonly document: Document;
  private readonly text: string;
  private readonly lines = new LineCounter();

  constructor(
    bytes: Uint8Array,
    private readonly name: string,
    options: SchemaOptions = {},
  ) {
    // The parser does not end a line at a CR without an LF, so a comment would extend to the end of such a file.
    this.text = decodeText(bytes, name).replace(/\r\n?/g, '\n');
    this.document = parseDocument(this.text, { ...options, ...PARSE_OPTIONS, lineCounter: this.lines });
    const error = this.document.errors[0] ?? this.document.warnings[0];
    // After a colon, the parser's message quotes the source text, which may be a secret.
    if (error) throw this.createError(error.pos[0], HINTS[error.code] ?? error.message.replace(/: .*/s, ''));
    visit(this.document, {
      Alias: (_, alias, ancestors) => {
        const target = alias.resolve(this.document);
        if (!target) throw this.createError(alias.range?.[0], HINTS.BAD_ALIAS!);
        if (ancestors.includes(target)) throw this.createError(alias.range?.[0], 'this alias is inside its own anchor');
      },
    });
  }

  /** Returns the document as plain values. Throws a `UsageError` with the line number if `validate` fails. */
  read<T>(validate: ValidateFunction<T>): T {
    let content: unknown;
    try {
      content = this.document.toJS() ?? {};
    } catch (error) {
      throw new UsageError(`${this.name}: ${getErrorMessage(error)}`);
    }
    if (validate(content)) return content;
    const { path, message } = describeSchemaErrors(validate.errors ?? []);
    throw new UsageError(`${this.locate(path)}: ${message}`);
  }

  /** Returns the file name, line number and `path`, as in `toolsieve.yaml:4: exporter.endpoint`. */
  locate(path: KeyPath): string {
    let node: unknown = this.document.contents;
    let offset = isNode(node) ? node.range?.[0] : 0;
    for (const segment of path) {
      const pair = isMap(node) ? node.items.find(({ key }) => isScalar(key) && key.value === segment) : undefined;
      node = isSeq(node) ? node.items[Number(segment)] : pair?.value;
      const marker = pair?.key ?? node;
      if (isNode(marker)) offset = marker.range?.[0];
    }
    return this.formatPosition(offset) + (path.length > 0 ? `: ${describePath(path)}` : '');
  }

  /** Returns an error whose `message` is prefixed with the file name and the line number of `offset`. */
  createError(offset: number | undefined, message: string): UsageError {
    return new UsageError(`${this.formatPosition(offset)}: ${message}`);
  }

  /** Returns `name:line` for `offset`, with a hint if that line contains a no-break space. */
  private formatPosition(offset = 0): string {
    const { line } = this.lines.linePos(offset);
    // No-break spaces are pasted from web pages, and are invisible in an editor.
    const hint = this.text.split('\n')[line - 1]?.includes('\u00A0') ? ' (the line has a no-break space)' : '';
    return `${this.name}:${line}${hint}`;
  }
}
