/** `integrity` also signs all that follows the handshake, and `privacy` also encrypts it. */
export type Protection = "authentication" | "integrity" | "privacy";

export interface KerberosOptions {
  /** `_HOST` stands for this machine's name. Default: the ticket cache's principal, or the keytab's first. */
  principal?: string | undefined;
  /** Logs in with this file, and again whenever half of the ticket's life has passed. */
  keytab?: string | undefined;
  /** Without a keytab, where `kinit` left the ticket. Default: `KRB5CCNAME`, or the system's. */
  ticketCache?: string | undefined;
}
