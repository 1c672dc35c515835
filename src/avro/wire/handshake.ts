import type { AvroService, PeerMessages } from "../service.ts";
import { type AvroReader, malformed } from "./binary.ts";
import {
  encodeHandshakeRequest,
  encodeHandshakeResponse,
  readHandshakeRequest,
  readHandshakeResponse,
} from "./envelope.ts";

/** The client's half. It remembers the server's protocol from one connection to the next. */
export class ClientHandshake {
  readonly #service: AvroService;
  #server: { hash: Buffer; messages: PeerMessages };

  constructor(service: AvroService) {
    this.#service = service;
    this.#server = service;
  }

  request({ withText }: { withText: boolean }): Buffer {
    const { hash, text } = this.#service;
    const clientText = withText ? text : undefined;
    return encodeHandshakeRequest({ clientHash: hash, clientText, serverHash: this.#server.hash });
  }

  /** Gives the codecs for this server, or nothing if it ran no call because it needs our protocol's text. */
  async accept(reader: AvroReader): Promise<PeerMessages | undefined> {
    const { match, serverText, serverHash } = readHandshakeResponse(reader);
    if (serverText !== undefined && serverHash && !serverHash.equals(this.#server.hash)) {
      this.#server = serverHash.equals(this.#service.hash)
        ? this.#service
        : { hash: serverHash, messages: await this.#service.resolve(serverText) };
    } else if (match === "CLIENT" && serverText === undefined) {
      throw malformed("the handshake lacks the server's protocol");
    }
    return match === "NONE" ? undefined : this.#server.messages;
  }
}

const MAX_CACHED_PROTOCOLS = 64;
/** The codecs of a protocol take some 30 times its text. */
const MAX_CACHED_LENGTH = 64 * 1024;

/** The server's half, shared by its connections. It remembers the clients' protocols last used. */
export class ServerHandshake {
  readonly #service: AvroService;
  readonly #cache = new Map<string, PeerMessages>();

  constructor(service: AvroService) {
    this.#service = service;
  }

  /** Gives the reply's prefix and, unless that says NONE, the codecs for this client. */
  async answer(reader: AvroReader): Promise<{ prefix: Buffer; messages: PeerMessages | undefined }> {
    const { clientHash, clientText, serverHash } = readHandshakeRequest(reader);
    const messages = this.#recall(clientHash) ?? (await this.#learn(clientHash, clientText));
    const match = !messages ? "NONE" : serverHash.equals(this.#service.hash) ? "BOTH" : "CLIENT";
    return { prefix: encodeHandshakeResponse(match, this.#service), messages };
  }

  #recall(hash: Buffer): PeerMessages | undefined {
    if (hash.equals(this.#service.hash)) return this.#service.messages;
    const key = hash.toString("hex");
    const messages = this.#cache.get(key);
    if (messages) this.#remember(key, messages);
    return messages;
  }

  async #learn(hash: Buffer, text: string | undefined): Promise<PeerMessages | undefined> {
    if (text === undefined) return undefined;
    const messages = await this.#service.resolve(text);
    if (text.length > MAX_CACHED_LENGTH) return messages;
    const { createHash } = await import("node:crypto");
    // Any hash serves its own connection. Only a true one is cached, so no client can spoil another's entry.
    if (createHash("md5").update(text).digest().equals(hash)) this.#remember(hash.toString("hex"), messages);
    return messages;
  }

  #remember(key: string, messages: PeerMessages): void {
    this.#cache.delete(key);
    this.#cache.set(key, messages);
    const [oldest] = this.#cache.keys();
    if (this.#cache.size > MAX_CACHED_PROTOCOLS) this.#cache.delete(oldest as string);
  }
}
