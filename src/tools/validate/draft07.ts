// Validates a parameter schema against draft-07. The schema is only data: it is never compiled or dereferenced.
import type { ErrorObject, ValidateFunction } from 'ajv';
import { createAjv, loadDraft07MetaSchema } from '../../policy/libraries.js';
import { toPlain } from '../../value/to-json.js';
import type { Value } from '../../value/value.js';
import { ContentCache } from '../content-cache.js';

/** Returns the draft-07 meta-schema, modified to accept any `enum` array and to validate `$defs` and `prefixItems`. */
export function createMetaSchema(): ReturnType<typeof loadDraft07MetaSchema> {
  const meta = loadDraft07MetaSchema();
  // The specification only discourages an empty or repeating enum, and finding duplicates takes quadratic time.
  meta.properties.enum = { type: 'array' };
  // Later drafts put subschemas under these keywords, as do pydantic and zod. Draft-07 allows any value for an unknown
  // keyword, so only an object in the position of a subschema is validated.
  const subschema = { if: { type: 'object' }, then: { $ref: '#' } };
  meta.properties.$defs = { additionalProperties: subschema };
  meta.properties.prefixItems = { items: subschema };
  return meta;
}

export const AJV_OPTIONS = { meta: false, validateSchema: false, messages: false };

/**
 * Compiles a validator that applies the meta-schema only to the keywords that a schema has. The complete meta-schema
 * tests each subschema for about 50 keywords, which takes twice as long.
 */
function compileByKeyword(): (schema: unknown) => boolean {
  const text = JSON.stringify(createMetaSchema()).replaceAll('"$ref":"#"', '"subschema":true');
  const { properties, definitions } = JSON.parse(text) as Record<'properties' | 'definitions', Record<string, object>>;
  const ajv = createAjv(AJV_OPTIONS);
  ajv.addKeyword({ keyword: 'subschema', schema: false, errors: false, validate: isValid });
  const compiled = new Map<string, ValidateFunction>();
  /** Validates each keyword of `schema` against the meta-schema, compiling its validator on first use. */
  function isValid(schema: unknown): boolean {
    if (typeof schema !== 'object' || schema === null || Array.isArray(schema)) return typeof schema === 'boolean';
    for (const keyword in schema) {
      let validate = compiled.get(keyword);
      if (!validate && Object.hasOwn(properties, keyword))
        compiled.set(keyword, (validate = ajv.compile({ allOf: [properties[keyword]], definitions })));
      if (validate && !validate((schema as Record<string, unknown>)[keyword])) return false;
    }
    return true;
  }
  return isValid;
}

/**
 * Returns the longest pointer in `errors`. Among the branches of an `anyOf`, the deepest error is the most specific.
 */
export function findDeepestPointer(errors: ErrorObject[] | null | undefined): string {
  const pointers = (errors ?? []).map(({ instancePath }) => instancePath);
  return pointers.reduce((deepest, pointer) => (pointer.length > deepest.length ? pointer : deepest), '');
}

let keywordValidator: ((schema: unknown) => boolean) | undefined;
let fullValidator: ValidateFunction | undefined;

/** Returns the JSON Pointer of the deepest draft-07 error in `schema`, or undefined if it is valid. */
function findErrorPointer(schema: unknown): string | undefined {
  if ((keywordValidator ??= compileByKeyword())(schema)) return undefined;
  fullValidator ??= createAjv(AJV_OPTIONS).compile(createMetaSchema());
  return fullValidator(schema) ? undefined : findDeepestPointer(fullValidator.errors);
}

/** Cached separately, since a schema recurs when a tool's description changes and in lists of any shape. */
const schemaCache = new ContentCache<{ errorPointer: string | undefined }>(2 * 1024 * 1024);

/** Returns the JSON pointer at which `schema` violates draft-07, or undefined if `schema` is valid. */
export function findDraft07Error(schema: Value): string | undefined {
  const source = schema.getSource();
  const form = Number(schema.isStructured);
  const cached = schemaCache.find(source, form);
  if (typeof cached !== 'number') return cached.errorPointer;
  const errorPointer = findErrorPointer(toPlain(schema));
  schemaCache.store(cached, source, form, { errorPointer }, errorPointer?.length ?? 0);
  return errorPointer;
}
