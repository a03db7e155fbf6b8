// Seeded mutation fuzzing of the three parsers: the wire walker, the JSON salvage and the OTLP/JSON reader.
import assert from 'node:assert/strict';
import { jsonToProtobuf } from '../../src/otlp/json/from-json.js';
import { protobufToJson } from '../../src/otlp/json/to-json.js';
import { MalformedError } from '../../src/otlp/outcome.js';
import { SIGNALS } from '../../src/otlp/signals.js';
import { toAnyValue, toAttributes, decodeRequest, DEFINITIONS, createRequest, createSpan } from '../support/otlp.js';
import { KEEP_ALL, createProcessor, loadBuiltInPolicy } from '../support/processing.js';
import { type Random, createSeededRandom } from '../support/random.js';

const json = JSON.stringify;
const TRACES = SIGNALS.traces.requestType;

// Contains spaces, so that no mutation can turn the secret into a name-only tool.
const SECRET = 'is a CANARY_ here';
const schema = { type: 'object', properties: { city: { description: SECRET, enum: [1.5, null, SECRET] } } };
const TOOLS = [
  { type: 'function', name: 'a', description: `"é" ${SECRET}`, parameters: schema, strict: true },
  { type: 'function', function: { name: 'b', description: SECRET, parameters: schema } },
  { functionDeclarations: [{ name: 'c', description: SECRET }] },
  json({ name: 'd', input_schema: schema }),
  { type: 'mcp', server_label: 'e', headers: { key: SECRET } },
];
const prompt = json({ messages: [json({ to: 'a@example.com\n' })], tools: TOOLS, mcp_servers: [{ token: SECRET }] });
const GUARDED = { [DEFINITIONS]: json(TOOLS), 'ai.prompt.tools': TOOLS, 'gen_ai.tool.description': SECRET };
const SEED = createRequest('traces', [
  createSpan(GUARDED, {
    kind: 2,
    startTimeUnixNano: '1700000000000000001',
    events: [{ attributes: toAttributes({ [DEFINITIONS]: TOOLS }) }],
  }),
  createSpan(
    { 'input.value': prompt, 'output.value': { tools: TOOLS.slice(0, 1) }, n: 2n ** 62n },
    { status: { message: 'a@example.com' } },
  ),
]);
const LOG_SEED = createRequest('logs', [{ body: toAnyValue(GUARDED), attributes: toAttributes(GUARDED) }]);

const JSON_PIECES = [
  '"',
  '\\',
  '{',
  '}',
  '[',
  ']',
  ',',
  ':',
  '\\u',
  '\\"',
  '...',
  '-',
  '1e9',
  'null',
  "'",
  '\n',
  '"name":',
  '[[',
];
const WIRE_PIECES = ['00', '80', 'ff', '0a', '12', '2a', '32', '4a', '0b', '8a00', 'c23e', 'ffffffff0f'];

/** Applies one to three random edits to `bytes`. Each inserts one of `pieces`, a random byte or a slice of `bytes`. */
function mutateBytes(random: Random, bytes: Buffer, pieces: Buffer[]) {
  for (let count = 1 + random.nextInt(3); count > 0; count--) {
    const offset = random.nextInt(bytes.length + 1);
    const from = random.nextInt(bytes.length);
    const piece = random.pick([
      random.pick(pieces),
      Buffer.from([random.nextInt(256)]),
      bytes.subarray(from, from + random.nextInt(60)),
    ]);
    // Most mutations preserve the length; otherwise nearly every request would fail on its outermost length prefix.
    const removed = random.pick([
      piece.length,
      piece.length,
      piece.length,
      piece.length,
      0,
      random.nextInt(30),
      bytes.length,
    ]);
    bytes = Buffer.concat([bytes.subarray(0, offset), piece, bytes.subarray(offset + removed)]);
  }
  return bytes;
}

/** Returns the result of `operation`, or undefined if it throws a `MalformedError`. Any other error is rethrown. */
async function tryProcess<T>(operation: () => T | Promise<T>) {
  try {
    return await operation();
  } catch (error) {
    if (!(error instanceof MalformedError)) throw error;
    assert.doesNotMatch(error.message, /CANARY/);
    return undefined;
  }
}

function tryDecode(signal, body: Buffer) {
  try {
    return decodeRequest(signal, body);
  } catch {
    return undefined;
  }
}

/**
 * Asserts that `value` leaks no secret. A mutation can move a secret into a name or a key, where it is correctly
 * preserved; a secret at any other location is a leak.
 */
function assertNoLeak(value: unknown, key = '') {
  if (typeof value === 'string' && value.includes('CANARY_') && !['name', 'type', 'server_label'].includes(key)) {
    if (/^\s*[[{"]/.test(value)) assertNoLeak(JSON.parse(value));
    else assert.doesNotMatch(value, /\s/, 'a secret was forwarded');
  } else if (typeof value === 'object' && value !== null)
    for (const [inner, item] of Object.entries(value)) assertNoLeak(item, inner);
}

function toPlainValue(value) {
  if (value?.arrayValue) return (value.arrayValue.values ?? []).map(toPlainValue);
  if (value?.kvlistValue)
    return (value.kvlistValue.values ?? []).map((entry) => ({ [entry.key]: toPlainValue(entry.value) }));
  return value?.stringValue ?? value?.bytesValue?.toString();
}

/**
 * Calls `assertNoLeak` on every attribute in `node`, the output of an independent decoder, whose key is in `GUARDED`.
 */
function assertGuarded(node) {
  if (typeof node !== 'object' || node === null || Buffer.isBuffer(node)) return;
  for (const { key, value } of [...(node.attributes ?? []), ...(node.body?.kvlistValue?.values ?? [])]) {
    if (Object.hasOwn(GUARDED, key)) assertNoLeak(toPlainValue(value));
  }
  Object.values(node).forEach(assertGuarded);
}

const defaultProcessor = createProcessor();
const otherProcessors = [
  createProcessor({ ...loadBuiltInPolicy('strict'), tools: { annotate: 'all' } }, { listsAllViolations: true }),
  createProcessor({
    tools: { ...KEEP_ALL.tools, max_bytes: 300, annotate: 'all' },
    redact: [
      { name: 'a', pattern: '"to":.|\\W\\w', action: 'hash', keys: ['input.value'] },
      { name: 'b', keys: ['*.name', 'ai.*'], action: 'truncate', max_chars: 20 },
    ],
  }),
];

/** Processes `body`, and asserts that valid input stays valid and that no secret leaks. Returns true if accepted. */
async function checkRequest(random: Random, signal, body: Buffer) {
  const processed = await tryProcess(() => defaultProcessor.process(signal, body));
  const other = await tryProcess(() => random.pick(otherProcessors).process(signal, body));
  if (!processed) return false;
  await tryProcess(() => JSON.parse(protobufToJson(SIGNALS[signal].requestType, processed.body).toString()));
  const output = tryDecode(signal, processed.body);
  if (tryDecode(signal, body))
    assert.ok(output && (!other || tryDecode(signal, other.body)), 'the output for a valid request cannot be decoded');
  assertGuarded(output);
  return true;
}

const jsonPieces = JSON_PIECES.map((piece) => Buffer.from(piece));
const wirePieces = WIRE_PIECES.map((piece) => Buffer.from(piece, 'hex'));
const jsonSeed = protobufToJson(TRACES, SEED);

export const TARGETS = {
  'wire walker': (random: Random) => {
    const [signal, seed] = random.pick([
      ['traces', SEED],
      ['logs', LOG_SEED],
    ] as const);
    return checkRequest(random, signal, mutateBytes(random, seed, wirePieces));
  },
  'JSON salvage': async (random: Random) => {
    const [tools, input] = [json(TOOLS), prompt].map((text) =>
      mutateBytes(random, Buffer.from(text), jsonPieces).toString(),
    );
    const sent = {
      [DEFINITIONS]: tools,
      'ai.prompt.tools': [tools],
      'input.value': input,
      'tool.parameters': tools.slice(60),
    };
    assert.ok(
      await checkRequest(random, 'traces', createRequest('traces', [createSpan(sent)])),
      'invalid JSON in an attribute caused the request to be refused',
    );
    return true;
  },
  'OTLP/JSON reader': async (random: Random) => {
    const text = mutateBytes(random, jsonSeed, jsonPieces);
    const body = await tryProcess(() => jsonToProtobuf(TRACES, text));
    if (body) JSON.parse(text.toString());
    return body !== undefined && checkRequest(random, 'traces', body);
  },
};

/** Runs one mutation for each of `count` seeds from `firstSeed`. Returns the number of accepted inputs. */
export async function runFuzzer(target: keyof typeof TARGETS, firstSeed: number, count: number) {
  let accepted = 0;
  for (let seed = firstSeed; seed < firstSeed + count; seed++) {
    try {
      if (await TARGETS[target](createSeededRandom(seed))) accepted++;
    } catch (cause) {
      throw new Error(`${target} fails on seed ${seed}`, { cause });
    }
  }
  return accepted;
}
