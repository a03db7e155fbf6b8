// Resolves the named exporters from the `exporters` section, or the default one from the `exporter` section.
import { SIGNAL_NAMES } from '../../otlp/signals.js';
import { UsageError } from '../../util/errors.js';
import type { ExporterKeys } from '../config-document.js';
import type { Inputs } from '../inputs.js';
import { type Address, DEFAULT_EXPORTER, type Destination, type ExporterSettings } from '../settings.js';
import { describeDestinations, type ExporterSection, resolveDestinations } from './destinations.js';
import { listOptionVariables } from './otel-variables.js';

/** An exporter's name is also a spool directory name, which must be unique on case-insensitive file systems too. */
const NAME_PATTERN = /^[a-z\d][a-z\d_-]{0,63}$/;

/** Returns the config section of each exporter. Throws on an invalid name, or on conflicting sections or flags. */
function listSections({ config, flags, env, warnings }: Inputs): ExporterSection[] {
  const { exporter, exporters } = config.explicit;
  if (!exporters) return [{ name: DEFAULT_EXPORTER, key: 'exporter', explicit: exporter ?? {} }];
  if (exporter)
    throw new UsageError(
      `${config.locate('exporters')}: set exporters or exporter, not both; exporter is the same as exporters.default`,
    );
  if (!Object.hasOwn(exporters, DEFAULT_EXPORTER)) {
    const reason = 'valid only for an exporter named default, and exporters has none';
    if (flags.export || flags.protocol) throw new UsageError(`${flags.export ? '--export' : '--protocol'}: ${reason}`);
    const ignored = new Set(SIGNAL_NAMES.flatMap((signal) => listOptionVariables(env, signal)));
    if (ignored.size > 0) warnings.add(`Ignoring ${[...ignored].join(', ')}: ${reason}`);
  }
  return Object.entries(exporters).map(([name, explicit]) => {
    if (NAME_PATTERN.test(name)) return { name, key: `exporters.${name}`, explicit };
    throw new UsageError(`${config.locate('exporters', name)}: use up to 64 lower-case letters, digits, - and _`);
  });
}

/**
 * Removes a signal's `none` destinations if the signal has another destination. `none` accepts every batch, which would
 * hide that all real downstreams have rejected one.
 */
function removeRedundantNones(exporters: ExporterSettings[]): void {
  for (const signal of SIGNAL_NAMES) {
    const discarding = exporters.filter(({ destinations }) => destinations[signal]?.kind === 'none');
    if (exporters.some((exporter) => exporter.destinations[signal] && !discarding.includes(exporter)))
      for (const { destinations } of discarding) delete destinations[signal];
  }
}

const lacksAuthorization = (destination: Destination): boolean =>
  destination.kind === 'remote' && !('authorization' in destination.headers.current);

/** Adds a warning if there are several exporters and one would forward the clients' `authorization` header. */
function warnOnSharedCredentials(exporters: ExporterSettings[], { config, warnings }: Inputs): void {
  const isForwarded = config.keys.receiver.forward_headers.some((name) => /^authorization$/i.test(name.trim()));
  const recipients = exporters.filter(({ destinations }) => Object.values(destinations).some(lacksAuthorization));
  if (!isForwarded || exporters.length === 1 || recipients.length === 0) return;
  const names = recipients.map(({ name }) => name).join(', ');
  warnings.add(`The clients' authorization header is forwarded to ${names}; set an exporter's own to replace it`);
}

/** Returns the exporters that have at least one destination. `listeners` are the sidecar's own addresses. */
export async function resolveExporters(inputs: Inputs, listeners: Address[]): Promise<ExporterSettings[]> {
  const { config } = inputs;
  const exporters: ExporterSettings[] = [];
  for (const section of listSections(inputs)) {
    const { name, key } = section;
    const destinations = await resolveDestinations(section, inputs, listeners);
    if (Object.keys(destinations).length > 0)
      exporters.push({ name, required: (config.get(key) as ExporterKeys).required, destinations });
    else if (config.explicit.exporters)
      throw new UsageError(`${config.locate(key)}: requires endpoint or a per-signal endpoint`);
  }
  removeRedundantNones(exporters);
  warnOnSharedCredentials(exporters, inputs);
  return exporters;
}

export function describeExporters(exporters: ExporterSettings[]): string {
  const [first] = exporters;
  if (exporters.length === 1 && first?.name === DEFAULT_EXPORTER) return describeDestinations(first.destinations);
  return exporters.map(({ name, destinations }) => `${name} = ${describeDestinations(destinations)}`).join(' | ');
}
