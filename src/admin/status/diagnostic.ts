// A problem on the status page, and the rules by which it counts as ended.

/** An event is ongoing for this long. It exceeds the 60 s at which SDKs export metrics, so a repeated one never ends. */
export const ONGOING_MS = 90_000;
/** An ended problem is listed for this long, which is the window of the alerts on violations and dropped data. */
export const RETENTION_MS = 15 * 60_000;

export interface Diagnostic {
  /** `bad` if telemetry is refused, lost or cannot be exported. */
  severity: 'bad' | 'warn';
  /** A noun phrase without counts or times. It identifies the problem from one rendering to the next. */
  title: string;
  text: string;
  /** The cause. May contain text from a downstream or a client. */
  detail?: string;
  advice?: string;
  /** The titles of problems that are not reported during this one, and therefore must not be listed as ended. */
  supersedes?: string[];
  /**
   * Set for a series of events, such as refusals: the time of the latest one, in epoch milliseconds. Unset for a
   * condition, such as an outage, which is reported only while it holds.
   */
  lastEventAt?: number;
  hasEnded?: boolean;
}

/** Whether an event at `epochMs` is less than `windowMs` old. */
export const isOngoing = (epochMs: number, windowMs = ONGOING_MS): boolean => Date.now() - epochMs < windowMs;

/** Returns the fields of a `Diagnostic` whose latest event was at `lastEventAt`. */
export const getEventFields = (lastEventAt: number): Pick<Diagnostic, 'lastEventAt' | 'hasEnded'> => ({
  lastEventAt,
  hasEnded: !isOngoing(lastEventAt),
});
