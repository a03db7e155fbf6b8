import { isPair, isScalar, visit, YAMLMap } from 'yaml';
import { readBytes } from './files.js';
import { compileSchema, YamlFile } from './yaml-file.js';

const VARIABLE_REFERENCE = /\$\$|\$\{(?:env:)?([A-Za-z_]\w*)(?::-([^}]*))?\}|\$\{/g;

/**
 * Expands the environment variables in `text`, with the Collector's syntax. Runs after parsing, so that a variable's
 * value cannot change the file's structure.
 */
function expandVariables(text: string, env: NodeJS.ProcessEnv, createError: (message: string) => Error): string {
  return text.replace(VARIABLE_REFERENCE, (match, name?: string, fallback?: string) => {
    if (match === '$$') return '$';
    if (!name) throw createError('write a variable as ${env:NAME} or ${env:NAME:-default}, and a literal $ as $$');
    const value = env[name] ?? fallback;
    if (value === undefined) throw createError(`the environment variable ${name} is not set`);
    return value;
  });
}

/** Parses the config file at `path`, expands its variables and validates it. `explicit` has no defaults. */
export function readConfigYaml(path: string, env: NodeJS.ProcessEnv): { file: YamlFile; explicit: object } {
  // Every value is parsed as a string and coerced by the schema, which preserves a tenant id of 007 or a key of 1e5.
  const file = new YamlFile(readBytes(path), path, { schema: 'failsafe', customTags: ['null'] });
  visit(file.document, {
    Pair: (_, pair) => {
      // A key without a value is an empty section. If the key requires a value, schema validation then fails.
      if (!pair.value || (isScalar(pair.value) && pair.value.value === null)) pair.value = new YAMLMap();
    },
    Scalar: (position, node, ancestors) => {
      if (position === 'key' || typeof node.value !== 'string') return;
      const text = expandVariables(node.value, env, (message) => file.createError(node.range?.[0], message));
      // YAML also allows booleans such as True and TRUE, which ajv would not coerce.
      const isHeader = ancestors.some((parent) => isPair(parent) && String(parent.key) === 'headers');
      node.value = !isHeader && /^(true|false)$/i.test(text) ? text.toLowerCase() : text;
    },
  });
  return { file, explicit: file.read(compileSchema<object>('config', true)) };
}
