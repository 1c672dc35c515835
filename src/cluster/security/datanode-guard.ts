import { messageOf } from "../../base/errors.ts";
import type { ExtendedBlock } from "../../hdfs/proto/hdfs.gen.ts";
import type { Token } from "../../hdfs/proto/token.gen.ts";
import type { TransferConnection } from "../../hdfs/transfer/connection.ts";
import type { Op } from "../../hdfs/transfer/ops.ts";
import { secureAsClient, secureAsServer, tokenLogin } from "../../hdfs/transfer/sasl.ts";
import { JavaClass, RemoteError } from "../../ipc/errors.ts";
import type { Identity } from "../../ipc/service.ts";
import { refusal } from "../refusals.ts";
import type { Admission, SharedSecurity } from "./shared.ts";

const HANDSHAKE_TIMEOUT_MS = 20_000;

/** A DataNode's part in security: SASL on its ports, and a block token for every operation. */
export class DataNodeGuard {
  readonly admission: Admission;
  readonly #security: SharedSecurity;

  constructor(security: SharedSecurity) {
    this.#security = security;
    this.admission = security.admission((identifier) =>
      overIpc(() => security.blockTokens.lookUp(identifier)),
    );
  }

  accept(connection: TransferConnection): Promise<void> {
    const { protection, blockTokens } = this.#security;
    return secureAsServer(connection, {
      protection,
      aes: true,
      passwordOf: (username) => blockTokens.lookUp(Buffer.from(username, "base64")).password,
      signal: AbortSignal.timeout(HANDSHAKE_TIMEOUT_MS),
    });
  }

  /** With a new token, so that a node which a client has named must prove that it has the key. */
  connect(connection: TransferConnection, block: ExtendedBlock): Promise<void> {
    return secureAsClient(connection, tokenLogin(this.writeToken(block), this.#security.protection), {
      aes: true,
    });
  }

  writeToken(block: ExtendedBlock): Token {
    return this.#security.blockTokens.issue(this.#security.owner, block, "WRITE");
  }

  /** Clients use one connection for many blocks, so the token that opened it does not count here. */
  check(op: Op): void {
    const { block, token } = op.name === "blockChecksum" ? op.request.header : op.request.header.baseHeader;
    const isWrite = op.name === "writeBlock" || op.name === "transferBlock";
    this.#security.blockTokens.require(token, block, isWrite ? "WRITE" : "READ");
  }

  requireReader({ authentication }: Identity, block: ExtendedBlock): void {
    if (authentication.method !== "token") throw refusal("denied", "This call needs the block's token.");
    const { blockTokens } = this.#security;
    const { identifier } = authentication;
    overIpc(() =>
      blockTokens.require({ identifier, password: blockTokens.lookUp(identifier).password }, block, "READ"),
    );
  }

  requireSuperuser(caller: Identity): void {
    this.#security.requireSuperuser(caller);
  }
}

function overIpc<Result>(check: () => Result): Result {
  try {
    return check();
  } catch (error) {
    throw new RemoteError(JavaClass.invalidToken, messageOf(error));
  }
}
