import { join } from 'node:path';
import { readInputs } from '../../src/config/inputs.js';
import { resolveSettings } from '../../src/config/resolve-settings.js';
import type { Flags } from '../../src/config/settings.js';
import { createTempDirectory } from './sidecar.js';

interface ConfigSources {
  yaml?: string | Buffer;
  flags?: Flags;
  env?: Record<string, string>;
  files?: Record<string, string>;
}

/**
 * Writes `yaml` and `files` to a temporary directory and resolves the settings. `destinations` belongs to the first
 * exporter.
 */
export async function resolveConfig({ yaml, flags, env = {}, files }: ConfigSources) {
  const directory = createTempDirectory({ ...files, 'toolsieve.yaml': yaml ?? '' });
  const config = yaml === undefined ? undefined : join(directory, 'toolsieve.yaml');
  const inputs = await readInputs({ config, ...flags }, env);
  const settings: any = await resolveSettings(inputs);
  return {
    ...settings,
    destinations: settings.exporters[0]?.destinations ?? {},
    directory,
    secrets: inputs.secrets,
    warnings: [...inputs.warnings],
  };
}

/** Returns the message that `resolveConfig` rejects with, without the temporary directory's path, or 'no error'. */
export const getConfigError = (sources: ConfigSources) =>
  resolveConfig(sources).then(
    () => 'no error',
    (error) => error.message.replace(/\S*toolsieve-\w+[/\\]/g, ''),
  );

/** Returns `variables` with the prefix `OTEL_EXPORTER_OTLP_` on each name. */
export const createOtlpEnv = (variables: Record<string, string>) =>
  Object.fromEntries(Object.entries(variables).map(([name, value]) => [`OTEL_EXPORTER_OTLP_${name}`, value]));
