// On a record that reports a failure, an error under any key may quote the request.
import { describe, expect, it } from 'vitest';
import { toAnyValue, toAttributes, MARKER, createRequest, createSpan, createTool } from '../../support/otlp.js';
import { createProcessor, loadBuiltInPolicy } from '../../support/processing.js';

const quoteRequest = (tools: object[]) =>
  `Error code: 400 - ${JSON.stringify({ messages: [{ role: 'user', content: 'KEEP_PROMPT' }], tools })} (retry)`;
const ERROR_TEXT = quoteRequest([createTool('get_x')]);
const STRIPPED_TEXT = quoteRequest([{ type: 'function', name: 'get_x' }]);
const ERROR_STATUS = { status: { code: 2 } };

async function processRecord(signal, record: object, instance = createProcessor()) {
  const input = createRequest(signal, [record]);
  const { body } = await instance.process(signal, input);
  return { text: body.toString(), isUnchanged: body === input };
}

describe.each([
  ['an error status', 'traces', (fields) => createSpan(fields, ERROR_STATUS)],
  ['an exception event', 'traces', (fields) => createSpan(fields, { events: [{ name: 'exception' }] })],
  ['error.type', 'traces', (fields) => createSpan({ ...fields, 'error.type': '400' })],
  ['an error flag', 'traces', (fields) => createSpan({ ...fields, error: true })],
  [
    'an error status, on an event',
    'traces',
    (fields) => createSpan({}, { events: [createSpan(fields)], ...ERROR_STATUS }),
  ],
  [
    'an error status, on a link',
    'traces',
    (fields) => createSpan({}, { links: [createSpan(fields)], ...ERROR_STATUS }),
  ],
  ['an error severity', 'logs', (fields) => ({ attributes: toAttributes(fields), severityNumber: 17 })],
  ['an error severity as text', 'logs', (fields) => ({ attributes: toAttributes(fields), severityText: 'ERROR' })],
  ['an error severity, in the body', 'logs', (fields) => ({ body: toAnyValue(fields), severityNumber: 17 })],
  [
    'exception attributes',
    'logs',
    (fields) => ({ attributes: toAttributes({ ...fields, 'exception.type': 'BadRequest' }) }),
  ],
])('with %s', (_, signal, createRecord) => {
  it.each([
    'response',
    'output',
    'output.value',
    'http.response.body.content',
    'error.messages',
    'prompt_flow.reason',
    'log.args',
  ])('a request quoted under %s is stripped', async (key) => {
    expect((await processRecord(signal, createRecord({ [key]: ERROR_TEXT }))).text).toContain(STRIPPED_TEXT);
  });

  it('a request quoted inside a structure or JSON is stripped', async () => {
    const response = { attempts: [{ code: 400, text: ERROR_TEXT }] };
    for (const form of [response, JSON.stringify(response)]) {
      const { text } = await processRecord(signal, createRecord({ response: form }));
      expect(text).not.toMatch(MARKER);
      expect(text).toContain('KEEP_PROMPT');
    }
  });
});

it.each([
  { 'gen_ai.prompt': ERROR_TEXT },
  { 'input.value': ERROR_TEXT },
  { 'gen_ai.prompt.user': ERROR_TEXT, user_message: ERROR_TEXT, 'llm.prompt_template.template': ERROR_TEXT },
  { 'retrieval.documents.0.document.content': ERROR_TEXT, 'tool.parameters': ERROR_TEXT },
  { llm_request: JSON.stringify({ contents: ERROR_TEXT }) },
  { 'gen_ai.system_instructions': ERROR_TEXT },
  { 'ai.response.text': ERROR_TEXT },
  { 'llm.prompts': [ERROR_TEXT] },
  { 'gen_ai.completion.0.content': ERROR_TEXT },
  { 'llm.input_messages.3.message.role': 'tool', 'llm.input_messages.3.message.content': ERROR_TEXT },
  { role: 'user', content: ERROR_TEXT },
  { request: JSON.stringify({ history: [{ role: 'user', content: ERROR_TEXT }] }) },
  { 'gen_ai.input.messages': [{ role: 'tool', parts: [{ type: 'tool_call_response', response: ERROR_TEXT }] }] },
])('a message on a failed span is preserved: %#', async (fields) => {
  expect((await processRecord('traces', createSpan(fields, ERROR_STATUS))).isUnchanged).toBe(true);
});

it.each(['default', 'pii'])(
  'under %s, the result for a successful record is not reused for a failed record',
  async (name) => {
    const instance = createProcessor(loadBuiltInPolicy(name));
    const fields = { response: 'Refused {"name":"x","description":"CANARY_DESC","parameters":{"type":"object"}}' };
    expect((await processRecord('traces', createSpan(fields), instance)).isUnchanged).toBe(true);
    expect((await processRecord('traces', createSpan(fields, ERROR_STATUS), instance)).text).toContain(
      'Refused {"name":"x"}',
    );
  },
);

it('preserves a GenAI message event on a failed span, and a record whose error flag is false', async () => {
  const events = [{ name: 'gen_ai.choice', attributes: toAttributes({ message: ERROR_TEXT }) }];
  for (const record of [
    createSpan({}, { events, ...ERROR_STATUS }),
    createSpan({ response: ERROR_TEXT, error: false }),
  ])
    expect((await processRecord('traces', record)).isUnchanged).toBe(true);
});

it('adds no escapes to a request in single quotes', async () => {
  const command = `curl -d '${JSON.stringify({ name: 'x', parameters: createTool('').parameters })}' localhost`;
  expect((await processRecord('traces', createSpan({ command }, ERROR_STATUS))).text).toContain(
    `-d '{"name":"x"}' localhost`,
  );
});
