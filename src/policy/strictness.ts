// Compares tool settings by how much of a tool definition they remove.
import { getDescriptionChars, type PolicyDocument, PolicyError, type ToolsDocument } from './document.js';

type OtherFields = ToolsDocument['other_fields'];

/** Whether the setting `own` removes a field that `other` preserves. */
function hasStricterFields(own: OtherFields = 'strip', other: OtherFields = 'strip'): boolean {
  if (own === 'keep' || other === 'strip') return false;
  return other === 'keep' || other.some((field) => own === 'strip' || !own.includes(field));
}

/** Returns the names of the settings in which `own` preserves less than `other`. An omitted setting has its default. */
export function findStricterSettings(own: ToolsDocument, other: ToolsDocument): string[] {
  const stricterByKey = {
    mode: own.mode !== 'report' && other.mode === 'report',
    description: getDescriptionChars(own) < getDescriptionChars(other),
    parameters: own.parameters !== 'keep' && other.parameters === 'keep',
    other_fields: hasStricterFields(own.other_fields, other.other_fields),
  };
  return Object.entries(stricterByKey).flatMap(([key, isStricter]) => (isStricter ? key : []));
}

/**
 * Throws PolicyError if an exporter's override sets `schema` or makes the policy stricter. A stricter override would
 * stop protecting data if the exporter's name were misspelled.
 */
export function validateExporterOverrides({ tools: base = {}, overrides = [] }: PolicyDocument): void {
  overrides.forEach(({ match: { exporter }, tools }, index) => {
    if (exporter === undefined) return;
    const throwPolicyError = (key: string, message: string): never => {
      throw new PolicyError(['overrides', index, 'tools', key], message);
    };
    if ('schema' in tools)
      throwPolicyError('schema', 'violations are the same for all exporters, so schema cannot be set for one');
    const earlier = overrides.slice(0, index).filter(({ match }) => (match.exporter ?? exporter) === exporter);
    for (const other of [base, ...earlier.map((override) => override.tools)]) {
      const key = findStricterSettings(tools, other).find((key) => key in tools);
      const remedy =
        other === base
          ? 'than tools does; put the stricter setting in tools, and relax it for the other exporters'
          : 'than an earlier override does; move it before that override, or omit match.exporter to apply it to all';
      if (key) throwPolicyError(key, `an exporter's override may only relax the policy; this is stricter ${remedy}`);
    }
  });
}
