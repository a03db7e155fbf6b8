// Formats numbers for display.

/** Formats `value` with thousands separators. Avoids Intl, which loads megabytes of locale data. */
export const formatCount = (value: number): string => String(value).replace(/\B(?=(\d{3})+$)/g, ',');

/** Returns `value` followed by `noun` or its `plural`, as in `1 tool` and `1,200 tools`. */
export const pluralize = (value: number, noun: string, plural = `${noun}s`): string =>
  `${formatCount(value)} ${value === 1 ? noun : plural}`;

/** Formats `bytes` with a binary unit, as in `1.5 MiB`. */
export function formatSize(bytes: number): string {
  const power = Math.min(4, Math.floor(Math.log2(Math.max(1, bytes)) / 10));
  return `${Number((bytes / 1024 ** power).toFixed(1))} ${['B', 'KiB', 'MiB', 'GiB', 'TiB'][power]}`;
}

/** Formats `seconds` as a rounded number of seconds, minutes, hours or days, as in `5 min`. */
export function formatDuration(seconds: number): string {
  if (seconds < 120) return `${Math.max(0, Math.round(seconds))} s`;
  if (seconds < 7200) return `${Math.round(seconds / 60)} min`;
  return seconds < 172_800 ? `${Math.round(seconds / 3600)} h` : `${Math.round(seconds / 86_400)} days`;
}

/**
 * Escapes the control characters in untrusted `text`, so that it cannot start a line, move the cursor or reverse the
 * text direction in a terminal.
 */
export const escapeForTerminal = (text: string): string =>
  text.replace(
    /[\p{Cc}\p{Bidi_Control}\u2028\u2029]/gu,
    (char) => `\\u${char.charCodeAt(0).toString(16).padStart(4, '0')}`,
  );
