/**
 * Frames the library's messages, and matches answers to calls. A broker answers in the order of the calls.
 *
 *     call:   | length | API key | version | correlation id | client id | tags, in flexible versions | message |
 *     answer: | length | correlation id | tags, in flexible versions | message |
 *
 * The library's `Connection` does that too, but it copies each call into a new buffer, and each answer into two. Those
 * copies and their garbage cost a busy flow a tenth of its CPU time.
 */
import type { Writable } from "node:stream";
import { type API, type Connection, Reader, ResponseError, Writer } from "#kafka-library";

const LENGTH_BYTES = 4;
const ID_BYTES = 4;
/** The first answer on a connection lists the broker's API versions, in about 500 bytes. */
const MAX_FIRST_ANSWER_BYTES = 64 * 1024;
const MAX_ANSWER_BYTES = 256 * 1024 * 1024;

/** Gives exactly that many bytes for an answer. The answer's own buffers are views of them. */
export type Allocate = (bytes: number) => Buffer;

interface Unanswered {
  readonly id: number;
  readonly allocate: Allocate;
  resolve(answer: Buffer): void;
  reject(error: unknown): void;
}

export class CallStream {
  readonly #clientId: string;
  readonly #socket: Writable;
  readonly #unanswered: Unanswered[] = [];
  /** The calls that get no answer, and so end once they are written. */
  readonly #unsent = new Set<(error: unknown) => void>();
  readonly #length = Buffer.alloc(LENGTH_BYTES);
  /** What is arriving: an answer's length, or the answer. */
  #part: Buffer = this.#length;
  #filled = 0;
  #lastId = 0;
  #hasHadAnswer = false;

  constructor(clientId: string, socket: Writable) {
    this.#clientId = clientId;
    this.#socket = socket;
  }

  /** Gives the answer with whatever error codes it holds. The buffers in `args` must not change before that. */
  call<Args extends unknown[], Answer>(
    api: API<Args, Answer>,
    args: Args,
    allocate: Allocate = Buffer.allocUnsafe,
  ): Promise<Answer> {
    return new Promise((resolve, reject) => {
      const send: Connection["send"] = (key, version, request, parse, hasCallTags, hasAnswerTags) => {
        const message = request() as Writer;
        this.#lastId = (this.#lastId + 1) & 0x7fff_ffff;
        const id = this.#lastId;
        const call = Writer.create().appendInt16(key).appendInt16(version).appendInt32(id);
        call.appendString(this.#clientId, false);
        if (hasCallTags) call.appendTaggedFields();
        call.appendFrom(message).prependLength();
        if (message.context.noResponse) {
          this.#unsent.add(reject);
          // A failed write ends in `fail`.
          return this.#write(call, (error) => {
            if (error) return;
            this.#unsent.delete(reject);
            resolve(undefined as Answer);
          });
        }
        const read = (answer: Buffer): void => {
          try {
            const reader = Reader.from(answer).skip(ID_BYTES + (hasAnswerTags ? 1 : 0));
            resolve(parse(id, key, version, reader) as Answer);
          } catch (error) {
            if (!(error instanceof ResponseError)) throw error;
            resolve(error.response as Answer);
          }
        };
        this.#unanswered.push({ id, allocate, resolve: read, reject });
        this.#write(call);
      };
      // An API is a function that hands its codecs to a connection's `send`.
      (api as unknown as (to: object, ...args: Args) => void)({ send }, ...args);
    });
  }

  /** Copies what has arrived. It throws if that is no answer to the oldest call, and is then of no further use. */
  receive(bytes: Buffer): void {
    for (let at = 0; at < bytes.length; ) {
      const count = bytes.copy(this.#part, this.#filled, at);
      at += count;
      this.#filled += count;
      if (this.#filled < this.#part.length) return;
      this.#part = this.#part === this.#length ? this.#beginAnswer() : this.#endAnswer();
      this.#filled = 0;
    }
  }

  fail(error: unknown): void {
    for (const { reject } of this.#unanswered.splice(0)) reject(error);
    for (const reject of this.#unsent) reject(error);
  }

  #write({ buffers }: Writer, onSent?: (error?: Error | null) => void): void {
    this.#socket.cork();
    for (const [index, part] of buffers.entries())
      this.#socket.write(part, index === buffers.length - 1 ? onSent : undefined);
    this.#socket.uncork();
  }

  #beginAnswer(): Buffer {
    const length = this.#length.readUInt32BE();
    const [oldest] = this.#unanswered;
    if (!this.#hasHadAnswer && length > MAX_FIRST_ANSWER_BYTES)
      throw new Error("it speaks TLS or another protocol");
    if (length > MAX_ANSWER_BYTES) throw new Error("an answer is over 256 MiB");
    if (length < ID_BYTES || !oldest) throw new Error("it answers no call");
    this.#hasHadAnswer = true;
    return oldest.allocate(length);
  }

  #endAnswer(): Buffer {
    const [oldest] = this.#unanswered;
    if (this.#part.readInt32BE() !== oldest?.id) throw new Error("it answers another call");
    oldest.resolve(this.#part);
    this.#unanswered.shift();
    return this.#length;
  }
}
