// Derives the problems on the status page from the sidecar's current state.
import type { DeliveryStatus, QueueStatus, SidecarState } from '../../telemetry/sidecar-state.js';
import type { LastRefusal } from '../../telemetry/traffic.js';
import { pluralize } from '../../util/format.js';
import { type Diagnostic, getEventFields, isOngoing, RETENTION_MS } from './diagnostic.js';
import { isRelayedFrom, maskQueueText, maskRefusalText } from './downstream-text.js';
import { formatAge, formatBatches } from './format.js';
import { checkQueue } from './queue-diagnostics.js';

/** Refusals as `unavailable` have ended once their cause is gone and none has occurred for this long. */
const RECOVERY_MS = 5000;
const MAX_SERVICES_SHOWN = 3;

/** Yields diagnostics for a policy that is missing, stale or failed to reload, and for invalid rotated secrets. */
function* checkPolicy({ policy, secrets }: SidecarState): Generator<Diagnostic> {
  const detail = policy.lastError;
  if (!policy.active) {
    const text = 'No policy has loaded, so toolsieve refuses all telemetry and asks clients to retry.';
    yield { severity: 'bad', title: 'No active policy', text, detail };
  } else if (policy.stale) {
    const text = 'The policy server has not returned a valid policy, so the copy saved before the restart is active.';
    yield { severity: 'warn', title: 'Stale policy', text, detail };
  } else if (detail) {
    const text = 'The policy did not load, so the last known good policy remains active.';
    yield { severity: 'warn', title: 'Failed policy reload', text, detail };
  }
  if (secrets.staleCount > 0) {
    const text = 'A rotated certificate, token or key is invalid, so the previous one remains active.';
    yield { severity: 'warn', title: 'Failed secret rotation', text, advice: 'Fix the file that the log names.' };
  }
}

/** Yields diagnostics for a spool directory that cannot be used, and for orphaned batches. */
function* checkSpool({ isSpoolConfigured }: SidecarState, delivery: DeliveryStatus): Generator<Diagnostic> {
  if (isSpoolConfigured && !delivery.spoolDirectory) {
    yield {
      severity: 'warn',
      title: 'Unavailable spool',
      text: 'toolsieve cannot use the spool directory, so it cannot store batches during an outage.',
      advice: 'Fix the cause that the log names, or set another directory with --spool.',
    };
  }
  for (const { exporter, signal, spool, directory } of delivery.orphaned) {
    yield {
      severity: 'warn',
      title: `Orphaned ${signal} for exporter ${exporter}`,
      text: `The spool contains ${formatBatches(spool.batches)} of ${signal} for exporter ${exporter}, which has no remote endpoint for them.`,
      advice: `Configure that exporter again, or move or delete the files in ${directory}.`,
    };
  }
}

/** Whether `refusal` asked a client to retry, and toolsieve can export or store its signal again. */
function hasRecovered({ signal, reason, at }: LastRefusal, state: SidecarState, delivery: DeliveryStatus): boolean {
  const isRefusing = ({ isSpoolFull, outage, failingTenants, spool }: QueueStatus): boolean =>
    isSpoolFull || Boolean(failingTenants) || (Boolean(outage) && spool.capacityBytes === 0);
  if (reason !== 'unavailable' || isOngoing(at, RECOVERY_MS) || state.getNotReadyReason()) return false;
  return !delivery.queues.some((queue) => queue.signal === signal && isRefusing(queue));
}

/** Yields a diagnostic for each signal and reason for which a request was refused. */
function* checkRefusals(state: SidecarState, delivery: DeliveryStatus): Generator<Diagnostic> {
  const { lastRefusals, refused } = state.traffic;
  // `checkQueue` reports an unsupported signal, with its remedy.
  const isReported = (refusal: LastRefusal): boolean =>
    refusal.reason === 'unsupported' &&
    delivery.queues.some(
      (queue) => queue.isUnsupported && queue.signal === refusal.signal && isRelayedFrom(refusal, queue),
    );
  const refusals = [...lastRefusals.values()].filter((refusal) => !isReported(refusal));
  for (const refusal of maskRefusalText(refusals, delivery.queues)) {
    const { signal, reason, message, at } = refusal;
    yield {
      severity: 'bad',
      title: `Refused ${signal === 'unknown' ? 'requests' : signal} (${reason})`,
      text: `toolsieve has refused ${pluralize(refused[signal][reason]!, 'request')} from clients. The latest was ${formatAge(at)}.`,
      detail: message,
      lastEventAt: at,
      hasEnded: !isOngoing(at) || hasRecovered(refusal, state, delivery),
    };
  }
}

/** Yields one diagnostic for the ongoing violations, and one for those that have ended. */
function* checkViolations({ traffic }: SidecarState): Generator<Diagnostic> {
  const violations = [...traffic.stats.sources.values()].flatMap(({ service, lastViolationAt }) =>
    [...lastViolationAt].flatMap(([rule, at]) => (isOngoing(at, RETENTION_MS) ? { service, rule, at } : [])),
  );
  for (const hasEnded of [false, true]) {
    const group = violations.filter(({ at }) => isOngoing(at) !== hasEnded);
    if (group.length === 0) continue;
    const services = [...new Set(group.map(({ service }) => service))];
    const otherCount = services.length - MAX_SERVICES_SHOWN;
    const names = services.slice(0, MAX_SERVICES_SHOWN).join(', ') + (otherCount > 0 ? ` and ${otherCount} more` : '');
    const lastEventAt = Math.max(...group.map(({ at }) => at));
    yield {
      severity: 'warn',
      title: 'Invalid tool definitions',
      text: `They came from ${pluralize(services.length, 'service')}. The latest was ${formatAge(lastEventAt)}.`,
      detail: `${names}: ${[...new Set(group.map(({ rule }) => rule))].join(', ')}`,
      advice: 'Each tool and its fix are listed under Services.',
      ...getEventFields(lastEventAt),
    };
  }
}

/** Returns the diagnostics for all current conditions and for all events, the most severe first. */
export function collectDiagnostics(state: SidecarState, delivery: DeliveryStatus): Diagnostic[] {
  const notReadyReason = state.policy.active && state.getNotReadyReason();
  const diagnostics: Diagnostic[] = [
    ...checkPolicy(state),
    ...delivery.queues.flatMap((queue) => [...checkQueue(maskQueueText(queue))]),
    ...checkSpool(state, delivery),
    ...checkRefusals(state, delivery),
    ...checkViolations(state),
  ];
  if (notReadyReason)
    diagnostics.unshift({ severity: 'bad', title: 'Not ready', text: `The reason is: ${notReadyReason}.` });
  return diagnostics.sort((a, b) => Number(b.severity === 'bad') - Number(a.severity === 'bad'));
}
