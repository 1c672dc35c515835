import type { Socket } from "node:net";
import type { Duplex } from "node:stream";
import type { TLSSocket } from "node:tls";
import { HowdahError, messageOf } from "../base/errors.ts";
import { type CompressionOptions, deflateLevelOf, tlsProblemOf } from "./options.ts";
import { isJavaHello } from "./tls/client-hello.ts";
import type { ServerTlsOptions } from "./tls/options.ts";
import { refuseHttp } from "./wrong-protocol.ts";

export interface ServerTransportOptions extends CompressionOptions {
  /** The stores are read again for each connection, so a renewed certificate needs no restart. */
  tls?: ServerTlsOptions | undefined;
}

export interface AddressFilter {
  admits(address: string): Promise<boolean>;
}

interface Layer {
  /** Whether a stream that starts with this byte is of this layer. */
  startsWith(byte: number): boolean;
  /** Completes "The client ..." for one that lacks it. */
  readonly lack: string;
  wrap(wire: Duplex, start: Buffer): Promise<Duplex | undefined>;
}

/** Filters new connections, and sets up their TLS and deflate in whichever order the client has them. */
export class ServerTransport {
  readonly #protocol: string;
  readonly #filter: AddressFilter | undefined;
  readonly #layers: Layer[];

  /** Fails now, and not at the first connection, if a store is wrong. */
  static async create(
    protocol: string,
    options: ServerTransportOptions,
    filter?: AddressFilter,
  ): Promise<ServerTransport> {
    const { tls } = options;
    const level = deflateLevelOf(options);
    const layers = [];
    if (tls) layers.push(await tlsLayer(tls));
    if (level !== undefined) layers.push(await deflateLayer(level));
    return new ServerTransport(protocol, filter, layers);
  }

  private constructor(protocol: string, filter: AddressFilter | undefined, layers: Layer[]) {
    this.#protocol = protocol;
    this.#filter = filter;
    this.#layers = layers;
  }

  /**
   * Gives the stream of frames, or nothing if the client left. Errors complete the sentence "The client ...".
   * `onFirstByte` is called when there is a handshake to wait for.
   */
  async accept(socket: Socket, onFirstByte: () => void): Promise<Duplex | undefined> {
    if (this.#filter && !(await this.#filter.admits(socket.remoteAddress ?? ""))) {
      throw new HowdahError("ERR_IP_FILTERED", "is denied by ipFilterRules.");
    }
    let stream: Duplex | undefined = socket;
    for (let left = this.#layers; stream && left[0]; ) {
      const start = await peek(stream);
      if (!start) return undefined;
      if (stream === socket) onFirstByte();
      refuseHttp(start, this.#protocol);
      const layer = left.find(({ startsWith }) => startsWith(start[0] as number));
      if (!layer) throw new HowdahError("ERR_WRONG_PROTOCOL", left[0].lack);
      left = left.filter((other) => other !== layer);
      stream = await layer.wrap(stream, start);
      stream?.on("error", () => {}).once("close", () => socket.destroy());
    }
    return stream?.destroyed ? undefined : stream;
  }
}

/** The first bytes of a stream, which stay in it; nothing if it closes first. */
function peek(stream: Duplex): Promise<Buffer | undefined> {
  return new Promise((resolve, reject) => {
    if (stream.destroyed) return resolve(undefined);
    stream.once("close", () =>
      stream.errored instanceof HowdahError ? reject(stream.errored) : resolve(undefined),
    );
    stream.once("data", (chunk: Buffer) => {
      stream.pause().unshift(chunk);
      resolve(chunk);
    });
  });
}

async function deflateLayer(level: number): Promise<Layer> {
  const { DeflateStream, NO_DEFLATE } = await import("./deflate-stream.ts");
  return {
    // zlib's header has the method, 8, in its low bits, and a window size above them.
    startsWith: (byte) => (byte & 0x8f) === 8,
    lack: NO_DEFLATE,
    wrap: async (wire) => new DeflateStream(wire, level),
  };
}

const TLS_HANDSHAKE = 0x16;

async function tlsLayer(options: ServerTlsOptions): Promise<Layer> {
  const [tls, { loadServerTls }] = await Promise.all([import("node:tls"), import("./tls/context.ts")]);
  tls.createSecureContext(await loadServerTls(options));

  async function wrap(wire: Duplex, start: Buffer): Promise<Duplex | undefined> {
    const loaded = await loadServerTls(options).catch((cause: unknown) => {
      throw new HowdahError("ERR_TLS_CONFIG", `cannot be served. ${messageOf(cause)}`, { cause });
    });
    if (wire.destroyed) return undefined;
    // Flume 1.9's Netty fails a TLS 1.3 handshake whose records arrive together, and looks like any Java client.
    if (loaded.minVersion === "TLSv1.2" && isJavaHello(start)) loaded.maxVersion = "TLSv1.2";
    // Only a TLS server, and not a bare TLS socket, checks the client's certificate.
    return new Promise((resolve, reject) => {
      const refuse = (cause: Error, { authorizationError }: TLSSocket): void => {
        const problem = authorizationError
          ? `has a certificate that the truststore does not vouch for (${authorizationError}).`
          : `failed the TLS handshake (${tlsProblemOf(cause)}). Check its certificates, protocols and cipher suites.`;
        reject(new HowdahError("ERR_TLS", problem, { cause }));
      };
      tls.createServer(loaded, resolve).on("tlsClientError", refuse).emit("connection", wire);
    });
  }
  return {
    startsWith: (byte) => byte === TLS_HANDSHAKE,
    lack: "does not speak TLS, and this end does. Set ssl alike at both ends.",
    wrap,
  };
}
