// The pipeline for one batch: applies the policy, delivers to each exporter, and records the stats.
import { Catalog } from '../catalog/catalog.js';
import { resolveCatalogExporter, checkExporterNames } from '../config/policy/exporter-checks.js';
import type { Settings } from '../config/settings.js';
import type { Delivery } from '../delivery/delivery.js';
import type { Batch, CountedBatch } from '../otlp/batch.js';
import type { Outcome } from '../otlp/outcome.js';
import { createFailure } from '../otlp/status.js';
import type { Policy } from '../policy/policy.js';
import { Processor } from '../processor/processor.js';
import type { ProcessResult } from '../processor/request-walk.js';
import type { Log } from '../telemetry/log.js';
import type { TrafficCounters } from '../telemetry/traffic.js';
import { SYSTEM_CLOCK } from '../util/clock.js';

export const NO_POLICY = 'the configured policy has not loaded yet';
/** Stored batches are processed again only after a policy change, so a small cache suffices. */
const REPROCESSOR_CACHE_FRACTION = 1 / 16;

/** Returns the fields of the batch that `exporter` receives, given the `result` of `processor` for that exporter. */
function toExportFields(
  result: ProcessResult,
  processor: Processor,
  exporter: string,
): Pick<CountedBatch, 'body' | 'items' | 'isRelaxed' | 'provenance'> {
  const { body, itemCount, receivedCount, catalogRecordCount } = result;
  const isRelaxed =
    processor.policy.exceptions.has(exporter) || (catalogRecordCount > 0 && itemCount === receivedCount);
  return { body, items: itemCount, isRelaxed, provenance: processor.getProvenance(result, exporter) };
}

export class Relay {
  /** Replaced atomically, including the processor's cache, so that each batch is processed under exactly one policy. */
  private active: { processor: Processor; reprocessor?: Processor; catalogExporter: string | undefined } | undefined;
  /** The catalog is preserved across policies, so that a policy change does not send a tool set again. */
  private catalog: Catalog | undefined;
  /** Resume the stored batches that wait for the first policy. */
  private readonly policyWaiters: (() => void)[] = [];

  constructor(
    private readonly settings: Settings,
    private readonly getDelivery: () => Promise<Delivery>,
    private readonly traffic: TrafficCounters,
    private readonly log: Log,
  ) {}

  get hasPolicy(): boolean {
    return this.active !== undefined;
  }

  /** Uses `policy` for all subsequent batches. Throws if `policy` is incompatible with the configured exporters. */
  activatePolicy(policy: Policy): void {
    const { exporters, limits } = this.settings;
    this.active = {
      catalogExporter: resolveCatalogExporter(policy, exporters),
      processor: new Processor(policy, { cacheBytes: limits.cacheBytes }),
    };
    for (const resume of this.policyWaiters.splice(0)) resume();
    for (const warning of checkExporterNames(policy, exporters)) this.log.warn(warning);
    if (!policy.catalog) return;
    this.catalog ??= new Catalog({
      clock: SYSTEM_CLOCK,
      log: this.log,
      deliver: async (exporter, batch) => (await this.getDelivery()).deliverInternal(exporter, batch),
      getCounts: (service) => this.traffic.stats.getCatalogCounts(service),
    });
  }

  /**
   * Returns a stored `batch`, processed again unless the active policy has processed it for `exporter`. Its stats were
   * recorded when it was acknowledged.
   */
  async applyPolicy(exporter: string, batch: CountedBatch): Promise<CountedBatch> {
    if (!this.active) await new Promise<void>((resume) => this.policyWaiters.push(resume));
    const { processor } = this.active!;
    const { provenance } = batch;
    if (provenance?.policy === processor.policy.fingerprint && provenance.exporter === exporter) return batch;
    const cacheBytes = Math.floor(this.settings.limits.cacheBytes * REPROCESSOR_CACHE_FRACTION);
    const reprocessor = (this.active!.reprocessor ??= new Processor(processor.policy, {
      cacheBytes,
      isForStoredBatches: true,
    }));
    return { ...batch, ...toExportFields(await reprocessor.reprocess(batch, exporter), processor, exporter) };
  }

  /** Processes `batch` and delivers it to every exporter of its signal. Returns the outcome for the client. */
  async handle(batch: Batch): Promise<Outcome> {
    if (!this.active) return createFailure('unavailable', `Not ready: ${NO_POLICY}. Retry.`);
    const { processor, catalogExporter } = this.active;
    const { signal, body, memory } = batch;
    const exporters = this.settings.exporters.flatMap(({ name, destinations }) => (destinations[signal] ? name : []));
    if (exporters.length === 0) return createFailure('unsupported', `No downstream is set for ${signal}`);

    // If the spool cannot be opened, the process reports that error and exits.
    const delivery = await this.getDelivery().catch(() => undefined);
    if (!delivery) return createFailure('unavailable', 'The sidecar could not start. Retry.');

    const { results, merged } = await processor.processForAll(signal, body, exporters, memory?.allocate);
    const records =
      merged.toolSets.size > 0 &&
      (await this.catalog!.add(merged.toolSets.values(), batch, processor, catalogExporter!));
    if (results.every((result) => result.body !== body)) memory?.free(body);
    const batches = results.flatMap((result, index): [string, CountedBatch][] => {
      const exporter = exporters[index]!;
      if (result.itemCount === 0 && result.catalogRecordCount > 0) return [];
      return [[exporter, { ...batch, ...toExportFields(result, processor, exporter) }]];
    });
    const outcome = await delivery.deliver(batches);
    // Wait for the catalog records, so that a kill after the response cannot lose the definitions. A record that fails
    // is sent again when its tool set is next received.
    if (records) await Promise.all(records);
    if (outcome.ok) this.traffic.recordAcknowledged(signal, merged, exporters, results);
    return outcome;
  }
}
