// What a key and the policy's `locations` specify about a value. For an attribute, this is computed once per key.
import { mayQuoteRequest, mayQuoteRequestOnFailure } from '../../conventions/record-keys.js';
import { getSiblingNameKey, type Target, getAttributeTarget, getKeyTarget } from '../../conventions/tool-attributes.js';
import type { LocationDocument } from '../../policy/document.js';
import { compileGlob } from '../../policy/match.js';
import { PathState } from '../../value/path.js';

export interface ToolKey {
  target: Target | undefined;
  /** The current node in the path globs of the locations that match this attribute. */
  path: PathState<LocationDocument>;
  /** Returns the locations that match `key`. Set only for a log body, whose entries count as attributes. */
  matchLocations: ((key: string) => LocationMatch) | undefined;
  /** False if the policy specifies `holds: nothing`. */
  findsByShape: boolean;
  searchesText: boolean;
  /** The record reports a failure, so more keys may contain an error that quotes a request. */
  isOnFailure: boolean;
}

interface LocationMatch {
  locations: LocationDocument[];
  path: PathState<LocationDocument>;
}

const NO_PATHS = PathState.createRoot<LocationDocument>([]);

/** Creates the `ToolKey` of a log body, from which the `ToolKey` of each attribute is derived. */
export function createRootKey(locations: LocationDocument[]): ToolKey {
  const matchers = locations.map((location) => ({ location, matches: compileGlob(location.key) }));
  const matchLocations = (key: string): LocationMatch => {
    const matching = matchers.filter(({ matches }) => matches(key)).map(({ location }) => location);
    const paths = matching.flatMap((label) => (label.path === undefined ? [] : { glob: label.path, label }));
    return {
      locations: matching.filter(({ path }) => path === undefined),
      path: paths.length > 0 ? PathState.createRoot(paths) : NO_PATHS,
    };
  };
  return {
    target: undefined,
    path: NO_PATHS,
    matchLocations: locations.length > 0 ? matchLocations : undefined,
    findsByShape: true,
    searchesText: false,
    isOnFailure: false,
  };
}

/** Returns the `ToolKey` of the child of `outer` under `key`, which is undefined for a list item. */
export function deriveToolKey(key: string | undefined, outer: ToolKey, isAttribute = false): ToolKey {
  if (key === undefined) return outer.target ? { ...outer, target: undefined } : outer;
  const locationMatch = outer.matchLocations?.(key);
  const path = locationMatch?.path ?? outer.path.getChild(key);
  const locations = locationMatch?.locations ?? path.labels;
  const findsByShape = outer.findsByShape && !locations.some(({ holds }) => holds === 'nothing');
  let target = findsByShape ? (isAttribute ? getAttributeTarget : getKeyTarget)(key) : undefined;
  for (const { holds: content = 'list' } of locations) {
    if (content !== 'nothing' && !target?.isCertain)
      target = { content, isCertain: true, nameKey: getSiblingNameKey(key) };
  }
  const { isOnFailure } = outer;
  const searchesText = (isOnFailure ? mayQuoteRequestOnFailure : mayQuoteRequest)(key, outer.searchesText);
  return { target, path, matchLocations: undefined, findsByShape, searchesText, isOnFailure };
}

/** Returns the variant of `tools` for a record that reports a failure. `key` is undefined for a body or a status. */
export function deriveFailureKey(tools: ToolKey, key: string | undefined): ToolKey {
  const searchesText = tools.searchesText || (key !== undefined && mayQuoteRequestOnFailure(key, true));
  return { ...tools, searchesText, isOnFailure: true };
}

/** Whether the policy may specify a location with tools beneath this key. */
export const hasNestedLocation = ({ path, matchLocations }: ToolKey): boolean =>
  matchLocations !== undefined || path.descendantLabels.some(({ holds }) => holds !== 'nothing');
