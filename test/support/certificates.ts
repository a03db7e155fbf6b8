import { generate } from 'selfsigned';

const KEY = { keyType: 'ec', algorithm: 'sha256' } as const;
let authorityCount = 0;

/**
 * Creates a certificate authority. Its certificates are valid for server and client authentication, and are issued for
 * localhost and 127.0.0.1 unless `hostname` is specified.
 */
export async function createAuthority() {
  const root = await generate([{ name: 'commonName', value: `Test authority ${++authorityCount}` }], {
    ...KEY,
    extensions: [
      { name: 'basicConstraints', cA: true, critical: true },
      { name: 'keyUsage', keyCertSign: true, critical: true },
    ],
  });

  async function issueCertificate(hostname = 'localhost') {
    const loopback = hostname === 'localhost' ? [{ type: 7, ip: '127.0.0.1' } as const] : [];
    const leaf = await generate([{ name: 'commonName', value: hostname }], {
      ...KEY,
      ca: { key: root.private, cert: root.cert },
      extensions: [
        { name: 'extKeyUsage', serverAuth: true, clientAuth: true },
        { name: 'subjectAltName', altNames: [{ type: 2, value: hostname }, ...loopback] },
      ],
    });
    return { cert: leaf.cert, key: leaf.private };
  }

  return { ca: root.cert, issueCertificate };
}
