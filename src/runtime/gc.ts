// Request bodies and chunks are allocated outside the JavaScript heap, where V8 lets much unreachable memory accumulate
// and then runs a full collection. This module forces cheap minor collections early, and full collections only to limit
// memory use.
import { getHeapSpaceStatistics, getHeapStatistics, setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';

const MiB = 1024 * 1024;
const BYTES_BETWEEN_COLLECTIONS = 8 * MiB;
/** Size of each of the young generation's two semi-spaces, which on Node 24 would grow to 64 MiB. */
const YOUNG_BYTES = 8 * MiB;
/**
 * A forced full collection discards optimised code, so none runs below this threshold, which ordinary traffic does not
 * reach. Above it, one runs when memory has grown by `getGrowthFraction` of what the previous one retained. That growth
 * is small within a sidecar's limits.
 */
const FULL_GC_THRESHOLD_BYTES = 72 * MiB;
const getGrowthFraction = (retainedBytes: number): number => (retainedBytes < 128 * MiB ? 0.1 : 0.25);
/** Above this heap size, a forced full collection also returns the free pages to the operating system. */
const LARGE_HEAP_BYTES = 64 * MiB;
/**
 * An idle process releases memory once its RSS growth times its idle seconds reaches this value: after 10 s for 150
 * MiB, and after 30 s for 50 MiB.
 */
const MAX_IDLE_BYTE_SECONDS = 1500 * MiB;
const MIN_IDLE_GROWTH_BYTES = 16 * MiB;
/** Memory is checked frequently while large batches may be in progress, and infrequently while the process is idle. */
const BUSY_CHECK_MS = 50;
const IDLE_CHECK_MS = 1000;
const BUSY_MS = 5000;

/** Returns the used heap size plus the external memory. */
function getUsedBytes(): number {
  const { used_heap_size, external_memory } = getHeapStatistics();
  return used_heap_size + external_memory;
}

const setYoungGrowth = (factor: number): void => setFlagsFromString(`--semi-space-growth-factor=${factor}`);

/** Returns the capacity of V8's young generation in bytes, or Infinity if V8 does not report it. */
function getYoungCapacity(): number {
  const young = getHeapSpaceStatistics().find(({ space_name }) => space_name === 'new_space');
  return young ? young.space_used_size + young.space_available_size : Infinity;
}

/**
 * Grows the young generation to `YOUNG_BYTES` in one step, after V8 has shrunk it in an idle period. Its limits are
 * fixed at startup, so automatic growth is disabled instead. V8 grows it once more bytes than its capacity have
 * survived collections. Returns the new capacity, which is smaller if Node derived a low limit from the container's.
 */
function growYoungGeneration(collect: NodeJS.GCFunction): number {
  const capacity = getYoungCapacity();
  const survivor = new Array<number>(Math.ceil(capacity / 7)).fill(0);
  setYoungGrowth(Math.floor(YOUNG_BYTES / capacity));
  collect({ type: 'minor' });
  collect({ type: 'minor' });
  setYoungGrowth(1);
  survivor.length = 0;
  return getYoungCapacity();
}

/** Starts the forced collections, and limits the young generation. Returns the callback for each chunk that is read. */
export function startGcScheduler(): (chunkBytes: number) => void {
  setYoungGrowth(1);
  setFlagsFromString('--expose-gc');
  const collect = runInNewContext('gc') as NodeJS.GCFunction;
  /** The bytes in use after the last forced full collection, or the lowest value measured since. */
  let baselineBytes = getUsedBytes();
  let idleRssBytes = process.memoryUsage.rss();
  let pendingBytes = 0;
  let sawTraffic = false;
  let youngBytes = YOUNG_BYTES;
  /** When `pendingBytes` last reached `BYTES_BETWEEN_COLLECTIONS`. Light traffic counts as idle. */
  let busyAt = 0;
  const exceedsThreshold = (): boolean =>
    getUsedBytes() > Math.max(FULL_GC_THRESHOLD_BYTES, baselineBytes * (1 + getGrowthFraction(baselineBytes)));

  /** Runs a full garbage collection, then a last-resort one if `shrinksHeap`, and resets `baselineBytes`. */
  function collectAll(shrinksHeap: boolean): void {
    collect();
    if (shrinksHeap) collect({ type: 'major', flavor: 'last-resort' });
    baselineBytes = getUsedBytes();
  }

  /** Runs a minor collection, and then a full one if memory use still exceeds the threshold. */
  function collectYoung(): void {
    pendingBytes = 0;
    busyAt = performance.now();
    collect({ type: 'minor' });
    if (exceedsThreshold()) collectAll(getHeapStatistics().total_heap_size > LARGE_HEAP_BYTES);
    else baselineBytes = Math.min(baselineBytes, getUsedBytes());
  }

  /** Runs a full collection that releases free pages, once `MAX_IDLE_BYTE_SECONDS` is reached. */
  function shrinkIdleHeap(): void {
    const growth = process.memoryUsage.rss() - idleRssBytes;
    const isDue =
      growth > MIN_IDLE_GROWTH_BYTES && (growth * (performance.now() - busyAt)) / 1000 >= MAX_IDLE_BYTE_SECONDS;
    if (isDue) {
      collectAll(true);
      busyAt = performance.now();
    }
    if (isDue || growth < 0) idleRssBytes = process.memoryUsage.rss();
  }

  // Runs on a timer, because large batches and the spool allocate memory even while no chunk is read.
  function checkMemory(): void {
    if (sawTraffic && getYoungCapacity() <= youngBytes / 2)
      youngBytes = Math.min(growYoungGeneration(collect), YOUNG_BYTES);
    sawTraffic = false;
    if (exceedsThreshold()) collectYoung();
    isIdle = performance.now() - busyAt > BUSY_MS;
    if (isIdle) shrinkIdleHeap();
    timer = setTimeout(checkMemory, isIdle ? IDLE_CHECK_MS : BUSY_CHECK_MS).unref();
  }
  let isIdle = false;
  let timer = setTimeout(checkMemory, BUSY_CHECK_MS).unref();

  return (chunkBytes) => {
    sawTraffic = true;
    if ((pendingBytes += chunkBytes) < BYTES_BETWEEN_COLLECTIONS) return;
    collectYoung();
    if (!isIdle) return;
    clearTimeout(timer);
    checkMemory();
  };
}
