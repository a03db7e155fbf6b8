// Reads the name and type fields of a tool definition, and sets the limits on a list of definitions.
import { ORIGINAL_TYPE_KEY, OTHER_TYPE } from '../conventions/tool-names.js';
import type { Value } from '../value/value.js';

/** Whether `field` is a string or an unquoted word. Java prints its strings without quotes. */
export const isText = (field: Value | undefined): boolean => field?.kind === 'text' || field?.kind === 'other';

export const MAX_DEPTH = 128;
export const MAX_BYTES = 8 * 1024 * 1024;
export const MAX_ENTRIES = 10_000;

/** Whether `text` can be a tool name: 1 to 128 characters without white space or brackets. */
export function isNameLike(text: string): boolean {
  return /^[^\s[\]{}()<>]{1,128}$/u.test(text);
}

/** Excludes sentences, serialized schemas and URLs, which would otherwise bypass stripping. */
const TYPE_IDENTIFIER = /^[\w.:-]{1,64}$/;

/** Returns the text of `field`, quoted or not, if it is a type identifier. */
export function readTypeIdentifier(field: Value | undefined): string | undefined {
  const text = field?.isComplete && isText(field) ? field.getText().toString('latin1') : '';
  return TYPE_IDENTIFIER.test(text) ? text : undefined;
}

/** Whether `field`, stored under `key` in a tool of `type`, is a `type_original` that every policy preserves. */
export const isOriginalType = (type: string | undefined, key: string | undefined, field: Value): boolean =>
  type === OTHER_TYPE && key === ORIGINAL_TYPE_KEY && readTypeIdentifier(field) !== undefined;
