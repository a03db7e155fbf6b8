// Extracts the policy examples from the manual. docs/policy.md describes their format under "Reading the examples".
import { readFileSync } from 'node:fs';
import { expect } from 'vitest';
import { parse } from 'yaml';
import type { Signal } from '../../src/otlp/signals.js';
import { decodeRequest, encodeRequest, fromAnyValue, fromAttributes, toAnyValue, toAttributes } from './otlp.js';

/** The `policy.hash_key` under which the manual's hashes were computed. */
export const EXAMPLE_HASH_KEY = 'an-example-key-of-at-least-32-bytes';

const EXAMPLE_KEYS = 'policy processor exporter resource scope span log data_point catalog_record'.split(' ');

export interface PolicyExample {
  /** The page, line number and heading of the `diff` block. */
  title: string;
  /** The text of the built-in policy that the example names, or else of the preceding `yaml` block. */
  policy: string;
  /** The settings of the preceding `yaml` block that configures the Collector's redaction processor. */
  collectorSettings: object | undefined;
  /** Set if only this processor produces `output`. */
  processor: 'collector' | 'toolsieve' | undefined;
  exporter: string | undefined;
  signal: Signal;
  /** The record before and after processing, in the manual's notation. */
  input: Record<string, any>;
  output: Record<string, any>;
}

/** Parses one side of `diff` as YAML: the unmarked lines and those that start with `marker`. */
const parseDiffSide = (diff: string, marker: '-' | '+') =>
  parse(
    diff
      .split('\n')
      .filter((line) => line[0] === marker || !/^[-+]/.test(line))
      .map((line) => line.slice(2))
      .join('\n'),
  );

/** Returns one example for each `diff` block in the Markdown file at `path`. */
export function readPolicyExamples(path: string): PolicyExample[] {
  const text = readFileSync(path, 'utf8');
  const examples: PolicyExample[] = [];
  let heading = '';
  let latestPolicy = '';
  let collectorSettings: object | undefined;
  for (const match of text.matchAll(/^#+ (.*)|^```(\w*)\n([^]*?)^```/gm)) {
    const [, headingText, language, block] = match;
    heading = headingText ?? heading;
    if (language === 'yaml' && block.startsWith('# Collector\n')) collectorSettings = parse(block).redaction;
    else if (language === 'yaml') latestPolicy = block;
    if (language !== 'diff') continue;
    const [before, after] = [parseDiffSide(block, '-'), parseDiffSide(block, '+')];
    const { policy: builtIn, processor, exporter } = before;
    expect(EXAMPLE_KEYS).toEqual(expect.arrayContaining(Object.keys({ ...before, ...after })));
    examples.push({
      title: `${path}:${text.slice(0, match.index).split('\n').length} (${heading})`,
      policy: builtIn ? readFileSync(`config/policies/${builtIn.replace('builtin:', '')}.yaml`, 'utf8') : latestPolicy,
      collectorSettings,
      processor,
      exporter,
      signal: 'span' in before ? 'traces' : 'log' in before ? 'logs' : 'metrics',
      input: before,
      output: after,
    });
  }
  return examples;
}

/** Converts a span, event, link or log record from the manual's notation to OTLP. */
function toOtlpRecord({ name, attributes, body, status, events, links, event_name, trace_state, ...unknown }: any) {
  expect(unknown, 'unknown keys in a record').toEqual({});
  return {
    name,
    attributes: toAttributes(attributes ?? {}),
    body: body === undefined ? undefined : toAnyValue(body),
    status: status && { message: status },
    events: events?.map(toOtlpRecord),
    links: links?.map(toOtlpRecord),
    eventName: event_name,
    traceState: trace_state,
  };
}

/** Returns the encoded OTLP request for `record`, which is the `input` or `output` of an example. */
export function encodeExample(signal: Signal, record: PolicyExample['input']): Buffer {
  const resource = { attributes: toAttributes(record.resource ?? {}) };
  const scope = { name: record.scope };
  const item = toOtlpRecord(record.span ?? record.log ?? record.data_point ?? {});
  const metrics = [{ name: 'requests', gauge: { dataPoints: [{ ...item, asInt: 1 }] } }];
  const requests = {
    traces: { resourceSpans: [{ resource, scopeSpans: [{ scope, spans: [item] }] }] },
    logs: { resourceLogs: [{ resource, scopeLogs: [{ scope, logRecords: [item] }] }] },
    metrics: { resourceMetrics: [{ resource, scopeMetrics: [{ scope, metrics }] }] },
  };
  return encodeRequest(signal, requests[signal]);
}

/** Converts the attributes and bodies in the decoded OTLP `node` to plain values, and omits its empty fields. */
function normalizeMessage(node: any): any {
  if (Array.isArray(node)) return node.map(normalizeMessage);
  if (typeof node !== 'object' || Buffer.isBuffer(node)) return node;
  const fields = Object.entries<any>(node).map(([key, value]) => {
    if (key === 'attributes') return [key, fromAttributes(value)];
    return [key, key === 'body' ? fromAnyValue(value) : normalizeMessage(value)];
  });
  const isEmpty = (value: unknown) => !value || (typeof value === 'object' && Object.keys(value).length === 0);
  return Object.fromEntries(fields.filter(([key, value]) => key !== 'droppedAttributesCount' && !isEmpty(value)));
}

/**
 * Decodes the request `body` for comparison. The result ignores the order of attributes and the counts of dropped
 * attributes, which the examples do not show.
 */
export const decodeForComparison = (signal: Signal, body: Uint8Array) => normalizeMessage(decodeRequest(signal, body));
