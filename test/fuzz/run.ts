// npm run fuzz -- [runs for each target] [first seed]
import { isMainThread, parentPort, Worker, workerData } from 'node:worker_threads';

const SEEDS_PER_STEP = 500;
const WATCHDOG_TIMEOUT_MS = 60_000;

if (isMainThread) {
  const [runs = 200_000, firstSeed = Date.now() % 1e9] = process.argv.slice(2).map(Number);
  console.log(`${runs} runs for each target, from seed ${firstSeed}`);
  // An infinite loop blocks its own thread, so the fuzzer runs in a worker and the main thread runs the watchdog.
  const load = `import('tsx/esm/api').then(({ tsImport }) => tsImport(${JSON.stringify(import.meta.url)}, ${JSON.stringify(import.meta.url)}))`;
  const worker = new Worker(load, { eval: true, workerData: { runs, firstSeed } });
  let position = 'at the start';
  const watchdog = setTimeout(() => {
    console.error(`Timed out after ${WATCHDOG_TIMEOUT_MS} ms ${position}`);
    process.exit(1);
  }, WATCHDOG_TIMEOUT_MS);
  worker.on('message', (message) => {
    position = message;
    watchdog.refresh();
  });
  worker.on('exit', () => clearTimeout(watchdog));
} else {
  const { runFuzzer, TARGETS } = await import('./mutations.js');
  const { runs, firstSeed } = workerData;
  for (const target of Object.keys(TARGETS)) {
    let accepted = 0;
    for (let done = 0; done < runs; done += SEEDS_PER_STEP) {
      parentPort.postMessage(`in the ${target}, within ${SEEDS_PER_STEP} seeds of ${firstSeed + done}`);
      accepted += await runFuzzer(target, firstSeed + done, Math.min(SEEDS_PER_STEP, runs - done));
    }
    console.log(`${target}: no crash, timeout or leak; ${accepted} accepted, ${runs - accepted} refused`);
  }
}
