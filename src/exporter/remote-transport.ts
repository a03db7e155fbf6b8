// Logic common to gRPC and HTTP exports: request headers and failure messages.
import type { RemoteDestination } from '../config/settings.js';
import type { Batch } from '../otlp/batch.js';
import type { Failure, FailureCause } from '../otlp/outcome.js';
import { toWireMessage } from '../otlp/status.js';
import { clampTimerDelay } from '../util/clock.js';
import type { Connection, Transport } from './transport.js';

/** Shorter values, such as `1` or `eu`, are not secrets, and masking them would corrupt messages. */
const MIN_SECRET_LENGTH = 6;

const ADVICE_BY_CAUSE: Partial<Record<FailureCause, string>> = {
  unauthenticated: "Check the credentials in this exporter's headers, or the client's if they are forwarded.",
  forbidden: "Check the permissions of the credentials in this exporter's headers.",
  unsupported: 'Check the endpoint and the protocol, and that the downstream supports this signal.',
  too_large: "Lower limits.max_export_bytes, or raise the downstream's limit.",
};

const ADVICE_BY_SYMPTOM: [RegExp, string][] = [
  [/ECONNREFUSED|EHOSTUNREACH|ENETUNREACH|ENOENT/, 'Check that it is running and that the endpoint is correct.'],
  [/ENOTFOUND|EAI_AGAIN|Name resolution failed/, "Check the endpoint's host name."],
  [/wrong version number|packet length too long/, 'The downstream does not use TLS: use an http:// endpoint.'],
  [/certificate|altnames|SSL routines/i, "Check the certificates in this exporter's tls."],
  [
    /Parse Error|Protocol error|Failed to connect|socket hang up|ECONNRESET|secure TLS connection/,
    'If persistent, check that it serves this protocol on this port, and if it expects TLS or a client certificate.',
  ],
];

/** Masks header and query values in `text`, since servers echo invalid credentials and unknown URLs. */
function maskSecrets(text: string, { target }: RemoteDestination, headers: Batch['headers']): string {
  const query = target.split('?')[1] ?? '';
  const values = [...Object.values(headers), query, ...new URLSearchParams(query).values()];
  return values
    .flatMap((value) => [value, value.replace(/^\w+ +/, '')])
    .filter((secret) => secret.length >= MIN_SECRET_LENGTH)
    .reduce((masked, secret) => masked.replaceAll(secret, '****'), text);
}

/** Returns a one-line failure message with the destination, the masked and truncated detail, and advice. */
function formatFailure({ cause, message }: Failure, destination: RemoteDestination, headers: Batch['headers']): string {
  const advice = ADVICE_BY_CAUSE[cause] ?? ADVICE_BY_SYMPTOM.find(([symptom]) => symptom.test(message))?.[1] ?? '';
  const detail = maskSecrets(message, destination, headers)
    .slice(0, 500)
    .replace(/\s+/g, ' ')
    .replace(/[. :]+$/, '');
  const proxySuffix = destination.proxy ? ` through ${destination.proxy.origin}` : '';
  return `Export to ${destination.label}${proxySuffix} failed: ${detail}. ${advice}`.trim();
}

/** Wraps `connection` to add the exporter's headers and a deadline, and to format and mask response messages. */
export function createRemoteTransport(destination: RemoteDestination, connection: Connection): Transport {
  return {
    async send({ signal, body, headers, credentials }, timeoutMs) {
      const deadline = Date.now() + timeoutMs;
      // A stored batch keeps its client's `credentials`, even if the exporter has been given its own since.
      headers = { ...headers, ...destination.headers.current, ...credentials };
      const outcome = await connection.send({ signal, body, headers, deadline });
      if (!outcome.ok) {
        // The retry hint may be relayed to a client, which sets a timer from it.
        const retryAfterMs = outcome.retryAfterMs && clampTimerDelay(outcome.retryAfterMs);
        return { ...outcome, retryAfterMs, message: formatFailure(outcome, destination, headers) };
      }
      return outcome.message
        ? { ...outcome, message: toWireMessage(maskSecrets(outcome.message, destination, headers)) }
        : outcome;
    },
    close: () => connection.close(),
  };
}
