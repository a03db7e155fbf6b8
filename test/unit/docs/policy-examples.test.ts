// Runs the input of each policy example in the manual through the processor, and compares the documented output.
import { readdirSync, readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { parse } from 'yaml';
import { createCatalogRequest } from '../../../src/catalog/catalog-record.js';
import { parsePolicy } from '../../../src/config/policy/policy-file.js';
import { Processor } from '../../../src/processor/processor.js';
import { DETECTORS } from '../../../src/redact/text-search.js';
import { decodeRecords, fromAttributes } from '../../support/otlp.js';
import {
  decodeForComparison,
  encodeExample,
  EXAMPLE_HASH_KEY,
  readPolicyExamples,
} from '../../support/policy-examples.js';
import { loadBuiltInPolicy } from '../../support/processing.js';
import { readExample } from '../../support/recipes.js';

const REFERENCE_PAGES = ['policy', 'tool-definitions', 'catalog', 'redaction', 'detectors'];

const readExamples = (pages: string[]) => pages.flatMap((page) => readPolicyExamples(`docs/${page}.md`));
const referenceExamples = readExamples(REFERENCE_PAGES);
// test/interop/migration.test.ts runs the Collector's side of docs/migration.md.
const otherExamples = readExamples(['recipes', 'migration']).filter(({ processor }) => processor !== 'collector');

test.for([...referenceExamples, ...otherExamples].map((example) => [example.title, example] as const))(
  '%s has the documented output',
  async ([title, { policy, exporter = '', signal, input, output }]) => {
    const loaded = parsePolicy(Buffer.from(policy), title, { hashKey: EXAMPLE_HASH_KEY });
    const processor = new Processor(loaded.policy, { cacheBytes: 1 << 20 });
    const { body, toolSets } = await processor.process(signal, encodeExample(signal, input), undefined, exporter);
    expect(decodeForComparison(signal, body)).toEqual(decodeForComparison(signal, encodeExample(signal, output)));

    if (!output.catalog_record) return;
    const [toolSet] = toolSets.values();
    const request = await createCatalogRequest(toolSet, [], 0, processor, loaded.policy.catalog!.exporter ?? '');
    const [{ eventName, attributes }] = decodeRecords('logs', request.body);
    expect({ event_name: eventName, attributes: fromAttributes(attributes) }).toEqual(output.catalog_record);
  },
);

const policySchema = JSON.parse(readFileSync('config/schemas/policy.schema.json', 'utf8'));

/**
 * Returns the path of each key that `schema` defines, and `path=value` for each enumerated value but the default. With
 * `documents`, returns only those that one of the documents uses. A `$ref` restarts the path at its definition's name.
 */
function listFeatures(schema: any, path: string, documents?: any[]): string[] {
  if (documents?.length === 0) return [];
  if (schema.$ref) {
    const name = schema.$ref.split('/').at(-1);
    return listFeatures(policySchema.definitions[name], name, documents);
  }
  const values = (schema.enum ?? []).filter((value) => documents?.includes(value) ?? true);
  const keys = Object.entries(schema.properties ?? {}).flatMap(([key, child]) => {
    const children = documents?.map((document) => document[key]).filter((value) => value !== undefined);
    return children?.length === 0 ? [] : [`${path}.${key}`, ...listFeatures(child, `${path}.${key}`, children)];
  });
  const branches = [schema.then, schema.else].filter(Boolean).map((branch) => ({ ...branch, default: schema.default }));
  return [
    ...values.filter((value) => value !== schema.default).map((value) => `${path}=${value}`),
    ...keys,
    ...branches.flatMap((branch) => listFeatures(branch, path, documents)),
    ...(schema.items ? listFeatures(schema.items, path, documents?.flat()) : []),
  ];
}

test('every key and enumerated value of the policy schema has an example', () => {
  // A built-in policy's text is not on the page, so it does not count as an example of its keys.
  const documents = referenceExamples
    .filter(({ policy }) => !policy.includes('$schema'))
    .map(({ policy }) => parse(policy));
  const used = new Set(listFeatures(policySchema, 'policy', documents));
  // The ids of the validation rules are documented in docs/rules.md.
  const required = listFeatures(policySchema, 'policy').filter((name) => !name.startsWith('policy.ignore.rule='));
  expect(required).toEqual(
    expect.arrayContaining(['policy.redact.body', 'policy.redact.detect=iban', 'tools.description.max_chars']),
  );
  expect(required.filter((name) => !used.has(name))).toEqual([]);
});

test('every detector labels a match in an example under its own heading', () => {
  const hasExample = (name: string) =>
    referenceExamples.some(
      ({ title, output }) => title.endsWith(`(${name})`) && JSON.stringify(output).includes(`<${name}>`),
    );
  expect(Object.keys(DETECTORS).filter((name) => !hasExample(name))).toEqual([]);
});

test('every built-in policy has an example', () => {
  const policies = referenceExamples.map(({ policy }) => policy);
  const hasExample = (file: string) => policies.includes(readFileSync(`config/policies/${file}`, 'utf8'));
  expect(readdirSync('config/policies').filter((file) => !hasExample(file))).toEqual([]);
});

test('the recipe that preserves log lines and SQL differs from builtin:strict only in except_keys', () => {
  const { redact } = parse(readExample('Keeping log lines and SQL under strict', 'policy.yaml'));
  expect(redact.map((rule) => ({ ...rule, except_keys: undefined }))).toEqual(loadBuiltInPolicy('strict').redact);
});
