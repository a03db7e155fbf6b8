// npm run bench -- [suites] [options]: compares the sidecar with a Collector. Requires Linux, two cores and Go.
// Each suite yields a header row and then its result rows.
import { execFileSync } from 'node:child_process';
import { cpus } from 'node:os';
import { Argument, program } from 'commander';
import buildProject from '../support/build.js';
import { buildCollector } from '../support/collector.js';
import { loadBuiltInPolicy } from '../support/processing.js';
import { measureFileCommands, measureStartup } from './commands.js';
import { compareVariants, type Variant, type Options } from './compare.js';
import { measureDelivery } from './delivery.js';
import { measureLimits } from './limits.js';
import { DETECTOR_POLICY } from './sides.js';
import { WORKLOADS } from './workloads.js';

const SUITES = {
  cpu: measureCpu,
  latency: measureLatency,
  startup: measureStartup,
  wide: measureRoutes,
  policies: measurePolicies,
  exporters: measureExporters,
  files: measureFileCommands,
  limits: measureLimits,
  delivery: measureDelivery,
};
const parseList = (text: string) => text.split(',');

program
  .addArgument(new Argument('[suites...]').choices(Object.keys(SUITES)).default(['cpu', 'latency', 'startup']))
  .option('--workloads <names>', 'workloads to run', parseList, Object.keys(WORKLOADS))
  .option('--sides <names>', 'programs to run; only the Collector sides require Go', parseList, [
    'toolsieve',
    'collector',
    'deleting',
  ])
  .option('--routes <names>', 'for wide: protocols, each optionally followed by +gzip', parseList, [
    'grpc',
    'grpc+gzip',
    'http/protobuf',
    'http/json',
  ])
  .option('--spans <counts>', 'for wide: spans per request', parseList, ['1', '64', '512'])
  .option('--toolsets <directory>', 'MCP tools/list results to sample tools from, instead of generated tools')
  .option('--seed <number>', 'seed of the workload generator', Number, 1)
  .option('--rounds <number>', 'measurement rounds per side', Number, 5)
  .option('--seconds <number>', 'duration of a round', Number, 2)
  .option(
    '--warm-up <number>',
    'seconds of load before the first round, for JIT compilation and heap sizes to stabilize',
    Number,
    10,
  )
  .parse();
const options = program.opts<Options & Record<'workloads' | 'sides' | 'routes' | 'spans', string[]>>();

const GRPC = { protocol: 'grpc', gzip: false } as const;
const sides = options.sides.map((side) => ({ name: side, side })) as Variant[];
const mainSides = sides.filter(({ side }) => side !== 'deleting');
const formatNumber = (value: number) => (value >= 100 ? Math.round(value) : value.toPrecision(value >= 10 ? 3 : 2));
const formatCost = ({ micros, spread }) => `${formatNumber(micros)} ±${Math.round(spread * 100)}%`;
const formatRatios = ([baseline, ...others]) =>
  others.map(({ micros }) => `${(micros / baseline.micros).toFixed(micros < baseline.micros ? 2 : 1)}x`);

async function* measureCpu() {
  const names = options.sides;
  yield [
    'Workload',
    'KB a span',
    ...names.map((name) => `${name}, µs`),
    ...names.slice(1).map((name) => `Against ${name}`),
    'Peak MiB',
  ];
  for (const name of options.workloads) {
    const workload = WORKLOADS[name];
    const applicableSides = ['text', 'structured'].includes(workload.job) ? sides : mainSides;
    const { results, bytesPerSpan } = await compareVariants(
      { workload, ...GRPC },
      workload.spans,
      applicableSides,
      options,
    );
    const blanks = Array(sides.length - applicableSides.length).fill('');
    yield [
      name,
      formatNumber(bytesPerSpan / 1000),
      ...results.map(formatCost),
      ...blanks,
      ...formatRatios(results),
      ...blanks,
      results.map(({ peakMiB }) => peakMiB).join(' / '),
    ];
  }
}

async function* measureLatency() {
  yield ['One span a request', ...mainSides.map(({ name }) => `${name}, added ms at p50 / p99`)];
  for (const name of ['plain', 'agent']) {
    const { results } = await compareVariants({ workload: WORKLOADS[name], ...GRPC }, 1, mainSides, options, 1);
    yield [name, ...results.map(({ addedMs }) => addedMs.map((ms) => ms.toFixed(2)).join(' / '))];
  }
}

async function* measureRoutes() {
  yield ['Workload', 'Route', ...options.spans.map((spans) => `${spans} a request: µs (against the collector)`)];
  for (const name of options.workloads) {
    for (const route of options.routes) {
      const [protocol, gzip] = route.split('+');
      const cells = [];
      for (const spans of options.spans) {
        // Four requests of 512 such spans would exceed the limit on bytes in flight.
        const hasLargeSpans = name === 'copies' || (name === 'structured' && protocol === 'http/json');
        const spanCount = Math.min(Number(spans), hasLargeSpans ? 128 : Infinity);
        const { results } = await compareVariants(
          { workload: WORKLOADS[name], protocol, gzip: Boolean(gzip) },
          spanCount,
          mainSides,
          options,
        );
        cells.push([formatNumber(results[0].micros), ...formatRatios(results).map((ratio) => `(${ratio})`)].join(' '));
      }
      yield [name, route, ...cells];
    }
  }
}

async function* measurePolicies() {
  const createKeyRules = (count: number) => ({
    redact: Array.from({ length: count }, (_, i) => ({
      name: `r${i}`,
      keys: [i === 0 ? 'session.id' : `team${i}.*`],
      action: 'mask',
    })),
  });
  const pattern = { name: 'orders', pattern: 'ORD-\\d{8}', action: 'mask' };
  const trials = {
    plain: {
      default: undefined,
      '1 key rule': createKeyRules(1),
      '100 key rules': createKeyRules(100),
      'five detectors': DETECTOR_POLICY,
      strict: loadBuiltInPolicy('strict'),
    },
    chat: { default: undefined, strict: loadBuiltInPolicy('strict') },
    agent: { default: undefined, strict: loadBuiltInPolicy('strict') },
    redact: {
      'five detectors': DETECTOR_POLICY,
      'and a custom pattern': { redact: [...DETECTOR_POLICY.redact, pattern] },
      pii: loadBuiltInPolicy('pii'),
    },
  };
  yield ['Workload', 'Policy', 'µs a span'];
  for (const [name, policies] of Object.entries(trials).filter(([name]) => options.workloads.includes(name))) {
    const variants = Object.entries(policies).map(([name, policy]) => ({ name, policy, side: 'toolsieve' as const }));
    const { results } = await compareVariants(
      { workload: WORKLOADS[name], ...GRPC },
      WORKLOADS[name].spans,
      variants,
      options,
    );
    for (const result of results) yield [name, result.name, formatCost(result)];
  }
}

async function* measureExporters() {
  const keep = { description: 'keep', parameters: 'keep', other_fields: 'keep' };
  const createSecondOverride = (tools: object) => ({ overrides: [{ match: { exporter: 'second' }, tools }] });
  const variants = [
    { name: 'one exporter', policy: {} },
    { name: 'with the catalog', policy: { catalog: {} } },
    { name: 'a second, treated alike', policy: {}, hasSecondExporter: true },
    {
      name: 'a second, with short descriptions',
      policy: createSecondOverride({ description: { max_chars: 80 } }),
      hasSecondExporter: true,
    },
    { name: 'a second, with whole definitions', policy: createSecondOverride(keep), hasSecondExporter: true },
  ].map((variant) => ({ ...variant, side: 'toolsieve' as const }));
  yield ['On agent traffic', 'KB out a span', 'gRPC, µs', 'HTTP/protobuf, µs'];
  const routes = [];
  for (const protocol of ['grpc', 'http/protobuf'] as const)
    routes.push(
      (
        await compareVariants(
          { workload: WORKLOADS.agent, protocol, gzip: false },
          WORKLOADS.agent.spans,
          variants,
          options,
        )
      ).results,
    );
  for (const [index, { name, bytesOutPerSpan }] of routes[0].entries()) {
    const cells = routes.map(
      (results) => `${formatCost(results[index])} (${(results[index].micros / results[0].micros).toFixed(2)}x)`,
    );
    yield [name, formatNumber(bytesOutPerSpan / 1000), ...cells];
  }
}

buildProject();
if (options.sides.some((side) => side !== 'toolsieve')) buildCollector();
execFileSync('taskset', ['-a', '-p', '-c', '1', `${process.pid}`]);
console.log(`${cpus()[0].model}, ${cpus().length} cores, Node ${process.versions.node}`);
for (const suite of program.processedArgs[0]) {
  let isHeader = true;
  for await (const row of SUITES[suite](options)) {
    console.log(`${isHeader ? '\n' : ''}| ${row.join(' | ')} |`);
    if (isHeader) console.log(`${'|---'.repeat(row.length)}|`);
    isHeader = false;
  }
}
process.exit(0);
