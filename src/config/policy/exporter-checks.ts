// Checks a policy's references to exporters against the configured exporters.
import type { Policy } from '../../policy/policy.js';
import { UsageError } from '../../util/errors.js';
import type { ExporterSettings } from '../settings.js';

const joinNames = (exporters: ExporterSettings[]): string => exporters.map(({ name }) => name).join(', ');

/**
 * Returns a warning for each exporter name in the policy's `exceptions` that is not in `exporters`. An unknown name is
 * not an error, because sidecars with different exporters may share one policy.
 */
export const checkExporterNames = ({ exceptions }: Policy, exporters: ExporterSettings[]): string[] =>
  [...exceptions.keys()]
    .filter((name) => !exporters.some((exporter) => exporter.name === name))
    .map((name) => `Unknown exporter ${JSON.stringify(name)} in the policy; configured: ${joinNames(exporters)}`);

/**
 * Returns the name of the exporter for the catalog, or undefined if the policy has no `catalog`. Throws unless exactly
 * one matching exporter has a logs destination.
 */
export function resolveCatalogExporter({ catalog }: Policy, exporters: ExporterSettings[]): string | undefined {
  if (!catalog) return undefined;
  const throwError = (reason: string): never => {
    throw new UsageError(`the policy's catalog ${reason}`);
  };
  const candidates = exporters.filter(({ name }) => name === (catalog.exporter ?? name));
  if (candidates.length === 0)
    throwError(`names the unknown exporter ${JSON.stringify(catalog.exporter)}; configured: ${joinNames(exporters)}`);
  const [first, ...others] = candidates.filter(({ destinations: { logs } }) => logs && logs.kind !== 'none');
  if (others.length > 0) throwError(`must set exporter, since ${joinNames([first!, ...others])} all export logs`);
  const names = joinNames(candidates).replaceAll(', ', ' or ');
  return first?.name ?? throwError(`has no logs endpoint; set endpoint or logs_endpoint for ${names}`);
}
