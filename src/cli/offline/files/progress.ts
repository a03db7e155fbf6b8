const REDRAW_MS = 250;
const CLEAR_LINE = '\r\x1b[K';

/** Displays a progress line on stderr if it is a terminal, starting after `REDRAW_MS`. `totalBytes` is 0 if unknown. */
export function startProgress(name: string, totalBytes: number): { advance(bytes: number): void; clear(): void } {
  let bytesRead = 0;
  let isVisible = false;
  let nextRedrawAt = performance.now() + REDRAW_MS;
  return {
    advance(bytes) {
      bytesRead += bytes;
      if (!process.stderr.isTTY || performance.now() < nextRedrawAt) return;
      nextRedrawAt = performance.now() + REDRAW_MS;
      isVisible = true;
      const percentage = totalBytes > 0 ? ` (${Math.floor((100 * bytesRead) / totalBytes)}%)` : '';
      process.stderr.write(`${CLEAR_LINE}${name}: ${(bytesRead / 2 ** 20).toFixed(0)} MiB${percentage}`);
    },
    clear() {
      if (isVisible) process.stderr.write(CLEAR_LINE);
    },
  };
}
