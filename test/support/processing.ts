// Runs the processor in this process, without sockets.
import { readFileSync } from 'node:fs';
import { parse } from 'yaml';
import { compilePolicy } from '../../src/policy/policy.js';
import { Processor } from '../../src/processor/processor.js';
import { DEFINITIONS, fromAttributes, decodeRecords, createRequest, createSpan } from './otlp.js';

export const HASH_KEY = 'a key for tests';
export const KEEP_ALL = { tools: { description: 'keep', parameters: 'keep', other_fields: 'keep' } };

/** Returns a policy with one redaction rule. The action is `mask` unless `ruleFields` overrides it. */
export const createRulePolicy = (ruleFields: object) => ({ redact: [{ name: 'r', action: 'mask', ...ruleFields }] });

export const loadBuiltInPolicy = (name: string) =>
  parse(readFileSync(new URL(`../../config/policies/${name}.yaml`, import.meta.url), 'utf8'));

export const createProcessor = (policy = {}, options = {}) =>
  new Processor(compilePolicy(policy, { hashKey: HASH_KEY }), { cacheBytes: 1 << 24, ...options });

/**
 * Processes one span with `attributes` under `policy`. In the result, `untouched` is true if the processor returned the
 * input buffer, and `rules` lists the violated validation rules.
 */
export async function processSpan(attributes, policy = {}, origin = {}) {
  const input = createRequest('traces', [createSpan(attributes)], origin);
  const { body, sources } = await createProcessor(policy).process('traces', input);
  const [output] = decodeRecords('traces', body);
  const [report] = sources;
  return {
    attributes: fromAttributes(output.attributes),
    dropped: output.droppedAttributesCount ?? 0,
    untouched: body === input,
    rules: [...(report?.violations.keys() ?? [])].sort(),
    report,
    body,
  };
}

/**
 * Processes `value` as `gen_ai.tool.definitions` under `policy`. In the result, `tools` is the output value: parsed if
 * it is text, and null if the attribute was removed.
 */
export async function processDefinitions(value, policy = {}) {
  const result = await processSpan({ [DEFINITIONS]: value }, policy);
  const output = result.attributes[DEFINITIONS] ?? null;
  return { ...result, tools: typeof output === 'string' ? JSON.parse(output) : output };
}
