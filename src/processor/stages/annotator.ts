// The annotation stage: appends the `toolsieve.*` attributes to a message, and passes its tool set to the catalog.
import type { Splicer } from '../../otlp/protobuf/splicer.js';
import { copyUnpooled } from '../../tools/content-cache.js';
import { type ToolIdentity, hashToolSet } from '../../tools/identity.js';
import type { Rule } from '../../tools/validate/rules.js';
import type { Value } from '../../value/value.js';
import { COUNT_KEY, encodeAttribute, HASH_KEY, VIOLATIONS_KEY } from '../annotations.js';
import type { MessageContext } from '../context/message-context.js';
import type { RecordTools, ToolSet, ToolSetCollector } from '../tool-sets.js';
import { ToolSetSelector } from './tool-set-selector.js';

/**
 * After a violation of one of these rules, the remainder of a tool list is not the tool set that the model received.
 */
const UNREADABLE_RULES: Rule[] = ['truncated', 'invalid_json', 'too_deep', 'too_large'];

/** An agent's spans share one cached list of identities, so the hash of that list is computed and encoded only once. */
const encodedHashes = new WeakMap<ToolIdentity[], { hash: string; field: number; encoded: Buffer }>();

/** Returns the hash of `tools`, and its encoding as a HASH_KEY attribute in the field numbered `field`. */
function encodeHash(tools: ToolIdentity[], field: number): { hash: string; encoded: Buffer } {
  let cached = encodedHashes.get(tools);
  if (cached?.field !== field) {
    const hash = cached?.hash ?? hashToolSet(tools);
    encodedHashes.set(tools, (cached = { hash, field, encoded: copyUnpooled(encodeAttribute(field, HASH_KEY, hash)) }));
  }
  return cached;
}

/** Builds the catalog's ToolSet from `tools` and their record. The result shares no memory with the request. */
function copyToolSet(tools: RecordTools, hash: string, { origin, root, scopeName }: MessageContext): ToolSet {
  /** Returns a copy of the ID in `field` of `root`, or undefined unless it is exactly `length` bytes. */
  const copyId = (field: number, length: number): Buffer | undefined => {
    const id = root.readBytesField(field);
    return id?.length === length ? Buffer.from(id) : undefined;
  };
  return {
    ...tools,
    ...origin.identity,
    locations: tools.locations.map(({ value, plan }) => ({ value: value.copy(), plan })),
    hash,
    service: origin.service,
    source: `${scopeName}\n${tools.locations[0]!.plan.pattern}`,
    traceId: copyId(root.layout.traceId, 16),
    spanId: copyId(root.layout.spanId, 8),
  };
}

export class Annotator {
  readonly toolSetSelector = new ToolSetSelector();
  /** The annotation keys that an upstream sidecar wrote. It saw the unstripped tools, so its values are preserved. */
  readonly existingKeys = new Set<string>();
  /** Whether tools were lost, upstream or to an exception. The remaining tools then get no hash. */
  hasIncompleteTools = false;

  constructor(private readonly context: MessageContext) {}

  /** Sets `hasIncompleteTools` if `value`, an upstream `toolsieve.violations`, lists one of UNREADABLE_RULES. */
  readUpstreamViolations(value: Value): void {
    this.hasIncompleteTools ||= UNREADABLE_RULES.some((rule) => value.bytes.includes(rule));
  }

  /** Appends the violation, count and hash attributes that the policy enables, and adds the tool set to `collector`. */
  annotate(violatedRules: Iterable<Rule>, splicer: Splicer, collector: ToolSetCollector): void {
    const { context, existingKeys } = this;
    const { layout, end, toolPolicy, engine } = context;
    /** Inserts the attribute at `end`, unless `key` is in `existingKeys`. */
    const appendAttribute = (key: string, value: unknown): void => {
      if (!existingKeys.has(key)) splicer.replace(end, end, encodeAttribute(layout.attributes, key, value));
    };
    const rules = [...violatedRules].sort();
    if (rules.length > 0 && toolPolicy.annotate !== 'none') appendAttribute(VIOLATIONS_KEY, rules);

    const tools = this.toolSetSelector.select(context);
    if (!tools || this.hasIncompleteTools) return;
    const toolCount = tools.identities.length;
    if (toolPolicy.annotate === 'all') appendAttribute(COUNT_KEY, toolCount);
    else if (toolCount === 0) return;
    if (existingKeys.has(HASH_KEY)) return;
    const { hash, encoded } = encodeHash(tools.identities, layout.attributes);
    splicer.replace(end, end, encoded);
    if (toolCount > 0 && engine.policy.catalog)
      collector.add(context.origin.identity.serviceId + hash, () => copyToolSet(tools, hash, context));
  }
}
