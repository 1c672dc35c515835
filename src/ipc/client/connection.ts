import type { OnReadOpts, Socket } from "node:net";
import { LONGEST_TIMER_MS, sleep, untilAborted, withDeadline } from "../../base/deadline.ts";
import { codeOf, TransportError, type TransportErrorCode, withMayHaveRun } from "../../base/errors.ts";
import { Semaphore } from "../../base/semaphore.ts";
import { type Address, formatAddress } from "../../net/address.ts";
import { CallsInFlight } from "../../net/calls-in-flight.ts";
import { dial } from "../../net/dial.ts";
import { smallReads } from "../../net/small-reads.ts";
import { RemoteError } from "../errors.ts";
import { FrameWriter } from "../frame-writer.ts";
import { IpcConnectionContext } from "../proto/headers.gen.ts";
import type { Proven } from "../sasl/client.ts";
import type { ClientSecurity } from "../security.ts";
import type { CallOptions } from "../service.ts";
import { AuthProtocol, CallId, encodePreamble, encodeRequest, type Frame, NO_RETRY_COUNT } from "../wire.ts";
import type { ClientSettings } from "./options.ts";
import type { Answer } from "./providers.ts";
import { ReplyDecoder } from "./replies.ts";
import { StallWatch } from "./stall-watch.ts";

/** What calls must have in common to share a connection. */
export interface ConnectionId {
  readonly address: Address;
  readonly protocol: string;
  readonly user: string;
  readonly realUser: string | undefined;
  readonly security: ClientSecurity | undefined;
}

export interface IpcRequest extends CallOptions {
  readonly callId: number;
  readonly method: string;
  readonly frame: Frame;
}

interface OpenSocket {
  readonly socket: Socket;
  readonly ping: NodeJS.Timeout;
  write(frame: Frame): void;
}

/** One connection to one server, from the dial to the close. It is never opened again. */
export class IpcClientConnection {
  readonly #id: ConnectionId;
  readonly #address: string;
  readonly #clientId: Buffer;
  readonly #settings: ClientSettings;
  readonly #calls = new CallsInFlight<Answer>();
  readonly #slots: Semaphore;
  readonly #closed = new AbortController();
  readonly #opening: Promise<void>;
  readonly #stall: StallWatch | undefined;
  #link: OpenSocket | undefined;
  /** Calls that are waiting for the dial, for a slot or for a reply. */
  #users = 0;
  #hasHeard = false;
  /** Whole ones: a server that sends a byte now and then is as good as silent. */
  #repliesReceived = 0;
  /** The same as `#closed.signal.aborted`, which is slow: Node gives each signal a shape of its own. */
  #isClosed = false;
  /** When the first call was sent after which no reply has come. */
  #silentSince: number | undefined;
  #idleSince = 0;
  #idleTimer: NodeJS.Timeout | undefined;

  constructor(id: ConnectionId, clientId: Buffer, settings: ClientSettings, onClose: () => void) {
    this.#id = id;
    this.#address = formatAddress(id.address);
    this.#clientId = clientId;
    this.#settings = settings;
    this.#slots = new Semaphore(settings.maxCallsInFlight);
    this.#closed.signal.addEventListener("abort", onClose);
    this.#stall =
      settings.stall &&
      new StallWatch(settings.stall, id.address, {
        isInUse: () => this.#users > 0,
        replace: () => this.#replace(),
      });
    this.#opening = this.#open().catch((error: unknown) => this.#fail(error));
  }

  get isClosed(): boolean {
    return this.#isClosed;
  }

  call(request: IpcRequest): Promise<Answer> {
    const { signal, timeoutMs = this.#settings.timeoutMs } = request;
    if (this.#users++ === 0) this.#link?.socket.ref();
    this.#stall?.called();
    // Nearly every call can go at once, and each promise on its way is a twentieth of its cost.
    const isReady = this.#link && !this.#isClosed && !signal?.aborted && this.#slots.tryAcquire();
    return isReady ? this.#send(request, timeoutMs, signal) : this.#sendInTurn(request, timeoutMs, signal);
  }

  close(): void {
    this.#fail(
      this.#error("ERR_CLOSED", `The connection to ${this.#address} was closed by this client.`, true),
    );
  }

  async #open(): Promise<void> {
    const { maxReplyBytes } = this.#settings;
    const pingIntervalMs = Math.min(this.#settings.pingIntervalMs, LONGEST_TIMER_MS);
    const replies = new ReplyDecoder(this.#address, this.#clientId, maxReplyBytes);
    const socket = await this.#dial(smallReads((chunk) => this.#receive(replies, chunk)));
    if (this.#closed.signal.aborted) return void socket.destroy();
    this.#closed.signal.addEventListener("abort", () => socket.destroy());
    socket.on("error", (cause) => this.#lose(cause)).on("end", () => this.#lose());

    const { protocol, user, realUser, security } = this.#id;
    const writer = new FrameWriter(socket);
    const write = (frame: Frame): void => {
      const sealed = replies.wrapping?.wrap(frame) ?? frame;
      // The opening goes out in one write. A server of another kind answers it and hangs up, and a second write
      // would fail before that answer, which names the mistake, was read.
      if (this.#link && this.#users === 1) writer.writeNow(sealed);
      else writer.write(sealed);
    };
    write(encodePreamble(security ? AuthProtocol.sasl : AuthProtocol.none));
    const proven = security && (await this.#authenticate(security, write, socket));
    this.#closed.signal.throwIfAborted();
    replies.wrapping = proven?.wrapping;
    const userInfo = proven?.userInfo ?? { effectiveUser: user, realUser };
    write(this.#outOfBand(CallId.context, IpcConnectionContext.encode({ protocol, userInfo })));

    const ping = setInterval(() => this.#users > 0 && write(this.#outOfBand(CallId.ping)), pingIntervalMs);
    this.#link = { socket, write, ping: ping.unref() };
  }

  /** Gives nothing if the server does without authentication, and the caller allows that. */
  async #authenticate(
    security: ClientSecurity,
    write: OpenSocket["write"],
    socket: Socket,
  ): Promise<Proven | undefined> {
    const { authenticate } = await import("../sasl/client.ts");
    const { signal } = this.#closed;
    const { timeoutMs } = this.#settings;
    const send = (message: Buffer): void => write(this.#outOfBand(CallId.sasl, message));
    const message = `Authentication with ${this.#address} did not end in ${timeoutMs} ms. It, or the KDC, may be overloaded or cut off.`;
    const onTimeout = (): TransportError => this.#error("ERR_TIMEOUT", message, false);
    const work = authenticate(security, {
      ...this.#id,
      ip: socket.remoteAddress,
      send,
      // The deadline below covers all the steps together.
      receive: () => this.#calls.expect(CallId.sasl, { signal, timeoutMs: Infinity, onTimeout }),
    });
    return withDeadline(work, { signal, timeoutMs, onTimeout });
  }

  async #dial(onread: OnReadOpts): Promise<Socket> {
    const { connectTimeoutMs: timeoutMs, connectRetries, connectRetryDelayMs } = this.#settings;
    const { signal } = this.#closed;
    for (let retries = 0; ; retries++) {
      try {
        return await dial(this.#id.address, { timeoutMs, signal, peer: "the Hadoop server", onread });
      } catch (error) {
        if (retries >= connectRetries) throw error;
        await sleep(connectRetryDelayMs, { signal });
      }
    }
  }

  #outOfBand(callId: number, ...parts: Uint8Array[]): Buffer {
    return encodeRequest({ callId, clientId: this.#clientId, retryCount: NO_RETRY_COUNT }, ...parts);
  }

  async #sendInTurn(
    request: IpcRequest,
    timeoutMs: number,
    signal: AbortSignal | undefined,
  ): Promise<Answer> {
    let hasSlot = false;
    try {
      if (!this.#link) await untilAborted(this.#opening, signal);
      await this.#slots.acquire({
        signal,
        timeoutMs,
        onTimeout: () => this.#timeout(request, timeoutMs, false),
      });
      hasSlot = true;
      signal?.throwIfAborted();
      this.#closed.signal.throwIfAborted();
    } catch (error) {
      if (hasSlot) this.#slots.release();
      this.#closeIfSilent(request);
      this.#leave();
      throw error;
    }
    return this.#send(request, timeoutMs, signal);
  }

  /** For a call that holds a slot. */
  #send(request: IpcRequest, timeoutMs: number, signal: AbortSignal | undefined): Promise<Answer> {
    const repliesBefore = this.#repliesReceived;
    const onTimeout = (): TransportError => {
      const error = this.#timeout(request, timeoutMs, true);
      // A server that was silent all along may be gone with no reset, so later calls get a new connection.
      const wasSilent = this.#repliesReceived === repliesBefore;
      if (wasSilent && (this.#users === 1 || timeoutMs >= this.#settings.timeoutMs)) this.#fail(error);
      return error;
    };
    const onEnd = (hasReply: boolean): void => {
      if (hasReply) {
        this.#slots.release();
      } else {
        this.#releaseSlotOnceSent();
        this.#closeIfSilent(request);
      }
      this.#leave();
    };
    this.#silentSince ??= performance.now();
    const answer = this.#calls.expect(request.callId, { timeoutMs, signal, onTimeout, onEnd });
    try {
      this.#link?.write(request.frame);
    } catch (error) {
      this.#calls.reject(request.callId, error);
    }
    return answer;
  }

  /** A call that was given up on may still be in the socket's buffer, so its slot waits for that to empty. */
  #releaseSlotOnceSent(): void {
    const socket = this.#link?.socket;
    if (socket?.writableNeedDrain) socket.write(Buffer.alloc(0), () => this.#slots.release());
    else this.#slots.release();
  }

  /** Callers who each give up sooner than the client's own timeout would otherwise keep a dead connection. */
  #closeIfSilent(request: IpcRequest): void {
    const { timeoutMs } = this.#settings;
    if (this.#silentSince !== undefined && performance.now() - this.#silentSince >= timeoutMs)
      this.#fail(this.#timeout(request, timeoutMs, true));
  }

  #receive(replies: ReplyDecoder, chunk: Buffer): void {
    this.#hasHeard = true;
    this.#stall?.received(chunk.length);
    replies.push(chunk);
    try {
      for (let reply = replies.next(); reply; reply = replies.next()) {
        const { callId, outcome } = reply;
        this.#repliesReceived++;
        this.#silentSince = undefined;
        this.#stall?.progressed();
        if (!(outcome instanceof RemoteError)) this.#calls.resolve(callId, outcome);
        else this.#refuse(callId, outcome);
      }
    } catch (error) {
      this.#fail(error);
    }
  }

  #refuse(callId: number, error: RemoteError): void {
    // During SASL, any refusal is for the exchange to explain, which then ends the connection.
    if (!this.#link && this.#calls.size > 0) return void this.#calls.reject(CallId.sasl, error);
    this.#calls.reject(callId, error);
    if (!error.fatal) return;
    const { className, text, detail, address } = error;
    this.#fail(new RemoteError(className, text, { detail, address, fatal: true, inDoubt: true }), error);
  }

  /** With no call left, the connection must not keep the process alive. */
  #leave(): void {
    if (--this.#users > 0 || this.#isClosed) return;
    if (!this.#link) return void this.close();
    this.#link.socket.unref();
    this.#idleSince = performance.now();
    if (!this.#idleTimer) this.#closeOnceIdle(this.#settings.idleTimeoutMs);
  }

  /** The timer is left to run while calls come and go, since to move it for each would cost more. */
  #closeOnceIdle(inMs: number): void {
    const look = (): void => {
      this.#idleTimer = undefined;
      if (this.#users > 0) return;
      const leftMs = this.#idleSince + this.#settings.idleTimeoutMs - performance.now();
      if (leftMs > 0) this.#closeOnceIdle(leftMs);
      else this.close();
    };
    this.#idleTimer = setTimeout(look, Math.min(Math.ceil(inMs), LONGEST_TIMER_MS)).unref();
  }

  #lose(cause?: Error): void {
    const how = cause ? `broke (${codeOf(cause) ?? cause.message})` : "was closed by the server";
    const advice = this.#hasHeard ? "See the server's log" : "Check that this is a Hadoop RPC port";
    const message = `The connection to ${this.#address} ${how} before a reply came. ${advice}.`;
    this.#fail(
      new TransportError("ERR_CONNECTION_LOST", message, { address: this.#address, mayHaveRun: true, cause }),
    );
  }

  #replace(): void {
    const message = `The connection to ${this.#address} stalled, and was given up. The server may be frozen or cut off.`;
    this.#fail(this.#error("ERR_CONNECTION_LOST", message, true));
  }

  #timeout({ method }: IpcRequest, timeoutMs: number, mayHaveRun: boolean): TransportError {
    const message = `${this.#address} did not answer ${method} in ${timeoutMs} ms. It may be overloaded or cut off.`;
    return this.#error("ERR_TIMEOUT", message, mayHaveRun);
  }

  #error(code: TransportErrorCode, message: string, mayHaveRun: boolean): TransportError {
    return new TransportError(code, message, { address: this.#address, mayHaveRun });
  }

  /** Ends the connection. Calls that were sent get `error`, and those still waiting to be sent get `unsent`. */
  #fail(error: unknown, unsent: unknown = withMayHaveRun(error, false)): void {
    if (this.#isClosed) return;
    this.#isClosed = true;
    this.#closed.abort(unsent);
    this.#stall?.stop();
    clearTimeout(this.#idleTimer);
    clearInterval(this.#link?.ping);
    this.#calls.rejectAll(error);
  }
}
