// The keys of a tool definition's fields, across providers and frameworks.
import { memoize } from '../util/memo.js';

export type FieldRole = 'type' | 'name' | 'description' | 'schema' | 'schema_or_arguments' | 'wrapper' | 'group';

/** Keys are compared in lower case and without punctuation, so that `input_schema` is also `InputSchema`. */
export const ROLE_ALIASES: Record<FieldRole, RegExp> = {
  type: /^type$/,
  name: /^(?:tool|function)?name$/,
  description: /^(?:tool|function)?description$/,
  schema:
    /^(?:parameters|(?:tool)?(?:inputs?|args?|arguments?|param(?:eter)?s?|fn|function|call|tool)(?:json)?schema(?:str|json)?)$/,
  schema_or_arguments: /^(?:(?:json)?schema|params|args|arguments|inputs?)$/,
  wrapper: /^(?:function|custom|toolspec)$/,
  group: /^functiondeclarations$/,
};
const MAX_KEY_LENGTH = 32;

const lookupRole = memoize((key) => {
  const normalized = key.toLowerCase().replace(/[_-]/g, '');
  return (Object.keys(ROLE_ALIASES) as FieldRole[]).find((role) => ROLE_ALIASES[role].test(normalized));
});

/** Returns the role that `key` has in a tool definition, if any. */
export const getRole = (key: string | undefined): FieldRole | undefined =>
  key === undefined || key.length > MAX_KEY_LENGTH ? undefined : lookupRole(key);

const SCHEMA_SUFFIX = 'schema(?:_?(?:str|json))?';

/** A key that ends with `schema`, `schema_str` or `schema_json`. */
export const SCHEMA_KEY = new RegExp(`${SCHEMA_SUFFIX}$`, 'i');

/** The keys with the role `schema`, as one segment of a flattened key. Tested against `ROLE_ALIASES.schema`. */
export const SCHEMA_SEGMENT = String.raw`parameters|\w*${SCHEMA_SUFFIX}`;

/** The prefilter accepts only a value that has a key with one of these suffixes. Tested against `ROLE_ALIASES`. */
export const PREFILTER_WORDS = [
  ...'description parameters properties schema tools functions definitions mcp_servers mcpservers'.split(' '),
  ...['', '_', '-'].flatMap((separator) => [`schema${separator}str`, `schema${separator}json`]),
];
/** Matches a field of a tool definition, as a key or a keyword argument, after an opening bracket. */
export const DEFINITION_IN_TEXT =
  /[({][^({]{0,200}(?:description|parameters|input_?schema|server_url|authorization)(?:\\*['"]\s*:|=)/i;

/**
 * Keys of result schemas. A policy treats them as other fields, but `token` inside one is a property name and not a
 * credential.
 */
export const RESULT_SCHEMA_KEYS = new Set(
  'outputSchema output_schema return_schema response response_json_schema responseJsonSchema'.split(' '),
);

export const MCP_FIELDS = ['title', 'annotations'];
/** Fields that MCP and the providers allow on a tool in a list, in addition to flags and the fields with a role. */
export const LISTED_FIELDS = 'icons execution _meta cache_control input_examples allowed_callers behavior format'.split(
  ' ',
);

/**
 * Fields that are preserved in an object that is more than a definition, such as an agent. Tools inside these fields
 * are stripped first.
 */
export const PRESERVED_KEY =
  /^(?:id|model|content|\w*instructions?|(?:system_?)?(?:prompt|messages?)|(?:sub_?)?agents|tools|definitions)$/i;

/** Keys under which an object such as an MCP `tools/list` result stores its list. */
export const LIST_KEYS = ['tools', 'functions'];

/** The key of a structured response format, which has a name and a schema but is not a tool. */
export const RESPONSE_FORMAT_KEY = /(?:format|json_?schema)$/i;
