import { codeOf, messageOf, TransportError } from "../../base/errors.ts";
import { Reader } from "../../formats/protobuf/reader.ts";
import { JavaClass, RemoteError } from "../errors.ts";
import { RpcResponseHeader } from "../proto/headers.gen.ts";
import type { Wrapping } from "../sasl/wrapping.ts";
import { IpcFrameDecoder } from "../wire.ts";
import type { Answer } from "./providers.ts";

export interface Reply {
  readonly callId: number;
  readonly outcome: Answer | RemoteError;
}

/** What else a user may have pointed us at, by the first bytes that it sends. */
const WRONG_PEERS: [firstBytes: string, what: string][] = [
  ["HTTP", "HTTP"],
  ["SSH-", "SSH"],
  ["\x15\x03", "TLS"],
  ["\xff\xff\xff\xff", "an IPC version before 9 (Hadoop 1 or older)"],
];

/** Turns what one server sends into replies. */
export class ReplyDecoder {
  readonly #frames: IpcFrameDecoder;
  readonly #address: string;
  readonly #clientId: Buffer;
  /** Set once SASL has agreed on integrity or privacy. */
  wrapping: Wrapping | undefined;
  #hasReplied = false;

  constructor(address: string, clientId: Buffer, maxReplyBytes: number) {
    this.#frames = new IpcFrameDecoder(maxReplyBytes);
    this.#address = address;
    this.#clientId = clientId;
  }

  push(chunk: Buffer): void {
    this.#frames.bytes.push(chunk);
  }

  /** Throws a `TransportError` when the bytes are not a reply, after which the connection is of no use. */
  next(): Reply | undefined {
    if (!this.#hasReplied) this.#refuseWrongPeer();
    try {
      const frame = this.wrapping ? this.wrapping.next(this.#frames) : this.#frames.next();
      return frame && this.#decode(frame);
    } catch (cause) {
      const options = { address: this.#address, mayHaveRun: true, cause };
      if (codeOf(cause) === "ERR_INTEGRITY")
        throw new TransportError(
          "ERR_INTEGRITY",
          `A reply from ${this.#address} was refused. ${messageOf(cause)}`,
          options,
        );
      const isTooLarge = codeOf(cause) === "ERR_TOO_LARGE";
      const advice = isTooLarge ? ", or raise ipc.maximum.response.length" : "";
      throw new TransportError(
        isTooLarge ? "ERR_TOO_LARGE" : "ERR_MALFORMED",
        `Cannot read the reply from ${this.#address}. ${messageOf(cause)} Check that this is a Hadoop RPC port${advice}.`,
        options,
      );
    }
  }

  #decode(frame: Buffer): Reply {
    const reader = new Reader(frame);
    const header = reader.message(RpcResponseHeader);
    const { callId, status, clientId } = header;
    this.#hasReplied = true;
    if (clientId?.length && !clientId.equals(this.#clientId))
      throw new Error("It is meant for another client.");
    if (status === "SUCCESS") return { callId, outcome: { body: reader.bytes(), stateId: header.stateId } };
    const options = { detail: header.errorDetail, fatal: status === "FATAL", address: this.#address };
    return {
      callId,
      outcome: new RemoteError(header.exceptionClassName ?? JavaClass.io, header.errorMsg ?? "", options),
    };
  }

  #refuseWrongPeer(): void {
    if (this.#frames.bytes.length < 4) return;
    const start = this.#frames.bytes.peek(4).toString("latin1");
    const [, what] = WRONG_PEERS.find(([firstBytes]) => start.startsWith(firstBytes)) ?? [];
    if (!what) return;
    throw new TransportError(
      "ERR_WRONG_PROTOCOL",
      `${this.#address} replied with ${what}, not Hadoop IPC. Use the RPC port, as in fs.defaultFS (often 8020), not the web UI's.`,
      { address: this.#address, mayHaveRun: false },
    );
  }
}
