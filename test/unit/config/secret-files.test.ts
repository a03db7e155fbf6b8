import { rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, expect, test, vi } from 'vitest';
import { createAuthority } from '../../support/certificates.js';
import { getConfigError, resolveConfig } from '../../support/config.js';
import { cleanUp } from '../../support/sidecar.js';

afterAll(cleanUp);

const authority = await createAuthority();
const [first, second] = [await authority.issueCertificate(), await authority.issueCertificate()];
const TLS = 'receiver:\n  grpc:\n    tls: { cert_file: cert.pem, key_file: key.pem, client_ca_file: ca.pem }';
const pems = { 'cert.pem': first.cert, 'key.pem': first.key, 'ca.pem': authority.ca };
const createMockLog = () => ({ info: vi.fn(), warn: vi.fn(), error: vi.fn(), throttled: vi.fn() });

test('the previous certificate and key remain active until both files have been rotated', async () => {
  const { receiver, secrets, directory } = await resolveConfig({ yaml: TLS, files: pems });
  const [log, onChange] = [createMockLog(), vi.fn()];
  receiver.grpc.tls.onChange(onChange);

  writeFileSync(join(directory, 'cert.pem'), second.cert);
  secrets.reload(log);
  expect(receiver.grpc.tls.current).toMatchObject({ cert: first.cert.trim(), key: first.key.trim() });
  expect(log.throttled.mock.calls[0][2].cause).toMatch(/key.pem is not the key of the certificate in .*cert.pem/);
  expect(secrets.staleCount).toBe(1);

  writeFileSync(join(directory, 'key.pem'), second.key);
  secrets.reload(log);
  secrets.reload(log);
  expect(onChange).toHaveBeenCalledExactlyOnceWith(
    expect.objectContaining({ cert: second.cert.trim(), key: second.key.trim() }),
  );
  expect(secrets.staleCount).toBe(0);
});

test.each([
  [{ 'key.pem': second.key }, 'key.pem is not the key of the certificate in cert.pem'],
  [{ 'key.pem': first.cert }, 'key.pem does not contain a PEM private key without a passphrase'],
  [{ 'ca.pem': 'hello' }, 'ca.pem does not contain complete PEM certificates'],
  [{ 'ca.pem': `${authority.ca}\n${first.cert.slice(0, 200)}` }, 'ca.pem does not contain complete PEM certificates'],
  [{ 'cert.pem': '\n' }, 'cert.pem is empty'],
])('invalid TLS files are an error at startup (%#)', async (files, cause) => {
  expect(await getConfigError({ yaml: TLS, files: { ...pems, ...files } })).toBe(
    `toolsieve.yaml:3: receiver.grpc.tls: ${cause}`,
  );
});

test('tokens and headers are reloaded from their files, and retained if a file is emptied or deleted', async () => {
  const { receiver, destinations, secrets, directory } = await resolveConfig({
    yaml: `receiver: { bearer_tokens: [fixed], bearer_tokens_file: tokens }
exporter: { endpoint: "http://127.0.0.1:1", header_files: { Authorization: auth } }`,
    files: { tokens: '\uFEFF# team a\r\none\r\n\r\ntwo\r\n', auth: 'Bearer old\n' },
  });
  const getCurrentValues = () => [receiver.bearerTokens.current, destinations.traces.headers.current];
  expect(getCurrentValues()).toEqual([['fixed', 'one', 'two'], { authorization: 'Bearer old' }]);

  writeFileSync(join(directory, 'tokens'), 'three');
  writeFileSync(join(directory, 'auth'), 'Bearer new');
  secrets.reload(createMockLog());
  expect(getCurrentValues()).toEqual([['fixed', 'three'], { authorization: 'Bearer new' }]);

  writeFileSync(join(directory, 'tokens'), '');
  rmSync(join(directory, 'auth'));
  secrets.reload(createMockLog());
  expect(getCurrentValues()).toEqual([['fixed', 'three'], { authorization: 'Bearer new' }]);
});
