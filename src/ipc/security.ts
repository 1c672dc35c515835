import type { KerberosOptions, Protection } from "../net/sasl/options.ts";
import type { Awaitable } from "./service.ts";

/** What proves that a token is ours. */
export interface TokenSecret {
  readonly identifier: Uint8Array;
  readonly password: Uint8Array;
}

export interface ClientSecurity {
  /** Used before Kerberos if the server takes tokens. */
  token?: TokenSecret | undefined;
  kerberos?: KerberosOptions | undefined;
  /** Who the server must be under Kerberos. In a name, `_HOST` stands for the server's host. */
  serverPrincipal?: string | ((principal: string) => boolean) | undefined;
  /** The levels to accept, the preferred one first. Default: `["authentication"]`. */
  protection?: readonly Protection[] | undefined;
  /** Goes on, unauthenticated and unprotected, with a server that has security off. Default: false. */
  allowSimple?: boolean | undefined;
}

export interface TokenOwner {
  readonly password: Uint8Array;
  readonly user: string;
  readonly realUser?: string | undefined;
}

export interface ServerSecurity {
  /** Takes Kerberos. The principal is `service/host@REALM`, where the host may be `_HOST`. */
  kerberos?:
    | {
        principal: string;
        keytab: string;
        /** Default: the first part of a principal of the server's realm, and the whole of any other. */
        userOf?: ((principal: string) => string) | undefined;
      }
    | undefined;
  /**
   * Takes tokens. Gives the password that belongs to an identifier, which nobody has vouched for yet. To refuse
   * one it gives nothing, or throws a `RemoteError` that says why.
   */
  lookUpToken?: ((identifier: Buffer) => Awaitable<TokenOwner | undefined>) | undefined;
  /** The levels to offer. Default: `["authentication"]`. */
  protection?: readonly Protection[] | undefined;
}
