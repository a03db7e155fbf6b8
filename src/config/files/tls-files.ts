import { createPrivateKey, X509Certificate, type KeyObject } from 'node:crypto';
import { UsageError } from '../../util/errors.js';
import type { TlsKeys } from '../config-document.js';
import type { ConfigFile } from '../inputs.js';
import type { Rotating, TlsMaterial } from '../settings.js';
import type { SecretFiles } from './secret-files.js';

const FILE_KEYS = ['ca_file', 'client_ca_file', 'cert_file', 'key_file'] as const;

/**
 * Returns the first certificate in `pem`. Parses all of them, because node:tls silently skips invalid CA certificates.
 */
function parseCertificates(pem: string, path?: string): X509Certificate {
  try {
    return pem
      .slice(pem.indexOf('-----BEGIN CERTIFICATE'))
      .split(/(?=-----BEGIN CERTIFICATE)/)
      .map((block) => new X509Certificate(block))[0]!;
  } catch {
    throw new UsageError(`${path} does not contain complete PEM certificates`);
  }
}

function parsePrivateKey(pem: string, path?: string): KeyObject {
  try {
    return createPrivateKey(pem);
  } catch {
    throw new UsageError(`${path} does not contain a PEM private key without a passphrase`);
  }
}

/** Returns a copy of the `tls` section `keys`, with its file paths resolved relative to the config file. */
export function resolveTlsPaths(keys: TlsKeys | undefined, config: ConfigFile): TlsKeys {
  const resolved = { ...keys };
  for (const key of FILE_KEYS) if (resolved[key]) resolved[key] = config.resolvePath(resolved[key]);
  return resolved;
}

/** Loads and validates the PEM files that `keys` specifies. `location` is the prefix of an error message. */
export function loadTls(keys: TlsKeys, location: string, secrets: SecretFiles): Rotating<TlsMaterial> {
  const paths = { ca: keys.ca_file ?? keys.client_ca_file, cert: keys.cert_file, key: keys.key_file };
  return secrets.load(location, paths, ({ ca, cert, key }) => {
    if (ca) parseCertificates(ca, paths.ca);
    if (!cert !== !key) throw new UsageError('a client certificate and its key must be set together');
    if (cert && key && !parseCertificates(cert, paths.cert).checkPrivateKey(parsePrivateKey(key, paths.key))) {
      throw new UsageError(`${paths.key} is not the key of the certificate in ${paths.cert}`);
    }
    return {
      ...(ca && { ca }),
      ...(cert && { cert, key }),
      ...(keys.min_version && { minVersion: `TLSv${keys.min_version}` }),
      ...(keys.server_name_override && { servername: keys.server_name_override }),
      ...(keys.insecure_skip_verify && { rejectUnauthorized: false }),
    };
  });
}
