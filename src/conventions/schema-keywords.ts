// The keys inside a parameter schema: JSON Schema keywords, and the members of validation libraries' schema objects.

const VALUE_TYPES = 'object|string|integer|number|array|boolean';
export const SCHEMA_TYPES = new RegExp(`^(?:${VALUE_TYPES}|null|any)$`, 'i');

/** Keywords of an object schema whose value is a scalar, and so ends a flattened key. */
const SCALAR_KEYWORDS = ['type', 'title', 'description', 'additionalProperties'];
const DEFINITION_KEYWORDS = ['$defs', 'definitions'];
export const COMBINATOR_KEYWORDS = ['anyOf', 'oneOf', 'allOf'];

/** The keywords of an object schema that has no `properties`. */
export const OBJECT_KEYWORDS = new Set([...SCALAR_KEYWORDS, ...DEFINITION_KEYWORDS, 'required']);

/** Keywords that identify the schema of a value that has no `type`. */
export const CONSTRAINT_KEYWORDS = ['$ref', 'enum', ...COMBINATOR_KEYWORDS];

/** Keywords that exempt a member of `properties` from the `credentials` preset. Narrower, so that more is masked. */
export const PROPERTY_SCHEMA_KEYWORDS = ['type', '$ref', 'anyOf'];

/** Keywords whose value is a map with client-defined keys. */
export const NAME_MAPS = new Set(['properties', 'patternProperties', 'dependencies', ...DEFINITION_KEYWORDS]);

/** Keywords of later drafts that contain subschemas. Draft-07's meta-schema does not list them. */
export const LATER_DRAFT_KEYWORDS = ['$defs', 'prefixItems'];

/** Keywords that contain a value of the property. */
export const SAMPLE_KEYWORDS = ['default', 'const', 'example', 'examples'];

/** Keys of maps that only the objects of validation libraries have: Standard Schema, Zod 3 and 4, Joi and Yup. */
export const LIBRARY_MARKERS = ['~standard', '_def', '_zod', '$_terms', 'internalTests'];

/** Bedrock, Strands and the Vercel AI SDK nest the schema under one of these keys. */
export const SCHEMA_WRAPPER_KEYS = new Set(['json', 'jsonSchema']);

/** A keyword in the text of a schema that is truncated and cannot be parsed. */
export const SCHEMA_FIELD = new RegExp(
  String.raw`['"](?:properties|\$schema)\\*['"]\s*:|['"]type\\*['"]\s*:\s*\\*['"](?:${VALUE_TYPES})`,
  'i',
);

/** Returns the source of a non-capturing regex group that matches any of `keywords`, with `$` escaped. */
const joinKeywords = (keywords: Iterable<string>): string => `(?:${[...keywords].join('|').replaceAll('$', '\\$')})`;

/** The members of a Zod 3 or Zod 4 object that contain its shape. */
const ZOD_KEYS = ['def', '_def', '_cached'];
const SUBSCHEMA_PATH = String.raw`${joinKeywords(['properties', ...DEFINITION_KEYWORDS, ...ZOD_KEYS])}(?:\..+)?`;
const LEAF_PATH = String.raw`required(?:\.\d+)?|${joinKeywords([...SCALAR_KEYWORDS, '$schema'])}`;

// Three patterns for the path beneath a flattened schema, from the least to the most restrictive.

/** Matches any path that a schema can have, in the group `part`. A wrapper key may precede the path. */
export const SCHEMA_PATH = String.raw`(?:${joinKeywords(SCHEMA_WRAPPER_KEYS)}\.)?(?<part>${SUBSCHEMA_PATH}|${LEAF_PATH})`;

/** A path, with its leading dot, that identifies a schema beneath a key that mentions a tool. */
export const TOOL_SCHEMA_PART =
  /^\.(?:properties\.[^.]+\.|required|\$defs|definitions\.|def\.shape\.|_def\.|_cached\.)/;

/** A part that only a schema has. A call's flattened arguments may include `type` or `properties.color`. */
export const DEFINITE_PART = new RegExp(
  String.raw`^(?:properties\.[^.]+\.(?:description|${joinKeywords(CONSTRAINT_KEYWORDS)})\b|def\.shape\.|_def\.typeName)`,
);
