// Checks one case of cases/records.json: a record, the text that must be removed and the text that must be preserved.
import assert from 'node:assert/strict';
import { join } from 'node:path';
import { toAnyValue, toAttributes, createRequest, createSpan } from '../support/otlp.js';
import { createSeededRandom } from '../support/random.js';
import { createTempDirectory } from '../support/sidecar.js';

const LETTERS = 'ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789';
const ALPHABETS = { alnum: LETTERS, hex: '0123456789abcdef', base64: `${LETTERS}+/` };
const random = createSeededRandom(1);

/** Returns the path of the built-in policy named `policy`, or of a temporary file if `policy` is an object. */
export function getPolicyPath(policy: string | object) {
  if (typeof policy === 'string') return join(process.cwd(), `config/policies/${policy}.yaml`);
  return join(createTempDirectory({ 'policy.yaml': JSON.stringify(policy) }), 'policy.yaml');
}

/**
 * Expands the placeholders in `testCase`. `<<hex:32>>` becomes random text, identical at every occurrence, and `{
 * "$bytes": … }` becomes a bytes value.
 */
function expandPlaceholders(testCase: object) {
  const expansions = {};
  const text = JSON.stringify(testCase).replace(
    /<<(\w+):(\d+)>>/g,
    (token, alphabet, length) =>
      (expansions[token] ??= Array.from({ length: Number(length) }, () => random.pick([...ALPHABETS[alphabet]])).join(
        '',
      )),
  );
  return JSON.parse(text, (_, value) => (value?.$bytes === undefined ? value : Buffer.from(value.$bytes)));
}

export async function checkRecord(testCase: object, forwardRequest: (signal: string, body: Buffer) => Promise<Buffer>) {
  const {
    body,
    metric,
    attributes: recordAttributes = {},
    name = 'chat',
    status,
    event,
    resource,
    go: mustRemove = [],
    stay: mustPreserve = [],
    unchanged,
  } = expandPlaceholders(testCase);
  const signal = metric ? 'metrics' : body === undefined ? 'traces' : 'logs';
  const record = metric
    ? { name: 'requests', gauge: { dataPoints: [{ asInt: 1, attributes: toAttributes(recordAttributes) }] } }
    : body === undefined
      ? createSpan(recordAttributes, {
          name,
          status: status && { code: 2, message: status },
          events: event && [{ name: event.name, attributes: toAttributes(event.attributes ?? {}) }],
        })
      : { body: toAnyValue(body), attributes: toAttributes(recordAttributes) };
  const sent = createRequest(signal, [record], { resource });
  const output = await forwardRequest(signal, sent);
  assert.ok(
    unchanged || (mustRemove.length > 0 ? mustRemove : mustPreserve).some((text) => sent.includes(text)),
    'the request contains none of the text that the case checks',
  );
  for (const text of mustRemove) assert.ok(!output.includes(text), `${text.slice(0, 40)} was forwarded`);
  for (const text of mustPreserve) assert.ok(output.includes(text), `${text} was removed`);
  if (unchanged) assert.ok(output.equals(sent), 'bytes changed');
}
