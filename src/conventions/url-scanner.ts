// Finds the parts of a URL that may be secret: its user information, query and fragment.

/** A user name and its colon, before a password that may contain a slash because it does not start like a port. */
const USER_PREFIX = String.raw`[\w.%-]{1,64}:(?!\d*[/?#])`;
const EMBEDDED_USER_INFO = String.raw`[^ \t\r\n/?#"<>]*@|${USER_PREFIX}[^ \t\r\n"<>@]{1,256}@`;
/** As `EMBEDDED_USER_INFO`, and a password may contain an `@`. Each length is bounded, and a host must follow. */
const BOUNDED_USER_INFO = String.raw`[^\s:/?#"<>]{0,128}(?::(?!\d+[/?#',)])(?:[^\s/"<>]{1,512}|(?![/?#])[^\s"<>@]{1,256}))?@(?=[\w[$({-])`;
/** Includes a plain anchor such as `#usage`, but not a fragment that contains `=`. */
const EMBEDDED_ADDRESS = String.raw`[^ \t\r\n?#"<>]*(?:#[^ \t\r\n?="<>]*(?![^ \t\r\n?"<>]))?`;

/** Compiles a sticky URL pattern that captures the optional `userInfo`, the `address` and the optional `query`. */
const compileSyntax = (userInfo: string, address: string, query: string): RegExp =>
  new RegExp(`(${userInfo})?(${address})(${query})?`, 'y');

/** The delimiters of a URL's parts depend on the surrounding text. */
const SYNTAXES = {
  /** The URL is the entire text. A fragment counts as a query. */
  standalone: compileSyntax(`[^/?#]+@|${USER_PREFIX}[^?#@]{1,256}@`, '[^?#]*', '[^]+'),
  /** The URL ends at white space, a quote or an angle bracket. A fragment with a value counts as a query. */
  embedded: compileSyntax(EMBEDDED_USER_INFO, EMBEDDED_ADDRESS, '[?#][^ \\t\\r\\n"<>]+'),
  /** Reads no further than the user information, for a caller that searches the rest of the URL itself. */
  userInfoOnly: compileSyntax(BOUNDED_USER_INFO, '', ''),
};

/** `userInfo` ends with `@`. `query` starts with `?` or `#`, and includes the fragment. An absent part is empty. */
type UrlParts = Record<'userInfo' | 'address' | 'query', string>;

/** Splits the URL in `text` into consecutive parts. `start` is the offset after its `://`, or 0 if it has no scheme. */
export function splitUrl(text: string, start: number, syntax: keyof typeof SYNTAXES): UrlParts {
  const pattern = SYNTAXES[syntax];
  pattern.lastIndex = start;
  const { 1: userInfo = '', 2: address = '', 3: query = '' } = pattern.exec(text)!;
  return start === 0 ? { userInfo: '', address: userInfo + address, query } : { userInfo, address, query };
}
