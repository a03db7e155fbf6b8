// Builds the `toolsieve.tools` log record for a tool set.
import type { Batch } from '../otlp/batch.js';
import { getMessageType } from '../otlp/protobuf/schema.js';
import { encodeStringValue } from '../otlp/protobuf/values.js';
import { WireWriter } from '../otlp/protobuf/wire-writer.js';
import type { KeyRole } from '../policy/redact-rule.js';
import { CATALOG_EVENT, CHANGED_KEY, DEFINITIONS_KEY, EVENT_KEY, HASH_KEY } from '../processor/annotations.js';
import { ResourceContext } from '../processor/context/resource-context.js';
import type { Engine } from '../processor/engine.js';
import { type Processor, runWithPauses } from '../processor/processor.js';
import { selectTextRules } from '../processor/stages/catalog-records.js';
import type { ToolSet } from '../processor/tool-sets.js';
import type { Redactor, RuleSelection } from '../redact/redactor.js';
import { encodeCompleteList } from '../tools/identity.js';
import { readTools } from '../tools/process.js';
import { YieldBudget } from '../value/limits.js';
import { PathState } from '../value/path.js';
import { WireValue } from '../value/wire-value.js';

const RESOURCE_LOGS_FIELD = 1;
const SCOPE_LOGS_FIELD = 2;

/** Returns the rules that apply under `sourceKeys`, the tools' original attribute keys, but not under `newKey`. */
function selectSourceRules(sourceKeys: (string | undefined)[], newKey: string, redactor: Redactor): RuleSelection {
  const covered = new Set(
    redactor.selectForKey(newKey).flatMap(({ rule, maySelectRoot }) => (maySelectRoot ? rule.index : [])),
  );
  return [...new Set(sourceKeys)]
    .filter((key) => key !== newKey)
    .flatMap((key) => selectTextRules(key === undefined ? redactor.bodyRules : redactor.selectForKey(key)))
    .filter(({ maySelectRoot, path }) => maySelectRoot || path.descendantLabels.includes('listed'))
    .filter(({ rule }) => !covered.has(rule.index) && covered.add(rule.index))
    .map((entry) => ({ ...entry, selects: 'always', path: PathState.createRoot<KeyRole>([]) }));
}

/** Encodes a logs request with one catalog record, under the resource and trace context of `toolSet`. */
function encodeLogsRequest(toolSet: ToolSet, epochMs: number, attributes: object[]): Buffer {
  const time = `${epochMs}000000`;
  const record = {
    timeUnixNano: time,
    observedTimeUnixNano: time,
    severityNumber: 'SEVERITY_NUMBER_INFO',
    eventName: CATALOG_EVENT,
    traceId: toolSet.traceId,
    spanId: toolSet.spanId,
    attributes,
  };
  const type = getMessageType('ScopeLogs');
  const scopeLogs = type.encode(type.fromObject({ scope: { name: 'toolsieve' }, logRecords: [record] })).finish();
  const writer = new WireWriter();
  const resourceLogs = writer.begin(RESOURCE_LOGS_FIELD);
  writer.copy(toolSet.resourceFields);
  writer.writeField(SCOPE_LOGS_FIELD, Buffer.from(scopeLogs));
  writer.end(resourceLogs);
  return writer.finish();
}

/**
 * Returns the tools of `toolSet` as a JSON list. Parsed tools take many times their size, so they must not outlive this
 * call: each value is parsed through a second view, and no `await` is in their scope.
 */
function encodeDefinitions({ locations, content, isCertain }: ToolSet): Buffer {
  const tools = locations.flatMap(({ value }) => readTools(value.withSource(value.getSource()), content).tools);
  return encodeCompleteList(tools, isCertain);
}

/** Returns the logs request for `toolSet`, with only the rules for its source attributes applied. */
async function buildLogsRequest(
  toolSet: ToolSet,
  changedNames: string[],
  epochMs: number,
  engine: Engine,
): Promise<Buffer> {
  const context = new ResourceContext(engine, toolSet.resourceFields);
  const sourceKeys = toolSet.locations.map(({ plan }) => plan.key);
  const budget = new YieldBudget();
  /** Returns the attribute value for `key`, with `text` redacted by the rules for its source `keys`. */
  async function redactText(text: Buffer, key: string, keys: (string | undefined)[]): Promise<object> {
    const rules = selectSourceRules(keys, key, engine.redactor);
    const value = new WireValue(encodeStringValue(text), key);
    const redacted = await runWithPauses(engine.redactor.redact(value, rules, context, budget));
    return { stringValue: redacted?.getString() };
  }

  const definitions = await redactText(encodeDefinitions(toolSet), DEFINITIONS_KEY, sourceKeys);
  const values = [];
  for (const name of changedNames)
    values.push(await redactText(Buffer.from(name), CHANGED_KEY, [DEFINITIONS_KEY, ...sourceKeys]));
  return encodeLogsRequest(toolSet, epochMs, [
    { key: EVENT_KEY, value: { stringValue: CATALOG_EVENT } },
    { key: HASH_KEY, value: { stringValue: toolSet.hash } },
    ...(values.length > 0 ? [{ key: CHANGED_KEY, value: { arrayValue: { values } } }] : []),
    { key: DEFINITIONS_KEY, value: definitions },
  ]);
}

/** Returns the logs request for `toolSet`, with the client's resource, after applying the policy for `exporter`. */
export async function createCatalogRequest(
  toolSet: ToolSet,
  changedNames: string[],
  epochMs: number,
  processor: Processor,
  exporter: string,
): Promise<Pick<Batch, 'body' | 'provenance'>> {
  const request = await buildLogsRequest(toolSet, changedNames, epochMs, processor.getEngine(exporter));
  const result = await processor.process('logs', request, undefined, exporter);
  return { body: result.body, provenance: processor.getProvenance(result, exporter) };
}
