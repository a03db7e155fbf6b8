// Recognizes tools that were saved without telemetry. The processor receives such a file as one attribute value.
import { DOCUMENT_KEYS } from '../../../conventions/content-words.js';
import { LIST_KEYS, getRole } from '../../../conventions/tool-fields.js';
import { OPEN_ARRAY } from '../../../json/chars.js';
import { JsonScanner } from '../../../json/scanner.js';
import { DEFINITIONS_KEY } from '../../../processor/annotations.js';
import { ToolReader } from '../../../tools/read.js';
import type { Value } from '../../../value/value.js';
import { DOCUMENT_KEY, type SavedRequest } from './saved-request.js';

const ATTRIBUTES = {
  list: { key: DEFINITIONS_KEY, emptyValue: '[]' },
  document: { key: DOCUMENT_KEY, emptyValue: '{}' },
};

/** Maximum depth at which a tool list is searched for. It allows a few envelopes around a request. */
const MAX_LIST_DEPTH = 6;

/** Whether `map` contains a list under a tool list key, directly or in a nested value that is not a schema. */
function hasToolList(map: Value): boolean {
  return [...map.getMembers()].some(([key, member]) => {
    if (member.kind === 'list' && (LIST_KEYS.includes(key) || getRole(key) === 'group')) return true;
    // In a batch of requests, only the first request is inspected.
    const inner = member.kind === 'list' ? member.getChild(0) : member;
    return !!inner && inner.depth < MAX_LIST_DEPTH && getRole(key) !== 'schema' && hasToolList(inner);
  });
}

/** Whether `value` is an MCP message, a request to a model, or another object with tools and data to preserve. */
export const isDocument = (value: Value): boolean =>
  DOCUMENT_KEYS.some((key) => (value.getMembers().get(key)?.kind ?? 'map') !== 'map') || hasToolList(value);

/**
 * Whether `value` is a list of documents. The entries of a tool list may also have `model` or `tools`, so the first
 * entry must not have any key that is specific to a tool.
 */
export function isArrayOfDocuments(value: Value): boolean {
  const first = value.kind === 'list' ? value.getChild(0) : undefined;
  const keys = [...(first?.getMembers().keys() ?? [])];
  return !!first && isDocument(first) && keys.every((key) => [undefined, 'schema_or_arguments'].includes(getRole(key)));
}

/**
 * Whether `value` is a tool list or a variant that applications record: a serialized list, one tool, or tools by name.
 */
export function isToolValue(value: Value): boolean {
  // The opening bracket is sufficient, because a list that cannot be parsed is validated too.
  if (new JsonScanner(value.getText()).peek() === OPEN_ARRAY) return true;
  const reader = new ToolReader();
  reader.readList(value);
  return reader.tools.some(({ fields }) =>
    [...fields.keys()].some((key) => getRole(key) === 'schema' || key === 'description' || key === 'type'),
  );
}

/** Creates a request that passes `text` to the processor as one attribute value, under the key for `content`. */
export function createToolRequest(content: keyof typeof ATTRIBUTES, text: Buffer, location: string): SavedRequest {
  const { key, emptyValue } = ATTRIBUTES[content];
  /** Returns `processed`, or `emptyValue` if it is empty, with a trailing newline. */
  function encodeOutput([processed]: Buffer[]): Buffer {
    const text = processed!.toString() || emptyValue;
    return Buffer.from(text.endsWith('\n') ? text : `${text}\n`);
  }
  return { content, batches: [{ key, body: Buffer.from(text.toString().trimStart()) }], location, encodeOutput };
}
