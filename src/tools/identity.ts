// Identifies the version of a tool set, independent of key order, white space, wrappers and encoding.
import { hash } from 'node:crypto';
import { CALL_KEY } from '../conventions/content-words.js';
import { LISTED_FIELDS, MCP_FIELDS, RESULT_SCHEMA_KEYS } from '../conventions/tool-fields.js';
import { isBuiltInType, ORIGINAL_TYPE_KEY } from '../conventions/tool-names.js';
import { COMPLETE_TOOL_POLICY } from '../policy/tool-policy.js';
import type { Value } from '../value/value.js';
import { selectFields } from './allow-list.js';
import { isOriginalType } from './fields.js';
import { encodeFlatList } from './flat-list.js';
import type { Tool } from './read.js';
import { isSchema, getFieldRole } from './schema-shape.js';

export interface ToolIdentity {
  type: string;
  /** Without URL secrets, but not yet redacted. */
  name: string;
  /** SHA-256 in hex. */
  digest: string;
  isDescribed: boolean;
  /** Also true for a custom tool with a `format`, and for a namespace whose tools have parameters. */
  hasParameters: boolean;
}

/** A Python repr includes an object's memory address, which differs in each process. */
const MEMORY_ADDRESS = / at 0x[\da-f]+>/g;

/**
 * Returns `tool` with only the fields that define it. A call's arguments and result are conversation content. An object
 * found by its shape may be an agent or a running tool with arbitrary state, so only its standard fields count.
 */
function extractDefinition(tool: Tool, isCertain: boolean): Tool {
  const { inner, origin, type } = tool;
  const isDefinitionField = ([key, field]: [string, Value]): boolean => {
    if (getFieldRole(field) || field === inner?.list || isOriginalType(type, key, field)) return true;
    if (CALL_KEY.test(key)) return field.isContainer && isSchema(field);
    if (origin !== 'standalone' && (isCertain || isBuiltInType(type) || LISTED_FIELDS.includes(key))) return true;
    return field.kind === 'boolean' || MCP_FIELDS.includes(key) || RESULT_SCHEMA_KEYS.has(key);
  };
  const fields = [...tool.fields].filter(isDefinitionField);
  if (!inner && fields.length === tool.fields.size) return tool;
  const tools = inner?.tools.map((child) => extractDefinition(child, isCertain)) ?? [];
  return { ...tool, fields: new Map(fields), inner: inner && { ...inner, tools } };
}

/** Encodes `tools` as the convention's flat list, with every defining field except credentials. */
export function encodeCompleteList(tools: Tool[], isCertain: boolean): Buffer {
  const definitions = tools.map((tool) => extractDefinition(tool, isCertain));
  return encodeFlatList(definitions, COMPLETE_TOOL_POLICY, selectFields(tools.length, true));
}

/** A `JSON.stringify` replacer that sorts the keys of each object. */
function sortKeys(_key: string, value: unknown): unknown {
  if (typeof value !== 'object' || value === null || Array.isArray(value)) return value;
  return Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1)));
}

/** Returns one identity per tool, so that tools in separate attributes have the same hash as their list. */
export function computeIdentities(tools: Tool[], isCertain: boolean): ToolIdentity[] {
  return tools.flatMap((tool) => {
    const json = encodeCompleteList([tool], isCertain).toString().replace(MEMORY_ADDRESS, '>');
    const [entry] = JSON.parse(json) as Record<string, unknown>[];
    if (!entry) return [];
    // Some libraries write null for a field that others omit.
    const fields = Object.fromEntries(Object.entries(entry).filter(([, value]) => value !== null));
    // `custom` is Anthropic's type for a function, which some libraries preserve and others replace.
    if (fields.type === 'custom' && 'parameters' in fields) fields.type = 'function';
    const inner = tool.inner && computeIdentities(tool.inner.tools, isCertain);
    if (inner) fields.tools = hashToolSet(inner);
    const hasOwnParameters = 'parameters' in fields || (fields.type === 'custom' && 'format' in fields);
    return {
      type: entry.type as string,
      name: (entry.name ?? entry[ORIGINAL_TYPE_KEY]) as string,
      digest: hash('sha256', JSON.stringify(fields, sortKeys)),
      isDescribed: 'description' in fields,
      hasParameters: inner?.some((child) => child.hasParameters) ?? hasOwnParameters,
    };
  });
}

export const hashToolSet = (tools: ToolIdentity[]): string =>
  hash('sha256', tools.map(({ digest }) => digest).join(''));
