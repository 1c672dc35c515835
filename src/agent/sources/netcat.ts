import type { Socket } from "node:net";
import { BatchBuilder, encodeHeaders } from "../../flume/event-batch.ts";
import { messageOf } from "../../rpc/errors.ts";
import { defineSource, type Source } from "../component.ts";
import { type Charset, charset } from "../config/charset.ts";
import { flag, integer, type Settings } from "../config/keys.ts";
import type { Reporter } from "../reporter.ts";
import { Intake, type Outcome } from "./streams/intake.ts";
import { addressKey, portClaims, portKey } from "./streams/keys.ts";
import { type Conversation, listenOnTcp } from "./streams/tcp.ts";

const NO_HEADERS = encodeHeaders();

const keys = {
  bind: addressKey,
  port: portKey,
  "max-line-length": integer(
    "The most characters in a line, with its line end. A longer one ends the connection.",
    { min: 1 },
  ).default(512),
  "ack-every-event": flag("Whether to answer `OK` to each line once it is in the channel.").default(true),
  encoding: charset("The senders' charset. Events are in UTF-8.").default("UTF-8"),
};

export default defineSource({
  summary: "Receives lines over TCP, with an event for each.",
  keys,
  claims: ({ bind, port }) => portClaims("TCP", bind, [port]),
  open(settings, context): Promise<Source> {
    const intake = new Intake(context);
    const converse = (socket: Socket): Conversation => new Lines(socket, settings, intake, context.report);
    return listenOnTcp({ host: settings.bind, ports: [settings.port], intake, converse }, context);
  },
});

const events = new BatchBuilder();

class Lines implements Conversation {
  readonly #socket: Socket;
  readonly #settings: Settings<typeof keys>;
  readonly #intake: Intake;
  readonly #report: Reporter;
  /** Known once the bytes that may be a byte order mark have come. */
  #charset: Charset | undefined;
  #rest: Buffer = Buffer.alloc(0);

  constructor(socket: Socket, settings: Settings<typeof keys>, intake: Intake, report: Reporter) {
    this.#socket = socket;
    this.#settings = settings;
    this.#intake = intake;
    this.#report = report;
  }

  async receive(bytes: Buffer, isLast: boolean): Promise<boolean> {
    const { encoding, "max-line-length": limit } = this.#settings;
    this.#rest = this.#rest.length === 0 ? bytes : Buffer.concat([this.#rest, bytes]);
    if (!this.#charset) {
      if (this.#rest.length < encoding.markBytes) return true;
      const { charset, skip } = encoding.orderedBy(this.#rest);
      this.#charset = charset;
      this.#rest = this.#rest.subarray(skip);
    }
    const isFine = this.#takeLines(this.#charset, isLast);
    const outcomes = await this.#intake.put(events.build());
    let answers = outcomes.map((outcome) => this.#answerTo(outcome)).join("");
    if (!isFine) {
      answers += `FAILED: Event exceeds the maximum length (${limit} chars, including newline)\n`;
      this.#report.count("EventReadFail");
      this.#report.warn(
        `Disconnecting ${this.#socket.remoteAddress}: a line is over max-line-length (${limit}).`,
      );
    }
    if (answers !== "" && this.#socket.writable) this.#socket.write(this.#charset.encode(answers));
    return isFine;
  }

  /** Gives false at a line that is too long. */
  #takeLines(from: Charset, isLast: boolean): boolean {
    const bytes = this.#rest;
    const limit = this.#settings["max-line-length"];
    let start = 0;
    while (start < bytes.length) {
      const newline = from.indexOfNewline(bytes, start);
      const line = bytes.subarray(start, newline < 0 ? bytes.length : newline);
      if (line.length >= limit && from.decoder().write(line).length >= limit) return false;
      if (newline < 0 && !isLast) break;
      events.append(NO_HEADERS, from.isUtf8 ? line : Buffer.from(from.decode(line)));
      start += line.length + from.newlineBytes;
    }
    this.#rest = bytes.subarray(start);
    return true;
  }

  #answerTo({ count, error }: Outcome): string {
    if (error !== undefined) return `FAILED: ${messageOf(error).replace(/\s+/g, " ")}\n`.repeat(count);
    return this.#settings["ack-every-event"] ? "OK\n".repeat(count) : "";
  }
}
