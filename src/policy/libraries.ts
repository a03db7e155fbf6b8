// ajv and re2js are slow to load, and many deployments need them late or never, so they are loaded on first use.
import { createRequire } from 'node:module';
import type { Ajv, Options, ValidateFunction } from 'ajv';
import type { RE2JS } from 're2js';

const require = createRequire(import.meta.url);

/** Compiles `pattern`, which has RE2 syntax and is matched in linear time. */
export function compilePattern(pattern: string): RE2JS {
  return (require('re2js') as { RE2JS: typeof RE2JS }).RE2JS.compile(pattern);
}

/** Creates an Ajv instance that does not assert formats and allows unknown keywords, as draft-07 specifies. */
export function createAjv(options: Options): Ajv {
  const { Ajv: Constructor } = require('ajv') as { Ajv: typeof Ajv };
  return new Constructor({ strict: false, validateFormats: false, logger: false, ...options });
}

/** Returns a deep copy of the draft-07 meta-schema, which the caller may modify. */
export function loadDraft07MetaSchema(): { properties: Record<string, unknown> } {
  return structuredClone(require('ajv/dist/refs/json-schema-draft-07.json') as { properties: Record<string, unknown> });
}

/** `tools.schema`, compiled twice: `first` stops at the first error, and `all` reports every error. */
export type CustomSchema = Record<'first' | 'all', ValidateFunction>;

/** Throws if `schema` is not a valid, synchronous draft-07 schema. */
export function compileCustomSchema(schema: object | boolean): CustomSchema {
  // The schema's patterns run on text from clients, so they must also take linear time.
  const regExp = Object.assign((pattern: string) => compilePattern(pattern), { code: 'RE2' });
  const compileValidator = (allErrors: boolean): ValidateFunction =>
    createAjv({ allErrors, code: { regExp } }).compile(schema);
  const first = compileValidator(false);
  if ('$async' in first) throw new Error('$async is not supported');
  return { first, all: compileValidator(true) };
}
