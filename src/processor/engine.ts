import { isFailureKey, isGenAiKey } from '../conventions/record-keys.js';
import type { Policy } from '../policy/policy.js';
import { Hasher } from '../redact/hasher.js';
import { isRecordIndependent, Redactor, type RuleSelection } from '../redact/redactor.js';
import { ToolResultCache } from '../tools/cache.js';
import {
  deriveFailureKey,
  hasNestedLocation,
  createRootKey,
  deriveToolKey,
  type ToolKey,
} from '../tools/find/tool-key.js';
import type { ToolResult } from '../tools/process.js';
import { ByteMemo } from '../util/memo.js';
import { isAnnotationKey } from './annotations.js';
import type { TextField } from './layout.js';

/** The policy's settings for one attribute key, for log bodies, or for a string field such as a status message. */
export interface KeyPlan {
  key: string | undefined;
  /** The plan is for a string field, such as a status message, and not for an AnyValue. */
  isString: boolean;
  /** For a `TextField`: the key that detectors read as the context of its text. */
  fieldName?: string;
  identifiesSeries?: boolean;
  /** The name of the key or field in violation examples and reports. */
  label: string;
  /** The label with `N` for each index, under which redactions are counted. */
  pattern: string;
  isGenAi: boolean;
  indicatesFailure: boolean;
  tools: ToolKey;
  /** Replaces `tools` on a record that reports a failure. */
  toolsOnFailure: ToolKey;
  selection: RuleSelection;
  /** The values to decode even if the tool prefilter does not match: all, those with nested keys, or none. */
  decodes: 'all' | 'data' | 'none';
  /** Whether the result for a scalar under this key is independent of its record, and so can be cached. */
  isCacheable: boolean;
  /** The exception from classifying the key, if any. Values under such a key cannot be processed. */
  error?: Error;
}

/** Caches whether the rules leave a short value unchanged. Most such values repeat on every record. */
type UnchangedCache = ByteMemo<{ isUnchanged: boolean }>;

interface TextPlan extends KeyPlan {
  /** Undefined if no rule applies to the field. */
  shortTexts: UnchangedCache | undefined;
}

export interface ProcessorOptions {
  cacheBytes: number;
  /** For `check`: list every violation with its complete pointer, instead of a few examples. */
  listsAllViolations?: boolean;
  /** For `reprocess`. No value is cached as unchanged, because that depends on the digests of its batch. */
  isForStoredBatches?: boolean;
}

/**
 * The policy as it applies to a group of exporters, with the caches that persist between batches. A reload replaces the
 * entire engine, so no cache entry outlives its policy.
 */
export interface Engine {
  policy: Policy;
  /** One exporter of the group. Undefined for the group of exporters that have no exceptions in the policy. */
  exporter: string | undefined;
  redactor: Redactor;
  hasher: Hasher;
  /** Redacts text for metrics and logs. It ignores every exporter's exceptions. */
  labelRedactor: Redactor;
  cache: ToolResultCache;
  createKeyPlan(key: string): KeyPlan;
  /** Caches `createKeyPlan`. */
  keys: ByteMemo<KeyPlan>;
  body: KeyPlan;
  status: KeyPlan;
  /** The plan for the name of a span or event. */
  name: KeyPlan;
  getTextPlan(field: TextField): TextPlan;
  /** Caches unchanged attributes by the bytes of their key and value. */
  shortAttributes: UnchangedCache;
  /** Caches the stripped tool lists that redaction leaves unchanged, each with the plan that was applied. */
  unchangedLists: WeakMap<ToolResult, KeyPlan>;
  listsAllViolations: boolean;
  isForStoredBatches: boolean;
}

/** A label is redacted again for each example, so its length is limited, unlike that of a key. */
const MAX_LABEL_LENGTH = 1024;

const createUnchangedCache = (): UnchangedCache => new ByteMemo(() => ({ isUnchanged: false }));

/** Creates the base engine of `policy`, or the engine for `relaxed.exporter`, which shares the base's tool cache. */
export function createEngine(
  policy: Policy,
  { cacheBytes, listsAllViolations = false, isForStoredBatches = false }: ProcessorOptions,
  relaxed?: { base: Engine; exporter: string },
): Engine {
  const rules = policy.redact.filter(({ exceptExporters }) => !relaxed || !exceptExporters.includes(relaxed.exporter));
  const hasher = new Hasher(policy.getHashKey);
  const redactor = new Redactor(rules, hasher);
  const root = createRootKey(policy.locations);
  const createPlan = (key: string | undefined, label: string, tools: ToolKey, selection: RuleSelection): KeyPlan => {
    const decodesAll =
      tools.target !== undefined || selection.some(({ maySelectRoot }) => maySelectRoot) || isAnnotationKey(key);
    const decodes = decodesAll ? 'all' : selection.length > 0 || hasNestedLocation(tools) ? 'data' : 'none';
    const isOrdinaryAttribute = key !== undefined && !tools.target && !tools.searchesText && !isAnnotationKey(key);
    return {
      isCacheable: isOrdinaryAttribute && selection.every(isRecordIndependent),
      isString: key === undefined && label !== '(body)',
      key,
      label,
      pattern: label.replace(/(?<=\.)\d+(?=\.|$)/g, 'N'),
      isGenAi: isGenAiKey(label) || /tools?\W.*schema$/i.test(label.slice(-128)),
      indicatesFailure: isFailureKey(label),
      tools,
      toolsOnFailure: deriveFailureKey(tools, key),
      selection,
      decodes,
    };
  };
  const unstructured = { ...root, searchesText: true };
  const withoutTools = { ...root, matchLocations: undefined, findsByShape: false };
  /**
   * Creates the plan for attribute `key`. If classification throws, returns an `(unclassified)` plan with `error` set.
   */
  const createKeyPlan = (key: string): KeyPlan => {
    const label = key.slice(0, MAX_LABEL_LENGTH);
    try {
      return createPlan(key, label, deriveToolKey(key, root, true), redactor.selectForKey(key));
    } catch (error) {
      const plan = createPlan(undefined, '(unclassified)', withoutTools, []);
      return { ...plan, key, isString: false, decodes: 'all', error: error as Error };
    }
  };
  const textPlans = new Map<TextField, TextPlan>();
  const getTextPlan = (field: TextField): TextPlan => {
    const cached = textPlans.get(field);
    if (cached) return cached;
    const selection = redactor.selectForTextField(field.label, field.identifiesSeries);
    const textPlan = {
      ...createPlan(undefined, field.label, withoutTools, selection),
      fieldName: field.label.slice(1, -1),
      identifiesSeries: field.identifiesSeries,
      isCacheable: selection.every(isRecordIndependent),
      shortTexts: selection.length > 0 ? createUnchangedCache() : undefined,
    };
    textPlans.set(field, textPlan);
    return textPlan;
  };
  return {
    policy,
    exporter: relaxed?.exporter,
    redactor,
    hasher,
    labelRedactor: relaxed?.base.redactor ?? redactor,
    cache: relaxed?.base.cache ?? new ToolResultCache(cacheBytes),
    createKeyPlan,
    keys: new ByteMemo(createKeyPlan),
    body: createPlan(undefined, '(body)', unstructured, redactor.bodyRules),
    status: createPlan(undefined, '(status)', { ...unstructured, matchLocations: undefined }, redactor.statusRules),
    name: createPlan(undefined, '(name)', withoutTools, redactor.nameRules),
    getTextPlan,
    shortAttributes: createUnchangedCache(),
    unchangedLists: new WeakMap(),
    listsAllViolations,
    isForStoredBatches,
  };
}
