import { createHash, timingSafeEqual } from 'node:crypto';
import type { Address, ReceiverSettings, Rotating } from '../config/settings.js';
import type { Log } from '../telemetry/log.js';
import { addJitter } from '../util/backoff.js';
import { type Clock, SYSTEM_CLOCK } from '../util/clock.js';
import type { ReceiverContext } from './inbound-request.js';
import { MAX_WINDOW_BYTES } from './compression/zstd-frames.js';
import { installConnectionHandler } from './connection-handler.js';
import { createGrpcReceiver } from './grpc-receiver.js';
import { createHttpReceiver } from './http-receiver.js';
import { startListening } from './listen.js';
import { MemoryBudget } from './memory/budget.js';

type RequiredContext = Pick<ReceiverContext, 'limits' | 'handle' | 'handleOtherSignal' | 'onRefused'>;
type OptionalContext = Partial<Pick<ReceiverContext, 'isReady' | 'onChunk' | 'clock'>>;

export interface ReceiverOptions extends RequiredContext, OptionalContext {
  settings: ReceiverSettings;
  log: Log;
}

export interface Receivers {
  addresses: { grpc?: Address; http?: Address };
  /** Stops listening and waits for the requests in flight. Destroys the remaining connections after `timeoutMs`. */
  close(timeoutMs: number): Promise<void>;
}

const LISTENERS = [
  { name: 'grpc', protocol: 'h2', create: createGrpcReceiver },
  { name: 'http', protocol: 'http/1.1', create: createHttpReceiver },
] as const;

const MAX_LOGGED_PATH = 200;

/** All digests have the same length, so comparing them reveals neither a token's content nor its length. */
const hashToken = (token: string): Buffer => createHash('sha256').update(token).digest();

/**
 * Returns a predicate for whether an `authorization` header contains one of `tokens`. If `tokens` is undefined, the
 * predicate accepts every request.
 */
function createBearerCheck(tokens: Rotating<string[]> | undefined): (authorization?: string) => boolean {
  if (!tokens) return () => true;
  let validHashes = tokens.current.map(hashToken);
  tokens.onChange((rotated) => (validHashes = rotated.map(hashToken)));
  return (authorization = '') => {
    const token = /^bearer +(\S.*)$/i.exec(authorization)?.[1];
    if (token === undefined) return false;
    const presented = hashToken(token);
    return validHashes.filter((candidate) => timingSafeEqual(candidate, presented)).length > 0;
  };
}

/** Creates the state that the receivers share: the memory budget, the bearer token check and the refusal reporter. */
function createContext({ settings, log, ...overrides }: ReceiverOptions): ReceiverContext {
  const { limits, onRefused } = overrides;
  // One request can be in memory both compressed and decompressed, and partly in the zstd decoder's window.
  const requestBytes = 2 * limits.maxRequestBytes + Math.min(limits.maxRequestBytes, MAX_WINDOW_BYTES);
  return {
    isReady: () => true,
    onChunk: () => {},
    clock: SYSTEM_CLOCK,
    ...overrides,
    budget: new MemoryBudget(limits.maxInFlightBytes, limits.maxInFlightBytes + requestBytes),
    forwardHeaders: settings.forwardHeaders,
    isAuthorized: createBearerCheck(settings.bearerTokens),
    report(signal, { cause, message, reason }, fields) {
      // A GET or HEAD request comes from a browser or a probe, so refusing it loses no telemetry.
      onRefused(signal, reason ?? cause, fields.method === 'GET' || fields.method === 'HEAD' ? undefined : message);
      const path = fields.path?.toString().slice(0, MAX_LOGGED_PATH);
      // The message for a malformed request contains an offset, so it would create a new throttling key each time.
      const key = `refused ${cause === 'invalid' ? cause : message}`;
      log.throttled(key, `Refused a request. ${message}`, { signal, ...fields, path });
    },
  };
}

/**
 * Returns a predicate for whether a connection is older than `maxAgeMs`. Closing old connections makes clients discover
 * new replicas, and jitter spreads the reconnections.
 */
function createExpiryCheck(maxAgeMs: number, clock: Clock): (connection: object) => boolean {
  const expiryTimes = new WeakMap<object, number>();
  return (connection) => {
    const now = clock.now();
    if (!expiryTimes.has(connection)) expiryTimes.set(connection, now + addJitter(clock, maxAgeMs, 0.9, 1.1));
    return now >= expiryTimes.get(connection)!;
  };
}

/** Starts the configured gRPC and HTTP listeners. If one cannot listen, closes both and throws. */
export async function startReceivers(options: ReceiverOptions): Promise<Receivers> {
  const context = createContext(options);
  const isExpired = createExpiryCheck(options.settings.maxConnectionAgeMs, context.clock);
  const addresses: Receivers['addresses'] = {};
  const closers: Receivers['close'][] = [];
  const closeAll = async (timeoutMs: number): Promise<void> => {
    await Promise.all(closers.map((closer) => closer(timeoutMs)));
  };

  for (const { name, protocol, create } of LISTENERS) {
    const settings = options.settings[name];
    if (!settings) continue;
    const listener = create(context, isExpired);
    const { server } = listener;
    const connections = installConnectionHandler(server, protocol, settings.tls, context);
    closers.push(async (timeoutMs) => {
      const timer = setTimeout(() => connections.destroyAll(), timeoutMs);
      const closed = new Promise<void>((resolve) => listener.close(resolve));
      connections.destroyPending();
      await closed;
      clearTimeout(timer);
    });
    addresses[name] = await startListening(server, settings.address, name).catch(async (error: unknown) => {
      await closeAll(0);
      throw error;
    });
    server.on('error', ({ message }) => options.log.throttled('accept', `Cannot accept a connection: ${message}`));
  }
  return { addresses, close: closeAll };
}
