import tls, { type SecureContextOptions, type SecureVersion } from "node:tls";
import { HowdahError } from "../../base/errors.ts";
import type { TlsOptions } from "./options.ts";

/** TLS_ECDHE_RSA_WITH_AES_128_CBC_SHA is ECDHE-RSA-AES128-SHA. The suites of TLS 1.3 have one name. */
function openSslName(name: string): string {
  const [, exchange, cipher] = /^(?:TLS|SSL)_(.+)_WITH_(.+)$/.exec(name.toUpperCase()) ?? [];
  if (!exchange || !cipher) return name.toUpperCase();
  const short = cipher.replace("AES_", "AES").replace("_CBC", "").replace("POLY1305_SHA256", "POLY1305");
  return (exchange === "RSA" ? short : `${exchange}_${short}`).replaceAll("_", "-");
}

function ciphersOf({ includeCipherSuites = [], excludeCipherSuites = [] }: TlsOptions): string[] {
  const known = new Set(tls.getCiphers().map((name) => name.toUpperCase()));
  const excluded = excludeCipherSuites.map(openSslName).filter((name) => known.has(name));
  const isKept = (name: string): boolean => !excluded.includes(name);
  if (includeCipherSuites.length > 0) {
    return includeCipherSuites.map(openSslName).filter((name) => known.has(name) && isKept(name));
  }
  // The default list has groups, such as HIGH, which would bring an excluded suite back.
  const bans = excluded.filter((name) => !name.startsWith("TLS_")).map((name) => `!${name}`);
  return [...tls.DEFAULT_CIPHERS.split(":").filter(isKept), ...bans];
}

/** Applies the protocol and cipher lists. As in Java, a name that this machine lacks selects nothing. */
export function suitesOf(options: TlsOptions): SecureContextOptions {
  const { includeProtocols = [], excludeProtocols = [] } = options;
  const ciphers = ciphersOf(options);
  const versions = (["TLSv1.2", "TLSv1.3"] as SecureVersion[]).filter((version) => {
    const isNamed = (name: string): boolean => name.toLowerCase() === version.toLowerCase();
    const hasCipher = ciphers.some((name) => name.startsWith("TLS_") === (version === "TLSv1.3"));
    const isIncluded = includeProtocols.length === 0 || includeProtocols.some(isNamed);
    return hasCipher && isIncluded && !excludeProtocols.some(isNamed);
  });
  if (versions.length === 0) {
    throw new HowdahError(
      "ERR_TLS_CONFIG",
      "The protocol and cipher suite lists leave nothing to use. Allow TLSv1.2 or TLSv1.3, and a suite of that version.",
    );
  }
  return { ciphers: ciphers.join(":"), minVersion: versions[0], maxVersion: versions.at(-1) };
}
