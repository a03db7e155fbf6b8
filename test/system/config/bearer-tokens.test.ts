import { afterAll, expect, test } from 'vitest';
import { createRequest } from '../../support/otlp.js';
import { sendOnce } from '../../support/client.js';
import { cleanUp, startSidecar } from '../../support/sidecar.js';

afterAll(cleanUp);

const config = 'receiver: { bearer_tokens_file: tokens }';

test('a file with only comments logs a warning, and every request is refused', async () => {
  const sidecar = await startSidecar(['--export', 'none'], { config, files: { tokens: '#\n#retired\n' } });
  for (const authorization of [undefined, 'Bearer ', 'Bearer #', 'Bearer #retired', 'Bearer retired']) {
    const headers = authorization ? { authorization } : undefined;
    const response = await sendOnce('http/protobuf', sidecar.http, 'traces', createRequest('traces', [{}]), {
      headers,
    });
    expect(response.code, authorization).toBe(401);
  }
  expect(sidecar.getLogs()[0]).toMatchObject({ level: 'warn', msg: expect.stringMatching(/every request is refused/) });
});
