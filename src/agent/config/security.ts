/** A security key that would have no effect is an error, since nothing else would show that the link is open. */
import { idleSecurityKeys } from "../../flume/client/security-keys.ts";
import { type Keys, text } from "../keys/keys.ts";
import type { Section } from "./section.ts";

/** Gives false after reporting each of a component's own security keys that lacks the key which switches it on. */
export function checkSecurityKeys(section: Section, keys: Keys): boolean {
  const written = (key: string): string | undefined =>
    key in keys && section.has(key) ? (section.peek(key, text("")) ?? "unknown") : undefined;
  // Where the keys have no switch, an address such as `https://` turns TLS on.
  const hasSwitch = "ssl" in keys || !("truststore" in keys);
  const meant = (key: string): string | undefined => (key === "ssl" && !hasSwitch ? "true" : written(key));
  const idle = idleSecurityKeys(meant, "require-client-cert" in keys ? "server" : "client");
  for (const { key, missing, message } of idle) section.error(missing, message, key);
  const isTrue = (key: string): boolean => meant(key)?.toLowerCase() === "true";
  if (isTrue("ssl") && isTrue("trust-all-certs") && written("truststore"))
    section.warn("truststore", "is ignored, and any receiver is trusted. Set trust-all-certs = false.");
  return idle.length === 0;
}
