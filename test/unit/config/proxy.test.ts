import { expect, test } from 'vitest';
import { resolveProxy } from '../../../src/config/network/proxy.js';

const getProxyUrl = (host: string, env: object, encrypted = true) =>
  resolveProxy({ host, port: 4317 }, encrypted, { ...env })?.href;

test.each([
  ['*', 'a.example', true],
  ['x.test, a.example', 'a.example', true],
  ['A.Example', 'b.a.example', true],
  ['.a.example', 'a.example.', true],
  ['*.a.example', 'b.a.example', true],
  ['a.example', 'aa.example', false],
  ['x.test,', 'a.example', false],
  ['a.example:4317', 'a.example', true],
  ['a.example:443', 'a.example', false],
  ['10.0.0.0/8', '10.2.3.4', true],
  ['10.0.0.0/8', '110.2.3.4', false],
  ['10.0.0.0/8', 'a.example', false],
  ['10.0.0.0/99,10.0.0.0/x,10.0.0.0/', '11.0.0.1', false],
  ['10.2.3.4:4317', '10.2.3.4', true],
  ['3.4', '10.2.3.4', false],
  ['fd00::/8', 'fd00::7', true],
  ['[fd00:0::7]:4317', 'fd00::7', true],
  ['fd00::7', 'fd00::8', false],
])('with NO_PROXY=%s, whether %s bypasses the proxy is %s', (list, host, isDirect) => {
  for (const name of ['NO_PROXY', 'no_proxy'])
    expect(getProxyUrl(host, { HTTPS_PROXY: 'http://proxy:3128', [name]: list })).toBe(
      isDirect ? undefined : 'http://proxy:3128/',
    );
});

test('the scheme selects the proxy variable, the lower-case name has priority, and an empty value is ignored', () => {
  const env = { https_proxy: ' a:1 ', HTTPS_PROXY: 'b:1', http_proxy: '', HTTP_PROXY: 'http://c' };
  expect([getProxyUrl('x.test', env), getProxyUrl('x.test', env, false)]).toEqual(['http://a:1/', 'http://c/']);
  expect(getProxyUrl('x.test', { HTTPS_PROXY: 'b:1' }, false)).toBeUndefined();
});

test.each(['socks5://me:SECRET@proxy', 'http://me:SECRET%@proxy', 'http://me:SECRET/@proxy'])(
  '%s is an error that names the variable and not the value, unless the proxy is not used',
  (HTTPS_PROXY) => {
    expect(() => getProxyUrl('x.test', { HTTPS_PROXY })).toThrow(/^HTTPS_PROXY: (?!.*SECRET)/);
    expect(getProxyUrl('localhost', { HTTPS_PROXY })).toBeUndefined();
  },
);
