import { HowdahError } from "../../base/errors.ts";
import type { Address } from "../../net/address.ts";

/** Where a KMS is. One port and one path serve all its hosts. */
export interface KmsAddress {
  /** As it was written, which is also the service of the KMS's tokens. */
  readonly uri: string;
  readonly isSecure: boolean;
  readonly hosts: readonly Address[];
  /** Such as `/kms`. */
  readonly basePath: string;
}

const KMS_URI = /^kms:\/\/(https?)@([\w.;-]+)(?::(\d{1,5}))?((?:\/[\w.~%-]*)*)$/i;

/** Reads `kms://https@one;two:9600/kms`. */
export function parseKmsUri(uri: string): KmsAddress {
  if (!/^kms:/i.test(uri)) {
    const message = `The cluster's keys are in a ${uri.split(":", 1)[0]}:// provider, and howdah gets keys only from a KMS. Serve them through one.`;
    throw new HowdahError("ENOTSUP", message);
  }
  const [, scheme = "", names = "", digits, path = ""] = KMS_URI.exec(uri) ?? [];
  const isSecure = scheme.toLowerCase() === "https";
  const port = Number(digits ?? (isSecure ? 443 : 80));
  const hosts = names.split(";").flatMap((host) => (host ? { host, port } : []));
  if (hosts.length > 0 && port <= 65_535) return { uri, isSecure, hosts, basePath: path.replace(/\/+$/, "") };
  throw new HowdahError(
    "ERR_CONFIG",
    "hadoop.security.key.provider.path, here or on the NameNode, is not a KMS's address. After kms: and two slashes, write https@host1;host2:9600/kms.",
  );
}
