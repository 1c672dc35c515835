/** A file's path, or its content as bytes or PEM text. The format is seen from the content: PEM, PKCS12 or JKS. */
export type StoreSource = string | Uint8Array;

export interface TlsOptions {
  /** This end's private key and certificate chain. */
  keystore?: StoreSource | undefined;
  /** Opens the keystore and its key. */
  keystorePassword?: string | undefined;
  /** A PEM key that is kept apart from the certificates in `keystore`. */
  privateKey?: StoreSource | undefined;
  /** The certificates that vouch for the other end. A client's default is Node's list of authorities. */
  truststore?: StoreSource | undefined;
  truststorePassword?: string | undefined;
  /** Of `TLSv1.2` and `TLSv1.3`. In these four lists, exclusion wins. */
  includeProtocols?: readonly string[] | undefined;
  excludeProtocols?: readonly string[] | undefined;
  /** By Java's names or by OpenSSL's. */
  includeCipherSuites?: readonly string[] | undefined;
  excludeCipherSuites?: readonly string[] | undefined;
  /**
   * The stores are read again for each connection. This hears when they have changed: with no error if the new ones
   * are in use, and with one if they cannot be, so that the last good ones stay. It must not throw.
   */
  onRenewal?: ((error?: Error) => void) | undefined;
}

export interface ServerTlsOptions extends TlsOptions {
  /** Admits only clients with a certificate that `truststore` vouches for. Default: false. */
  requireClientCert?: boolean | undefined;
}

export interface ClientTlsOptions extends TlsOptions {
  /** Checks nothing, so that anyone on the way can pose as the server. Default: false. */
  trustAllCerts?: boolean | undefined;
  /** Whether the server's certificate must name the host. Default: true. */
  verifyHostname?: boolean | undefined;
}
