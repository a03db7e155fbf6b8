// The handler that finds tool definitions in a value: by key, by the policy's locations, and by shape.
import { CONVENTION_KEY } from '../../conventions/tool-attributes.js';
import { getRole, SCHEMA_KEY } from '../../conventions/tool-fields.js';
import { type ExitCallback, type Decision, type Handler, KEEP } from '../../value/decision.js';
import type { RecordContext } from '../../value/record-context.js';
import type { Value } from '../../value/value.js';
import type { ToolResultCache } from '../cache.js';
import { isMessageContent } from './context.js';
import { hasToolKeyword } from './prefilter.js';
import { ShapeClassifier } from './shape-classifier.js';
import { processTarget, type ToolMatch } from './target.js';
import { hasNestedLocation, deriveToolKey, type ToolKey } from './tool-key.js';

/**
 * Returns the decision for `value`: the result of processing its tools, a descent into its children, or `KEEP`. `outer`
 * is notified if `value` is classified as a tool.
 */
export function findTools(
  value: Value,
  key: ToolKey,
  record: RecordContext,
  cache: ToolResultCache,
  outer?: ToolFinder,
): Decision<ToolMatch> {
  const { target } = key;
  const containsData = value.isContainer || value.startsWithData();
  if (target && containsData && (hasNestedLocation(key) || target.content === 'servers')) {
    // Process the children first, and then the edited value. Servers may list their tools.
    const findsByShape = key.findsByShape && (!target.isCertain || target.content === 'servers');
    const handler = new ToolFinder({ ...key, findsByShape }, record, cache);
    return { action: 'enter', handler, onExit: (_, edited) => processTarget(edited(), target, record, cache) ?? KEEP };
  }
  const decision = target && processTarget(value, target, record, cache);
  if (decision) return decision;
  if (!containsData && !(key.searchesText && value.kind === 'text')) return KEEP;

  const findsByShape = key.findsByShape && mayContainTools(value, record);
  if (!findsByShape && !(containsData && hasNestedLocation(key))) return KEEP;
  const handler = new ToolFinder(findsByShape ? key : { ...key, findsByShape }, record, cache);
  const onExit = findsByShape && value.kind === 'map' ? handler.createExitCallback(value, outer) : undefined;
  return { action: 'enter', handler, onExit };
}

function mayContainTools(value: Value, record: RecordContext): boolean {
  // A nested map or list needs no prefilter, since its parent has passed it.
  if (value.isContainer && value.parent) return true;
  if (!hasToolKeyword(value.bytes, value.start, value.readEnd)) return false;
  return value.isContainer || !isMessageContent(value, record);
}

class ToolFinder implements Handler<ToolMatch> {
  readonly searchesText: boolean;
  private classifier: ShapeClassifier | undefined;
  /** An item of this list was a tool, or the schema of this map was a tool. */
  private containsTool = false;
  private hasToolList = false;

  constructor(
    private readonly key: ToolKey,
    private readonly record: RecordContext,
    private readonly cache: ToolResultCache,
  ) {
    this.searchesText = key.searchesText;
  }

  visit(value: Value): Decision<ToolMatch> {
    let key = deriveToolKey(value.key, this.key);
    if (this.classifier?.recordMember(value) && !key.target && !hasNestedLocation(key)) return KEEP;
    if (key.findsByShape && value.key?.endsWith('definitions') && CONVENTION_KEY.test(value.getPathSuffix(32))) {
      key = { ...key, target: { content: 'definitions', isCertain: true } };
    }
    const affectsSiblings = value.key === undefined || (getRole(value.key) !== undefined && SCHEMA_KEY.test(value.key));
    const decision = findTools(value, key, this.record, this.cache, affectsSiblings ? this : undefined);
    this.hasToolList ||= value.key === 'tools' && 'match' in decision;
    return decision;
  }

  /**
   * Returns a callback that classifies `map` and processes it if it is a tool. The shape of `map` is known only after
   * all its members have been visited.
   */
  createExitCallback(map: Value, outer: ToolFinder | undefined): ExitCallback<ToolMatch> {
    const classifier = (this.classifier = new ShapeClassifier());
    return (_, edited) => {
      // An agent also has tools, but only a namespace is itself a tool.
      const isNamespace = this.hasToolList && map.getMembers().get('type')?.getString() === 'namespace';
      const target = classifier.classify(map, isNamespace || this.containsTool || outer?.containsTool === true);
      const decision = target && processTarget(edited(), target, this.record, this.cache);
      if (decision && outer) outer.containsTool = true;
      return decision ?? KEEP;
    };
  }
}
