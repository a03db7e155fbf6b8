import { dirname, resolve } from 'node:path';
import { MAX_DURATION_MS } from '../util/clock.js';
import { UsageError } from '../util/errors.js';
import { type ConfigDocument, type ExplicitKeys, withDefaults } from './config-document.js';
import { describePath, type KeyPath } from './files/schema-errors.js';
import { SecretFiles } from './files/secret-files.js';
import type { Flags } from './settings.js';

const MS_PER_UNIT: Record<string, number> = { ms: 1, s: 1000, m: 60_000, h: 3_600_000 };

/** The config file's keys with defaults applied, or only the defaults if there is no config file. */
export class ConfigFile {
  readonly keys: ConfigDocument;

  private constructor(
    /** The keys that the file sets, without defaults, because a default must not override an environment variable. */
    readonly explicit: ExplicitKeys,
    private readonly directory: string,
    private readonly formatLocation: (path: KeyPath) => string,
  ) {
    this.keys = withDefaults(explicit);
  }

  /** Reads the YAML config file at `path`, or returns an empty config if `path` is undefined. */
  static async read(path: string | undefined, env: NodeJS.ProcessEnv): Promise<ConfigFile> {
    if (path === undefined) return new ConfigFile({}, '.', describePath);
    const { readConfigYaml } = await import('./files/config-yaml.js');
    const { file, explicit } = readConfigYaml(path, env);
    return new ConfigFile(explicit, dirname(path), (keyPath) => file.locate(keyPath));
  }

  /** Returns the file name, line number and path of the dotted `key`, as the prefix of an error message. */
  locate(key: string, ...subpath: KeyPath): string {
    return this.formatLocation([...key.split('.'), ...subpath]);
  }

  /** Resolves `path` relative to the config file's directory. */
  resolvePath(path: string): string {
    return resolve(this.directory, path);
  }

  /** Parses the duration at the dotted `key`, such as `1m30s`. Throws if it is not between 1 ms and 500 h. */
  getDurationMs(key: string): number {
    const parts = [...String(this.get(key)).matchAll(/([\d.]+) ?(ms|s|m|h)/g)];
    const ms = Math.round(parts.reduce((sum, [, amount, unit]) => sum + Number(amount) * MS_PER_UNIT[unit!]!, 0));
    if (ms < 1 || ms > MAX_DURATION_MS) throw new UsageError(`${this.locate(key)}: must be between 1ms and 500h`);
    return ms;
  }

  /** Parses the size at the dotted `key`, such as `20MB` or `4Gi`. Throws if it is less than 1 KiB. */
  getBytes(key: string): number {
    const [, amount, prefix, binary] = /([\d.]+) ?([KMG]?)(I?)/.exec(String(this.get(key)).toUpperCase())!;
    const bytes = Math.round(Number(amount) * (binary ? 1024 : 1000) ** ['', 'K', 'M', 'G'].indexOf(prefix!));
    if (bytes < 1024) throw new UsageError(`${this.locate(key)}: must be at least 1KiB; is the unit missing?`);
    return bytes;
  }

  /** Returns the value at the dotted `key`. */
  get(key: string): unknown {
    return key.split('.').reduce((node: unknown, segment) => (node as Record<string, unknown>)[segment], this.keys);
  }
}

/** The sources of settings, in order of precedence, and the secrets and warnings collected while resolving them. */
export interface Inputs {
  flags: Flags;
  config: ConfigFile;
  env: NodeJS.ProcessEnv;
  secrets: SecretFiles;
  /** Warnings about settings that have no effect. They are logged once, at startup. */
  warnings: Set<string>;
}

/** Reads the config file and bundles it with `flags` and `env`. Throws a UsageError if a flag is empty. */
export async function readInputs(flags: Flags, env = process.env): Promise<Inputs> {
  // An empty flag is an error, so that `--policy "$UNSET"` is not treated as no policy.
  const emptyFlag = Object.entries(flags).find(([, value]) => value === '');
  if (emptyFlag) throw new UsageError(`--${emptyFlag[0]}: must not be empty`);
  const config = await ConfigFile.read(flags.config, env);
  return { flags, config, env, secrets: new SecretFiles(), warnings: new Set() };
}
