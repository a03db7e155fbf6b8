import { createHash } from 'node:crypto';
import type { ValidateFunction } from 'ajv';
import { isScalar } from 'yaml';
import { compilePolicy, type PolicyDocument, PolicyError } from '../../policy/policy.js';
import { UsageError } from '../../util/errors.js';
import { compileSchema, YamlFile } from '../files/yaml-file.js';
import { readInputs } from '../inputs.js';
import { createDefaultPolicy, type LoadedPolicy, resolveHashKey, resolvePolicySource } from './policy-source.js';

let validate: ValidateFunction<PolicyDocument> | undefined;

/** Parses, validates and compiles the YAML in `bytes`. Throws a `UsageError` with `sourceName` and the line number. */
export function parsePolicy(bytes: Uint8Array, sourceName: string, options: { hashKey?: string } = {}): LoadedPolicy {
  const file = new YamlFile(bytes, sourceName);
  const { contents } = file.document;
  if (!contents || (isScalar(contents) && contents.value === null)) {
    throw new UsageError(`${sourceName}:1: the policy is empty and may be incomplete; write {} for the defaults`);
  }
  const document = file.read((validate ??= compileSchema('policy', false)));
  try {
    return { policy: compilePolicy(document, options), hash: createHash('sha256').update(bytes).digest('hex') };
  } catch (error) {
    throw error instanceof PolicyError ? new UsageError(`${file.locate(error.path)}: ${error.message}`) : error;
  }
}

/** Loads the policy once, without polling, for the commands other than `serve`. */
export async function loadPolicy({ config, policy }: { config?: string; policy?: string }): Promise<LoadedPolicy> {
  const inputs = await readInputs({ config, policy });
  const source = resolvePolicySource(inputs);
  const hashKey = resolveHashKey(inputs).current;
  return source ? parsePolicy(await source.read(), source.name, { hashKey }) : createDefaultPolicy();
}
