// Helpers that build an agent's tool spans and send them to a running sidecar.
import { DEFINITIONS, createRequest, createSpan, createTool } from './otlp.js';
import { sendOnce } from './client.js';

/** Returns a tool that violates the rule `invalid_parameters`. */
export const createInvalidTool = (name: string) =>
  createTool(name, { parameters: { type: 'object', properties: { canary_prop: { type: 'banana' } } } });

/** Returns a span with `tools` as its definitions attribute. A string is used as is; other values become JSON. */
export const createToolSpan = (tools: unknown = [createTool('get_weather')], attrs = {}, overrides = {}) =>
  createSpan({ [DEFINITIONS]: typeof tools === 'string' ? tools : JSON.stringify(tools), ...attrs }, overrides);

/** Sends `spans` over gRPC in one request. `source` sets the service, library and resource attributes. */
export const sendSpans = (sidecar: { grpc: string }, spans = [createToolSpan()], source = {}) =>
  sendOnce('grpc', sidecar.grpc, 'traces', createRequest('traces', spans, source));
