import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, expect, test, vi } from 'vitest';
import { getConfigError, resolveConfig } from '../../support/config.js';
import { cleanUp } from '../../support/sidecar.js';

afterAll(cleanUp);

const yaml = 'receiver: { bearer_tokens_file: tokens }';

test.each([
  ['#\none\n#retired\n# note\n##\n', ['one']],
  ['\uFEFF#retired\r\none\r\n \t#retired\r\n#\r\ntwo', ['one', 'two']],
  ['one\r#retired\rtwo\r', ['one', 'two']],
  ['one\n\uFEFF#second file\n\u00A0#retired\n', ['one']],
  ['a#b\n two words \n', ['a#b', 'two words']],
])('the token file %j contains the tokens %j', async (tokens, expected) => {
  const { receiver, warnings } = await resolveConfig({ yaml, files: { tokens } });
  expect(receiver.bearerTokens.current).toEqual(expected);
  expect(warnings).toEqual([]);
});

test.each(['SECRET # note', 'SECRET\t#note', 'SECRET #'])('%j is an error that omits the token', async (line) => {
  const error = await getConfigError({ yaml, files: { tokens: `\r\n# team a\r\none\r\n${line}\r\n` } });
  expect(error).toMatch(/receiver.bearer_tokens_file: line 4 of tokens has a # after a token/);
  expect(error).not.toContain('SECRET');
});

test('a token in bearer_tokens may start with #, and the file may then contain only comments', async () => {
  const { receiver, warnings } = await resolveConfig({
    yaml: 'receiver: { bearer_tokens: ["#fixed", "# note"], bearer_tokens_file: tokens }',
    files: { tokens: '#none yet\n' },
  });
  expect(receiver.bearerTokens.current).toEqual(['#fixed']);
  expect(warnings).toEqual([]);
});

test('commenting out the last token revokes it', async () => {
  const { receiver, secrets, directory } = await resolveConfig({ yaml, files: { tokens: 'one\n' } });
  writeFileSync(join(directory, 'tokens'), '#one\n');
  secrets.reload({ info: vi.fn(), throttled: vi.fn() });
  expect(receiver.bearerTokens.current).toEqual([]);
});

test('in a reload, a line with a trailing comment is ignored with a warning, and revocations take effect', async () => {
  const { receiver, secrets, directory } = await resolveConfig({ yaml, files: { tokens: 'one\ntwo\nthree\n' } });
  writeFileSync(join(directory, 'tokens'), 'one # revoked\nthree\n');
  const log = { info: vi.fn(), warn: vi.fn(), throttled: vi.fn() };
  secrets.reload(log);
  expect(receiver.bearerTokens.current).toEqual(['three']);
  expect(log.warn.mock.calls).toMatchObject([
    [expect.stringMatching(/invalid entry/), { cause: expect.stringMatching(/^line 1 of/) }],
  ]);
});
