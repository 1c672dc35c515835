export const REDACTED = "***";

const SECRET_NAME =
  /(passw(or)?d|passphrase|[-_.]pwd|secret|token|credentials?|authorization|jaas\.config|keystore\.key|(access|account|api|secret|encryption)[-_.]?key)$/i;

/** Whether a key, a property or an environment variable of this name holds a secret. */
export function isSecretName(name: string): boolean {
  return SECRET_NAME.test(name);
}

/** In these, a name before the `@` is a user's or a container's, and a `/` ends the host. */
const FILE_SYSTEM = /^(s?webhdfs|hdfs|viewfs|file|(local)?jceks|abfss?|wasbs?):\/\/([^:/]*(:\d+)?\/|[^:]*@)/i;
/** What follows a scheme, up to a blank or to the next address of a list. */
const ADDRESS = /:\/\/(?<=([\w+.-]{1,32}):\/\/)(\S*?)(?=:\/\/|\s|$)/g;
const PRIVATE_KEY = /(-----BEGIN [A-Z ]{0,16}PRIVATE KEY-----).*?(?=-----END|$)/gs;

/** Hides what addresses carry in their user and query parts, and private keys in PEM. */
export function redact(text: string): string {
  return text
    .replace(ADDRESS, (_, scheme: string, rest: string) => `://${redactAddress(scheme, rest)}`)
    .replace(PRIVATE_KEY, `$1${REDACTED}`);
}

function redactAddress(scheme: string, rest: string): string {
  // A secret key of S3 may hold a slash, so a password runs to the last `@`.
  const end = rest.lastIndexOf("@");
  const hasUser =
    end > 0 && /^[^/]*(:|@|$)/.test(rest.slice(0, end)) && !FILE_SYSTEM.test(`${scheme}://${rest}`);
  // In a path of HDFS, `?` is a wildcard.
  const query = /^(hdfs|viewfs|file)$/i.test(scheme) ? -1 : rest.search(/\?|&\w{1,64}=/);
  // Either mark may be part of the secret.
  if (hasUser && query >= 0 && query < end) return REDACTED;
  const start = hasUser
    ? REDACTED + rest.slice(end, query < 0 ? undefined : query)
    : rest.slice(0, query < 0 ? undefined : query);
  return query < 0 ? start : start + rest.slice(query).replace(/^(.)[^"]*[^"'`.,:)]/, `$1${REDACTED}`);
}
