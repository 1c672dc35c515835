import type { ClientTlsOptions, ServerTlsOptions, TlsOptions } from "../../net/tls/options.ts";
import type { Properties } from "./properties.ts";

// Where a property is not set, Flume's environment variables stand in for it.

export function serverTlsOf(properties: Properties): ServerTlsOptions {
  const requireClientCert = properties.flag("require-client-cert");
  return {
    ...listsOf(properties),
    ...(requireClientCert ? trustOf(properties) : {}),
    keystore: properties.text("keystore") ?? variable("KEYSTORE_PATH"),
    keystorePassword: properties.text("keystore-password") ?? variable("KEYSTORE_PASSWORD"),
    privateKey: properties.text("private-key"),
    requireClientCert,
  };
}

export function clientTlsOf(properties: Properties): ClientTlsOptions {
  return {
    ...listsOf(properties),
    ...trustOf(properties),
    keystore: properties.text("keystore"),
    keystorePassword: properties.text("keystore-password"),
    privateKey: properties.text("private-key"),
    trustAllCerts: properties.flag("trust-all-certs"),
    verifyHostname: properties.flag("verify-hostname"),
  };
}

function trustOf(properties: Properties): TlsOptions {
  return {
    truststore: properties.text("truststore") ?? variable("TRUSTSTORE_PATH"),
    truststorePassword: properties.text("truststore-password") ?? variable("TRUSTSTORE_PASSWORD"),
  };
}

function listsOf(properties: Properties): TlsOptions {
  const list = (key: string, name: string): string[] | undefined =>
    (properties.text(key) ?? variable(name))?.split(/[\s,]+/);
  return {
    includeProtocols: list("include-protocols", "INCLUDE_PROTOCOLS"),
    excludeProtocols: list("exclude-protocols", "EXCLUDE_PROTOCOLS"),
    includeCipherSuites: list("include-cipher-suites", "INCLUDE_CIPHERSUITES"),
    excludeCipherSuites: list("exclude-cipher-suites", "EXCLUDE_CIPHERSUITES"),
  };
}

function variable(name: string): string | undefined {
  return process.env[`FLUME_SSL_${name}`]?.trim() || undefined;
}
