import { randomUUID } from 'node:crypto';
import { afterAll, beforeAll } from 'vitest';
import type { Signal } from '../../src/otlp/signals.js';
import { buildCollector, type FileCollector } from '../support/collector.js';
import { toAttributes, DEFINITIONS, createRequest, createSpan } from '../support/otlp.js';
import { sendOnce } from '../support/client.js';
import { cleanUp, waitUntil } from '../support/sidecar.js';

/** A first build or install takes minutes. */
export const SETUP_TIMEOUT_MS = 30 * 60_000;

/** Registers hooks that build the Collector before the file's tests and clean up after them. */
export function requireCollector() {
  beforeAll(() => void buildCollector(), SETUP_TIMEOUT_MS);
  afterAll(cleanUp);
}

/** Returns one request per signal. The span and the log record contain `tools`. */
export function createSampleRequests(tools: unknown[]): Record<Signal, Buffer> {
  const call = {
    'gen_ai.input.messages': 'KEEP_PROMPT Météo à 東京?',
    big: 2n ** 63n - 1n,
    raw: Buffer.from([0, 255]),
  };
  const timeUnixNano = '1800000000123456789';
  const point = { timeUnixNano, count: 2, sum: 0.1, bucketCounts: [0, 2], explicitBounds: [0.01] };
  return {
    traces: createRequest('traces', [
      createSpan({ ...call, [DEFINITIONS]: JSON.stringify(tools) }, { kind: 3, endTimeUnixNano: timeUnixNano }),
    ]),
    logs: createRequest('logs', [
      {
        timeUnixNano,
        body: { stringValue: 'KEEP_REPLY' },
        attributes: toAttributes({ ...call, [DEFINITIONS]: tools }),
      },
    ]),
    metrics: createRequest('metrics', [
      { name: 'duration', histogram: { dataPoints: [{ ...point, attributes: toAttributes({ model: 'gpt-4o' }) }] } },
    ]),
  };
}

/**
 * Runs `action`, and returns its result and the lines that the Collector wrote meanwhile. A sentinel request marks the
 * end of those lines.
 */
export async function captureWrittenLines<T>(collector: FileCollector, action: () => Promise<T>) {
  const start = collector.readLines().length;
  const result = await action();
  const name = randomUUID();
  await sendOnce('grpc', collector.grpc, 'traces', createRequest('traces', [createSpan({}, { name })]));
  const lines = await waitUntil(() => {
    const all = collector.readLines();
    return all.at(-1)?.includes(name) && all.slice(start, -1);
  });
  return { result, lines: lines as string[] };
}
