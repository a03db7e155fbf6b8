import { LRUCache } from 'lru-cache';
import { getDescriptionChars, type Mode, type PolicyDocument, PolicyError, type ToolsDocument } from './document.js';
import { compileCustomSchema, type CustomSchema } from './libraries.js';
import { compileGlob, type Matcher, type Resource, compileResourceMatcher } from './match.js';

/** The tool settings that apply to one resource. */
export interface ToolPolicy {
  /** Policies whose settings may differ have different ids, so the id can be a cache key. */
  id: number;
  mode: Mode;
  /** The maximum length of a description. 0 strips the description, and Infinity preserves all of it. */
  descriptionChars: number;
  keepsParameters: boolean;
  keepsField: Matcher;
  maxBytes: number;
  annotate: 'none' | 'violations' | 'all';
  /** Whether records get `toolsieve.tools.hash`. */
  annotatesHash: boolean;
  schema: CustomSchema | undefined;
  /**
   * True for tools as their author wrote them, not as a library recorded them. More rules then apply to every shape.
   */
  strictValidation?: boolean;
  /** Returns the settings for the tool `name`. Undefined if no override matches by tool, so names need not be read. */
  forTool: ((name: string | undefined) => ToolPolicy) | undefined;
}

type Settings = Omit<ToolsDocument, 'schema'> & { schema?: CustomSchema };

interface Override {
  index: number;
  matchesResource: (resource: Resource) => boolean;
  matchesTool: Matcher | undefined;
  exporter: string | undefined;
  settings: Settings;
}

const PER_TOOL_SETTINGS = ['description', 'parameters', 'other_fields'];

/** Clients' data determines which overrides match, so the number of cached combinations is limited. */
const MAX_COMBINATIONS = 1024;

/** Compiles `tools` and `overrides` into a function that returns the settings for a resource and an exporter. */
export function compileToolPolicies(document: PolicyDocument): (resource: Resource, exporter?: string) => ToolPolicy {
  const base = compileSettings(document.tools ?? {}, ['tools']);
  const overrides = (document.overrides ?? []).map(({ match, tools }, index): Override => {
    const path = ['overrides', index, 'tools'];
    const invalidKey = Object.keys(tools).find((key) => match.tool !== undefined && !PER_TOOL_SETTINGS.includes(key));
    if (invalidKey) {
      const remedy = `an override with match.tool may set only ${PER_TOOL_SETTINGS.join(', ')}`;
      throw new PolicyError([...path, invalidKey], `${invalidKey} applies to a whole list; ${remedy}`);
    }
    return {
      index,
      matchesResource: compileResourceMatcher(match.resource),
      matchesTool: match.tool === undefined ? undefined : compileGlob(match.tool),
      exporter: match.exporter,
      settings: compileSettings(tools, path),
    };
  });

  const cache = new LRUCache<string, ToolPolicy>({ max: MAX_COMBINATIONS });
  let nextId = 0;
  /** Merges into the base settings, with caching, the `candidates` that apply to all tools or to the tool `name`. */
  const mergeOverrides = (candidates: Override[], name?: string): ToolPolicy => {
    const applied = candidates.filter(({ matchesTool }) => !matchesTool || (name !== undefined && matchesTool(name)));
    const key = `${applied.map(({ index }) => index).join()}/${candidates.map(({ index }) => index).join()}`;
    let policy = cache.get(key);
    if (policy) return policy;
    const settings = applied.reduce((merged, override) => ({ ...merged, ...override.settings }), base);
    policy = createToolPolicy(nextId++, settings, document.catalog !== undefined);
    if (candidates.some(({ matchesTool }) => matchesTool))
      policy.forTool = (toolName) => mergeOverrides(candidates, toolName);
    cache.set(key, policy);
    return policy;
  };

  return (resource, exporter) => {
    const candidates = overrides.filter(
      (override) => (override.exporter ?? exporter) === exporter && override.matchesResource(resource),
    );
    return mergeOverrides(candidates);
  };
}

/** Converts `settings` to a ToolPolicy, applying the defaults. `hasCatalog` enables the hash annotation. */
function createToolPolicy(id: number, settings: Settings, hasCatalog = false): ToolPolicy {
  const { mode = 'enforce', other_fields: fields = 'strip' } = settings;
  return {
    id,
    mode,
    descriptionChars: getDescriptionChars(settings),
    keepsParameters: settings.parameters === 'keep',
    keepsField: Array.isArray(fields) ? (key) => fields.includes(key) : () => fields === 'keep',
    maxBytes: settings.max_bytes ?? Infinity,
    // Report mode leaves definitions unchanged, so their violations remain visible without an annotation.
    annotate: settings.annotate ?? (mode === 'enforce' ? 'violations' : 'none'),
    annotatesHash: hasCatalog || settings.annotate === 'all',
    schema: settings.schema,
    forTool: undefined,
  };
}

/** Preserves everything in a tool except credentials. The catalog stores this form, and the hash covers it. */
export const COMPLETE_TOOL_POLICY = createToolPolicy(-1, {
  description: 'keep',
  parameters: 'keep',
  other_fields: 'keep',
});

/** Compiles the `schema` of a `tools` section. `path` is the section's location, for a PolicyError. */
function compileSettings({ schema, ...settings }: ToolsDocument, path: (string | number)[]): Settings {
  if (schema === undefined) return settings;
  try {
    return { ...settings, schema: compileCustomSchema(schema) };
  } catch (error) {
    throw new PolicyError([...path, 'schema'], `not a usable draft-07 schema: ${(error as Error).message}`);
  }
}
