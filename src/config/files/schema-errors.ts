import type { ErrorObject } from 'ajv';
import { describeAlternatives } from '../suggestions.js';

const TYPE_NAMES: Record<string, string> = {
  object: 'a mapping of keys to values',
  array: 'a list',
  string: 'a string',
  integer: 'an integer',
  number: 'a number',
  boolean: 'true or false',
};

/** The keys and list indexes that locate a value in a config or policy. */
export type KeyPath = (string | number)[];

/**
 * Truncates `key` after its first separator. In `{ authorization:Bearer abc }`, the missing space makes the secret part
 * of the key.
 */
const describeKey = (key: string): string => key.replace(/([:=\s]).+/s, '$1…');

/** Formats `path` for an error message, as in `redact[2].action`. */
export function describePath(path: KeyPath): string {
  return path
    .map(String)
    .map((key, index) => (/^\d+$/.test(key) ? `[${key}]` : `${index > 0 ? '.' : ''}${describeKey(key)}`))
    .join('');
}

/** Returns the path of the invalid value, decoded from the JSON pointer in `error`. */
const getKeyPath = (error: ErrorObject): KeyPath =>
  error.instancePath
    .split('/')
    .slice(1)
    .map((segment) => segment.replaceAll('~1', '/').replaceAll('~0', '~'));

const getValidKeys = (error: ErrorObject): string[] => Object.keys((error.parentSchema?.properties as object) ?? {});

/**
 * Describes the allowed values for a type, enum or pattern `error`, and returns [] for other errors. Never quotes the
 * actual value, which may be a secret.
 */
function describeExpected(error: ErrorObject): string[] {
  const title = error.parentSchema?.title as string | undefined;
  if (title && error.parentSchema?.pattern) return [title];
  if (error.keyword === 'enum' || error.keyword === 'const') return [error.schema].flat().map(String);
  // The schemas use `if` only to select one of a value's forms by its type.
  if (error.keyword === 'if') return [TYPE_NAMES[(error.schema as { type: string }).type] ?? 'another form'];
  if (error.keyword !== 'type') return [];
  if (getValidKeys(error).length > 0) return [`a mapping (keys: ${getValidKeys(error).join(', ')})`];
  return [error.schema as string].flat().map((type) => TYPE_NAMES[type] ?? type);
}

/** Returns the message for an error that `describeExpected` does not cover. */
function describeOtherError({ keyword, params, message }: ErrorObject): string {
  if (keyword === 'required' || keyword === 'dependencies') return `requires the key ${params.missingProperty}`;
  if (keyword.startsWith('min') && keyword !== 'minimum' && params.limit === 1) return 'must not be empty';
  return message ?? 'is not allowed';
}

/** Selects the most likely root cause among `errors`, and returns its path and message. */
export function describeSchemaErrors(errors: ErrorObject[]): { path: KeyPath; message: string } {
  // An unknown key has priority, because a misspelled key also causes an error for the missing required key.
  const unknown = errors.find((error) => error.keyword === 'additionalProperties');
  if (unknown) {
    const key = unknown.params.additionalProperty as string;
    const advice = describeAlternatives('key', key, getValidKeys(unknown));
    return { path: [...getKeyPath(unknown), key], message: `unknown key; ${advice}` };
  }
  // An error in a nested value is more specific than an error in its parent.
  const deepest = errors.reduce((best, error) =>
    error.instancePath.startsWith(`${best.instancePath}/`) ? error : best,
  );
  const deepestErrors = errors.filter((error) => error.instancePath === deepest.instancePath);
  const specific = deepestErrors.find((error) => describeExpected(error).length === 0);
  const choices = [...new Set(deepestErrors.flatMap(describeExpected))];
  const oneOf = new Intl.ListFormat('en-GB', { type: 'disjunction' }).format(choices);
  const message = specific || !oneOf ? describeOtherError(specific ?? deepest) : `must be ${oneOf}`;
  return { path: getKeyPath(deepest), message };
}
