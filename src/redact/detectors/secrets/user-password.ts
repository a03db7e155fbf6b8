// Finds the password in `user:password` or `user/password` without a URL scheme: before a database's address, or as the
// value of a user name.
import { toAnyOf } from '../../../conventions/words.js';
import { findMatchEnd, type Range } from '../detector.js';
import { hasBothCases, UUID } from '../randomness.js';
import { isPlaceholder } from './credential-value.js';

/** Words before a colon that are a URI scheme, a namespace or an identity provider instead of a user name. */
const NAMESPACE = new RegExp(
  `^${toAnyOf(`mailto sips? xmpp acct tel npm jsr urn arn did spiffe system serviceaccount group role id uid oidc saml
    ldap github gitlab google slack discord telegram`)}$`,
  'i',
);

/** Whether `text` mixes character classes as a password does, unlike a name, a number or an id. */
function hasPasswordForm(text: string): boolean {
  if (text.length < 6 || UUID.test(text) || /^[\da-f]{16,}$/.test(text) || /@[\w.-]+\.[a-z]{2,}$/i.test(text))
    return false;
  return /[A-Za-z]/.test(text) && (/[\d!#$%^&*@]/.test(text) || /[a-z][A-Z].*[A-Z]|[A-Z]{2}[a-z]/.test(text));
}

// Each address pattern matches directly after the `@`.
const HOST = '[\\w.-]{1,128}';
/** The address in a DSN of Go's MySQL driver: `tcp(host)/`, `unix(path)/`, `(host)/`, or only `/database`. */
const GO_ADDRESS = /(?:tcp[46]?|unix)[(/]|[a-z\d-]{0,24}\([^\s()]{1,160}\)\/|\/[\w-]{0,64}(?![\w./-])/y;
const DATABASE_PORT = toAnyOf('330[67] 543[23] 6432 1433 152[12] 6379 27017 5672 26257');
const DATABASE_ADDRESS = new RegExp(`${HOST}:${DATABASE_PORT}(?!\\d)`, 'y');
/** A host with a port or a path. A version, a digest and a stack frame's `file:line:column` do not match. */
const ANY_ADDRESS = new RegExp(`(?!v?\\d+(?:\\.\\d+){0,2}[/:-]|sha\\d+:)${HOST}(?::\\d{2,5}(?![\\w:])|/\\w)`, 'y');
/** An Easy Connect string, a connect descriptor, or one of Oracle's default service names. */
const ORACLE_ADDRESS = new RegExp(
  `//\\w|tcps?://|\\( ?(?:description|address)|${HOST}:(?:152\\d|248[34])(?!\\d)|` +
    `(?:${HOST}(?::\\d+)?[/:])?(?:orcl\\w*|xe|\\w*pdb\\d*)(?![\\w/-])`,
  'iy',
);

/** Matches an Oracle client or setting at the end of a text, with any options. Any connect identifier may follow. */
const ORACLE_CONTEXT = new RegExp(
  `(?:\\b${toAnyOf('sqlplus sqlldr (?:exp|imp)(?:dp)? rman target userid conn(?:ect)? jdbc:oracle:\\w+')}|` +
    `(?:oracle|dsn|connect(?:ion)?[_.]?string)\\w{0,16})(?: -\\w+){0,4}[ =:("']{1,4}$`,
  'i',
);

/** Compiles a pattern that matches at an `@`, and captures the user name and the password before it. */
const compileUserInfo = (excludedBefore: string, separator: string, password: string): RegExp =>
  new RegExp(`(?<=(?<![\\w.$%${excludedBefore}-])([\\w.$%-]{1,64})${separator}(${password}))@`, 'y');
/** Go's driver does not escape a password, so the password may contain any delimiter. */
const GO_USER_INFO = compileUserInfo('', ':', '[^\\s"\'`]{1,128}');
const COLON_USER_INFO = compileUserInfo('/', ':', '[^\\s"\'`:/,;=()<>]{1,128}');
const ORACLE_USER_INFO = compileUserInfo('/@', '/', '"[^"\\n]{1,64}"|[^\\s"\'`:/,;=()<>]{1,128}');

type UserInfoTest = (user: string, password: string, userStart: number) => boolean;

/** Returns the range of the password that `pattern` captures before the `@` at `index`, if `accept` returns true. */
function readPassword(pattern: RegExp, text: string, index: number, accept: UserInfoTest): Range | undefined {
  pattern.lastIndex = index;
  const { 1: user, 2: password = '' } = pattern.exec(text) ?? [];
  if (!user || isPlaceholder(password)) return undefined;
  const start = index - password.length;
  return accept(user, password, start - 1 - user.length) ? { start, end: index } : undefined;
}

/** Returns the range of the password before the `@` at `index`, if that `@` is part of a connection string. */
export function findDsnPassword(text: string, index: number, key: string): Range | undefined {
  const isFollowedBy = (address: RegExp): boolean => findMatchEnd(address, text, index + 1) > index + 1;
  // A password that starts with `//` is the rest of a URL, and one that ends with a colon precedes an empty password.
  if (isFollowedBy(GO_ADDRESS))
    return readPassword(GO_USER_INFO, text, index, (_, password) => !/^\/\/|:$/.test(password));
  const isOracleLogin: UserInfoTest = (_user, _password, start) =>
    isFollowedBy(ORACLE_ADDRESS) ||
    ORACLE_CONTEXT.test(start === 0 ? `${key}=` : text.slice(Math.max(start - 48, 0), start));
  const isLogin: UserInfoTest = (user, password) =>
    !NAMESPACE.test(user) &&
    (isFollowedBy(DATABASE_ADDRESS) ||
      (isFollowedBy(ANY_ADDRESS) && hasBothCases(password) && hasPasswordForm(password)));
  return (
    readPassword(ORACLE_USER_INFO, text, index, isOracleLogin) ?? readPassword(COLON_USER_INFO, text, index, isLogin)
  );
}

const USER_AND_PASSWORD = /^([\w.@-]{1,64}):(?![/\\:])(\S{3,128})$/;
/** A database account has no namespace, so any text after the colon is a password. */
const DATABASE_KEY = /(?<![a-z])(?:db|database|pg|[a-z]{0,8}sql|postgres|redis|mongo(?:db)?)[_.-]?user/i;

/** Returns the range of the password within `value`, if `value` is a user name followed by a colon and a password. */
export function findPasswordInUserName(value: string, key: string): Range | undefined {
  const { 1: user, 2: password = '' } = USER_AND_PASSWORD.exec(value) ?? [];
  if (!user || isPlaceholder(password)) return undefined;
  const isPassword = DATABASE_KEY.test(key) || (!NAMESPACE.test(user) && hasPasswordForm(password));
  return isPassword ? { start: user.length + 1, end: value.length } : undefined;
}
