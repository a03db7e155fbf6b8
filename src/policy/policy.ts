import { hash, randomBytes } from 'node:crypto';
import type { LocationDocument, PolicyDocument, RedactDocument } from './document.js';
import { compileGlob, type Resource, compileResourceMatcher } from './match.js';
import { compileRedactRules, type RedactRule } from './redact-rule.js';
import { validateExporterOverrides } from './strictness.js';
import { compileToolPolicies, type ToolPolicy } from './tool-policy.js';

export { type PolicyDocument, PolicyError } from './document.js';

const MAX_NAMED_RULES = 8;

/** The hash key of a command that has neither a configured nor a stored one. */
const PROCESS_KEY = randomBytes(32).toString('hex');

export interface Policy {
  /** A one-line description of the policy's effect. */
  summary: string;
  /** The source document. */
  document: PolicyDocument;
  /** Identifies `document`, whatever its comments and layout. */
  fingerprint: string;
  /**
   * Returns the tool settings for `resource`. Without `exporter`, returns those for exporters that no override names.
   */
  getToolPolicy(resource: Resource, exporter?: string): ToolPolicy;
  /** Whether an `ignore` entry matches a violation of `rule` from `library` and `resource`. */
  isIgnored(rule: string, library: string, resource: Resource): boolean;
  redact: RedactRule[];
  locations: LocationDocument[];
  /** Returns the HMAC key. It is called only when a value is hashed, so that a key can be generated on first use. */
  getHashKey: () => string;
  catalog: PolicyDocument['catalog'];
  /**
   * By exporter, the overrides and rules that relax the policy for it. Exporters with equal lists get the same output.
   */
  exceptions: Map<string, string[]>;
}

/** Compiles a `document` that has passed schema validation. Throws PolicyError. */
export function compilePolicy(document: PolicyDocument, { hashKey }: { hashKey?: string } = {}): Policy {
  validateExporterOverrides(document);
  const ignored = (document.ignore ?? []).map(({ rule, library = '*', resource }) => ({
    rule,
    matchesLibrary: compileGlob(library),
    matchesResource: compileResourceMatcher(resource),
  }));
  const exceptions = collectExceptions(document);
  return {
    summary: summarizePolicy(document, [...exceptions.keys()]),
    document,
    fingerprint: hash('sha256', JSON.stringify(document), 'base64'),
    getToolPolicy: compileToolPolicies(document),
    isIgnored: (rule, library, resource) =>
      ignored.some(
        (entry) => (entry.rule ?? rule) === rule && entry.matchesLibrary(library) && entry.matchesResource(resource),
      ),
    redact: compileRedactRules(document.redact ?? [], Boolean(hashKey)),
    locations: document.locations ?? [],
    getHashKey: () => hashKey ?? PROCESS_KEY,
    catalog: document.catalog,
    exceptions,
  };
}

/** Returns, by exporter, the serialized overrides and `except_exporters` rules that name it. */
function collectExceptions({ overrides = [], redact = [] }: PolicyDocument): Policy['exceptions'] {
  const exceptions = new Map<string, string[]>();
  const addException = (exporter: string, exception: unknown): unknown =>
    exceptions.set(exporter, [...(exceptions.get(exporter) ?? []), JSON.stringify(exception)]);
  // Equal overrides for two exporters serialize identically, unless an override for all exporters is between them.
  let sharedCount = 0;
  for (const { match, tools } of overrides) {
    const { exporter, ...conditions } = match;
    if (exporter === undefined) sharedCount++;
    else addException(exporter, [sharedCount, conditions, tools]);
  }
  for (const { name, except_exporters } of redact)
    for (const exporter of new Set(except_exporters)) addException(exporter, name);
  return exceptions;
}

function summarizePolicy(document: PolicyDocument, relaxedFor: string[]): string {
  const { tools = {}, overrides = [], redact = [], catalog } = document;
  const stripped = [
    typeof tools.description === 'object' && `descriptions past ${tools.description.max_chars} characters`,
    (tools.description ?? 'strip') === 'strip' && 'descriptions',
    tools.parameters !== 'keep' && 'parameters',
    tools.other_fields !== 'keep' && 'other fields',
    'credentials',
  ].filter(Boolean);
  const enforced = redact.filter(({ mode }) => mode !== 'report');
  const reported = redact.filter(({ mode }) => mode === 'report');
  /** Returns `verb` with the rules' names, or their count if over MAX_NAMED_RULES. Returns false if `list` is empty. */
  const describeRules = (verb: string, list: RedactDocument[]): string | false =>
    list.length > 0 &&
    `${verb} ${list.length > MAX_NAMED_RULES ? `${list.length} rules` : list.map(({ name }) => name).join(', ')}`;
  const clauses = [
    tools.mode === 'report' ? 'validates tool definitions, strips nothing' : `strips tool ${stripped.join(', ')}`,
    overrides.length > 0 && `${overrides.length} override${overrides.length > 1 ? 's' : ''}`,
    describeRules('enforces', enforced),
    describeRules('only reports', reported),
    relaxedFor.length > 0 && `relaxed for ${relaxedFor.join(', ')}`,
    catalog && 'keeps a catalog',
  ];
  return clauses.filter(Boolean).join('; ');
}
