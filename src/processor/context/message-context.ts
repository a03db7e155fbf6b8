import { isGenAiKey } from '../../conventions/record-keys.js';
import { createView } from '../../json/words.js';
import { AttributeReader } from '../../otlp/protobuf/values.js';
import { FieldReader } from '../../otlp/protobuf/wire.js';
import type { RedactRule } from '../../policy/redact-rule.js';
import type { ToolPolicy } from '../../policy/tool-policy.js';
import { type RemovedContent, findRepeatedRanges } from '../../redact/presets/repeated-content.js';
import { findSiblingToolKeys } from '../../tools/find/siblings.js';
import { Attributes } from '../../value/attributes.js';
import type { RecordContext } from '../../value/record-context.js';
import type { Engine } from '../engine.js';
import type { Layout } from '../layout.js';
import type { SourceStats } from '../stats.js';
import { hasFailure } from './failure.js';
import type { ResourceContext, ScopeContext } from './resource-context.js';

/** These limits bound the cost of comparing the names of a span and its events with the removed content. */
const MAX_REMOVED_VALUES = 1024;
const MAX_COMPARED_NAMES = 32;

/** The RecordContext of one protobuf message, which occupies the range from `start` to `end` of the request. */
export class MessageContext implements RecordContext {
  readonly engine: Engine;
  readonly origin: ResourceContext;
  /** The span or log record that this message is, or is a part of. */
  readonly root: MessageContext;
  /** The values that the content presets have removed from this message and its events. */
  private readonly removedContent: RemovedContent[] = [];
  private comparedNameCount = 0;
  private cachedAttributes: Attributes | undefined;
  private cachedSiblingToolKeys: Set<string> | undefined;
  private cachedEventName: string | undefined;
  private cachedHasGenAiKey: boolean | undefined;
  private cachedHasFailed: boolean | undefined;
  private cachedTraceId: string | undefined;

  constructor(
    readonly scope: ScopeContext,
    readonly layout: Layout,
    private readonly start: number,
    readonly end: number,
    parent?: MessageContext,
  ) {
    this.origin = scope.resource;
    this.engine = this.origin.engine;
    this.root = parent?.root ?? this;
  }

  get attributes(): Attributes {
    return (this.cachedAttributes ??= new Attributes(this.origin.bytes, [this.readFields()], this.layout.attributes));
  }

  get resource(): Attributes {
    return this.origin.attributes;
  }

  get scopeName(): string {
    return this.scope.name;
  }

  get toolPolicy(): ToolPolicy {
    return this.origin.toolPolicy;
  }

  get identifiesSeries(): boolean {
    return this.layout.identifiesSeries && this.origin.isMetrics;
  }

  get isDataPoint(): boolean {
    return this.layout.isDataPoint;
  }

  get stats(): SourceStats {
    return this.scope.stats;
  }

  /** Empty unless this message is a GenAI event. */
  get genAiEventName(): string {
    const { eventName } = this.layout;
    if (eventName === 0) return '';
    if (this.cachedEventName !== undefined) return this.cachedEventName;
    const fieldText = this.findLastField(eventName)?.readText();
    // Older SDKs have no field for a log record's event name, and LiteLLM uses the key `event_name`.
    const names = [fieldText, this.attributes.get('event.name'), this.attributes.get('event_name')];
    return (this.cachedEventName = names.find((name) => name?.startsWith('gen_ai.')) ?? '');
  }

  /** In hex. Empty if the record has none. */
  get traceId(): string {
    const { root } = this;
    return (root.cachedTraceId ??= root.readBytesField(root.layout.traceId)?.toString('hex', 0, 16) ?? '');
  }

  hasFailed(): boolean {
    const { root } = this;
    return (root.cachedHasFailed ??= hasFailure(root.readFields(), root.layout, this.engine));
  }

  isGenAiEvent(): boolean {
    return this.genAiEventName !== '';
  }

  hasGenAiKey(): boolean {
    if (this.cachedHasGenAiKey !== undefined) return this.cachedHasGenAiKey;
    const { bytes } = this.origin;
    const [attribute, view] = [new AttributeReader(bytes), createView(bytes)];
    for (const field = this.readFields(); !this.cachedHasGenAiKey && field.next();) {
      if (field.field === this.layout.attributes)
        this.cachedHasGenAiKey = this.engine.keys.find(view, attribute.read(field).keyStart, attribute.keyEnd).isGenAi;
    }
    return (this.cachedHasGenAiKey ||= this.root !== this && this.root.hasGenAiKey());
  }

  isInSiblingTool(key: string): boolean {
    return (this.cachedSiblingToolKeys ??= findSiblingToolKeys(this)).has(key);
  }

  matchesRule(rule: RedactRule): boolean {
    return this.origin.matchesRule(rule);
  }

  /** Records `content` in this context and in `root`, up to MAX_REMOVED_VALUES entries each. */
  addRemovedContent(content: RemovedContent): void {
    if (this.removedContent.length < MAX_REMOVED_VALUES) this.removedContent.push(content);
    if (this.root !== this) this.root.addRemovedContent(content);
  }

  findRepeatedContent(name: string): { start: number; end: number }[] {
    // An event's name may repeat content removed from its span. After MAX_COMPARED_NAMES names, an event is compared
    // only with its own content.
    const { removedContent } = this.root.comparedNameCount++ < MAX_COMPARED_NAMES ? this.root : this;
    if (removedContent.length === 0) return [];
    let hasGenAiKey: boolean | undefined;
    const isGenAiRecord = (): boolean => (hasGenAiKey ??= [...this.root.attributes.getKeys()].some(isGenAiKey));
    return findRepeatedRanges(name, removedContent, isGenAiRecord, (text) => {
      const removedKeys = new Set(removedContent.map(({ value }) => value.key));
      const { attributes } = this;
      const bytes = Buffer.from(text);
      const keys = [...attributes.getKeys()];
      return keys.some((key) => !removedKeys.has(key) && attributes.getValue(key)!.getText().equals(bytes));
    });
  }

  /** Returns a new reader positioned before the message's first field. */
  readFields(): FieldReader {
    return new FieldReader(this.origin.bytes, this.start, this.end);
  }

  /** Returns a reader at the last occurrence of the field `fieldNumber`, which is the one that decoders use. */
  findLastField(fieldNumber: number): FieldReader | undefined {
    let offset = -1;
    const reader = this.readFields();
    while (reader.next()) if (reader.field === fieldNumber) offset = reader.fieldStart;
    reader.valueEnd = offset;
    return offset >= 0 && reader.next() ? reader : undefined;
  }

  /** Returns the payload of the last occurrence of field `fieldNumber`, without copying it. */
  readBytesField(fieldNumber: number): Buffer | undefined {
    const field = this.findLastField(fieldNumber);
    return field?.bytes.subarray(field.valueStart, field.valueEnd);
  }
}
