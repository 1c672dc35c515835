import type { Socket } from "node:net";
import { messageOf } from "../../base/errors.ts";
import { BatchBuilder, encodeHeaders } from "../../flume/events/batch.ts";
import { MAX_EVENT_BYTES } from "../../flume/events/event.ts";
import type { Reporter } from "../contracts/reporter.ts";
import { defineSource, type Source } from "../contracts/source.ts";
import { LineStream } from "../framing/streams.ts";
import { charset } from "../keys/charset.ts";
import { flag, integer, type Settings } from "../keys/keys.ts";
import { peerOf } from "./streams/connections.ts";
import { type Outcome, StreamIntake } from "./streams/intake.ts";
import { addressKey, portClaims, portKey } from "./streams/keys.ts";
import { type Conversation, listenOnTcp } from "./streams/tcp.ts";

const NO_HEADERS = encodeHeaders();
/** What is left of an event beside its empty headers and its body's length. */
const MAX_BODY_BYTES = MAX_EVENT_BYTES - 6;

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
  async previewSource(settings, report) {
    const { connectionPreview, SAMPLE_SENDER } = await import("./streams/preview.ts");
    const { address: remoteAddress, port: remotePort } = SAMPLE_SENDER;
    const peer = { remoteAddress, remotePort, writable: false, write: () => true };
    return connectionPreview((intake) => new NetcatConversation(peer, settings, intake, report));
  },
  open(settings, context): Promise<Source> {
    const intake = new StreamIntake(context, { canRefuse: true });
    const converse = (socket: Socket): Conversation =>
      new NetcatConversation(socket, settings, intake, context.report);
    return listenOnTcp({ host: settings.bind, ports: [settings.port], intake, converse }, context);
  },
});

const events = new BatchBuilder();

type Peer = Pick<Socket, "remoteAddress" | "remotePort" | "writable" | "write">;

class NetcatConversation implements Conversation {
  readonly #socket: Peer;
  readonly #sender: string;
  readonly #settings: Settings<typeof keys>;
  readonly #intake: Pick<StreamIntake, "put">;
  readonly #report: Reporter;
  readonly #maxBytes: number;
  readonly #lines: LineStream;

  constructor(
    socket: Peer,
    settings: Settings<typeof keys>,
    intake: Pick<StreamIntake, "put">,
    report: Reporter,
  ) {
    const { encoding: charset, "max-line-length": maxChars } = settings;
    this.#socket = socket;
    this.#sender = peerOf(socket);
    this.#settings = settings;
    this.#intake = intake;
    this.#report = report;
    // A byte of another charset may take three in UTF-8.
    this.#maxBytes = Math.floor(MAX_BODY_BYTES / (charset.isUtf8 ? 1 : 3));
    this.#lines = new LineStream({ lineEnd: "lf", charset, maxChars, maxBytes: this.#maxBytes });
  }

  get heldBytes(): number {
    return this.#lines.heldBytes;
  }

  async receive(received: Buffer, isLast: boolean): Promise<boolean> {
    const limit = this.#settings["max-line-length"];
    const { bytes, ranges, cuts } = this.#lines.push(received, isLast);
    const { charset } = this.#lines;
    // A last line with no end must leave room for one too.
    const isLastFull = isLast && charset.decode(bytes.subarray(ranges.at(-2))).length >= limit;
    const tooLong = cuts[0] ?? (isLastFull ? ranges.length / 2 - 1 : undefined);
    const taken = tooLong === undefined ? ranges : ranges.slice(0, 2 * tooLong);
    if (charset.isUtf8) events.appendRanges(NO_HEADERS, bytes, taken);
    else {
      for (let at = 0; at < taken.length; at += 2)
        events.append(NO_HEADERS, Buffer.from(charset.decode(bytes.subarray(taken[at], taken[at + 1]))));
    }
    const outcomes = await this.#intake.put({
      batch: events.build(),
      originOf: () => ({ sender: this.#sender }),
    });
    this.#say(outcomes.map((outcome) => this.#answerTo(outcome)).join(""));
    if (tooLong === undefined) return true;
    const most = 4 * limit > this.#maxBytes ? `${limit} chars or ${this.#maxBytes} bytes` : `${limit} chars`;
    return this.#refuse(
      `Event exceeds the maximum length (${most}, including newline)`,
      `a line is over max-line-length (${most})`,
    );
  }

  async release(): Promise<boolean> {
    const problem = "the unfinished lines of all senders are over their limit, and this one's is the longest";
    return this.#refuse(`Too much is being sent at once: ${problem}`, problem);
  }

  #refuse(answer: string, problem: string): false {
    this.#say(`FAILED: ${answer}\n`);
    this.#report.count("EventReadFail");
    this.#report.warn(`Disconnecting ${this.#sender}: ${problem}.`);
    return false;
  }

  #say(text: string): void {
    if (text !== "" && this.#socket.writable) this.#socket.write(this.#lines.charset.encode(text));
  }

  #answerTo({ count, error }: Outcome): string {
    if (error !== undefined) return `FAILED: ${messageOf(error).replace(/\s+/g, " ")}\n`.repeat(count);
    return this.#settings["ack-every-event"] ? "OK\n".repeat(count) : "";
  }
}
