import { Duplex } from "node:stream";
import { constants, createDeflate, createInflate, type Deflate, type Inflate } from "node:zlib";
import { HowdahError } from "../base/errors.ts";

type Callback = (error?: Error | null) => void;

/** Each piece of output costs a trip to the thread pool, so pieces are larger than zlib's default. */
const CHUNK_BYTES = 64 * 1024;

/**
 * Netty's compression: one zlib stream in each direction for the life of the connection, flushed after each
 * write. It inflates no faster than it is read, so the limit on a frame is also the limit on inflated size.
 */
export class DeflateStream extends Duplex {
  readonly #wire: Duplex;
  readonly #deflate: Deflate;
  readonly #inflate: Inflate;
  #hasInflated = false;

  constructor(wire: Duplex, level: number) {
    super({ allowHalfOpen: false });
    this.#wire = wire;
    this.#deflate = createDeflate({ level, flush: constants.Z_SYNC_FLUSH, chunkSize: CHUNK_BYTES });
    // A peer may hang up without ending its zlib stream. The frames show whether anything was cut short.
    this.#inflate = createInflate({ finishFlush: constants.Z_SYNC_FLUSH, chunkSize: CHUNK_BYTES });
    this.#deflate.on("data", (chunk) => wire.write(chunk)).on("error", (error) => this.destroy(error));
    this.#inflate.on("data", (chunk) => {
      this.#hasInflated = true;
      if (!this.push(chunk)) this.#inflate.pause();
    });
    this.#inflate.on("end", () => this.push(null)).on("error", (cause) => this.#refuse(cause));
    wire.on("error", (error) => this.destroy(error)).on("close", () => this.#inflate.end());
    wire.pipe(this.#inflate);
  }

  override _read(): void {
    this.#inflate.resume();
  }

  override _writev(writes: { chunk: Buffer }[], callback: Callback): void {
    // The empty write completes when the wire has taken the output, which passes its back-pressure on.
    const bytes = Buffer.concat(writes.map(({ chunk }) => chunk));
    this.#deflate.write(bytes, () => this.#wire.write(Buffer.alloc(0), callback));
  }

  override _final(callback: Callback): void {
    if (!this.#wire.writable) callback();
    else this.#deflate.end().once("end", () => this.#wire.end(() => callback()));
  }

  override _destroy(error: Error | null, callback: Callback): void {
    for (const stream of [this.#wire, this.#deflate, this.#inflate]) stream.destroy();
    callback(error);
  }

  #refuse(cause: Error): void {
    const [code, problem] = this.#hasInflated
      ? ["ERR_MALFORMED", `sent damaged deflate data (${cause.message}).`]
      : ["ERR_WRONG_PROTOCOL", NO_DEFLATE];
    this.destroy(new HowdahError(code, problem, { cause }));
  }
}

export const NO_DEFLATE =
  "does not send deflate, and this end does. Set compression-type alike at both ends.";
