import { protobufToJson } from '../otlp/json/to-json.js';
import { ACCEPTED, type Outcome } from '../otlp/outcome.js';
import { SIGNALS } from '../otlp/signals.js';
import { createFailure } from '../otlp/status.js';
import type { Transport } from './transport.js';

const BLOCKED = createFailure(
  'unavailable',
  'Export to stdout failed: nothing is reading it. Check the program it is piped to.',
);

const toWriteFailure = ({ code }: NodeJS.ErrnoException): Outcome =>
  createFailure('unavailable', `Export to stdout failed (${code}). Check the output file or pipe, then restart.`);

/** Each write's callback reports its error. Without an `error` listener, a closed pipe would terminate the process. */
const discardError = (): void => {};

/** Opens a transport that writes OTLP/JSON lines. A batch is accepted once the operating system accepts its line. */
export function openStdout(): Transport {
  const { stdout } = process;
  stdout.off('error', discardError).on('error', discardError);
  /** Lines whose write is still pending after the timeout. While there are any, new batches fail without queueing. */
  const overdue = new Set<Buffer>();

  return {
    send: ({ signal, body }, timeoutMs) =>
      new Promise((resolve) => {
        if (overdue.size > 0) return resolve(BLOCKED);
        const line = protobufToJson(SIGNALS[signal].requestType, body);
        const timer = setTimeout(() => {
          overdue.add(line);
          resolve(BLOCKED);
        }, timeoutMs);
        stdout.cork();
        stdout.write(line);
        stdout.write('\n', (error) => {
          clearTimeout(timer);
          overdue.delete(line);
          resolve(error ? toWriteFailure(error) : ACCEPTED);
        });
        stdout.uncork();
      }),
    close: () => {},
  };
}
