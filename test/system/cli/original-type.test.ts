// `check` and `apply` on tool files that contain an `_OTHER` tool without a name.
import { afterAll, describe, expect, it } from 'vitest';
import { cleanUp, runCli } from '../../support/sidecar.js';

afterAll(cleanUp);

const SEARCH = { type: '_OTHER', type_original: 'web_search_20250305' };

describe.concurrent.each<[string, (tool: object) => object]>([
  ['a tool list', (tool) => [tool]],
  ['a request to a model', (tool) => ({ model: 'm', tools: [tool] })],
])('%s', (_, createFile) => {
  const files = { in: JSON.stringify(createFile({ ...SEARCH, user_location: 'Paris' })) };

  it('passes check, and preserves type_original in apply', async () => {
    expect(await runCli(['check', 'in'], { files })).toMatchObject({
      code: 0,
      stdout: 'Validated 1 tool in 1 value: no violations.\n',
    });
    expect(JSON.parse((await runCli(['apply', 'in'], { files })).stdout)).toEqual(createFile(SEARCH));
  });
});
