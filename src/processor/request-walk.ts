// Walks the bytes of one request and splices in the policy's changes. Most attributes cost only one key lookup.
import type { Allocate } from '../json/byte-writer.js';
import { createView } from '../json/words.js';
import { Splicer } from '../otlp/protobuf/splicer.js';
import { AttributeReader } from '../otlp/protobuf/values.js';
import { FieldReader } from '../otlp/protobuf/wire.js';
import { hasToolKeyword, MIN_PREFILTER_BYTES } from '../tools/find/prefilter.js';
import { YieldBudget, type Steps } from '../value/limits.js';
import { mayContainData } from '../value/wire-value.js';
import { CATALOG_EVENT } from './annotations.js';
import { MessageContext } from './context/message-context.js';
import { ResourceContext, ScopeContext } from './context/resource-context.js';
import type { Engine, KeyPlan } from './engine.js';
import { type FieldLayout, getFieldLayout, type Layout } from './layout.js';
import { isCatalogRecord } from './stages/catalog-records.js';
import { MessageEditor } from './stages/message-editor.js';
import type { SourceStats } from './stats.js';
import { type ToolSet, ToolSetCollector } from './tool-sets.js';

interface ServiceTraffic {
  items: number;
  bytesIn: number;
  bytesOut: number;
}

export interface ProcessResult {
  /** The request to export. If nothing changed, it is the same buffer that was received. */
  body: Buffer;
  /** The number of spans, log records or data points: in `body`, and as received. */
  itemCount: number;
  receivedCount: number;
  /** Only the sources in which a value was validated, stripped or redacted. */
  sources: SourceStats[];
  /** The traffic by service name, after redaction. */
  services: Map<string, ServiceTraffic>;
  /** For the catalog: the distinct tool sets of each service. */
  toolSets: Map<string, ToolSet>;
  /** The number of an upstream sidecar's catalog records. They are removed unless this is the catalog's exporter. */
  catalogRecordCount: number;
  /** The prefixes of the digests that replace values in `body`. */
  digests: string[];
  cacheHits: number;
  cacheMisses: number;
}

/** In YieldBudget units. A decoded value may also be validated, which costs about one more unit for each byte. */
const FIELD_COST = 32;
const DECODED_VALUE_COST = 256;

/** The maximum size of an attribute or string field that is cached as unchanged. */
const MAX_CACHED_BYTES = 192;

/** The next task in a message: visit a nested message, edit a value, or yield. */
type Work = Layout | KeyPlan | 'pause';

export class RequestWalk {
  private readonly splicer = new Splicer();
  private readonly budget = new YieldBudget();
  private readonly attribute: AttributeReader;
  private readonly view: DataView;
  private readonly sources = new Map<string, SourceStats>();
  private readonly services = new Map<string, ServiceTraffic>();
  private readonly collector = new ToolSetCollector();
  private itemCount = 0;
  private catalogRecordCount = 0;
  /** The cache entry of the value that `editValue` processes next, if that value is cacheable. */
  private cacheEntry: { isUnchanged: boolean } | undefined;

  constructor(
    private readonly engine: Engine,
    private readonly bytes: Buffer,
    /** Whether the result is for the catalog's exporter. */
    private readonly isCatalogExporter: boolean,
  ) {
    this.attribute = new AttributeReader(bytes);
    this.view = createView(bytes);
  }

  /** Processes the request. All three signals have the same nesting: resources, then scopes, then records. */
  *run(layout: Layout, allocate?: Allocate): Steps<Omit<ProcessResult, 'digests'>> {
    const { bytes, splicer, engine, sources } = this;
    for (const resources = new FieldReader(bytes); resources.next();) {
      const resourceLayout = getFieldLayout(layout, resources)?.inner;
      if (resourceLayout) yield* this.visitResource(resources, resourceLayout);
      if (this.budget.consume(FIELD_COST)) yield;
    }
    const body = splicer.count > 0 ? splicer.apply(bytes, 0, bytes.length, 0, allocate) : bytes;
    const { itemCount: receivedCount, services, catalogRecordCount } = this;
    const itemCount = receivedCount - (this.isCatalogExporter ? 0 : catalogRecordCount);
    const counts = { itemCount, receivedCount, catalogRecordCount, ...engine.cache.drainCounts() };
    return { body, sources: [...sources.values()], services, toolSets: this.collector.toolSets, ...counts };
  }

  /** Processes the ResourceSpans, ResourceLogs or ResourceMetrics in `field`, and counts its service's traffic. */
  private *visitResource(field: FieldReader, layout: Layout): Steps {
    const { splicer, sources, budget, itemCount } = this;
    const growthBefore = splicer.growth;
    const isMetrics = layout.name === 'ResourceMetrics';
    const origin = new ResourceContext(this.engine, this.bytes, field.valueStart, field.valueEnd, isMetrics);
    const withoutScope = new ScopeContext(origin, sources);
    for (const scopes = field.readMessage(); scopes.next();) {
      const scopeLayout = getFieldLayout(layout, scopes)?.inner;
      if (!scopeLayout || scopeLayout.name === 'Resource') yield* this.visitChild(scopes, layout, withoutScope) ?? [];
      else {
        const growthBeforeScope = splicer.growth;
        const scope = new ScopeContext(origin, sources, scopes.valueStart, scopes.valueEnd);
        for (const records = scopes.readMessage(); records.next();) {
          const steps = this.visitChild(records, scopeLayout, scope);
          if (steps) yield* steps;
          if (budget.consume(FIELD_COST)) yield;
        }
        splicer.resize(scopes, growthBeforeScope);
      }
      if (budget.consume(FIELD_COST)) yield;
    }
    splicer.resize(field, growthBefore);
    if (this.itemCount === itemCount) return;
    const traffic = this.services.get(origin.service) ?? { items: 0, bytesIn: 0, bytesOut: 0 };
    this.services.set(origin.service, traffic);
    traffic.items += this.itemCount - itemCount;
    traffic.bytesIn += field.valueEnd - field.fieldStart;
    traffic.bytesOut += field.valueEnd - field.fieldStart + splicer.growth - growthBefore;
    if (budget.consume(DECODED_VALUE_COST)) yield;
  }

  /** Processes the current field of a per-resource or per-scope message. Returns undefined if it needs no work. */
  private visitChild(reader: FieldReader, layout: Layout, scope: ScopeContext): Steps | undefined {
    const field = getFieldLayout(layout, reader);
    if (field?.inner) return this.visitMessage(reader, field.inner, scope);
    const plan = field && this.selectTextPlan(reader, field);
    if (!plan) return undefined;
    const context = new MessageContext(scope, layout, reader.fieldStart, reader.valueEnd);
    return this.editValue(reader, plan, new MessageEditor(context, this.budget));
  }

  /**
   * Returns the steps that edit the message in `field`. Returns undefined if no field needs work, which avoids the cost
   * of a generator for most messages.
   */
  private visitMessage(
    field: FieldReader,
    layout: Layout,
    scope: ScopeContext,
    parent?: MessageContext,
  ): Steps | undefined {
    if (layout.isItem) this.itemCount++;
    const reader = field.readMessage();
    const work = this.advance(reader, layout);
    if (!work) return undefined;
    const context = new MessageContext(scope, layout, field.valueStart, field.valueEnd, parent);
    return this.editMessage(field, reader, work, context);
  }

  /** Advances `reader` to the next field that needs work: a nested message, or a value or string to decode. */
  private advance(reader: FieldReader, layout: Layout): Work | undefined {
    const { attribute, engine, view } = this;
    while (reader.next()) {
      const field = getFieldLayout(layout, reader);
      const { valueStart: start, valueEnd: end } = reader;
      if (field?.inner) return field.inner;
      if (field?.action === 'attribute') {
        const plan = engine.keys.find(view, attribute.read(reader).keyStart, attribute.keyEnd);
        if (this.mustDecode(attribute.value, plan) && !this.isCachedAsUnchanged(reader, plan)) return plan;
      } else if (field?.action === 'body') {
        if (this.mustDecode(reader, engine.body)) return engine.body;
      } else if (field && field.action !== 'skip') {
        const plan = this.selectTextPlan(reader, field);
        if (plan) return plan;
      }
      if (this.budget.consume(FIELD_COST + ((end - start) >> 2))) return 'pause';
    }
    return undefined;
  }

  /** Returns the plan for the string in the reader's current field, or undefined if the policy cannot change it. */
  private selectTextPlan({ valueStart: start, valueEnd: end }: FieldReader, field: FieldLayout): KeyPlan | undefined {
    const { bytes, engine, view } = this;
    if (start === end) return undefined;
    if (field.action === 'name' || field.action === 'status') {
      const plan = engine[field.action];
      if (plan.decodes === 'all') return plan;
      return plan.tools.searchesText && hasToolKeyword(bytes, start, end, view) ? plan : undefined;
    }
    const plan = field.text && engine.getTextPlan(field.text);
    if (!plan?.shortTexts) return undefined;
    this.cacheEntry = end - start <= MAX_CACHED_BYTES ? plan.shortTexts.find(view, start, end) : undefined;
    return this.cacheEntry?.isUnchanged ? undefined : plan;
  }

  /** Edits the message in `field`, starting with `firstWork`, which is for the current field of `reader`. */
  private *editMessage(field: FieldReader, reader: FieldReader, firstWork: Work, context: MessageContext): Steps {
    const { bytes, splicer, engine, budget } = this;
    const growthBefore = splicer.growth;
    const isCatalog = engine.policy.catalog !== undefined && isCatalogRecord(context);
    if (isCatalog) this.catalogRecordCount++;
    if (isCatalog && !this.isCatalogExporter) return splicer.remove(field);
    const editor = new MessageEditor(context, budget, isCatalog);
    let name: FieldReader | undefined;
    for (let work: Work | undefined = firstWork; work; work = this.advance(reader, context.layout)) {
      if (work === 'pause') yield;
      else if ('fields' in work) {
        const steps = this.visitMessage(reader, work, context.scope, context);
        if (steps) yield* steps;
        if (budget.consume(FIELD_COST)) yield;
      } else if (work === engine.name) {
        // The name is edited last, because it may repeat removed content. Decoders use only the last of several names.
        if (name) splicer.remove(name);
        (name = new FieldReader(bytes, reader.fieldStart, reader.valueEnd)).next();
      } else yield* this.editValue(reader, work, editor);
    }
    if (name && !(isCatalog && name.readText() === CATALOG_EVENT)) yield* this.editValue(name, engine.name, editor);
    editor.finish(splicer, this.collector);
    splicer.resize(field, growthBefore);
  }

  /** Applies `plan` to the attribute, body or string in the reader's current field. */
  private *editValue(reader: FieldReader, plan: KeyPlan, editor: MessageEditor): Steps {
    const { bytes, splicer, cacheEntry } = this;
    const valueField = plan.key === undefined ? reader : this.attribute.value;
    const value = bytes.subarray(valueField.valueStart, valueField.valueEnd);
    const result = yield* editor.edit(value, plan);
    // A text with a tool keyword is searched if its record reports a failure, so its result depends on the record.
    if (cacheEntry && editor.isCacheable)
      cacheEntry.isUnchanged = !hasToolKeyword(bytes, valueField.valueStart, valueField.valueEnd, this.view);
    const growthBefore = splicer.growth;
    if (!result) splicer.remove(reader);
    else if (result !== value) splicer.rewrite(valueField, result);
    if (result && valueField !== reader) splicer.resize(reader, growthBefore);
    if (this.budget.consume(DECODED_VALUE_COST + value.length)) yield;
  }

  /** Checks the most recently read attribute. Also sets `cacheEntry`, to undefined if it is not cacheable. */
  private isCachedAsUnchanged({ valueStart: start, valueEnd: end }: FieldReader, { isCacheable }: KeyPlan): boolean {
    const { valueStart, valueEnd } = this.attribute.value;
    const isEligible =
      isCacheable && end - start <= MAX_CACHED_BYTES && !mayContainData(this.bytes, valueStart, valueEnd);
    this.cacheEntry = isEligible ? this.engine.shortAttributes.find(this.view, start, end) : undefined;
    return this.cacheEntry?.isUnchanged ?? false;
  }

  /** Returns whether the plan could apply to the AnyValue in the reader's current field, without decoding it. */
  private mustDecode({ valueStart: start, valueEnd: end }: FieldReader, { decodes, toolsOnFailure }: KeyPlan): boolean {
    if (decodes === 'all') return true;
    if (decodes === 'none' && end - start < MIN_PREFILTER_BYTES) return false;
    const mayHaveKeys = mayContainData(this.bytes, start, end);
    if (mayHaveKeys && decodes === 'data') return true;
    // Whether the record reports a failure is determined later, for the few values that pass the prefilter.
    const mayHaveTools = (mayHaveKeys || toolsOnFailure.searchesText) && toolsOnFailure.findsByShape;
    return mayHaveTools && hasToolKeyword(this.bytes, start, end, this.view);
  }
}
