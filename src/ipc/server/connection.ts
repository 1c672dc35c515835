import { setMaxListeners } from "node:events";
import type { Socket } from "node:net";
import { HowdahError } from "../../base/errors.ts";
import { Fifo } from "../../base/fifo.ts";
import type { FrameBudget } from "../../base/frame-budget.ts";
import type { Address } from "../../net/address.ts";
import { diagnostics } from "../diagnostics.ts";
import { FrameWriter } from "../frame-writer.ts";
import type { SaslServer } from "../sasl/server.ts";
import type { Frame } from "../wire.ts";
import type { ServerSettings } from "./options.ts";
import { type IncomingCall, Session } from "./session.ts";

export interface QueuedCall extends IncomingCall {
  readonly connection: IpcServerConnection;
  readonly receivedAt: number;
  readonly level: number;
}

/** Where a connection hands its calls. */
export interface CallQueue {
  levelFor(user: string, now: number): number;
  /** False when there is no room; the intake then calls `advance` once there may be. */
  admit(call: QueuedCall): boolean;
}

/** What a server's connections share. */
export interface IpcServerParts {
  readonly settings: ServerSettings;
  readonly intake: CallQueue;
  readonly sasl: SaslServer | undefined;
  /** Peers that have not been let in have a budget of their own, so that they cannot crowd out those that have. */
  readonly budgets: { readonly setup: FrameBudget; readonly calls: FrameBudget };
}

/** With this much unsent, a client is not reading its replies, and gets no more work done until it does. */
const MAX_UNSENT_BYTES = 1024 * 1024;
/** How long a closing connection waits for the peer to take its last bytes. */
const LINGER_MS = 2_000;

/** One client's socket. It is read only while its calls can move on, so a full server pushes back over TCP. */
export class IpcServerConnection {
  readonly peer: Address;
  readonly #socket: Socket;
  readonly #writer: FrameWriter;
  readonly #session: Session;
  readonly #settings: ServerSettings;
  readonly #intake: CallQueue;
  readonly #budgets: IpcServerParts["budgets"];
  readonly #closed = new AbortController();
  /** Calls that were read, and are neither in the call queue nor running. */
  readonly #held = new Fifo<QueuedCall>();
  readonly #openedAt = performance.now();
  #activeAt = this.#openedAt;
  /** The frame that the client is in the middle of, by its number, and since when it has been waited for. */
  #unfinished: { frame: number; since: number } | undefined;
  #chargedTo: FrameBudget | undefined;
  #unanswered = 0;
  #isAdvancing = false;
  #isDraining = false;
  #isClosed = false;

  constructor(socket: Socket, { settings, intake, sasl, budgets }: IpcServerParts) {
    this.peer = { host: socket.remoteAddress?.replace(/^::ffff:/, "") ?? "", port: socket.remotePort ?? 0 };
    this.#socket = socket;
    this.#writer = new FrameWriter(socket);
    this.#session = new Session(settings, this.peer, sasl);
    this.#settings = settings;
    this.#intake = intake;
    this.#budgets = budgets;
    setMaxListeners(0, this.signal);
    socket.on("data", (chunk: Buffer) => {
      if (this.#isDraining || this.#isClosed) return;
      this.#activeAt = performance.now();
      this.#session.push(chunk);
      this.advance();
    });
    socket.on("drain", () => {
      this.#activeAt = performance.now();
      this.advance();
    });
    socket.on("error", () => {});
    socket.on("close", () => {
      this.#abort();
      this.#chargedTo?.set(this, 0);
    });
  }

  get signal(): AbortSignal {
    return this.#closed.signal;
  }

  /** The same as `signal.aborted`, which is slow: Node gives each signal a shape of its own. */
  get isClosed(): boolean {
    return this.#isClosed;
  }

  get isStalled(): boolean {
    return this.#socket.writableLength > MAX_UNSENT_BYTES;
  }

  /** Moves calls from the socket to the intake for as long as it takes them. */
  advance(): void {
    if (this.#isAdvancing) return;
    this.#isAdvancing = true;
    while (!this.#isClosed && !this.isStalled) {
      const call = this.#held.at(0) ?? this.#readCall();
      if (!call || !this.#intake.admit(call)) break;
      this.#held.shift();
    }
    this.#isAdvancing = false;
    const isBlocked = !this.#isClosed && (this.isStalled || this.#held.length > 0 || this.#session.isWaiting);
    if (isBlocked) this.#socket.pause();
    else this.#socket.resume();
    this.#watchUnfinished(isBlocked);
  }

  evict(): void {
    this.#cut("It has the largest of the unfinished frames, which together are over the limit.");
  }

  /** Takes back a queued call, until the client has read its replies. */
  hold(call: QueuedCall): void {
    this.#held.push(call);
  }

  answer(response: Frame, now: number = performance.now()): void {
    if (this.#isClosed) return;
    this.#activeAt = now;
    const frame = this.#session.seal(response);
    if (this.#unanswered === 1 && this.#session.heldBytes === 0) this.#writer.writeNow(frame);
    else this.#writer.write(frame);
    if (--this.#unanswered === 0 && this.#isDraining) this.end();
  }

  /** Reads no more calls, and closes once those already read are answered. */
  drain(): void {
    this.#isDraining = true;
    if (this.#unanswered === 0) this.end();
  }

  /** Sends what has been written, then closes. Closing at once could reset the connection and lose it. */
  end(lastWords?: Buffer): void {
    if (this.#isClosed) return;
    this.#abort();
    if (lastWords) this.#writer.write(lastWords);
    this.#writer.flush();
    // Until all is with the operating system, the limit is that on any reply left unread.
    this.#socket.resume().end(() => {
      const linger = setTimeout(() => this.destroy(), LINGER_MS).unref();
      this.#socket.on("close", () => clearTimeout(linger));
    });
  }

  destroy(): void {
    this.#socket.destroy();
  }

  closeIfOverdue(now: number): void {
    const { setupTimeoutMs, frameTimeoutMs, stalledTimeoutMs, idleTimeoutMs } = this.#settings;
    const quietMs = now - this.#activeAt;
    if (!this.#session.isEstablished) {
      if (now - this.#openedAt > setupTimeoutMs) this.destroy();
    } else if (this.#unfinished && now - this.#unfinished.since > frameTimeoutMs) {
      this.#cut(`It left a frame unfinished for ${frameTimeoutMs} ms.`);
    } else if (this.#socket.writableLength > 0) {
      if (quietMs > stalledTimeoutMs) this.destroy();
    } else if (this.#unanswered === 0 && quietMs > idleTimeoutMs) {
      this.end();
    }
  }

  /** Time in which the server is not reading does not count against the client. */
  #watchUnfinished(isBlocked: boolean): void {
    const { heldBytes, framesRead, isEstablished } = this.#session;
    if (heldBytes === 0 || isBlocked || this.#isClosed) this.#unfinished = undefined;
    else if (this.#unfinished?.frame !== framesRead)
      this.#unfinished = { frame: framesRead, since: performance.now() };

    const isHolding = heldBytes > 0 && !this.#socket.destroyed;
    const budget = isHolding ? this.#budgets[isEstablished ? "calls" : "setup"] : undefined;
    if (budget !== this.#chargedTo) this.#chargedTo?.set(this, 0);
    this.#chargedTo = budget;
    budget?.set(this, heldBytes);
  }

  #cut(reason: string): void {
    diagnostics.refused.publish({ peer: this.peer, reason });
    this.destroy();
  }

  #readCall(): QueuedCall | undefined {
    while (!this.#isDraining) {
      const step = this.#session.next();
      if (!step) break;
      if (step.kind === "call") {
        const { header, target, parameter, identity } = step.call;
        const receivedAt = this.#activeAt;
        const level = this.#intake.levelFor(identity.user, receivedAt);
        const call = { header, target, parameter, identity, connection: this, receivedAt, level };
        this.#unanswered++;
        this.#held.push(call);
        return call;
      }
      if (step.kind === "refuse") {
        diagnostics.refused.publish({ peer: this.peer, reason: step.reason });
        this.end(step.bytes);
        break;
      }
      if (step.kind === "wait") void step.until.then(() => this.advance());
      else this.#writer.write(step.bytes);
    }
    return undefined;
  }

  #abort(): void {
    this.#isClosed = true;
    this.#closed.abort(new HowdahError("ERR_CONNECTION_LOST", "The caller's connection has closed."));
  }
}
