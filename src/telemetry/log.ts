import pino from 'pino';
import { type Clock, SYSTEM_CLOCK } from '../util/clock.js';

export type LogFields = Record<string, string | number | boolean | undefined>;

/** JSON lines on stderr. Text from clients belongs in `fields`, never in `message`. */
export interface Log {
  info(message: string, fields?: LogFields): void;
  warn(message: string, fields?: LogFields): void;
  error(message: string, fields?: LogFields): void;
  /** Logs a warning that traffic can repeat. It is rate-limited for each `key`, and in total. */
  throttled(key: string, message: string, fields?: LogFields): void;
}

const WINDOW_MS = 60_000;
const LINES_PER_WINDOW = 30;

/**
 * Wraps `write` to log each key once a minute, and at most `LINES_PER_WINDOW` lines a minute. The next line that is
 * written reports the number of suppressed lines.
 */
export function throttleLog(write: Log['warn'], clock: Pick<Clock, 'now'> = SYSTEM_CLOCK): Log['throttled'] {
  const loggedKeys = new Set<string>();
  let windowEnd = 0;
  let suppressedCount = 0;
  return (key, message, fields) => {
    if (clock.now() >= windowEnd) {
      loggedKeys.clear();
      windowEnd = clock.now() + WINDOW_MS;
    }
    if (loggedKeys.size >= LINES_PER_WINDOW || loggedKeys.has(key)) {
      suppressedCount++;
      return;
    }
    loggedKeys.add(key);
    write(message, { ...fields, suppressed_lines: suppressedCount || undefined });
    suppressedCount = 0;
  };
}

export function createStderrLog(level: 'info' | 'warn' | 'error'): Log {
  const formatters = { level: (label: string) => ({ level: label }) };
  const logger = pino({ level, base: null, timestamp: pino.stdTimeFunctions.isoTime, formatters }, process.stderr);
  // A closed stderr pipe, as in `2>&1 | head`, must not terminate the sidecar.
  process.stderr.on('error', () => {});
  const logWarning: Log['warn'] = (message, fields = {}) => logger.warn(fields, message);
  return {
    info: (message, fields = {}) => logger.info(fields, message),
    warn: logWarning,
    error: (message, fields = {}) => logger.error(fields, message),
    throttled: throttleLog(logWarning),
  };
}
