// The keys under which libraries record tool definitions, complete or flattened, and what each key denotes.
import { memoize } from '../util/memo.js';
import { isGenAiKey } from './record-keys.js';
import { SCHEMA_PATH, TOOL_SCHEMA_PART } from './schema-keywords.js';
import { RESULT_SCHEMA_KEYS, getRole, SCHEMA_KEY, SCHEMA_SEGMENT } from './tool-fields.js';

/**
 * What a value can contain. `definitions` is the convention's attribute, `object` a tool that was found by its shape,
 * and `servers` a request's MCP servers. `parameter_part` is one attribute of a flattened schema, and `other_field` one
 * attribute of a flattened tool.
 */
export const TOOL_CONTENTS = [
  'definitions',
  'list',
  'tool',
  'object',
  'servers',
  'parameters',
  'description',
  'parameter_part',
  'other_field',
] as const;

export type ToolContent = (typeof TOOL_CONTENTS)[number];

/** The tool content that a value is expected to contain, according to its key, its shape or the policy. */
export interface Target {
  content: ToolContent;
  /** If false, the value may contain unrelated data, which is preserved. */
  isCertain: boolean;
  /** For a single field of a tool: `nameKey` is the key of the tool's name, and `field` names an `other_field`. */
  nameKey?: string;
  field?: string;
  /** The key does not mention tools, so the target applies only if the sibling attributes complete a tool. */
  needsSiblings?: boolean;
}

/**
 * The confidence that a value contains tools.
 * - `certain`: its location is known to contain tools.
 * - `in_genai`: its record shows other signs of GenAI.
 * - `unknown`: there is no indication either way.
 * - `unlikely`: its location, such as a call's result, usually contains other data.
 */
export type Confidence = 'certain' | 'in_genai' | 'unknown' | 'unlikely';

export const CONVENTION_KEY = /(?:^|\.)gen_ai\.tool\.definitions$/;

/**
 * Attributes that contain only tools, so that even a value that cannot be parsed is removed. Protection does not depend
 * on this table. `N` matches an index, and `<provider>` any one key segment.
 */
export const TOOL_ATTRIBUTES = {
  'gen_ai.request.available_tools': 'list', // Sentry
  'ai.prompt.tools': 'list', // Vercel AI SDK
  'langfuse.observation.metadata.tools': 'list',
  'llm.<provider>.tools': 'list', // LiteLLM
  'llm.<provider>.functions': 'list',
  'mlflow.chat.tools': 'list',
  'llm.tools.N.tool.json_schema': 'tool', // OpenInference
} as const;

const ATTRIBUTE_PATTERNS = Object.entries(TOOL_ATTRIBUTES).map(([key, content]) => ({
  content,
  pattern: new RegExp(`^${key.replaceAll('.', '\\.').replace('N', '\\d+').replace('<provider>', '[^.]+')}$`),
}));

const LIST_KEY =
  /(?:tools|functions|(?:tool|function)[._]?(?:definitions|defs|specs|specifications|schemas|declarations|list|sets?)|tools?[._]?(?:by_?name|dict|map|registry))$/i;

const WRAPPERS = '(?:\\.(?:tool|function|custom|tool_?spec))*';

const DECLARED = '(?:tool|function)s?(?:[._]?(?:definition|declaration|def|spec)s?)?';

/** A field of one tool among several (`llm.tools.0.description`), or of the tool of a span (`tool.description`). */
const FLATTENED = new RegExp(
  `(?:^|[._:])(?:(?<declared>${DECLARED}(?:\\.\\d+|\\[\\d+\\])|tool[._]?(?:definition|spec))` +
    `|tools\\.[\\w-]+|tool|function)(?<wrappers>${WRAPPERS})[._](?<rest>(?<field>description|${SCHEMA_SEGMENT}|(?<ambiguous>arguments|args|inputs))(?<beneath>\\..+)?)$`,
  'i',
);

const FLATTENED_CONVENTION = new RegExp(`(?<tool>gen_ai\\.tool\\.definitions\\.\\d+${WRAPPERS})(?:\\.(?<field>.+))?$`);

const INDEXED_PREFIX = new RegExp(`(?:^|[._:])${DECLARED}[.[](?=\\d+\\]?[._])`, 'i');
const INDEXED_FIELD = new RegExp(`^(\\d{1,9})\\]?${WRAPPERS}[._](.+)$`, 'i');

/** No more than this many characters of a key are examined for tool content. */
const MAX_KEY_LENGTH = 512;

/** Returns the part of an indexed tool key before the index: `llm.tools.` for `llm.tools.0.description`. */
export function getIndexedPrefix(key: string): string | undefined {
  const match = key.length <= MAX_KEY_LENGTH ? INDEXED_PREFIX.exec(key) : null;
  return match ? key.slice(0, match.index + match[0].length) : undefined;
}

/** Parses the index and the field from `suffix`, the part of a key after its `getIndexedPrefix`. */
export function parseIndexedField(suffix: string): { index: number; field: string } | undefined {
  const [, index, field] = (suffix.length <= MAX_KEY_LENGTH && INDEXED_FIELD.exec(suffix)) || [];
  return field ? { index: Number(index), field } : undefined;
}

/** Returns the first index in `key` (7 for `llm.tools.7.tool.json_schema`), or 0 if there is none. */
export const parseKeyIndex = memoize((key): number =>
  Number(/[.[](\d{1,9})\b/.exec(key.slice(-MAX_KEY_LENGTH))?.[1] ?? 0),
);

/** A key inside a flattened schema, such as `input_schema.properties.city.type` or `parameters.def.shape.city`. */
const SCHEMA_PART_KEY = new RegExp(`^(?<prefix>(?:[^.]*\\.)*?)(?<field>${SCHEMA_SEGMENT})\\.${SCHEMA_PATH}$`, 'i');

/** The meaning of an attribute's key for a tool whose other fields have the same `prefix`. */
export interface SiblingKey {
  prefix: string;
  field: string;
  content: 'name' | 'description' | 'parameters' | 'parameter_part' | 'other_field';
  /** For `parameter_part`, the path beneath `field`. */
  part?: string;
}

/** `args`, `params` and `input` are excluded: as attributes they contain the arguments of a call. */
const isSchemaField = (field: string): boolean =>
  getRole(field) === 'schema' || (getRole(field) !== undefined && SCHEMA_KEY.test(field));

/**
 * Returns the interpretations of `key` as a field of a tool. There can be two: `parameters.description` may belong to a
 * schema, or to a tool under `parameters`.
 */
export const parseSiblingKey = memoize((key): SiblingKey[] => {
  const results: SiblingKey[] = [];
  const flattened = key.length <= MAX_KEY_LENGTH ? SCHEMA_PART_KEY.exec(key)?.groups : undefined;
  if (flattened && isSchemaField(flattened.field!)) {
    const { prefix, field, part } = flattened;
    results.push({ prefix: prefix!, field: field!, content: 'parameter_part', part });
  }
  const prefix = key.slice(0, key.lastIndexOf('.') + 1);
  const field = key.slice(prefix.length);
  const role = getRole(field);
  if (role === 'name' || role === 'description') results.push({ prefix, field, content: role });
  else if (isSchemaField(field)) results.push({ prefix, field, content: 'parameters' });
  else if (RESULT_SCHEMA_KEYS.has(field) && field !== 'response')
    results.push({ prefix, field, content: 'other_field' });
  return results;
});

/** Returns the tool content that the key of an attribute or a map member denotes, if any. */
export const getKeyTarget = memoize((fullKey): Target | undefined => {
  const key = fullKey.slice(-MAX_KEY_LENGTH);
  if (!/tool|function|mcp/i.test(key)) return undefined;
  if (CONVENTION_KEY.test(key)) return { content: 'definitions', isCertain: true };
  const attribute = ATTRIBUTE_PATTERNS.find(({ pattern }) => pattern.test(key));
  if (attribute) return { content: attribute.content, isCertain: true };
  if (/tool[._]?description$/i.test(key))
    return { content: 'description', isCertain: true, nameKey: key.replace(/description$/i, 'name') };
  if (/mcp_?servers$/i.test(key)) return { content: 'servers', isCertain: true };
  const flattened = parseFlattenedField(key) ?? parseFlattenedConvention(key);
  return flattened ?? (LIST_KEY.test(key) ? { content: 'list', isCertain: false } : undefined);
});

/** Returns the target for the description or schema of a flattened tool, as in `llm.tools.0.description`. */
function parseFlattenedField(key: string): Target | undefined {
  const { declared, wrappers, rest, field, ambiguous, beneath } = FLATTENED.exec(key)?.groups ?? {};
  if (!field) return undefined;
  const nameKey = `${key.slice(0, -rest!.length)}name`;
  const isCertain = isGenAiKey(key) || Boolean(declared && wrappers);
  if (field.toLowerCase() === 'description') return { content: 'description', isCertain, nameKey };
  // Under such a key, some libraries record the arguments of a call.
  const mayBeArguments = Boolean(ambiguous) || (!declared && !SCHEMA_KEY.test(field));
  if (beneath) {
    const isSchemaPart = TOOL_SCHEMA_PART.test(beneath);
    if (mayBeArguments && !isSchemaPart) return undefined;
    return { content: 'parameter_part', isCertain: isCertain || isSchemaPart, nameKey };
  }
  if (ambiguous && !declared) return undefined;
  return { content: 'parameters', isCertain: isCertain && !mayBeArguments, nameKey };
}

/** Returns the target for a key beneath `gen_ai.tool.definitions.N`, except the tool's name and type. */
function parseFlattenedConvention(key: string): Target | undefined {
  const { tool, field } = FLATTENED_CONVENTION.exec(key)?.groups ?? {};
  if (!tool || field === 'name' || field === 'type') return undefined;
  if (!field) return { content: 'tool', isCertain: true };
  return { content: 'other_field', isCertain: true, nameKey: `${key.slice(0, -field.length)}name`, field };
}

/** Returns the key of the tool's name, given the `key` of another field of that tool. */
export const getSiblingNameKey = (key: string): string => `${key.slice(0, key.lastIndexOf('.') + 1)}name`;

/**
 * As `getKeyTarget`, for an attribute. Sibling attributes can also form a tool, as `name`, `description` and
 * `input_schema` do on a log record.
 */
export function getAttributeTarget(key: string): Target | undefined {
  const target = getKeyTarget(key);
  const [sibling] = parseSiblingKey(key);
  if (target || !sibling || sibling.content === 'name') return target;
  const { content, prefix, field } = sibling;
  return { content, isCertain: false, nameKey: `${prefix}name`, field, needsSiblings: true };
}
