// The resource and scope of a record. Each property is computed on first use, since most records need none.
import { hash } from 'node:crypto';
import { encodeStringValue } from '../../otlp/protobuf/values.js';
import { WireWriter } from '../../otlp/protobuf/wire-writer.js';
import { FieldReader, LENGTH } from '../../otlp/protobuf/wire.js';
import type { RedactRule } from '../../policy/redact-rule.js';
import type { ToolPolicy } from '../../policy/tool-policy.js';
import type { RedactOptions } from '../../redact/redactor.js';
import type { Rule } from '../../tools/validate/rules.js';
import type { ToolViolation } from '../../tools/validate/validate.js';
import { Attributes } from '../../value/attributes.js';
import { MASK } from '../../value/decision.js';
import { runToCompletion, YieldBudget } from '../../value/limits.js';
import type { RedactionContext } from '../../value/record-context.js';
import { WireValue } from '../../value/wire-value.js';
import type { Engine } from '../engine.js';
import { SourceStats } from '../stats.js';

/** The number of `resource` in ResourceSpans, `scope` in ScopeSpans, a resource's `attributes` and a scope's `name`. */
const FIRST_FIELD = 1;
const MAX_LABEL_LENGTH = 256;

/** Returns a reader for each occurrence of FIRST_FIELD. The field can repeat in any position, and decoders merge it. */
function readFirstFields(bytes: Buffer, start: number, end: number): FieldReader[] {
  const readers = [];
  for (const reader = new FieldReader(bytes, start, end); reader.next();) {
    if (reader.field === FIRST_FIELD && reader.wireType === LENGTH) readers.push(reader.readMessage());
  }
  return readers;
}

/** One ResourceSpans, ResourceLogs or ResourceMetrics. Also the context for redacting text that is on no record. */
export class ResourceContext implements RedactionContext {
  readonly identifiesSeries = false;
  readonly isDataPoint = false;
  private readonly ruleMatches: (boolean | undefined)[] = [];
  private cachedAttributes: Attributes | undefined;
  private cachedToolPolicy: ToolPolicy | undefined;
  private cachedService: string | undefined;
  private cachedIdentity: { serviceId: string; resourceFields: Buffer } | undefined;

  constructor(
    readonly engine: Engine,
    readonly bytes: Buffer,
    private readonly start = 0,
    private readonly end = bytes.length,
    readonly isMetrics = false,
  ) {}

  get attributes(): Attributes {
    const { bytes, start, end } = this;
    return (this.cachedAttributes ??= new Attributes(bytes, readFirstFields(bytes, start, end), FIRST_FIELD));
  }

  get toolPolicy(): ToolPolicy {
    return (this.cachedToolPolicy ??= this.engine.policy.getToolPolicy(this.attributes, this.engine.exporter));
  }

  /** The service's name after redaction. */
  get service(): string {
    this.cachedService ??= this.toLabel(this.attributes.get('service.name') ?? 'unknown_service', 'service.name');
    return this.cachedService;
  }

  /** The fields of a ToolSet that describe this resource. */
  get identity(): { serviceId: string; resourceFields: Buffer } {
    if (this.cachedIdentity) return this.cachedIdentity;
    const writer = new WireWriter();
    for (const { bytes, valueEnd: start, end } of readFirstFields(this.bytes, this.start, this.end))
      writer.writeField(FIRST_FIELD, bytes, start, end);
    const name = JSON.stringify(['service.namespace', 'service.name'].map((key) => this.attributes.get(key)));
    return (this.cachedIdentity = { serviceId: hash('sha256', name, 'base64'), resourceFields: writer.finish() });
  }

  matchesRule(rule: RedactRule): boolean {
    return (this.ruleMatches[rule.index] ??= rule.matchesResource(this.attributes));
  }

  /** True, because more keys count as content on a GenAI event, and the text may have come from one. */
  isGenAiEvent(): boolean {
    return true;
  }

  findRepeatedContent(): [] {
    return [];
  }

  /** Redacts a client's `text` for metrics and logs: as a value under `key`, or as a name if `key` is undefined. */
  toLabel(text: string, key?: string, options?: RedactOptions): string {
    if (this.engine.policy.redact.length > 0) text = this.redactLabel(text, key, options) ?? MASK.toString();
    // The label is copied through a buffer, because a slice would retain the entire string in memory.
    return text.length > MAX_LABEL_LENGTH ? Buffer.from(text.slice(0, MAX_LABEL_LENGTH)).toString() : text;
  }

  /**
   * Returns `text` redacted by the rules for `key`, or by the name rules if `key` is undefined. Returns undefined if
   * redaction removes the value or throws.
   */
  private redactLabel(text: string, key: string | undefined, options: RedactOptions | undefined): string | undefined {
    const { labelRedactor: redactor } = this.engine;
    try {
      const value = new WireValue(encodeStringValue(Buffer.from(text)), key);
      const selection = key === undefined ? redactor.nameRules : redactor.selectForKey(key);
      return runToCompletion(redactor.redact(value, selection, this, new YieldBudget(), options))?.getString();
    } catch {
      // The exception is counted where the value that contains `text` is processed.
      return undefined;
    }
  }
}

/** One ScopeSpans, ScopeLogs or ScopeMetrics. Its range is empty for resource attributes, which have no scope. */
export class ScopeContext {
  /** Caches the violated rules that the policy does not ignore. An agent repeats the same violations on every span. */
  readonly violatedRules = new WeakMap<readonly ToolViolation[], Rule[]>();
  private cachedName: string | undefined;
  private cachedStats: SourceStats | undefined;

  constructor(
    readonly resource: ResourceContext,
    /** The batch's stats by service and scope. This scope adds its own on first use. */
    private readonly sources: Map<string, SourceStats>,
    private readonly start = 0,
    private readonly end = 0,
  ) {}

  get name(): string {
    if (this.cachedName !== undefined) return this.cachedName;
    const scopes = readFirstFields(this.resource.bytes, this.start, this.end);
    const name = scopes.flatMap(({ bytes, valueEnd: start, end }) => readFirstFields(bytes, start, end)).at(-1);
    return (this.cachedName = name?.bytes.toString('utf8', name.valueEnd, name.end) ?? '');
  }

  /** The stats for this scope's service and library, created in `sources` on first use. */
  get stats(): SourceStats {
    if (this.cachedStats) return this.cachedStats;
    const { service } = this.resource;
    const library = this.resource.toLabel(this.name);
    const id = `${service.length}:${service}${library}`;
    if (!this.sources.has(id)) this.sources.set(id, new SourceStats(service, library));
    return (this.cachedStats = this.sources.get(id)!);
  }
}
