import { setImmediate } from 'node:timers/promises';
import type { Allocate } from '../json/byte-writer.js';
import { EMPTY_BYTES } from '../json/edits.js';
import type { Batch, Provenance } from '../otlp/batch.js';
import { encodeStringValue } from '../otlp/protobuf/values.js';
import { type Signal, SIGNALS } from '../otlp/signals.js';
import type { Policy } from '../policy/policy.js';
import { type DigestLog, NO_DIGESTS } from '../redact/hasher.js';
import { YieldBudget, type Steps } from '../value/limits.js';
import { WireValue } from '../value/wire-value.js';
import { encodeAttribute } from './annotations.js';
import { MessageContext } from './context/message-context.js';
import { ResourceContext, ScopeContext } from './context/resource-context.js';
import { createEngine, type Engine, type ProcessorOptions } from './engine.js';
import { getLayout } from './layout.js';
import { type ProcessResult, RequestWalk } from './request-walk.js';
import { MessageEditor } from './stages/message-editor.js';
import type { SourceStats } from './stats.js';

/** Runs `steps`, and yields to the event loop at each of their pauses. */
export async function runWithPauses<T>(steps: Steps<T>): Promise<T> {
  for (let step; ; await setImmediate()) if ((step = steps.next()).done) return step.value;
}

/**
 * Merges the results of several passes over one batch, so that each value is counted once. `first` is the strictest
 * pass. The violations are the same in every pass.
 */
function mergePasses([first, ...others]: ProcessResult[]): ProcessResult {
  const getId = ({ service, library }: SourceStats): string => JSON.stringify([service, library]);
  const sources = new Map(first!.sources.map((source) => [getId(source), source]));
  const toolSets = new Map(first!.toolSets);
  for (const pass of others) {
    for (const [id, toolSet] of pass.toolSets) if (!toolSets.has(id)) toolSets.set(id, toolSet);
    for (const source of pass.sources) {
      if (!sources.has(getId(source))) sources.set(getId(source), source);
      sources.get(getId(source))!.mergeMaximum(source);
    }
  }
  return { ...first!, toolSets, sources: [...sources.values()] };
}

/** Applies one policy to request bytes, and returns bytes and stats. It opens no socket or file, and reads no clock. */
export class Processor {
  private readonly baseEngine: Engine;
  /** The engines by exporter name. Exporters with the same policy exceptions share one engine. */
  private readonly relaxedEngines = new Map<string, Engine>();

  constructor(
    readonly policy: Policy,
    options: ProcessorOptions,
  ) {
    this.baseEngine = createEngine(policy, options);
    const byExceptions = new Map<string, Engine>();
    for (const [exporter, exceptions] of policy.exceptions) {
      const engine =
        byExceptions.get(exceptions.join()) ?? createEngine(policy, options, { base: this.baseEngine, exporter });
      byExceptions.set(exceptions.join(), engine);
      this.relaxedEngines.set(exporter, engine);
    }
  }

  /**
   * Applies the policy for `exporter` to `body`. By default, the result is for an exporter that the policy does not
   * name. Rejects with MalformedError if `body` is not valid OTLP protobuf. `allocate` provides the buffer for a
   * changed body.
   */
  async process(
    signal: Signal,
    body: Buffer,
    allocate?: Allocate,
    exporter = '',
    earlierDigests: DigestLog['earlier'] = NO_DIGESTS,
  ): Promise<ProcessResult> {
    const engine = this.getEngine(exporter);
    const walk = new RequestWalk(engine, body, this.isCatalogExporter(exporter));
    const steps = walk.run(getLayout(SIGNALS[signal].requestType), allocate);
    const log = { earlier: earlierDigests, current: new Set<string>() };
    const result = await runWithPauses(engine.hasher.runWithLog(steps, log));
    return { ...result, digests: [...log.current] };
  }

  /** Applies the policy for `exporter` to a stored batch, and preserves its digests. It requires `isForStoredBatches`. */
  async reprocess({ signal, body, provenance }: Batch, exporter: string): Promise<ProcessResult> {
    const result = await this.process(
      signal,
      body,
      undefined,
      exporter,
      provenance ? new Set(provenance.digests) : 'unknown',
    );
    return { ...result, digests: [...new Set([...(provenance?.digests ?? []), ...result.digests])] };
  }

  /** Returns the provenance of `result`, which this processor returned for `exporter`. */
  getProvenance({ digests }: ProcessResult, exporter: string): Provenance {
    return { policy: this.policy.fingerprint, exporter, digests };
  }

  /** Returns one result for each of `exporters`, in order, and their stats in `merged` as if from a single pass. */
  async processForAll(
    signal: Signal,
    body: Buffer,
    exporters: string[],
    allocate?: Allocate,
  ): Promise<{ results: ProcessResult[]; merged: ProcessResult }> {
    const results: ProcessResult[] = [];
    for (const exporter of exporters) {
      const reusable = results.find(
        ({ catalogRecordCount }, index) =>
          this.getEngine(exporters[index]!) === this.getEngine(exporter) &&
          (catalogRecordCount === 0 || this.isCatalogExporter(exporters[index]!) === this.isCatalogExporter(exporter)),
      );
      results.push(reusable ?? (await this.process(signal, body, allocate, exporter)));
    }
    if (results.every((result) => result === results[0])) return { results, merged: results[0]! };
    const countExceptions = (index: number): number => this.policy.exceptions.get(exporters[index]!)?.length ?? 0;
    const strictestFirst = [...results.keys()].sort((a, b) => countExceptions(a) - countExceptions(b));
    return { results, merged: mergePasses([...new Set(strictestFirst.map((index) => results[index]!))]) };
  }

  /** Processes `text` as the attribute `key`, with no record or resource. `body` is the text that remains, if any. */
  async processValue(key: string, text: Buffer, exporter: string): Promise<Pick<ProcessResult, 'body' | 'sources'>> {
    const engine = this.getEngine(exporter);
    const layout = getLayout('KeyValueList');
    const attribute = encodeAttribute(layout.attributes, key, null);
    const sources = new Map<string, SourceStats>();
    // The context reads `key`, which shows whether the value is about GenAI.
    const scope = new ScopeContext(new ResourceContext(engine, attribute, 0, 0), sources);
    const editor = new MessageEditor(new MessageContext(scope, layout, 0, attribute.length), new YieldBudget());
    const result = await runWithPauses(editor.edit(encodeStringValue(text), engine.createKeyPlan(key)));
    return { body: result ? new WireValue(result).getText() : EMPTY_BYTES, sources: [...sources.values()] };
  }

  /** Returns the relaxed engine for `exporter`, or the base engine if it has none. */
  getEngine(exporter: string): Engine {
    return this.relaxedEngines.get(exporter) ?? this.baseEngine;
  }

  /** If `catalog.exporter` is unset, only one exporter accepts logs, and that one is the catalog's exporter. */
  private isCatalogExporter(exporter: string): boolean {
    return (this.policy.catalog?.exporter ?? exporter) === exporter;
  }
}
