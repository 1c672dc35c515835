/**
 * Both halves of SASL on a DataNode's data port. Each message is a delimited DataTransferEncryptorMessage.
 *
 *     client:    int32 0xDEADBEEF, an empty message
 *     DataNode:  a DIGEST-MD5 challenge
 *     client:    the response, and under privacy the cipher suites that it has
 *     DataNode:  its proof, and for AES two wrapped keys and their IVs
 */
import { randomBytes } from "node:crypto";
import type { Abortable } from "../../base/deadline.ts";
import { codeOf, messageOf } from "../../base/errors.ts";
import { answerChallenge, base64, type DigestLogin, issueChallenge } from "../../ipc/sasl/digest-md5.ts";
import type { TokenSecret } from "../../ipc/security.ts";
import { AuthenticationError } from "../../net/sasl/errors.ts";
import { badHandshake, type SecurityLayer } from "../../net/sasl/layer.ts";
import type { Protection } from "../../net/sasl/options.ts";
import type { DataEncryptionKey } from "../proto/hdfs.gen.ts";
import { type CipherOption, DataTransferEncryptorMessage as Message } from "../proto/transfer-sasl.gen.ts";
import { type AesKey, aes, wrapped } from "./ciphers.ts";
import type { TransferConnection } from "./connection.ts";
import { encodeDelimited, takeDelimited } from "./ops.ts";

const MAGIC = Buffer.from("deadbeef", "hex");
const PLACE = { protocol: "hdfs", serverId: "0" };
const AES = "AES_CTR_NOPADDING";
const AES_BYTES = 16;
/** A peer that has not authenticated gets little memory. */
const MAX_MESSAGE_BYTES = 16 * 1024;
const NOTHING = Buffer.alloc(0);

export type TransferLogin = Omit<DigestLogin, keyof typeof PLACE>;

export function tokenLogin(
  { identifier, password }: TokenSecret,
  protection: readonly Protection[],
): TransferLogin {
  return { username: base64(identifier), password, protection };
}

export function keyLogin(key: DataEncryptionKey): TransferLogin {
  const username = `${key.keyId} ${key.blockPoolId} ${base64(key.nonce)}`;
  return { username, password: key.encryptionKey, protection: ["privacy"], cipher: key.encryptionAlgorithm };
}

function send(connection: TransferConnection, message: Partial<Message>): void {
  connection.send(encodeDelimited(Message, { status: "SUCCESS", cipherOption: [], ...message }));
}

async function receive(
  connection: TransferConnection,
  options: Abortable,
): Promise<Message & { payload: Buffer }> {
  const message = await connection.receive((queue) => {
    const message = takeDelimited(queue, Message);
    if (!message && queue.length > MAX_MESSAGE_BYTES) throw badHandshake("a message is too long");
    return message;
  }, options);
  if (message.status === "SUCCESS") return { ...message, payload: message.payload ?? NOTHING };
  // Older DataNodes have no flag for a token that has expired.
  const isStale =
    message.status === "ERROR_UNKNOWN_KEY" ||
    message.accessTokenError ||
    /expired|IO error acquiring password/.test(message.message ?? "");
  const reason = message.message?.split("\n", 1)[0] ?? "no reason was given";
  throw isStale
    ? new AuthenticationError("ERR_INVALID_TOKEN", `The credential was refused: ${reason}`)
    : badHandshake(reason);
}

export interface ClientHalfOptions extends Abortable {
  /** Asks for AES in place of SASL's own ciphers. */
  aes: boolean;
}

/** Throws `ERR_INVALID_TOKEN` if a new token or key may help. The caller closes the connection after a failure. */
export async function secureAsClient(
  connection: TransferConnection,
  login: TransferLogin,
  options: ClientHalfOptions,
): Promise<void> {
  connection.send(MAGIC);
  send(connection, { payload: NOTHING });
  const { response, verify } = answerChallenge((await receive(connection, options)).payload, {
    ...login,
    ...PLACE,
  });
  const wantsAes = options.aes && login.protection.includes("privacy");
  send(connection, { payload: response, cipherOption: wantsAes ? [{ suite: AES }] : [] });
  const { payload, cipherOption } = await receive(connection, options);
  const { protection, layer } = verify(payload);
  if (!layer) return;
  const [option] = wantsAes && protection === "privacy" ? cipherOption : [];
  connection.protect(option ? aes(...unwrapKeys(option, layer)) : wrapped(layer));
}

function unwrapKeys(
  { suite, inKey, inIv, outKey, outIv }: CipherOption,
  layer: SecurityLayer,
): [AesKey, AesKey] {
  const unwrap = (wrappedKey: Buffer | undefined, iv: Buffer | undefined): AesKey => {
    const key = wrappedKey && layer.unwrap(wrappedKey);
    if (suite === AES && key && [16, 24, 32].includes(key.length) && iv?.length === AES_BYTES)
      return { key, iv };
    throw badHandshake("the DataNode's AES key is of no use");
  };
  return [unwrap(inKey, inIv), unwrap(outKey, outIv)];
}

export interface ServerHalfOptions extends Abortable {
  protection: readonly Protection[];
  /** Gives AES to a client that asks for it. */
  aes: boolean;
  /**
   * The password of a block token whose identifier, in base64, is `username`. To have the client fetch a new
   * token it throws an error with the code `ERR_INVALID_TOKEN`.
   */
  passwordOf(username: string): Uint8Array;
}

/** A failure has been reported to the client by the time that it is thrown. The caller then ends the connection. */
export async function secureAsServer(
  connection: TransferConnection,
  options: ServerHalfOptions,
): Promise<void> {
  const magic = await connection.receive((queue) => (queue.length < 4 ? undefined : queue.take(4)), options);
  if (!magic.equals(MAGIC))
    throw badHandshake("the client began without it. Set dfs.data.transfer.protection there");
  try {
    await receive(connection, options);
    const { challenge, read } = issueChallenge({ ...PLACE, protection: options.protection });
    send(connection, { payload: challenge });
    const { payload, cipherOption } = await receive(connection, options);
    const claim = read(payload);
    const { protection, layer, proof } = claim.verify(options.passwordOf(claim.username));
    if (layer && protection === "privacy" && options.aes && cipherOption.some(({ suite }) => suite === AES)) {
      const [incoming, outgoing] = [newKey(), newKey()];
      const [inKey, outKey] = [layer.wrap(incoming.key), layer.wrap(outgoing.key)];
      const option = { suite: AES, inKey, inIv: incoming.iv, outKey, outIv: outgoing.iv } as const;
      send(connection, { payload: proof, cipherOption: [option] });
      connection.protect(aes(outgoing, incoming));
    } else {
      send(connection, { payload: proof });
      if (layer) connection.protect(wrapped(layer));
    }
  } catch (error) {
    const accessTokenError = codeOf(error) === "ERR_INVALID_TOKEN";
    send(connection, { status: "ERROR", message: messageOf(error), accessTokenError });
    throw error;
  }
}

function newKey(): AesKey {
  return { key: randomBytes(AES_BYTES), iv: randomBytes(AES_BYTES) };
}
