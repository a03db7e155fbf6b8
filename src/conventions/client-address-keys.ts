// The names under which libraries, proxies and log formats record an end user's IP address.
import { toAnyOf } from './words.js';

const USER = toAnyOf('client user enduser visitor customer caller requester viewer');
/** These words name an end user only in a header or variable such as `X-Real-IP` or `REMOTE_ADDR`. */
const ORIGIN = toAnyOf('remote real connecting originating external login');
const QUALIFIER = toAnyOf('socket source src public private local internal last geo nat device');
const ADDRESS = toAnyOf('ip(?:v|s)?(?:addr(?:ess(?:es)?)?)? addr(?:ess(?:es)?)?');

/** Matches the letters of a name, so that `client.address`, `X-Client-IP` and `clientip` need no separate entries. */
const CLIENT_ADDRESS_NAME = new RegExp(
  `${toAnyOf(`(?:${USER}|${ORIGIN})${QUALIFIER}?${ADDRESS} ${USER}(?:host)? enduserid forwarded(?:for)? xff`)}$`,
);

/** The separators after a name, and the earlier items of a list of addresses, as in `: for=10.0.0.1, for=`. */
const NON_NAME_TOKEN = /^(?:[\d.]*(?::\d*)?|(?:for|values?|unknown):?|[\da-f]*:[\da-f]*:[\da-f:.]*)$/i;

/** Every name has a letter that is not a hexadecimal digit, unlike a long list of addresses. */
const NAME_LETTER = /[g-z]/i;
const PREVIOUS_TOKEN = /(?<=(([\w.:-]+)[^\w.:-]*))/y;
const MAX_NAME_TOKENS = 3;

/** Whether `text`, a key or the text before an IP address, ends with the name of an end user's address. */
export function endsWithClientAddressName(text: string): boolean {
  if (!NAME_LETTER.test(text)) return false;
  let name = '';
  for (let end = text.length, tokenCount = 0; tokenCount < MAX_NAME_TOKENS;) {
    PREVIOUS_TOKEN.lastIndex = end;
    const { 1: tokenAndSeparator = '', 2: token } = PREVIOUS_TOKEN.exec(text) ?? [];
    if (!token) break;
    end -= tokenAndSeparator.length;
    if (tokenCount === 0 && NON_NAME_TOKEN.test(token)) continue;
    name = token + name;
    tokenCount++;
  }
  return CLIENT_ADDRESS_NAME.test(name.toLowerCase().replace(/[^a-z]/g, ''));
}
