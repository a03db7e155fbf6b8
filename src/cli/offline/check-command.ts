// `check -- COMMAND`: runs a command whose OTLP exporters are configured to send to this process.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { connect, createServer, type Server } from 'node:net';
import { constants } from 'node:os';
import { pipeline } from 'node:stream';
import { readInputs } from '../../config/inputs.js';
import { resolveSettings } from '../../config/resolve-settings.js';
import type { Batch } from '../../otlp/batch.js';
import { jsonToProtobuf } from '../../otlp/json/from-json.js';
import { ACCEPTED } from '../../otlp/outcome.js';
import { SIGNAL_NAMES, SIGNALS } from '../../otlp/signals.js';
import { HTTP2_PREFACE } from '../../receiver/connection-handler.js';
import { startListening } from '../../receiver/listen.js';
import { type Receivers, startReceivers } from '../../receiver/receivers.js';
import { createStderrLog } from '../../telemetry/log.js';
import { describeError, UsageError } from '../../util/errors.js';

const LOOPBACK = '127.0.0.1';
const DRAIN_TIMEOUT_MS = 5000;

/**
 * Creates a TCP server that proxies each connection to the `grpc` or the `http` receiver, by its first bytes. One port
 * must serve both, because programs often hard-code the protocol and read only the endpoint from the environment.
 */
function createMultiplexer({ grpc, http }: Receivers['addresses']): Server {
  return createServer({ allowHalfOpen: true }, (socket) => {
    // A connection that is still open after the command exits must not keep this process alive.
    socket.unref().on('error', () => socket.destroy());
    socket.once('data', (head) => {
      const isHttp2 = head.toString('latin1', 0, HTTP2_PREFACE.length) === HTTP2_PREFACE;
      const backend = connect(isHttp2 ? grpc! : http!).unref();
      backend.write(head);
      pipeline(socket, backend, socket, () => backend.destroy());
    });
  });
}

/** Returns a copy of the environment with the OTLP endpoints set to `url`, and without the OTLP TLS variables. */
function buildExporterEnv(url: string): NodeJS.ProcessEnv {
  const env: NodeJS.ProcessEnv = { ...process.env, OTEL_EXPORTER_OTLP_ENDPOINT: url };
  for (const name of Object.keys(env))
    if (/^OTEL_EXPORTER_OTLP_.*(?:CERTIFICATE|CLIENT_KEY|INSECURE)$/.test(name)) delete env[name];
  for (const signal of SIGNAL_NAMES) {
    const prefix = `OTEL_EXPORTER_OTLP_${signal.toUpperCase()}`;
    const isGrpc = (env[`${prefix}_PROTOCOL`] || env.OTEL_EXPORTER_OTLP_PROTOCOL) === 'grpc';
    if (env[`${prefix}_ENDPOINT`]) env[`${prefix}_ENDPOINT`] = isGrpc ? url : url + SIGNALS[signal].httpPath;
  }
  return env;
}

/** Runs a command and forwards SIGINT and SIGTERM to it. Returns its exit code, or 128 plus the signal number. */
async function runCommand([file, ...args]: string[], env: NodeJS.ProcessEnv, stdout: 1 | 2): Promise<number> {
  // On Windows, npm and similar commands are scripts that require a shell.
  const child = spawn(file!, args, { env, stdio: ['inherit', stdout, 'inherit'], shell: process.platform === 'win32' });
  for (const signal of ['SIGINT', 'SIGTERM'] as const) process.on(signal, () => child.kill(signal));
  try {
    const [code, signal] = (await once(child, 'exit')) as [number | null, NodeJS.Signals];
    return code ?? 128 + constants.signals[signal];
  } catch (error) {
    throw new UsageError(`cannot run ${file}: ${describeError(error)}`);
  }
}

/**
 * Runs `command` with temporary OTLP receivers, and calls `onBatch` for each batch that it exports. `stdout` is the
 * file descriptor for the command's output. Returns the exit code and the number of refused requests.
 */
export async function runWithReceivers(
  command: string[],
  stdout: 1 | 2,
  onBatch: (batch: Pick<Batch, 'signal' | 'body'>) => Promise<void>,
): Promise<{ code: number; refused: number }> {
  const ephemeralAddress = `${LOOPBACK}:0`;
  const inputs = await readInputs({ grpc: ephemeralAddress, http: ephemeralAddress, export: 'none' }, {});
  const { receiver, limits } = await resolveSettings(inputs);
  let refused = 0;
  const receivers = await startReceivers({
    settings: receiver,
    limits,
    log: createStderrLog('warn'),
    handle: (batch) => onBatch(batch).then(() => ACCEPTED),
    handleOtherSignal: (signal, json) => onBatch({ signal, body: jsonToProtobuf(SIGNALS[signal].requestType, json) }),
    onRefused: () => refused++,
  });
  const multiplexer = createMultiplexer(receivers.addresses);
  const { port } = await startListening(multiplexer, { host: LOOPBACK, port: 0 }, 'http');
  try {
    const code = await runCommand(command, buildExporterEnv(`http://${LOOPBACK}:${port}`), stdout);
    return { code, refused };
  } finally {
    multiplexer.close();
    await receivers.close(DRAIN_TIMEOUT_MS);
  }
}
