/** A Kafka client's keys for TLS and SASL, without their `kafka.consumer.` or `kafka.producer.`. */

import { HowdahError, messageOf } from "../../../base/errors.ts";
import { Properties } from "../../../flume/client/properties.ts";
import { clientTlsOf } from "../../../flume/client/tls-properties.ts";
import type { ClientTlsOptions } from "../../../net/tls/options.ts";
import type { CheckedSection } from "../../contracts/component.ts";
import { choice, flag, freeText, noEffect, type Settings, text } from "../../keys/keys.ts";
import type { SaslLogin } from "../options.ts";
import { loginOf, parseLoginModule, readJaasFile } from "./jaas.ts";

const storeType = noEffect("PEM, PKCS12 and JKS are told apart by their content");

export const securityKeys = {
  "security.protocol": choice("Whether to use TLS, SASL or both.", [
    "PLAINTEXT",
    "SSL",
    "SASL_PLAINTEXT",
    "SASL_SSL",
  ]).default("PLAINTEXT"),
  "sasl.mechanism": choice("How to log in.", ["GSSAPI", "PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"], {
    notBuilt: true,
  }).default("GSSAPI"),
  "sasl.jaas.config": freeText("The login module and its options, in place of a JAAS file.").optional(),
  "sasl.kerberos.service.name": text("The first part of the brokers' principals.").optional(),
  "ssl.truststore.location": text("A PEM, PKCS12 or JKS file that vouches for the brokers.").optional(),
  "ssl.truststore.password": text("Its password.").optional(),
  "ssl.truststore.certificates": text("The same as PEM text.").optional(),
  "ssl.truststore.type": storeType,
  "ssl.keystore.location": text(
    "A PEM, PKCS12 or JKS file with this client's key and certificates.",
  ).optional(),
  "ssl.keystore.password": text("Its password.").optional(),
  "ssl.keystore.key": text("The key as PEM text.").optional(),
  "ssl.keystore.certificate.chain": text("Its certificates as PEM text.").optional(),
  "ssl.keystore.type": storeType,
  "ssl.key.password": text("The key's password. In a PKCS12 or JKS file it must be the file's.").optional(),
  "ssl.enabled.protocols": text("The TLS versions to allow, of TLSv1.2 and TLSv1.3.").optional(),
  "ssl.cipher.suites": text("The cipher suites to allow, by Java's names.").optional(),
  "ssl.endpoint.identification.algorithm": choice("How a broker's name is checked.", ["https"]).default(
    "https",
  ),
  "ssl.disableTLSHostnameVerification": flag("Whether a broker's certificate may name another host.").default(
    false,
  ),
};

export type SecuritySettings = Settings<typeof securityKeys>;

/** The command sets this from `-Djava.security.auth.login.config`. */
const JAAS_VARIABLE = "HOWDAH_JAAS_CONFIG";

export function tlsOf(settings: SecuritySettings): ClientTlsOptions | undefined {
  if (!settings["security.protocol"].endsWith("SSL")) return undefined;
  const { env } = process;
  const own = settings["ssl.keystore.location"] ?? pemOf(settings["ssl.keystore.certificate.chain"]);
  const password = settings["ssl.keystore.password"] ?? settings["ssl.key.password"];
  const stores = {
    // Unlike its Avro clients, Flume's Kafka clients fall back on its global keystore too.
    keystore: own ?? (env.FLUME_SSL_KEYSTORE_PATH || undefined),
    "keystore-password": password ?? (own ? undefined : env.FLUME_SSL_KEYSTORE_PASSWORD),
    "private-key": pemOf(settings["ssl.keystore.key"]),
    truststore: settings["ssl.truststore.location"] ?? pemOf(settings["ssl.truststore.certificates"]),
    "truststore-password": settings["ssl.truststore.password"],
    "include-protocols": settings["ssl.enabled.protocols"],
    "include-cipher-suites": settings["ssl.cipher.suites"],
    "verify-hostname": !settings["ssl.disableTLSHostnameVerification"],
  };
  return clientTlsOf(new Properties(Object.entries(stores)));
}

/** A properties file joins the lines of a value. */
function pemOf(value: string | undefined): string | undefined {
  return value?.replace(
    /\s*(-----BEGIN [A-Z ]+-----)([^-]*)(-----END [A-Z ]+-----)/g,
    (_, begin, body: string, end) =>
      `${begin}\n${body.replace(/\s/g, "").replace(/.{1,64}/g, "$&\n")}${end}\n`,
  );
}

/** Its errors' messages complete a sentence that starts with `sasl.jaas.config`. */
export async function saslOf(settings: SecuritySettings): Promise<SaslLogin | undefined> {
  if (!settings["security.protocol"].startsWith("SASL")) return undefined;
  const [inline, file] = [settings["sasl.jaas.config"], process.env[JAAS_VARIABLE]];
  if (!inline && !file) {
    const message = "is missing, and SASL needs it or a JAAS file in -Djava.security.auth.login.config.";
    throw new HowdahError("ERR_CONFIG", message);
  }
  try {
    const module = inline ? parseLoginModule(inline) : await readJaasFile(file as string);
    return loginOf(settings["sasl.mechanism"], module, settings["sasl.kerberos.service.name"]);
  } catch (error) {
    const subject = inline ? "cannot be used" : `is not set, and the JAAS file ${file} cannot be used`;
    throw new HowdahError("ERR_CONFIG", `${subject}: ${messageOf(error)}.`);
  }
}

/** `section` takes the keys without their prefix. */
export async function checkSecurity(settings: SecuritySettings, section: CheckedSection): Promise<void> {
  const protocol = settings["security.protocol"];
  for (const [family, isOn, others] of [
    ["ssl.", protocol.endsWith("SSL"), "SSL or SASL_SSL"],
    ["sasl.", protocol.startsWith("SASL"), "SASL_SSL or SASL_PLAINTEXT"],
  ] as const) {
    const idle = isOn
      ? undefined
      : Object.keys(securityKeys).find((key) => key.startsWith(family) && section.has(key));
    if (idle === undefined) continue;
    const state = section.has("security.protocol") ? protocol : "missing";
    const message = `is ${state}, so ${idle} would have no effect. Set it to ${others}, or remove the ${family} keys.`;
    section.error("security.protocol", message, idle);
  }
  const [store, key] = [settings["ssl.keystore.password"], settings["ssl.key.password"]];
  if (store && key && store !== key)
    section.error(
      "ssl.key.password",
      "differs from the keystore's. Make them equal with keytool -keypasswd.",
    );
  for (const name of [
    "ssl.truststore.certificates",
    "ssl.keystore.key",
    "ssl.keystore.certificate.chain",
  ] as const)
    if (settings[name]?.includes("-----BEGIN ") === false) section.error(name, "must be PEM text.");
  await saslOf(settings).catch((error: unknown) => section.error("sasl.jaas.config", messageOf(error)));
}
