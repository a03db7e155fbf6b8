// Closes a gRPC connection with two GOAWAY frames, as in gRPC's proposal A9. A single frame refuses the calls that are
// in transit, and clients such as tonic do not retry those.
import { writeSync } from 'node:fs';
import type { Http2Session } from 'node:http2';
import type { Clock } from '../util/clock.js';

/** A GOAWAY frame with the maximum stream ID and NO_ERROR. It stops new calls without refusing any. */
const SHUTDOWN_NOTICE = Buffer.of(0, 0, 8, 0x07, 0, 0, 0, 0, 0, 0x7f, 0xff, 0xff, 0xff, 0, 0, 0, 0);
const PING_TIMEOUT_MS = 1000;

interface NativeSocket {
  encrypted?: boolean;
  _handle?: { fd: number; bytesWritten: number; writeQueueSize: number } | null;
}

/**
 * Writes `SHUTDOWN_NOTICE` to the file descriptor of `session`, and returns whether it was sent. Node has no API for
 * this: after `session.goaway` it ignores new streams whatever the stream ID, and its native session must be the only
 * writer of the socket object. A TLS connection therefore cannot receive the notice.
 */
function sendShutdownNotice(session: Http2Session): boolean {
  const { encrypted, _handle: handle } = session.socket as NativeSocket;
  // The notice must follow the SETTINGS frame, and only an empty write queue guarantees a frame boundary.
  if (encrypted || !handle?.bytesWritten || handle.writeQueueSize !== 0) return false;
  try {
    // A partial frame would corrupt all later frames.
    if (writeSync(handle.fd, SHUTDOWN_NOTICE) < SHUTDOWN_NOTICE.length) session.destroy();
    return !session.destroyed;
  } catch {
    // The send buffer is full, the peer has disconnected, or the platform has no descriptor for a socket.
    return false;
  }
}

/**
 * Returns an idempotent function that closes `session` gracefully. It sends the final GOAWAY after a PING round trip,
 * by which time every call that preceded the notice has arrived, or immediately if the notice cannot be sent.
 */
export function createSessionCloser(session: Http2Session, clock: Clock): () => void {
  let isClosing = false;
  return () => {
    if (isClosing || session.closed || session.destroyed) return;
    isClosing = true;
    if (!sendShutdownNotice(session)) return session.close();
    const cancelTimer = clock.after(PING_TIMEOUT_MS, () => session.close());
    session.ping(() => {
      cancelTimer();
      session.close();
    });
  };
}
