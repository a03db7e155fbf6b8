import { setFlagsFromString } from 'node:v8';
import { AsyncResource } from 'node:async_hooks';
import { startGcScheduler } from './gc.js';

type ChunkListener = (chunkBytes: number) => void;

interface Tuning {
  /** Set at run time, so that they apply however the program is started. */
  v8Flags: string[];
  patchesAsyncResource: boolean;
  forcesCollections: boolean;
}

// A minor collection in this process is so short that distributing it to other threads costs more than it saves.
const V8_FLAGS = ['--heap-growing-percent=150', '--no-parallel-scavenge', '--no-concurrent-array-buffer-sweeping'];
/**
 * Without this flag, V8 shrinks the heap and discards optimised code after eight idle seconds. Node 20 and 26 lack the
 * flag.
 */
const NO_IDLE_SHRINK = '--no-memory-reducer-favors-memory';

/**
 * The tuning that was benchmarked on each major version of Node (docs/performance.md). V8 flags and Node's internals
 * change between major versions, and V8 reports an unknown flag on stderr, so other versions keep their defaults.
 */
const TUNING_BY_MAJOR_VERSION: Record<number, Tuning> = {
  20: { v8Flags: V8_FLAGS, patchesAsyncResource: true, forcesCollections: true },
  24: { v8Flags: [...V8_FLAGS, NO_IDLE_SHRINK], patchesAsyncResource: true, forcesCollections: true },
  // Node 26 no longer has the accessor that the patch avoids.
  26: { v8Flags: V8_FLAGS, patchesAsyncResource: false, forcesCollections: true },
};

/**
 * Replaces `AsyncResource#bind` with an equivalent that lacks the deprecated `asyncResource` accessor (DEP0172). Node's
 * HTTP/2 client calls `bind` for each request. The accessor is allocated in the old generation and retains the entire
 * request until a full collection, which doubles the cost of a small request.
 */
function patchAsyncResourceBind(): void {
  AsyncResource.prototype.bind = function (this: AsyncResource, fn: (...args: unknown[]) => unknown, thisArg: unknown) {
    const run = this.runInAsyncScope.bind(this);
    function bound(this: unknown, ...args: unknown[]): unknown {
      return run(fn, thisArg === undefined ? this : thisArg, ...args);
    }
    return fn.length > 0 ? Object.defineProperty(bound, 'length', { value: fn.length }) : bound;
  } as AsyncResource['bind'];
}

/**
 * Applies the tuning for `nodeVersion`, unless `env` disables it. Returns the callback for each chunk that is read, if
 * any.
 */
export function applyRuntimeTuning(nodeVersion = process.versions.node, env = process.env): ChunkListener | undefined {
  const tuning = TUNING_BY_MAJOR_VERSION[parseInt(nodeVersion)];
  if (!tuning || env.TOOLSIEVE_RUNTIME_TUNING === 'off') return undefined;
  for (const flag of tuning.v8Flags) setFlagsFromString(flag);
  if (tuning.patchesAsyncResource) patchAsyncResourceBind();
  return tuning.forcesCollections ? startGcScheduler() : undefined;
}
