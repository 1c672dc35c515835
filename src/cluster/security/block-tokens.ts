/**
 * A block token lets its holder read or write one block. Java's client looks inside, so it has Hadoop's layout:
 *
 *     vlong expiry | vint key id | user | pool | vlong block id | vint count | each mode as a Text
 *
 * The user and the pool are each an int32 length and UTF-8.
 */
import { createHmac, randomBytes, randomInt, timingSafeEqual } from "node:crypto";
import { sized, vlong, WritableReader } from "../../formats/java/writable.ts";
import type { ExtendedBlock } from "../../hdfs/proto/hdfs.gen.ts";
import type { Token } from "../../hdfs/proto/token.gen.ts";
import type { TokenOwner, TokenSecret } from "../../ipc/security.ts";
import { AuthenticationError } from "../../net/sasl/errors.ts";

export type BlockAccess = "READ" | "WRITE";

interface Grant {
  readonly expires: number;
  readonly keyId: number;
  readonly user: string;
  readonly poolId: string;
  readonly blockId: bigint;
  readonly modes: string[];
}

/** The key is in memory only. After a restart of the whole cluster, clients ask for new tokens as at expiry. */
export class BlockTokens {
  readonly #key = { id: randomInt(1, 2 ** 31), secret: randomBytes(32) };
  readonly #lifeMs: number;

  constructor(lifeMs: number) {
    this.#lifeMs = lifeMs;
  }

  issue(user: string, { poolId, blockId }: ExtendedBlock, access: BlockAccess): Token {
    const head = [Date.now() + this.#lifeMs, this.#key.id].map(vlong);
    const identifier = Buffer.concat([
      ...head,
      string(user),
      string(poolId),
      vlong(blockId),
      vlong(1),
      sized(access),
    ]);
    return { identifier, password: this.#sign(identifier), kind: "HDFS_BLOCK_TOKEN", service: "" };
  }

  /** For SASL, in which the client then shows that it has this password. */
  lookUp(identifier: Buffer): TokenOwner {
    return { user: this.#read(identifier).user, password: this.#sign(identifier) };
  }

  require(token: TokenSecret | undefined, block: ExtendedBlock, access: BlockAccess): void {
    if (!token?.identifier.length) throw refused("is missing");
    const grant = this.#read(token.identifier);
    const password = this.#sign(token.identifier);
    if (token.password.length !== password.length || !timingSafeEqual(token.password, password))
      throw refused("has the wrong password");
    if (grant.poolId !== block.poolId || grant.blockId !== block.blockId || !grant.modes.includes(access))
      throw refused(`gives no ${access} access to block ${block.blockId}`);
  }

  #read(identifier: Uint8Array): Grant {
    const grant = decode(identifier);
    if (grant.keyId !== this.#key.id) throw refused("is not from this run of the cluster");
    if (grant.expires <= Date.now()) throw refused("has expired");
    return grant;
  }

  #sign(identifier: Uint8Array): Buffer {
    return createHmac("sha256", this.#key.secret).update(identifier).digest();
  }
}

function string(text: string): Buffer {
  const bytes = Buffer.from(`\0\0\0\0${text}`);
  bytes.writeInt32BE(bytes.length - 4);
  return bytes;
}

function decode(identifier: Uint8Array): Grant {
  const reader = new WritableReader(identifier);
  const readString = (): string => reader.take(reader.take(4).readInt32BE()).toString();
  try {
    const [expires, keyId] = [reader.number(), reader.number()];
    const [user, poolId, blockId] = [readString(), readString(), reader.bigint()];
    const modes: string[] = [];
    for (let left = reader.number(); left > 0; left--) modes.push(reader.text());
    return { expires, keyId, user, poolId, blockId, modes };
  } catch {
    throw refused("cannot be read");
  }
}

function refused(why: string): AuthenticationError {
  return new AuthenticationError("ERR_INVALID_TOKEN", `The block token ${why}.`);
}
