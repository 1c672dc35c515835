import type { Abortable } from "../../base/deadline.ts";
import { HowdahError } from "../../base/errors.ts";
import type { Settings } from "../conf/settings.ts";
import { during, HdfsError, type Operation } from "../errors.ts";
import type { FileEncryptionInfo, FsServerDefaults } from "../proto/hdfs.gen.ts";
import type { ClientIdentity } from "../security/identity.ts";
import type { FileCipher } from "./file-cipher.ts";
import type { KmsClient } from "./kms-client.ts";

export interface ZoneKeysOptions {
  readonly settings: Settings;
  readonly caller: ClientIdentity;
  serverDefaults(signal: AbortSignal | undefined): Promise<FsServerDefaults>;
}

const PROVIDER_KEY = "hadoop.security.key.provider.path";
const IV_BYTES = 16;

/** Gets the keys of one file system's encrypted files. The rest of this folder is loaded with the first of them. */
export class ZoneKeys {
  readonly #options: ZoneKeysOptions;
  readonly #closed = new AbortController();
  readonly #clients = new Map<string, KmsClient>();

  constructor(options: ZoneKeysOptions) {
    this.#options = options;
  }

  /** A key is kept only for as long as its file is open, so the KMS checks and audits each open. */
  async cipherOf(info: FileEncryptionInfo, operation: Operation, options: Abortable): Promise<FileCipher> {
    const algorithm = {
      AES_CTR_NOPADDING: `aes-${8 * info.key.length}-ctr`,
      SM4_CTR_NOPADDING: "sm4-ctr",
      UNKNOWN: "",
    }[info.suite];
    const { getCipherInfo } = await import("node:crypto");
    const isKnown = info.cryptoProtocolVersion === "ENCRYPTION_ZONES" && info.iv.length === IV_BYTES;
    if (!(isKnown && algorithm && getCipherInfo(algorithm)?.keyLength === info.key.length)) {
      const reason = `The file's cipher, ${info.suite} with ${8 * info.key.length} bits, is not supported`;
      throw new HdfsError("ENOTSUP", operation, reason);
    }
    const kms = await this.requireKms(operation, options);
    const { FileCipher } = await import("./file-cipher.ts");
    return new FileCipher(algorithm, await kms.unwrap(info, operation, options), info.iv);
  }

  /** The KMS that the NameNode names, or else the configuration's. Undefined if neither names one. */
  async findKms(operation: Operation, options: Abortable): Promise<KmsClient | undefined> {
    const uri = await this.#providerUri(operation, options);
    return uri && /^kms:/i.test(uri) ? this.#open(uri) : undefined;
  }

  async requireKms(operation: Operation, options: Abortable): Promise<KmsClient> {
    const uri = await this.#providerUri(operation, options);
    if (uri) return this.#open(uri);
    throw new HowdahError(
      "ERR_CONFIG",
      `${operation.path} needs a KMS, and none is named. Set ${PROVIDER_KEY}.`,
    );
  }

  close(): void {
    this.#closed.abort(new HowdahError("ERR_CLOSED", "The file system was closed."));
  }

  async #providerUri(operation: Operation, { signal }: Abortable): Promise<string | undefined> {
    const { conf } = this.#options.settings;
    const theirs = conf.boolean("dfs.client.ignore.namenode.default.kms.uri")
      ? undefined
      : (await during(operation, this.#options.serverDefaults(signal))).keyProviderUri?.trim();
    return theirs || (conf.get(PROVIDER_KEY) ?? conf.get("dfs.encryption.key.provider.uri"));
  }

  async #open(uri: string): Promise<KmsClient> {
    const { settings, caller } = this.#options;
    const options = {
      conf: settings.conf,
      caller,
      timeoutMs: settings.kmsTimeoutMs,
      closed: this.#closed.signal,
    };
    const opened =
      this.#clients.get(uri) ?? (await (await import("./kms-client.ts")).KmsClient.open(uri, options));
    // Calls that came together each opened one, and have yet to use it.
    if (!this.#clients.has(uri)) this.#clients.set(uri, opened);
    return this.#clients.get(uri) as KmsClient;
  }
}
