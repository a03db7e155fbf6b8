// A downstream's error may quote the batch. The page is unauthenticated, so this file removes the text of every
// downstream that was sent a relaxed batch, before the page reads it.
import type { QueueStatus } from '../../telemetry/sidecar-state.js';
import type { LastRefusal } from '../../telemetry/traffic.js';

const PLACEHOLDER =
  'The log has the reason. It is hidden here because it may quote content that only this exporter may receive.';

/** The only parts of a masked message that are shown. They are constants, so they cannot contain a batch's content. */
const NETWORK_ERROR_CODE = /\b(ECONNREFUSED|ECONNRESET|EHOSTUNREACH|ENETUNREACH|ETIMEDOUT|ENOTFOUND|EAI_AGAIN)\b/;

/** Returns a copy of `event` whose message is `PLACEHOLDER`, with the network error code or the cause if known. */
function maskMessage<Event extends { message: string; cause?: string }>(event: Event): Event {
  const summary = NETWORK_ERROR_CODE.exec(event.message)?.[0] ?? event.cause;
  return { ...event, message: summary ? `Export failed (${summary}). ${PLACEHOLDER}` : PLACEHOLDER };
}

/** Masks the downstream's messages in `queue` if a relaxed batch was sent to that downstream. */
export function maskQueueText(queue: QueueStatus): QueueStatus {
  const { hasSentRelaxedBatch, destination, outage, failingTenants, lastFailure, lastLoss } = queue;
  if (!hasSentRelaxedBatch || destination.kind !== 'remote') return queue;
  return {
    ...queue,
    outage: outage && maskMessage(outage),
    failingTenants: failingTenants && maskMessage(failingTenants),
    lastFailure: lastFailure && maskMessage(lastFailure),
    // The message of a `deleted` loss comes from the spool, not from the downstream.
    lastLoss: lastLoss && lastLoss.dropReason !== 'deleted' ? maskMessage(lastLoss) : lastLoss,
  };
}

/** Whether `refusal` repeats a failure of the downstream. `createRemoteTransport` puts its label in every failure. */
export const isRelayedFrom = ({ message }: LastRefusal, { destination }: QueueStatus): boolean =>
  destination.kind === 'remote' && message.includes(destination.label);

/** Masks the messages of the `refusals` that may quote a downstream in `queues` that was sent a relaxed batch. */
export function maskRefusalText(refusals: LastRefusal[], queues: QueueStatus[]): LastRefusal[] {
  const mayQuoteBatch = (refusal: LastRefusal): boolean =>
    queues.some((queue) => queue.hasSentRelaxedBatch && isRelayedFrom(refusal, queue));
  return refusals.map((refusal) => (mayQuoteBatch(refusal) ? maskMessage(refusal) : refusal));
}
