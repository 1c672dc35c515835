import type { Server, TlsOptions } from "node:tls";
import { Properties } from "../../flume/client/properties.ts";
import { serverTlsOf } from "../../flume/client/tls-properties.ts";
import type { ServerTlsOptions } from "../../net/tls/options.ts";
import type { CheckedSection } from "../contracts/component.ts";
import { type Reporter, sentence } from "../contracts/reporter.ts";
import { flag, noEffect, type Settings, text } from "./keys.ts";

const storeType = noEffect("PEM, PKCS12 and JKS are told apart by their content");

const sharedKeys = {
  ssl: flag("Whether to use TLS.").default(false),
  keystore: text("A PEM, PKCS12 or JKS file with this end's key and certificates.").optional(),
  "keystore-password": text("The password of the keystore and of its key.").optional(),
  "keystore-type": storeType,
  "private-key": text("A PEM key that is kept apart from the certificates in `keystore`.").optional(),
  truststore: text(
    "A PEM, PKCS12 or JKS file with the certificates that vouch for the other end.",
  ).optional(),
  "truststore-password": text("The password of the truststore.").optional(),
  "truststore-type": storeType,
  "include-protocols": text("The TLS versions to allow, of TLSv1.2 and TLSv1.3.").optional(),
  "exclude-protocols": text("TLS versions to refuse.").optional(),
  "include-cipher-suites": text("The cipher suites to allow, by Java's names.").optional(),
  "exclude-cipher-suites": text("Cipher suites to refuse.").optional(),
};

/** For a source that listens. */
export const serverTlsKeys = {
  ...sharedKeys,
  "require-client-cert": flag("Whether a sender needs a certificate that `truststore` vouches for.").default(
    false,
  ),
};

export const clientTlsKeys = {
  ...sharedKeys,
  "trust-all-certs": flag("Whether to skip every check of the receiver's certificate.").default(false),
  "verify-hostname": flag("Whether the receiver's certificate must name its host.").default(true),
};

export type ServerTlsSettings = Settings<typeof serverTlsKeys>;

export function serverTlsOptions(
  settings: ServerTlsSettings,
  report?: Reporter,
): ServerTlsOptions | undefined {
  if (!settings.ssl) return undefined;
  return {
    ...serverTlsOf(new Properties(Object.entries(settings))),
    onRenewal: report && renewalLogger(report),
  };
}

export function renewalLogger(report: Reporter): (error?: Error) => void {
  return (error) =>
    error
      ? report.warn(`${sentence(error)} The certificates that were read before stay in use.`)
      : report.info("New connections use the certificates that are in the stores now.");
}

export function checkServerTls(settings: ServerTlsSettings, section: CheckedSection): void {
  const options = serverTlsOptions(settings);
  if (options && !options.keystore) section.error("keystore", "is missing, and ssl needs it.");
  if (!settings["require-client-cert"]) return;
  if (!options) section.error("require-client-cert", "is true, which needs ssl = true.");
  else if (!options.truststore) section.error("truststore", "is missing, and require-client-cert needs it.");
}

export interface ServerTls {
  /** For `tls.createServer` or `https.createServer`. */
  readonly options: TlsOptions;
  /** Makes that server take up renewed stores. */
  keepRenewed<S extends Server>(server: S): S;
}

/** Reads the stores, if `ssl` is on. */
export async function openServerTls(
  settings: ServerTlsSettings,
  report: Reporter,
): Promise<ServerTls | undefined> {
  const stores = serverTlsOptions(settings, report);
  if (!stores) return undefined;
  const { keepRenewed, loadServerTls } = await import("../../net/tls/context.ts");
  return {
    options: await loadServerTls(stores),
    keepRenewed<S extends Server>(server: S): S {
      keepRenewed(server, stores);
      return server;
    },
  };
}
