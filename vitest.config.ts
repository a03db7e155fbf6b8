import { availableParallelism } from 'node:os';
import { defineConfig } from 'vitest/config';

// Vitest's default is one worker on two cores, which then idle while a test waits for a timer or a socket.
const maxWorkers = Math.max(4, availableParallelism() - 1);

// These depend on latencies under a second, such as the 500 ms after which one of several exporters counts as slow.
// They run last, one file at a time, because other workers could delay them by more than that.
const LATENCY_SENSITIVE_FILES = [
  'test/system/delivery/exporters.test.ts',
  'test/system/delivery/faults.test.ts',
  'test/system/receiver/pooling.test.ts',
];

/** A project whose tests run the program from dist/. Vitest builds only if the run includes one of these tests. */
const defineBuiltProject = (name: string, options = {}) => ({
  extends: true as const,
  test: { name, include: [`test/${name}/**/*.test.ts`], globalSetup: 'test/support/build.ts', ...options },
});

export default defineConfig({
  test: {
    // Generous: these only catch a hang. Many tests start real processes.
    testTimeout: 120_000,
    hookTimeout: 120_000,
    coverage: { include: ['src/**/*.ts'], reporter: ['text-summary', 'html'], reportsDirectory: '.cache/coverage' },
    projects: [
      {
        extends: true,
        test: { name: 'unit', include: ['test/unit/**/*.test.ts'], env: { TOOLSIEVE_TEST_NO_BUILD: '1' }, maxWorkers },
      },
      defineBuiltProject('system', { exclude: LATENCY_SENSITIVE_FILES, maxWorkers }),
      defineBuiltProject('system-serial', {
        include: LATENCY_SENSITIVE_FILES,
        maxWorkers: 1,
        sequence: { groupOrder: 1 },
      }),
      defineBuiltProject('interop'),
      defineBuiltProject('deployment'),
    ],
  },
});
