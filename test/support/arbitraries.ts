import fc from 'fast-check';

export const SEEDED = { seed: 20270102, numRuns: 200 };

export const text = fc.oneof(
  fc.string({ unit: 'grapheme', maxLength: 12 }),
  fc.string({ unit: fc.constantFrom('"', '\\', '\n', '\u0001', '/', 'é', '天', '😀', ' ', '[', '{', '}', "'", 'a') }),
);

const secret = text.map((noise) => `${noise} CANARY_DESC ${noise}`);
const name = fc.stringMatching(/^[a-z][a-z0-9_]{0,12}$/);

const schema = fc.record({
  type: fc.constant('object'),
  properties: fc.record({
    canary_prop: fc.record({ type: fc.constantFrom('string', 'integer'), description: secret, maximum: fc.nat() }),
  }),
});

/** Returns an arbitrary that generates the values of `object` with their keys in random order. */
const shuffleKeys = (object: fc.Arbitrary<object>) =>
  object.chain((value) =>
    fc.shuffledSubarray(Object.entries(value), { minLength: Object.keys(value).length }).map(Object.fromEntries),
  );

/** A valid flat tool, with a marker in each text field that the default policy strips. */
export const flatTool = shuffleKeys(
  fc.record(
    {
      type: fc.constantFrom('function', 'function', 'datastore'),
      name,
      description: secret,
      parameters: schema,
      strict: fc.boolean(),
      timeout: fc.nat(),
      title: secret,
      annotations: fc.record({ hint: secret }),
    },
    { requiredKeys: ['type', 'name'] },
  ),
);

const createDeclaration = (schemaKey: string) =>
  shuffleKeys(fc.record({ name, description: secret, [schemaKey]: schema }));

/** A tool in any provider's shape. */
export const providerTool = fc.oneof(
  flatTool,
  createDeclaration('input_schema'),
  shuffleKeys(fc.record({ type: fc.constant('function'), function: createDeclaration('parameters') })),
  fc.record({ toolSpec: fc.record({ name, description: secret, inputSchema: fc.record({ json: schema }) }) }),
  fc.record({ functionDeclarations: fc.array(createDeclaration('parameters'), { minLength: 1, maxLength: 2 }) }),
  shuffleKeys(fc.record({ type: fc.constant('mcp'), server_label: name, authorization: secret })),
  flatTool.map((tool) => JSON.stringify(tool)),
);

/** Formats `value` as Python's `repr` formats the equivalent data. */
export function toPythonRepr(value): string {
  // Python does not escape a double quote inside single quotes.
  if (typeof value === 'string')
    return `'${JSON.stringify(value).slice(1, -1).replaceAll('\\"', '"').replaceAll("'", "\\'")}'`;
  if (typeof value === 'boolean') return value ? 'True' : 'False';
  if (value === null || typeof value === 'number') return `${value ?? 'None'}`;
  if (Array.isArray(value)) return `[${value.map(toPythonRepr).join(', ')}]`;
  return `{${Object.entries(value)
    .map(([key, inner]) => `${toPythonRepr(key)}: ${toPythonRepr(inner)}`)
    .join(', ')}}`;
}

/** A JSON serializer with the output style of JavaScript, a pretty-printer or Python (ASCII only). */
export const serializer = fc.constantFrom(
  (value: unknown) => JSON.stringify(value),
  (value: unknown) => JSON.stringify(value, null, 2),
  (value: unknown) =>
    JSON.stringify(value).replace(/[^\0-\x7f]/g, (char) => `\\u${char.charCodeAt(0).toString(16).padStart(4, '0')}`),
);
