import type { CountedBatch } from '../otlp/batch.js';
import type { Failure, Outcome } from '../otlp/outcome.js';
import { splitRequest } from '../otlp/protobuf/split.js';
import type { ClassifiedFailure, ClassifiedOutcome } from './classify-failure.js';

export interface PartHandler {
  send(part: CountedBatch): Promise<ClassifiedOutcome>;
  /** Handles a failure that splitting cannot fix. An `unavailable` result aborts the entire batch. */
  onFailure(part: CountedBatch, failure: ClassifiedFailure): Promise<Outcome> | Outcome;
}

/** Limits the length of the response for a batch with many parts. */
const MAX_MESSAGES = 3;

/** Sends `batch` in parts of at most `maxBytes`, halves the `oversized` parts, and combines the outcomes. */
export function sendInParts(batch: CountedBatch, maxBytes: number, handler: PartHandler): Promise<Outcome> {
  if (batch.body.length <= maxBytes) return sendOrHalve(batch, handler);
  return sendSplit(batch, maxBytes, handler).then((outcome) => outcome ?? sendOrHalve(batch, handler));
}

async function sendOrHalve(batch: CountedBatch, handler: PartHandler): Promise<Outcome> {
  const outcome = await handler.send(batch);
  if (outcome.ok) return outcome;
  const halved = outcome.kind === 'oversized' && (await sendSplit(batch, batch.body.length / 2, handler));
  return halved || handler.onFailure(batch, outcome);
}

/** Splits `batch` at `maxBytes` and sends the parts in order. Returns undefined if `batch` cannot be split. */
async function sendSplit(batch: CountedBatch, maxBytes: number, handler: PartHandler): Promise<Outcome | undefined> {
  const messages = new Set<string>();
  let rejected = 0;
  let rejection: Failure | undefined;
  let anyAccepted = false;
  for (const part of splitRequest(batch.signal, batch.body, maxBytes)) {
    const outcome = await sendOrHalve({ ...batch, ...part }, handler);
    if (outcome.ok) anyAccepted = true;
    else if (outcome.cause === 'unavailable') return outcome;
    else rejection ??= outcome;
    rejected += outcome.ok ? outcome.rejected : part.items;
    if (outcome.message && messages.size < MAX_MESSAGES) messages.add(outcome.message);
  }
  return anyAccepted ? { ok: true, rejected, message: [...messages].join('; ') } : rejection;
}
