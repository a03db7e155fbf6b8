// Converts an OTLP/JSON request. OTLP requires a receiver to ignore another signal's key, like any unknown field.
import type { Allocate } from '../json/byte-writer.js';
import { getFieldSignal, type JsonSignal } from '../otlp/infer-signal.js';
import { jsonToProtobuf } from '../otlp/json/from-json.js';
import type { Outcome } from '../otlp/outcome.js';
import { type Signal, SIGNALS } from '../otlp/signals.js';

type ConvertedRequest = { body: Buffer; otherSignals: Set<JsonSignal> };

/** Returns the protobuf request for `signal`, and the other signals for which `json` contains data. */
export function convertJsonRequest(signal: Signal, json: Buffer, allocate: Allocate): ConvertedRequest {
  const otherSignals = new Set<JsonSignal>();
  const body = jsonToProtobuf(SIGNALS[signal].requestType, json, allocate, (key, value) => {
    const otherSignal = getFieldSignal(key, value);
    if (otherSignal) otherSignals.add(otherSignal);
  });
  return { body, otherSignals };
}

/** Returns the warning that the request's data for `signal` was ignored. */
function formatWarning(signal: JsonSignal): string {
  const advice = signal === 'profiles' ? 'profiles are not supported' : `send them to ${SIGNALS[signal].httpPath}`;
  return `Ignored the ${signal} in this request; ${advice}.`;
}

/** Converts a success to a partial success. The warnings come first, because a long message is truncated. */
export function addIgnoredSignalWarnings(outcome: Outcome, ignoredSignals: JsonSignal[]): Outcome {
  if (!outcome.ok || ignoredSignals.length === 0) return outcome;
  return { ...outcome, message: [...ignoredSignals.map(formatWarning), outcome.message].join(' ').trimEnd() };
}
