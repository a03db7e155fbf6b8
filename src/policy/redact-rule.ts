import type { RE2JS } from 're2js';
import { GENAI_CONTENT_GLOBS } from '../conventions/genai-content.js';
import { compileAllowList } from './allowed-matches.js';
import { type DetectorName, type Mode, PolicyError, type RedactDocument } from './document.js';
import { compilePattern } from './libraries.js';
import { type Matcher, type Resource, compileResourceMatcher } from './match.js';

/** The meaning of a glob that matches a key. `event_content` applies only on a GenAI event. */
export type KeyRole = 'listed' | 'excepted' | 'content' | 'number' | 'event_content' | 'vector';

export interface RedactRule extends Pick<RedactDocument, 'name' | 'action' | 'preset'>, Selectors {
  index: number;
  mode: Mode;
  maxChars: number;
  detect: DetectorName[];
  pattern: RE2JS | undefined;
  /** The pattern's group named `value`, or else 0 for the whole match. */
  patternGroup: number;
  /** Whether a match is listed in `allow`, and is therefore preserved. */
  allows: Matcher | undefined;
  /** If false, `allows` does not apply where a key or the preceding text names an end user's address. */
  allowsClientAddresses: boolean;
  /** True if the rule acts on the matches of `detect` or `pattern`, not on entire values. */
  findsText: boolean;
  exceptExporters: string[];
  hasMatch: boolean;
  matchesResource: (resource: Resource) => boolean;
}

interface Selectors {
  globs: { glob: string; label: KeyRole; ignoresCase: boolean }[];
  /** True if the rule sets none of `keys`, `preset` and `body`. */
  selectsAll: boolean;
  /** True if the rule has no selector, not even `except_keys`. It then selects all text, but no number or boolean. */
  textOnly: boolean;
  /** Whether `except_keys` lists `fieldName`, a field without a key, such as `(body)`, `(status)` or `(name)`. */
  excludesField: (fieldName: string) => boolean;
  selectsBody: 'always' | 'genai_event' | 'never';
  /** True if the rule selects span and event names. */
  selectsNames: boolean;
}

/** Validates and compiles the `redact` section of a policy. Throws PolicyError. */
export function compileRedactRules(documents: RedactDocument[], hasHashKey: boolean): RedactRule[] {
  return documents.map((document, index) => {
    const throwPolicyError = (key: string, message: string): never => {
      throw new PolicyError(['redact', index, ...(key in document ? [key] : [])], message);
    };
    const { name, action, max_chars: maxChars } = document;
    if (documents.findIndex((other) => other.name === name) < index)
      throwPolicyError('name', `another rule is named "${name}"; metrics identify rules by name`);
    if (action === 'hash' && !hasHashKey) {
      const remedy = 'set policy.hash_key in the config; unkeyed hashes can be brute-forced';
      throwPolicyError('action', `hash requires a key: ${remedy}`);
    }
    if (action === 'truncate' && maxChars === undefined) throwPolicyError('action', 'truncate requires max_chars');
    if (action !== 'truncate' && maxChars !== undefined)
      throwPolicyError('max_chars', 'max_chars is valid only with action truncate');

    let pattern: RE2JS | undefined;
    try {
      if (document.pattern !== undefined) pattern = compilePattern(document.pattern);
    } catch (error) {
      const { message } = error as Error;
      throwPolicyError('pattern', `not RE2 syntax, which has no look-around or back-references: ${message}`);
    }
    const detect = [...new Set(document.detect)];
    const findsText = detect.length > 0 || pattern !== undefined;
    if (document.allow && !findsText)
      throwPolicyError('allow', 'allow requires detect or pattern; use except_keys to exclude keys');
    if (document.allow_client_addresses !== undefined && !document.allow)
      throwPolicyError('allow_client_addresses', 'allow_client_addresses requires allow');
    return {
      index,
      name,
      mode: document.mode ?? 'enforce',
      action,
      maxChars: maxChars ?? 0,
      preset: document.preset,
      detect,
      pattern,
      patternGroup: pattern?.namedGroups().value ?? 0,
      allows: document.allow && compileAllowList(document.allow, ['redact', index, 'allow']),
      allowsClientAddresses: document.allow_client_addresses ?? true,
      exceptExporters: document.except_exporters ?? [],
      hasMatch: document.match !== undefined,
      findsText,
      matchesResource: compileResourceMatcher(document.match?.resource),
      ...compileSelectors(document, findsText),
    };
  });
}

/**
 * Compiles a rule's selectors: the union of `keys`, `preset` and `body` (everything if none is set), minus
 * `except_keys`.
 */
function compileSelectors({ keys, except_keys: except, preset, body }: RedactDocument, findsText: boolean): Selectors {
  const selectsAll = !keys && !preset && !body;
  const globs: Partial<Record<KeyRole, string[]>> = {
    listed: keys,
    excepted: except,
    ...(preset === 'genai_content' && GENAI_CONTENT_GLOBS),
  };
  // `except_keys` is case-sensitive, so a mistake in it causes more redaction, not less.
  return {
    globs: Object.entries(globs).flatMap(([label, list = []]) =>
      list.map((glob) => ({ glob, label: label as KeyRole, ignoresCase: label === 'listed' || label === 'vector' })),
    ),
    selectsAll,
    excludesField: (fieldName) => except?.includes(fieldName) ?? false,
    textOnly: selectsAll && !except,
    selectsBody: selectsAll || body ? 'always' : preset === 'genai_content' ? 'genai_event' : 'never',
    // An allow-list of attributes is not intended to redact span names.
    selectsNames: selectsAll && (findsText || !except),
  };
}
