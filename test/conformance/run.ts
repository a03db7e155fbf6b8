// npm run conformance -- DIRECTORY: runs the sidecar process against a directory of reference cases and real captures.
import assert from 'node:assert/strict';
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import buildProject from '../support/build.js';
import { jsonToProtobuf } from '../../src/otlp/json/from-json.js';
import { SIGNALS } from '../../src/otlp/signals.js';
import { startDownstream } from '../support/downstream.js';
import {
  decodeRequest,
  DEFINITIONS,
  MARKER,
  fromAttributes,
  fromAnyValue,
  decodeRecords,
  createRequest,
  createSpan,
} from '../support/otlp.js';
import { createProcessor } from '../support/processing.js';
import { createClient, PROTOCOLS } from '../support/client.js';
import { cleanUp, runCli, startSidecar } from '../support/sidecar.js';
import { PII_TARGETS, scorePiiTexts } from './pii-texts.js';
import { checkRecord, getPolicyPath } from './records.js';

const directory = process.argv[2];
if (!directory || !existsSync(join(directory, 'captures'))) {
  console.error('Usage: npm run conformance -- DIRECTORY (must contain cases/, captures/, frameworks/ and agents/)');
  process.exit(2);
}
const readJson = (path: string) => JSON.parse(readFileSync(join(directory, path), 'utf8'));
const totals = { passed: 0, failed: 0 };

async function runCheck(name: string, test: () => Promise<void>) {
  try {
    await test();
    totals.passed++;
  } catch (error) {
    totals.failed++;
    console.error(`FAILED ${name}\n${error.message}\n`);
  }
}

/**
 * Starts a sidecar that receives the protocol `from` and exports the protocol `to`. `forwardRequest` sends a request
 * and returns the body that the downstream received.
 */
async function startPipeline(from, to, args: string[] = []) {
  const downstream = await startDownstream(to);
  const sidecar = await startSidecar(['--export', downstream.url, '--protocol', to, ...args]);
  const client = createClient(from, from === 'grpc' ? sidecar.grpc : sidecar.http);
  async function forwardRequest(signal, body: Buffer, raw = false) {
    const reply = await client.send(signal, body, { raw });
    assert.ok(reply.ok, reply.message);
    return downstream.accepted.pop()!.body;
  }
  return { forwardRequest, sidecar };
}

/** Returns every attribute and log body in the decoded request `node`, as [key, plain value]. */
function collectValues(node): [string, any][] {
  if (typeof node !== 'object' || Buffer.isBuffer(node)) return [];
  return Object.entries<any>(node).flatMap(([name, inner]) => {
    if (name === 'attributes') return inner.map(({ key, value }) => [key, fromAnyValue(value)]);
    return name === 'body' ? [['(body)', fromAnyValue(inner)]] : collectValues(inner);
  });
}

const stringifyValue = (value) => JSON.stringify(value, (_, inner) => (typeof inner === 'bigint' ? `${inner}` : inner));
const countOccurrences = (values, text: string | RegExp) => stringifyValue(values).split(text).length - 1;

function tryParseJson(text: unknown) {
  try {
    return JSON.parse(text as string);
  } catch {
    return undefined;
  }
}

async function checkDefinitionCases() {
  const { forwardRequest } = await startPipeline('grpc', 'grpc');
  async function processValue(value: unknown) {
    const [output] = decodeRecords(
      'traces',
      await forwardRequest('traces', createRequest('traces', [createSpan({ [DEFINITIONS]: value })])),
    );
    const attributes = fromAttributes(output.attributes);
    const definitions = attributes[DEFINITIONS] ?? null;
    return {
      rules: attributes['toolsieve.violations'] ?? [],
      stripped: definitions && typeof value === 'string' ? JSON.parse(definitions) : definitions,
    };
  }
  for (const { name, value, rules, stripped } of readJson('cases/tool-definitions.json')) {
    for (const form of tryParseJson(value) instanceof Object ? [value, tryParseJson(value)] : [value]) {
      await runCheck(`${name}, as ${typeof form}`, async () =>
        assert.deepEqual(await processValue(form), { rules, stripped }),
      );
    }
  }
  for (const parameters of readJson('cases/draft7-valid-schemas.json')) {
    const value = JSON.stringify([{ type: 'function', name: 'a', parameters }]);
    await runCheck(value, async () => assert.deepEqual((await processValue(value)).rules, []));
  }
}

const readCaptures = (subdirectory: string) =>
  readdirSync(join(directory, subdirectory))
    .filter((name) => /\.(pb|json)$/.test(name))
    .map((name) => {
      const signal = name.split('.').at(-2);
      const file = readFileSync(join(directory, subdirectory, name));
      const body = name.endsWith('.json') ? jsonToProtobuf(SIGNALS[signal].requestType, file) : file;
      return { name, signal, file, body, before: collectValues(decodeRequest(signal, body)) };
    });
const captures = readCaptures('captures');
const frameworks = [...readCaptures('frameworks'), ...readCaptures('agents')];

async function checkFrameworkStripping() {
  const { forwardRequest } = await startPipeline('grpc', 'grpc');
  for (const { name, signal, body, before } of frameworks) {
    await runCheck(name, async () => {
      const output = await forwardRequest(signal, body);
      const after = collectValues(decodeRequest(signal, output));
      // Tools that a framework wrote into the system prompt are part of the prompt text, which must be preserved.
      const isPrompt = ([, value]) =>
        /KEEP_SYSTEM/.test(stringifyValue(value)) && /Takes inputs: /.test(stringifyValue(value));
      const withoutPrompts = stringifyValue(after.filter((entry) => !isPrompt(entry)));
      // A tool call may have an argument with the same name as the marked property.
      assert.doesNotMatch(withoutPrompts.replace(/KEEP_ARG[^{}]*?canary_prop/g, ''), MARKER);
      for (const preserved of [
        /KEEP_[A-Z]+/,
        /(?<!Tool Name: |__main__\.|"(?:title|id)": ?\\?")get_(?:weather|time)(?!_)/,
        'Takes inputs: ',
      ]) {
        const countSegments = (bytes: Buffer) => bytes.toString().split(preserved).length;
        assert.equal(countSegments(output), countSegments(body), `${preserved} was removed`);
      }
      assert.ok(
        after.filter(([, value]) => tryParseJson(value)).length >=
          before.filter(([key, value]) => tryParseJson(value) && after.some(([other]) => other === key)).length,
        'a value no longer parses',
      );
    });
  }
}

/** The groups of cases/records-2.json whose behaviour is implemented. */
const SUPPORTED_GROUPS = ['defaults', 'ordinary'];

async function checkRecordCases() {
  const cases = [
    ...readJson('cases/records.json'),
    ...readJson('cases/records-2.json').filter(({ group }) => SUPPORTED_GROUPS.includes(group)),
  ];
  for (const policy of new Set<string>(cases.map(({ policy }) => JSON.stringify(policy)))) {
    const policyCases = cases.filter((testCase) => JSON.stringify(testCase.policy) === policy);
    const { forwardRequest, sidecar } = await startPipeline('grpc', 'grpc', [
      '--policy',
      getPolicyPath(JSON.parse(policy)),
    ]);
    for (const testCase of policyCases) await runCheck(testCase.about, () => checkRecord(testCase, forwardRequest));
    await sidecar.stop();
  }
}

async function checkCaptureStripping(from, to) {
  const { forwardRequest, sidecar } = await startPipeline(from, to);
  for (const { name, signal, file, body, before } of captures) {
    await runCheck(`${name} from ${from} to ${to}`, async () => {
      const isRawJson = from === 'http/json' && name.endsWith('.json');
      const output = await forwardRequest(signal, isRawJson ? file : body, isRawJson);
      const after = collectValues(decodeRequest(signal, output));
      assert.doesNotMatch(output.toString(), MARKER);
      assert.equal(countOccurrences(after, 'KEEP_PROMPT'), countOccurrences(before, 'KEEP_PROMPT'));
      for (const key of new Set(after.map(([key]) => key))) {
        const [valuesBefore, valuesAfter] = [before, after].map((values) =>
          values.filter(([other]) => other === key).map(([, value]) => value),
        );
        assert.ok(
          valuesAfter.filter(tryParseJson).length >= valuesBefore.filter(tryParseJson).length,
          `${key} no longer parses`,
        );
      }
      // Genkit also has each name inside a path, in a field that is stripped.
      const names = /(?<!\/)(?:get_weather|search_orders|send_email)/;
      assert.equal(countOccurrences(after, names), countOccurrences(before, names), 'a tool name was removed');
      if (!MARKER.test(body.toString()) && from !== 'http/json' && to !== 'http/json')
        assert.ok(output.equals(body), 'bytes changed');
    });
  }
  await runCheck(`logs and metrics, from ${from} to ${to}`, async () =>
    assert.doesNotMatch(
      sidecar.output.stderr + (await sidecar.scrapeMetrics()) + (await (await sidecar.fetchAdmin('/')).text()),
      MARKER,
    ),
  );
}

async function checkStrictCaptures() {
  const { forwardRequest } = await startPipeline('grpc', 'grpc', ['--policy', getPolicyPath('strict')]);
  const selectMetadata = (values) =>
    values.filter(
      ([key, value]) =>
        typeof value === 'number' || /model(_name|\.name|\.id)?$|usage|(tool|agent)[._]name$|exception\.type/.test(key),
    );
  const getTimestamps = (signal, body) =>
    decodeRecords(signal, body).map((record) => [
      record.startTimeUnixNano,
      record.endTimeUnixNano,
      record.timeUnixNano,
    ]);
  const getNames = (signal, body) =>
    decodeRecords(signal, body).flatMap((record) => [record.name, ...(record.events ?? []).map(({ name }) => name)]);
  for (const { name, signal, body, before } of [...captures, ...frameworks]) {
    await runCheck(`${name} under strict.yaml`, async () => {
      const output = await forwardRequest(signal, body);
      // Fragments of the prompt, the system prompt, the tool call's argument and result, and the reply.
      assert.doesNotMatch(
        output.toString(),
        /CANARY_|canary_prop|KEEP_|briefly|Paris|sunny|Zurich|is the weather|is mild/,
      );
      assert.deepEqual(selectMetadata(collectValues(decodeRequest(signal, output))), selectMetadata(before));
      assert.deepEqual(getTimestamps(signal, output), getTimestamps(signal, body));
      assert.deepEqual(
        getNames(signal, output),
        getNames(signal, body).map((text) => text?.replace(/KEEP_PROMPT.*\?/, '****')),
      );
    });
  }
}

/** The captures contain no secrets or personal data, so any change beyond stripping is a false positive. */
async function checkPiiCaptures() {
  const [plain, pii] = [
    await startPipeline('grpc', 'grpc'),
    await startPipeline('grpc', 'grpc', ['--policy', getPolicyPath('pii')]),
  ];
  for (const { name, signal, body } of [...captures, ...frameworks]) {
    await runCheck(`${name} under pii.yaml`, async () =>
      assert.deepEqual(
        decodeRequest(signal, await pii.forwardRequest(signal, body)),
        decodeRequest(signal, await plain.forwardRequest(signal, body)),
      ),
    );
  }
}

async function checkPiiTexts(file: string) {
  const processors = {};
  const score = await scorePiiTexts(readJson(`cases/${file}`), PII_TARGETS[file], async (text, detect) => {
    const cached = (processors[detect.join()] ??= createProcessor({ redact: [{ name: 'r', detect, action: 'mask' }] }));
    const { body } = await cached.process('traces', createRequest('traces', [createSpan({ text })]));
    return fromAttributes(decodeRecords('traces', body)[0].attributes).text;
  });
  const hits = score.detectors.map(({ name, hits, total }) => `${name} ${hits}/${total}`);
  console.log(`${file}: ${hits.join(', ')}; clean texts changed ${score.clean.changed}/${score.clean.total}`);
  await runCheck(`the scores on ${file}`, async () => assert.ok(score.passed));
}

async function checkProtocolExamples() {
  // OTLP/JSON allows ids in either letter case, and 64-bit integers with or without quotes.
  const parseNormalized = (text: string) =>
    JSON.parse(text, (key, value) =>
      key.endsWith('Id') ? value.toLowerCase() : typeof value === 'number' ? `${value}` : value,
    );
  for (const name of readdirSync(join(directory, 'cases/otlp-json'))) {
    await runCheck(`${name} to protobuf and back`, async () => {
      const text = readFileSync(join(directory, 'cases/otlp-json', name), 'utf8');
      const { stdout, code } = await runCli(['apply', name], { files: { [name]: text } });
      assert.equal(code, 0);
      assert.deepEqual(parseNormalized(stdout), parseNormalized(text));
    });
  }
}

buildProject();
await checkDefinitionCases();
for (const from of PROTOCOLS) for (const to of PROTOCOLS) await checkCaptureStripping(from, to);
await checkFrameworkStripping();
await checkRecordCases();
await checkStrictCaptures();
await checkPiiCaptures();
for (const file of Object.keys(PII_TARGETS)) await checkPiiTexts(file);
await checkProtocolExamples();
cleanUp();
console.log(`conformance: ${totals.passed} passed, ${totals.failed} failed`);
process.exit(totals.failed === 0 ? 0 : 1);
