import type { IncomingHttpHeaders } from 'node:http';
import * as refusals from './refusals.js';
import type { Limits } from '../config/settings.js';
import type { Batch, ClientState } from '../otlp/batch.js';
import type { JsonSignal } from '../otlp/infer-signal.js';
import { type Accepted, MalformedError, type Outcome } from '../otlp/outcome.js';
import type { Signal } from '../otlp/signals.js';
import { createFailure } from '../otlp/status.js';
import type { LogFields } from '../telemetry/log.js';
import type { Clock } from '../util/clock.js';
import { ENCODINGS, openCompressed } from './compression/decompress.js';
import { addIgnoredSignalWarnings, convertJsonRequest } from './json-request.js';
import { Body } from './memory/body.js';
import { type MemoryBudget, Reservation } from './memory/budget.js';
import type { Refusal } from './refusals.js';

/** Reserved from the budget for each request, so that the number of very small requests is bounded too. */
const REQUEST_OVERHEAD_BYTES = 8 * 1024;

/** The state and callbacks that the gRPC and HTTP listeners share. */
export interface ReceiverContext {
  limits: Limits;
  budget: MemoryBudget;
  /** For connection ages, the gRPC idle and PING timeouts, and health watches. */
  clock: Clock;
  forwardHeaders: string[];
  isAuthorized(authorization?: string): boolean;
  readonly isReady: () => boolean;
  handle(batch: Batch): Promise<Outcome>;
  /**
   * Called for each signal in an OTLP/JSON request other than the path's signal. If unset, the client gets a warning.
   */
  readonly handleOtherSignal?: (signal: Signal, json: Buffer) => Promise<void>;
  /** Called with the size of each chunk that is read or inflated. Every such chunk is later garbage-collected. */
  onChunk(bytes: number): void;
  /** Counts a refusal in the metrics. */
  onRefused(signal: Signal | 'unknown', reason: string, message?: string): void;
  /** Counts and logs a refusal that originates in a receiver, as opposed to a failure returned by `handle`. */
  report(signal: Signal | 'unknown', refusal: Refusal, fields: LogFields): void;
}

interface Client {
  signal: Signal;
  peer: string | undefined;
  /** Sends the response. Called exactly once. */
  respond(outcome: Accepted | Refusal): void;
}

interface BodyDetails {
  compressed: boolean;
  json?: boolean;
  deadline?: number;
}

/** The transport-independent lifecycle of one request, from its headers to its response. */
export class InboundRequest {
  /** A timeout, a stall or a cancellation ends the request only in the `reading` state. */
  private state: 'reading' | 'processing' | 'responded' = 'reading';
  private readonly reservation: Reservation;
  private readonly body: Body;
  private readonly headers: Record<string, string> = {};
  private readonly clientState: ClientState = { isDisconnected: false };
  private encoding = 'identity';
  private timer?: NodeJS.Timeout;

  constructor(
    private readonly context: ReceiverContext,
    private readonly client: Client,
  ) {
    this.reservation = new Reservation(context.budget);
    this.body = new Body(this.reservation, context.limits.maxRequestBytes);
  }

  /**
   * Validates the token, `encoding` and forwarded headers, starts the read timeout and reserves the request's overhead.
   * Returns false if the request is refused.
   */
  acceptHeaders(headers: IncomingHttpHeaders, encoding: string): boolean {
    const { context } = this;
    if (!context.isAuthorized(headers.authorization)) return this.refuse(refusals.UNAUTHENTICATED);
    if (!ENCODINGS.includes(encoding)) return this.refuse(refusals.createUnknownEncoding(encoding));
    this.encoding = encoding;
    for (const name of context.forwardHeaders) {
      const value = headers[name]?.toString();
      if (value === undefined) continue;
      // gRPC cannot transmit a non-printable or non-ASCII value, so a batch spooled with one could never be exported.
      if (/[^ -~]/.test(value))
        return this.refuse(createFailure('invalid', `The header ${name} must be printable ASCII.`));
      this.headers[name] = value;
    }
    this.timer = setTimeout(() => this.refuse(refusals.createTimeout(context.limits)), context.limits.readTimeoutMs);
    context.budget.evictable.set(this.reservation, () => this.refuse(refusals.STALLED));
    return this.reservation.reserve(REQUEST_OVERHEAD_BYTES) || this.refuse(refusals.createOverload(context.limits));
  }

  /** Appends `chunk` to the body. `declaredLength` is the body size that the client declared, or 0. */
  receive(chunk: Buffer, declaredLength: number): void {
    this.context.onChunk(chunk.length);
    if (this.state !== 'reading') return;
    this.reservation.recordProgress(chunk.length);
    this.body.expectedLength = declaredLength;
    const refusal = this.append(this.body, chunk);
    if (refusal) this.refuse(refusal);
  }

  /** Responds with `refusal` if the body is still being read, and otherwise does nothing. Always returns false. */
  refuse(refusal: Refusal): false {
    if (this.state === 'reading') this.end(this.reportRefusal(refusal));
    return false;
  }

  /**
   * Handles the close of the request's stream or connection: cancels the read, or records the client's disconnection.
   */
  close(): void {
    this.refuse(refusals.CANCELLED);
    if (this.state !== 'processing') return;
    this.clientState.isDisconnected = true;
    this.clientState.onDisconnect?.();
  }

  /**
   * Processes the fully received body and responds. The body counts against the budget until processing ends, even if
   * the client disconnects.
   */
  complete(details: BodyDetails): void {
    if (this.state !== 'reading') return;
    this.stopReading('processing');
    this.processBody(details).then(
      (outcome) => this.end(outcome),
      (error: Error) => this.end(this.handleError(error)),
    );
  }

  /** Appends `chunk` to `body`. Returns a refusal if the size limit or the memory budget would be exceeded. */
  private append(body: Body, chunk: Buffer): Refusal | undefined {
    const { limits } = this.context;
    if (Math.max(body.expectedLength, body.length + chunk.length) > limits.maxRequestBytes)
      return refusals.createTooLarge(limits);
    return chunk.length === 0 || body.append(chunk) ? undefined : refusals.createOverload(limits);
  }

  /** Decompresses the body, converts OTLP/JSON to protobuf, and passes the batch to `context.handle`. */
  private async processBody({ compressed, json, deadline }: BodyDetails): Promise<Outcome> {
    const { context, headers, reservation } = this;
    const { signal } = this.client;
    let body = this.finishBody(this.body);
    if (compressed && Buffer.isBuffer(body)) body = await this.decompress(body);
    if (!Buffer.isBuffer(body)) return this.reportRefusal(body);
    const ignoredSignals: JsonSignal[] = [];
    if (json) {
      const converted = convertJsonRequest(signal, body, reservation.allocate);
      for (const otherSignal of converted.otherSignals) {
        if (otherSignal === 'profiles' || !context.handleOtherSignal) ignoredSignals.push(otherSignal);
        else await context.handleOtherSignal(otherSignal, body);
      }
      reservation.free(body);
      body = converted.body;
    }
    return context
      .handle({ signal, body, memory: reservation, headers, deadline, client: this.clientState })
      .then((outcome) => addIgnoredSignalWarnings(this.countRefusal(outcome), ignoredSignals));
  }

  /** Returns the inflated body, or a refusal if it exceeds a limit. Frees `compressed`. */
  private async decompress(compressed: Buffer): Promise<Buffer | Refusal> {
    const { context, reservation } = this;
    const body = new Body(reservation, context.limits.maxRequestBytes);
    const data = openCompressed(compressed, this.encoding);
    body.expectedLength = Math.min(data.declaredLength, context.limits.maxRequestBytes);
    let refusal: Refusal | undefined;
    let reservedWindowBytes = 0;
    await data.decompressChunks((chunk) => {
      context.onChunk(chunk.length);
      // The decoder's window uses physical memory only as the output fills it.
      const growth = Math.min(chunk.length, data.windowBytes - reservedWindowBytes);
      if (growth === 0 || reservation.reserve(growth)) reservedWindowBytes += growth;
      else refusal ??= refusals.createOverload(context.limits);
      return !(refusal ??= this.append(body, chunk));
    });
    reservation.releaseBytes(reservedWindowBytes);
    reservation.free(compressed);
    return refusal ?? this.finishBody(body);
  }

  /** Returns the bytes of `body`, or an overload refusal if `body.finish` returns none. */
  private finishBody(body: Body): Buffer | Refusal {
    return body.finish() ?? refusals.createOverload(this.context.limits);
  }

  /** Counts `outcome` as a refusal if it is a failure, and returns it unchanged. */
  private countRefusal(outcome: Outcome): Outcome {
    if (!outcome.ok) this.context.onRefused(this.client.signal, outcome.cause, outcome.message);
    return outcome;
  }

  /** Converts `error` to a reported refusal: `invalid` for a `MalformedError`, and otherwise `internal`. */
  private handleError(error: Error): Refusal {
    if (error instanceof MalformedError) return this.reportRefusal(createFailure('invalid', error.message));
    // Log the stack without the message, which may quote the batch.
    const stack = error.stack?.slice(String(error).length).trim();
    const refusal = createFailure('internal', 'toolsieve failed on this request. This is a bug: please report it.');
    return this.reportRefusal(refusal, { error: error.name, stack });
  }

  /** Reports `refusal` with the client's signal and peer address, and returns it. */
  private reportRefusal(refusal: Refusal, fields?: LogFields): Refusal {
    this.context.report(this.client.signal, refusal, { peer: this.client.peer, ...fields });
    return refusal;
  }

  /** Enters `state`, cancels the read timeout and exempts the request from eviction. */
  private stopReading(state: 'processing' | 'responded'): void {
    this.state = state;
    this.context.budget.evictable.delete(this.reservation);
    clearTimeout(this.timer);
  }

  /** Releases the request's memory and sends `outcome` to the client. */
  private end(outcome: Accepted | Refusal): void {
    this.stopReading('responded');
    this.body.discard();
    this.reservation.release();
    this.client.respond(outcome);
  }
}
