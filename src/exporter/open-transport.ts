import type { Destination } from '../config/settings.js';
import { ACCEPTED, MalformedError, type Outcome } from '../otlp/outcome.js';
import { createFailure } from '../otlp/status.js';
import type { Log } from '../telemetry/log.js';
import { openGrpc } from './grpc-transport.js';
import { openHttp } from './http-transport.js';
import { createRemoteTransport } from './remote-transport.js';
import { openStdout } from './stdout-transport.js';
import type { Transport } from './transport.js';

function createTransport(destination: Destination): Transport {
  if (destination.kind === 'none') return { send: () => Promise.resolve(ACCEPTED), close: () => {} };
  if (destination.kind === 'stdout') return openStdout();
  const connection = destination.protocol === 'grpc' ? openGrpc(destination) : openHttp(destination);
  return createRemoteTransport(destination, connection);
}

/**
 * Opens the transport for `destination`. Its `send` converts exceptions to failures, and retains `batch.memory` until
 * the request completes.
 */
export function openTransport(destination: Destination, log: Log): Transport {
  const transport = createTransport(destination);

  /**
   * Converts an exception from `send` to a failure: `invalid` for a malformed batch, else `unavailable`, with a log.
   */
  function handleError(error: NodeJS.ErrnoException): Outcome {
    // Conversion to JSON decodes the entire batch, so it can detect malformed fields that processing skipped.
    if (error instanceof MalformedError) return createFailure('invalid', error.message);
    // `error.message` is omitted, since it may quote a header value.
    const message = `The export could not be started (${error.code ?? error.name}). Check the exporter's settings.`;
    log.throttled('export not started', message);
    return createFailure('unavailable', message);
  }

  return {
    async send(batch, timeoutMs) {
      // The caller may time out and respond to its client while the body is still being written.
      batch.memory?.retain();
      const outcome = await transport.send(batch, timeoutMs).catch(handleError);
      batch.memory?.release();
      return outcome;
    },
    close: () => transport.close(),
  };
}
