import { readFileSync } from 'node:fs';

/** Reads the resident memory of process `pid` from /proc: `VmHWM` is the peak, and `VmRSS` the current size. */
export const readMemoryMiB = (pid: number, field: 'VmHWM' | 'VmRSS') =>
  Math.round(parseInt(readFileSync(`/proc/${pid}/status`, 'utf8').split(`${field}:`)[1]) / 1024);
