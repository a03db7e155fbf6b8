// Detects secrets of any format by their context: after a credential's name, in a URL or DSN, or on a command line.
import { CREDENTIAL_STEMS, USER_NAME_KEY } from '../../../conventions/credential-keys.js';
import { splitUrl } from '../../../conventions/url-scanner.js';
import { type Detector, type Range, createFinder } from '../detector.js';
import { createWordPrefilter } from '../prefilters.js';
import { isRandom } from '../randomness.js';
import { findSecretAfterName, findSecretByKey } from './credential-name.js';
import { UNQUOTED_END, isGenerated, isPlaceholder, isSecret, getTerminator, readValue } from './credential-value.js';
import { findDsnPassword, findPasswordInUserName } from './user-password.js';

/** Returns the range of the password or token in the user info of a URL. `start` is the offset after `://`. */
function findUrlSecret(text: string, start: number): Range | undefined {
  const { userInfo } = splitUrl(text, start, 'userInfoOnly');
  const [user = '', ...passwordParts] = userInfo.slice(0, -1).split(':');
  const password = passwordParts.join(':');
  const end = start + userInfo.length - 1;
  // The user name may be a token, with a fixed word as the password.
  if (isGenerated(user, true) && !(password && isRandom(password))) return { start, end };
  return password && !isPlaceholder(password) ? { start: end - password.length, end } : undefined;
}

/** Returns the range of the optionally quoted password argument at `start`, unless it is code or a placeholder. */
function findArgumentSecret(text: string, start: number): Range | undefined {
  const { 0: opening, 1: quote = '' } = /^ ?(["'])?/.exec(text.slice(start, start + 2))!;
  const terminator = getTerminator(quote, 'password');
  return readValue(text, start + opening.length, terminator, (value) => isSecret(value, 'password', 'assignment'));
}

/** Returns the range of the password in the unquoted value at `start`, which follows the key of a user name. */
function findUserFieldSecret(text: string, start: number): Range | undefined {
  let password: Range | undefined;
  const key = text.slice(Math.max(start - 24, 0), start);
  const value = readValue(text, start, UNQUOTED_END, (head) => !!(password = findPasswordInUserName(head, key)));
  return value && { start: start + password!.start, end: value.end };
}

// Each context pattern below ends where its value starts. The `@` of a DSN follows its secret instead.
const REST_OF_NAME = `(?:${CREDENTIAL_STEMS.join('|')})[\\w.-]*`;
/** Parameters that are secret only in a URL query. */
const SIGNING = '(?=sig|code|hmac)(?<=(?:[?&]|&amp;)(?:[\\w-]{0,16}[_-])?)(?:sig|signature|code|hmac)=';
const CURL_USER = ' (?:-u|--user)[ =]?["\']?[\\w.@-]{0,64}:(?!//)(?<=\\bcurl [^|;]{1,300})';
/** Matches a `-p` password flag. After `mysql -p` and a space, the next argument is a database name. */
const PASSWORD_FLAG = ' -p(?<=\\b(?:mysql\\w{0,5}|mariadb|sshpass|login) [^\\n|;]{2,120})(?! (?<=mysql.{0,128}))';
const SQL_USER = 'identified by(?= ["\'])';

/** These patterns start near the `=`, because the prefilter would otherwise stop at each "use" in ordinary text. */
const USER_FIELDS = ['er=(?<=user=)', 'me=(?<=user[_.-]?name=)'];
const USER_FIELD = `(?:${USER_FIELDS.join('|')})["']?`;

const CONTEXT = new RegExp(
  `(${REST_OF_NAME})|(://)|(${SIGNING})|(${USER_FIELD})|@|${CURL_USER}|${PASSWORD_FLAG}|${SQL_USER}`,
  'gi',
);
/** The start of each alternative of CONTEXT, other than a credential's name. */
const CONTEXT_PREFIXES = ['://', 'sig', 'code=', 'hmac=', ' -u', ' --user', ' -p', 'identified', ...USER_FIELDS];
const skipToContext = createWordPrefilter([...CREDENTIAL_STEMS, ...CONTEXT_PREFIXES], '@');

const findInText = createFinder(skipToContext, CONTEXT, (match, key) => {
  const { input: text, index, 0: context, 1: name, 2: url, 3: signing, 4: userField } = match;
  const end = index + context.length;
  if (name) return findSecretAfterName(text, end);
  if (url) return findUrlSecret(text, end);
  if (userField) return findUserFieldSecret(text, end);
  if (context === '@') return findDsnPassword(text, index, key);
  if (signing) return readValue(text, end, UNQUOTED_END, (value) => isGenerated(value, true));
  // The uppercase `-P` flag specifies the port.
  return context === ' -P' ? undefined : findArgumentSecret(text, end);
});

/** Returns the range of the secret in `text` if `key` names a credential, or a user name that includes a password. */
function findByKey(text: string, key: string): Range | undefined {
  const secret = skipToContext(key, 0) >= 0 ? findSecretByKey(text, key) : undefined;
  return secret ?? (USER_NAME_KEY.test(key) ? findPasswordInUserName(text, key) : undefined);
}

export const credential: Detector = {
  minLength: 4,
  find: (text, from, key) => (from === 0 ? findByKey(text, key) : undefined) ?? findInText(text, from, key),
};
