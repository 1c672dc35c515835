export const REDACTED = "***";

const SECRET_NAME =
  /(passw(or)?d|passphrase|[-_.]pwd|secret|token|credentials?|authorization|(access|account|api|secret|encryption)[-_.]?key)$/i;

/** Whether a key, a property or an environment variable of this name holds a secret. */
export function isSecretName(name: string): boolean {
  return SECRET_NAME.test(name);
}

/** In these, a name before the `@` is a user's or a container's, and a `/` ends the host. */
const FILE_SYSTEM = /^(s?webhdfs|hdfs|viewfs|file|(local)?jceks|abfss?|wasbs?):\/\/([^:/]*(:\d+)?\/|[^:]*@)/i;

/** Hides what addresses carry in their user and query parts, and private keys in PEM. */
export function redact(text: string): string {
  return text
    .replace(/(?<![\w+.-])[\w+.-]+:\/\/\S+/g, redactAddress)
    .replace(/(?<=PRIVATE KEY-----)(?![^-]{0,4}-----BEGIN)[^-]{16,}/g, REDACTED);
}

function redactAddress(address: string): string {
  const start = address.indexOf("://") + 3;
  // A secret key of S3 may hold a slash, so a password runs to the last `@`.
  const end = address.lastIndexOf("@");
  const hasUser =
    end > start && /^[^/]*(:|@|$)/.test(address.slice(start, end)) && !FILE_SYSTEM.test(address);
  const query = /^(hdfs|viewfs|file):/i.test(address) ? -1 : address.indexOf("?");
  const scheme = address.slice(0, start);
  // Either mark may be part of the secret.
  if (hasUser && query >= 0 && query < end) return scheme + REDACTED;
  const rest = hasUser ? REDACTED + address.slice(end) : address.slice(start);
  return scheme + (query < 0 ? rest : rest.replace(/\?[^"]*[^"'`.,:)]/, `?${REDACTED}`));
}
