// `npm run demo`: sends spans from the OpenTelemetry SDK through the sidecar, and prints the input and the output.
import { existsSync } from 'node:fs';
import { styleText } from 'node:util';
import buildProject from '../support/build.js';
import { startDownstream } from '../support/downstream.js';
import { startSdk } from '../support/js-sdk.js';
import { DEFINITIONS, fromAttributes, decodeRecords } from '../support/otlp.js';
import { MAIN, startSidecar } from '../support/sidecar.js';
import { TOOLS } from './tools.js';

const CALLS = 5;
const SHOWN_METRICS = /^toolsieve_(violations|stripped_bytes|exported)_total\{.* [1-9]/;

const applyStyle = (style: 'bold' | 'red' | 'green', text: string) =>
  process.stdout.isTTY ? styleText(style, text) : text;

function printSection(title: string, lines: string[]) {
  console.log(`\n${applyStyle('bold', title)}`);
  for (const line of lines) console.log(`  ${line}`);
}

/** Returns one line with the tool's type and name, then one line for each other field. */
function formatTool({ type, name, ...rest }: Record<string, unknown>) {
  const head = JSON.stringify({ type, name });
  const fields = Object.entries(rest).map(([key, value]) => applyStyle('red', `"${key}":${JSON.stringify(value)}`));
  return (fields.length > 0 ? `  ${head.slice(0, -1)},\n     ${fields.join(',\n     ')}}` : `  ${head}`).split('\n');
}

function formatAttributes(attributes: Record<string, any>) {
  return Object.entries(attributes).flatMap(([key, value]) =>
    key === DEFINITIONS
      ? [`${key} (${Buffer.byteLength(value)} bytes)`, ...JSON.parse(value).flatMap(formatTool)]
      : [`${key.startsWith('toolsieve.') ? applyStyle('green', key) : key} = ${JSON.stringify(value)}`],
  );
}

if (!existsSync(MAIN)) buildProject();
const backend = await startDownstream('grpc');
const sidecar = await startSidecar(['--export', backend.url]);
console.log(`OpenTelemetry SDK -> toolsieve (${sidecar.grpc}, default policy) -> back end`);

const sent = { 'gen_ai.request.model': 'gpt-4o', [DEFINITIONS]: JSON.stringify(TOOLS) };
const sdk = await startSdk({ protocol: 'grpc', address: sidecar.grpc, service: 'support', library: 'demo' });
for (let call = 0; call < CALLS; call++) sdk.tracer.startSpan('chat gpt-4o', { attributes: sent }).end();
await sdk.shutdown();

const [span] = decodeRecords('traces', backend.accepted[0].body);
printSection(`BEFORE: one of the ${CALLS} spans that the agent sent`, formatAttributes(sent));
printSection('AFTER: that span at the back end', formatAttributes(fromAttributes(span.attributes)));

const { rule, tool, pointer, fix } = await sidecar.waitForLog(/^Invalid tool definition$/);
printSection("VIOLATION: from toolsieve's log", [`${tool}: ${rule} at ${pointer}`, fix]);

const metrics = (await sidecar.scrapeMetrics()).split('\n').filter((line) => SHOWN_METRICS.test(line));
printSection('METRICS: from /metrics', metrics);

await sidecar.stop();
await backend.stop();
