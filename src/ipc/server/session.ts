import { codeOf, HowdahError, messageOf } from "../../base/errors.ts";
import { Reader } from "../../formats/protobuf/reader.ts";
import type { Address } from "../../net/address.ts";
import { type ErrorDetail, JavaClass, RemoteError } from "../errors.ts";
import { IpcConnectionContext, RequestHeader, RpcRequestHeader, RpcSasl } from "../proto/headers.gen.ts";
import type { Negotiation, Proof, SaslServer } from "../sasl/server.ts";
import type { Identity } from "../service.ts";
import {
  AuthProtocol,
  CallId,
  encodeFrame,
  type Frame,
  IPC_VERSION,
  IpcFrameDecoder,
  MAGIC,
  NO_RETRY_COUNT,
  PREAMBLE_BYTES,
} from "../wire.ts";
import { admit, identify } from "./admission.ts";
import type { ServerSettings } from "./options.ts";
import { ProtocolInfo } from "./protocol-info.ts";
import { encodeFailure, type ReplyTo, refuseHttp, refuseVersion, successFrame } from "./responses.ts";

export interface IncomingCall {
  readonly header: RpcRequestHeader;
  readonly target: RequestHeader;
  /** Stands at the delimited parameter, which is decoded when the call runs. */
  readonly parameter: Reader;
  readonly identity: Identity;
}

/** What a client's bytes ask of the server next. */
export type Step =
  | { readonly kind: "call"; readonly call: IncomingCall }
  | { readonly kind: "reply"; readonly bytes: Buffer }
  | { readonly kind: "wait"; readonly until: Promise<void> }
  | { readonly kind: "refuse"; readonly bytes: Buffer | undefined; readonly reason: string };

/** A peer that has not said who it is gets little memory. */
const MAX_SETUP_FRAME_BYTES = 64 * 1024;
const HTTP_METHODS = ["GET ", "HEAD", "POST", "PUT ", "DELE", "OPTI", "PATC"];

function connectionReply(callId: number): ReplyTo {
  return { callId, clientId: Buffer.alloc(0), retryCount: NO_RETRY_COUNT };
}

function fatal(detail: ErrorDetail, message: string, className: string = JavaClass.rpcServer): RemoteError {
  return new RemoteError(className, message, { detail, fatal: true });
}

function invalidHeader(message: string): RemoteError {
  return fatal("FATAL_INVALID_RPC_HEADER", message);
}

/** What a look-up throws by accident may hold anything, and is not for a stranger to read. */
function notLetIn(error: unknown): RemoteError {
  if (!(error instanceof HowdahError))
    return fatal(
      "FATAL_UNAUTHORIZED",
      "The server could not check the caller. Tell its owner.",
      JavaClass.io,
    );
  const className = error instanceof RemoteError ? error.className : JavaClass.sasl;
  return fatal("FATAL_UNAUTHORIZED", error.message, className);
}

/** The server's side of one connection, with no socket: bytes go in, and steps come out. */
export class Session {
  framesRead = 0;
  readonly #frames: IpcFrameDecoder;
  readonly #settings: ServerSettings;
  readonly #peer: Address;
  readonly #sasl: SaslServer | undefined;
  #stage: "preamble" | "sasl" | "context" | Identity = "preamble";
  #negotiation: Negotiation | undefined;
  #proof: Proof | undefined;
  /** With `authorize`, the one protocol that the caller was admitted to. */
  #protocol: string | undefined;
  #isWaiting = false;
  /** What a wait came to. */
  #due: Step | undefined;

  constructor(settings: ServerSettings, peer: Address, sasl: SaslServer | undefined) {
    this.#settings = settings;
    this.#peer = peer;
    this.#sasl = sasl;
    this.#frames = new IpcFrameDecoder(Math.min(settings.maxRequestBytes, MAX_SETUP_FRAME_BYTES));
  }

  get isEstablished(): boolean {
    return typeof this.#stage === "object";
  }

  /** While true, no byte is looked at, so none should be read. */
  get isWaiting(): boolean {
    return this.#isWaiting;
  }

  get heldBytes(): number {
    return this.#frames.bytes.heldBytes + (this.#proof?.wrapping?.heldBytes ?? 0);
  }

  push(chunk: Buffer): void {
    this.#frames.bytes.push(chunk);
  }

  /** A response as it must travel. Responses must be sent in the order in which they were sealed. */
  seal<Response extends Frame>(response: Response): Response | Buffer {
    return this.#proof?.wrapping?.wrap(response) ?? response;
  }

  /** Gives nothing when more bytes are needed, or during a wait. After a refusal the session is over. */
  next(): Step | undefined {
    if (this.#isWaiting) return undefined;
    if (this.#stage === "preamble") return this.#readPreamble();
    const due = this.#due;
    this.#due = undefined;
    if (due) return due;
    try {
      for (let frame = this.#nextFrame(); frame; frame = this.#nextFrame()) {
        this.framesRead++;
        const step = this.#readFrame(new Reader(frame));
        if (step) return step;
      }
      return undefined;
    } catch (error) {
      // Java answers a bad length by closing, with no error frame.
      return { kind: "refuse", bytes: undefined, reason: messageOf(error) };
    }
  }

  #nextFrame(): Buffer | undefined {
    const wrapping = this.#proof?.wrapping;
    return wrapping ? wrapping.next(this.#frames) : this.#frames.next();
  }

  #refuse(replyTo: ReplyTo, error: unknown): Step {
    return { kind: "refuse", bytes: this.seal(encodeFailure(replyTo, error)), reason: messageOf(error) };
  }

  /** Holds back all further frames until `work` is done. If it fails, the caller is not let in. */
  #wait(callId: number, work: Promise<Step | undefined>): Step {
    this.#isWaiting = true;
    const refuse = (error: unknown): Step => {
      const bytes = this.seal(encodeFailure(connectionReply(callId), notLetIn(error)));
      return { kind: "refuse", bytes, reason: messageOf(error) };
    };
    const until = work.catch(refuse).then((step) => {
      this.#due = step;
      this.#isWaiting = false;
    });
    return { kind: "wait", until };
  }

  #readPreamble(): Step | undefined {
    if (this.#frames.bytes.length < PREAMBLE_BYTES) return undefined;
    const preamble = this.#frames.bytes.take(PREAMBLE_BYTES);
    const magic = preamble.toString("latin1", 0, 4);
    const version = preamble.readInt8(4);
    const authProtocol = preamble.readUInt8(6);
    if (HTTP_METHODS.includes(magic))
      return { kind: "refuse", bytes: refuseHttp(), reason: "It sent an HTTP request." };
    if (magic !== MAGIC || version !== IPC_VERSION) {
      return {
        kind: "refuse",
        bytes: refuseVersion(version),
        reason: `It does not speak IPC version ${IPC_VERSION}.`,
      };
    }
    if (authProtocol !== AuthProtocol.none && authProtocol !== AuthProtocol.sasl) {
      const error = fatal(
        "FATAL_UNAUTHORIZED",
        `Unknown auth protocol:${preamble.readInt8(6)}`,
        JavaClass.ipc,
      );
      return this.#refuse(connectionReply(CallId.unknown), error);
    }
    if (this.#sasl && authProtocol === AuthProtocol.none) {
      // Clients know this refusal by Java's words.
      const message = `SIMPLE authentication is not enabled.  Available:[${this.#sasl.methods.join(", ")}]`;
      const error = fatal("FATAL_UNAUTHORIZED", message, JavaClass.accessControl);
      return this.#refuse(connectionReply(CallId.unknown), error);
    }
    this.#stage = authProtocol === AuthProtocol.sasl ? "sasl" : "context";
    return this.next();
  }

  #readFrame(reader: Reader): Step | undefined {
    let header: RpcRequestHeader | undefined;
    try {
      header = reader.message(RpcRequestHeader);
      if (header.rpcOp !== "RPC_FINAL_PACKET")
        throw invalidHeader(`The rpc op is ${header.rpcOp ?? "missing"}.`);
      if (!header.rpcKind) throw invalidHeader("The rpc kind is missing.");
      return header.callId < 0 ? this.#readOutOfBand(header.callId, reader) : this.#readCall(header, reader);
    } catch (thrown) {
      const isUndecodable = codeOf(thrown) === "ERR_MALFORMED";
      const error = isUndecodable ? fatal("FATAL_DESERIALIZING_REQUEST", messageOf(thrown)) : thrown;
      const replyTo = {
        ...connectionReply(header?.callId ?? CallId.unknown),
        retryCount: header?.retryCount ?? NO_RETRY_COUNT,
      };
      return this.#refuse(replyTo, error);
    }
  }

  #readCall(header: RpcRequestHeader, reader: Reader): Step {
    if (typeof this.#stage !== "object") throw invalidHeader("A call came before the connection context.");
    if (header.rpcKind !== "RPC_PROTOCOL_BUFFER")
      throw invalidHeader(`The rpc kind ${header.rpcKind} is not served.`);
    const target = reader.message(RequestHeader);
    const protocol = target.declaringClassProtocolName;
    if (this.#protocol !== undefined && protocol !== this.#protocol && protocol !== ProtocolInfo.protocol) {
      const message = `This connection was authorized for ${this.#protocol}, not for ${protocol}.`;
      throw fatal("FATAL_UNAUTHORIZED", message, JavaClass.authorization);
    }
    return { kind: "call", call: { header, target, parameter: reader, identity: this.#stage } };
  }

  #readOutOfBand(callId: number, reader: Reader): Step | undefined {
    if (callId === CallId.sasl) return this.#readSasl(reader);
    if (callId === CallId.context) return this.#readContext(reader);
    if (callId !== CallId.ping) throw invalidHeader(`The call id ${callId} has no meaning.`);
    return undefined;
  }

  #readSasl(reader: Reader): Step {
    if (this.#stage !== "sasl")
      throw invalidHeader("A SASL message came, but no SASL exchange is under way.");
    const message = reader.message(RpcSasl);
    if (this.#sasl) {
      this.#negotiation ??= this.#sasl.negotiate(message);
      const work = this.#negotiation.next(message).then(({ done, value }) => {
        if (!done) return saslReply(value);
        this.#proof = value;
        this.#stage = "context";
        this.#frames.maxFrameBytes = this.#settings.maxRequestBytes;
        return saslReply({ state: "SUCCESS", token: value.lastToken, auths: [] });
      });
      return this.#wait(CallId.sasl, work);
    }
    // Java asks for SASL whenever its user holds a token. An immediate success tells it to go on without.
    if (message.state !== "NEGOTIATE")
      throw fatal("FATAL_UNAUTHORIZED", `SASL began with ${message.state}.`, JavaClass.accessControl);
    this.#stage = "context";
    return saslReply({ state: "SUCCESS", auths: [] });
  }

  #readContext(reader: Reader): Step | undefined {
    if (this.#stage === "sasl") throw invalidHeader("The connection context came before SASL had ended.");
    if (this.#stage !== "context") throw invalidHeader("The connection context came twice.");
    const { userInfo = {}, protocol = "" } = reader.message(IpcConnectionContext);
    const identity = identify(userInfo, this.#proof);
    const { authorize, mayProxy, maxRequestBytes } = this.#settings;
    const establish = (): undefined => {
      this.#stage = identity;
      this.#protocol = authorize && protocol;
      this.#frames.maxFrameBytes = maxRequestBytes;
    };
    if (!this.#sasl && !authorize && !mayProxy) return establish();
    const admission = admit({ ...identity, peer: this.#peer }, protocol, this.#settings);
    return this.#wait(CallId.context, admission.then(establish));
  }
}

function saslReply(message: RpcSasl): Step {
  const reply = successFrame(connectionReply(CallId.sasl), RpcSasl.encode(message));
  return { kind: "reply", bytes: encodeFrame(reply) };
}
