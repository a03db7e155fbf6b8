import { readInputs } from '../config/inputs.js';
import { loadPolicy } from '../config/policy/policy-file.js';
import { resolveCatalogExporter, checkExporterNames } from '../config/policy/exporter-checks.js';
import { resolveSettings } from '../config/resolve-settings.js';
import type { Flags } from '../config/settings.js';
import { UsageError } from '../util/errors.js';

/**
 * Validates the config and the policy as `serve` does before it listens. Only the policy hash is written to stdout, so
 * that scripts can compare it with the `toolsieve_policy_info` metric.
 */
export async function runValidate(flags: Flags): Promise<void> {
  if (!flags.config && !flags.policy) throw new UsageError('nothing to validate; specify --config, --policy or both');
  const inputs = await readInputs(flags);
  const exporters = flags.config ? (await resolveSettings(inputs)).exporters : undefined;
  const { policy, hash } = await loadPolicy(flags);
  if (exporters?.length === 0) {
    inputs.warnings.add('No downstream is configured, so serve will need --export or OTEL_EXPORTER_OTLP_ENDPOINT');
  } else if (exporters) {
    resolveCatalogExporter(policy, exporters);
    for (const warning of checkExporterNames(policy, exporters)) inputs.warnings.add(warning);
  }
  for (const warning of inputs.warnings) console.error(`Warning: ${warning}`);
  console.error(`Valid. Policy: ${policy.summary}`);
  console.log(hash);
}
