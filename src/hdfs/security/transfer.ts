import type { Abortable } from "../../base/deadline.ts";
import { codeOf, messageOf, TransportError } from "../../base/errors.ts";
import type { ClientSecurity } from "../../ipc/security.ts";
import { AuthenticationError } from "../../net/sasl/errors.ts";
import type { DataEncryptionKey, FsServerDefaults } from "../proto/hdfs.gen.ts";
import type { Token } from "../proto/token.gen.ts";
import type { TransferConnection } from "../transfer/connection.ts";
import type { TransferLogin } from "../transfer/sasl.ts";
import type { SecuritySettings } from "./settings.ts";

export interface TransferSecurityOptions {
  readonly settings: SecuritySettings;
  /** How the client authenticates to the NameNode, if it does. */
  readonly rpc: ClientSecurity | undefined;
  serverDefaults(signal: AbortSignal | undefined): Promise<FsServerDefaults>;
  fetchKey(signal: AbortSignal | undefined): Promise<DataEncryptionKey | undefined>;
}

export interface TransferTarget extends Abortable {
  readonly address: string;
  readonly port: number;
  readonly token: Token;
  dial(advice?: string): Promise<TransferConnection>;
}

const PROTECTION_KEY = "dfs.data.transfer.protection";
const SET_PROTECTION = `Set ${PROTECTION_KEY} as the DataNodes have it.`;
/** Only root can listen below this port. Such a DataNode takes that as its proof, and speaks no SASL. */
const FIRST_UNPRIVILEGED_PORT = 1024;

/** Nothing on a data port says whether it wants SASL, and a wrong guess looks like a lost connection. */
export class TransferSecurity {
  readonly #options: TransferSecurityOptions;
  #isEncrypted = false;
  #key: DataEncryptionKey | undefined;

  constructor(options: TransferSecurityOptions) {
    this.#options = options;
  }

  /** Asks the NameNode what `open` needs to know, so that no DataNode is blamed if that fails. */
  async prepare(signal: AbortSignal | undefined): Promise<void> {
    this.#isEncrypted = (await this.#options.serverDefaults(signal)).encryptDataTransfer ?? false;
    if (this.#isEncrypted) await this.#currentKey(signal);
  }

  /** For a DataNode's IPC port, which takes the block's token. */
  forIpc(token: Token): ClientSecurity | undefined {
    const { rpc, settings } = this.#options;
    if (token.identifier.length === 0) return undefined;
    return { token, protection: settings.rpcProtection, allowSimple: rpc?.allowSimple ?? true };
  }

  async open(to: TransferTarget): Promise<TransferConnection> {
    if (this.#isEncrypted) return this.#openWithKey(to);
    const { rpc, settings } = this.#options;
    const protection = settings.transferProtection;
    // A cluster that has security off issues no block tokens.
    if (!rpc || (rpc.allowSimple && to.token.identifier.length === 0)) return to.dial();
    if (!protection)
      return to.dial(to.port < FIRST_UNPRIVILEGED_PORT ? undefined : `It may need SASL. ${SET_PROTECTION}`);
    if (to.port >= FIRST_UNPRIVILEGED_PORT)
      return this.#handshake(to, ({ tokenLogin }) => tokenLogin(to.token, protection));
    if (protection.includes("authentication")) return to.dial();
    const message = `The DataNode at ${to.address} is on a privileged port, where data travels unprotected. To accept that, add authentication to ${PROTECTION_KEY}.`;
    throw new AuthenticationError("ERR_DOWNGRADE", message);
  }

  async #openWithKey(to: TransferTarget): Promise<TransferConnection> {
    const attempt = async (): Promise<TransferConnection> => {
      const key = await this.#currentKey(to.signal);
      return this.#handshake(to, ({ keyLogin }) => keyLogin(key));
    };
    return attempt().catch((error: unknown) => {
      if (codeOf(error) !== "ERR_INVALID_TOKEN") throw error;
      this.#key = undefined;
      return attempt();
    });
  }

  async #currentKey(signal: AbortSignal | undefined): Promise<DataEncryptionKey> {
    if (!this.#key || this.#key.expiryDate <= Date.now()) this.#key = await this.#options.fetchKey(signal);
    if (this.#key) return this.#key;
    const message =
      "The NameNode wants data transfer encrypted, but gives no key. Set dfs.block.access.token.enable on it.";
    throw new AuthenticationError("ERR_NO_CREDENTIALS", message);
  }

  async #handshake(
    to: TransferTarget,
    loginOf: (sasl: typeof import("../transfer/sasl.ts")) => TransferLogin,
  ): Promise<TransferConnection> {
    const sasl = await import("../transfer/sasl.ts");
    const connection = await to.dial(`It may take no SASL. ${SET_PROTECTION}`);
    try {
      await sasl.secureAsClient(connection, loginOf(sasl), {
        aes: this.#options.settings.aes,
        signal: to.signal,
      });
      return connection;
    } catch (error) {
      connection.destroy();
      if (error instanceof TransportError || to.signal?.aborted) throw error;
      const code = error instanceof AuthenticationError ? error.code : "ERR_AUTHENTICATION";
      const advice = code === "ERR_INVALID_TOKEN" ? "" : ` ${SET_PROTECTION}`;
      throw new AuthenticationError(
        code,
        `Cannot authenticate to the DataNode at ${to.address}. ${messageOf(error)}${advice}`,
      );
    }
  }
}
