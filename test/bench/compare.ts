// Runs one workload through several variants in alternating rounds, so that system noise affects all of them equally.
import { readMemoryMiB } from '../support/memory.js';
import { createLoad, startSink } from './load.js';
import { readCpuSeconds, type Setup, SIDES } from './sides.js';
import { generateRequests } from './workloads.js';

export interface Options {
  seed: number;
  toolsets?: string;
  rounds: number;
  seconds: number;
  warmUp: number;
}

export interface Variant {
  name: string;
  side: keyof typeof SIDES;
  policy?: object;
  hasSecondExporter?: boolean;
}

const IN_FLIGHT = 4;
const WARM_UP_ROUND_SECONDS = 2;

export const computeQuantile = (values: number[], fraction: number) =>
  values.toSorted((a, b) => a - b)[Math.floor((values.length - 1) * fraction + 0.5)];

/**
 * Measures CPU time per span, peak memory and output size for each of `variants`, with `spanCount` spans per request.
 * The added latency is measured only if `inFlight` is 1.
 */
export async function compareVariants(
  setup: Omit<Setup, 'sink'>,
  spanCount: number,
  variants: Variant[],
  options: Options,
  inFlight = IN_FLIGHT,
) {
  const bodies = generateRequests(setup.workload, spanCount, options);
  const sink = await startSink(setup.protocol);
  const secondSink = await startSink(setup.protocol);
  const countBytesOut = () => sink.getByteCount() + secondSink.getByteCount();
  const fullSetup = { ...setup, sink: sink.address };
  const direct = createLoad(fullSetup, bodies, sink.address, sink, 3);
  const running = [];
  async function runLoad(entry, seconds: number, inFlight: number) {
    const before = countBytesOut();
    const result = await entry.load.runFor(seconds, inFlight);
    entry.bytes += countBytesOut() - before;
    entry.records += result.records;
    return result;
  }
  try {
    for (const { name, side, policy, hasSecondExporter } of variants) {
      const program = await SIDES[side]({ ...fullSetup, policy, secondSink: hasSecondExporter && secondSink.address });
      const load = createLoad(fullSetup, bodies, program.address, sink, side === 'deleting' ? 1 : 2);
      running.push({ name, program, load, micros: [], latencies: [], bytes: 0, records: 0 });
    }
    // The warm-up also alternates, because a process that is idle for long releases its memory and its compiled code.
    for (let remaining = options.warmUp; remaining > 0; remaining -= WARM_UP_ROUND_SECONDS)
      for (const entry of running) await runLoad(entry, Math.min(remaining, WARM_UP_ROUND_SECONDS), IN_FLIGHT);
    let directLatencies: number[] = [];
    for (let round = 0; round < options.rounds; round++) {
      for (const entry of running) {
        const before = readCpuSeconds(entry.program.pid);
        const { records, latencies } = await runLoad(entry, options.seconds, inFlight);
        entry.micros.push(((readCpuSeconds(entry.program.pid) - before) * 1e6) / records);
        entry.latencies = entry.latencies.concat(latencies);
      }
      if (inFlight === 1) directLatencies = directLatencies.concat((await direct.runFor(options.seconds, 1)).latencies);
    }
    const results = running.map(({ name, program, micros, latencies, bytes, records }) => ({
      name,
      /** Bytes sent to all sinks since the start, including catalog records. */
      bytesOutPerSpan: bytes / records,
      micros: computeQuantile(micros, 0.5),
      /** Half the range of the rounds, as a fraction of their median. */
      spread: (Math.max(...micros) - Math.min(...micros)) / 2 / computeQuantile(micros, 0.5),
      peakMiB: readMemoryMiB(program.pid, 'VmHWM'),
      addedMs: [0.5, 0.99].map(
        (fraction) => computeQuantile(latencies, fraction) - computeQuantile(directLatencies, fraction),
      ),
    }));
    return { results, bytesPerSpan: bodies[0].length / spanCount };
  } finally {
    direct.close();
    for (const { load, program } of running) await (load.close(), program.stop());
    sink.stop();
    secondSink.stop();
  }
}
