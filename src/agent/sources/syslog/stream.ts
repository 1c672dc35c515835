import { EventBatch } from "../../../flume/events/batch.ts";
import { MAX_EVENT_BYTES } from "../../../flume/events/event.ts";
import type { Reason } from "../../contracts/rejection.ts";
import type { Reporter } from "../../contracts/reporter.ts";
import { MAX_LINE_BYTES } from "../../framing/lines.ts";
import type { Charset } from "../../keys/charset.ts";
import { integer, type Key } from "../../keys/keys.ts";
import type { StreamIntake } from "../streams/intake.ts";
import type { Conversation } from "../streams/tcp.ts";
import { eventsOf, rejectionOf, type SyslogSender } from "./events.ts";
import type { SyslogFrame, SyslogParser } from "./message.ts";
import { SyslogSplitter } from "./splitter.ts";

const TORN: Reason = {
  code: "ERR_TORN_MESSAGE",
  message: "The connection ended in the middle of this syslog message. Its sender may have sent it again.",
};

export const eventSizeKey: Key<number | undefined> = integer(
  "The most bytes in an event: 8 MiB if unset. A longer message is split.",
  { min: 1 },
).optional();

export interface StreamOptions {
  readonly eventSize: number | undefined;
  /** So that no character is cut in two. */
  readonly charset?: Charset;
  readonly parse: SyslogParser;
  readonly sender: SyslogSender;
  readonly intake: Pick<StreamIntake, "put">;
  readonly report: Pick<Reporter, "count" | "warn">;
}

/** The messages of one TCP connection. */
export function syslogStream(options: StreamOptions): Conversation {
  const { eventSize, charset, parse, sender, intake, report } = options;
  const maxBytes = Math.min(eventSize ?? MAX_LINE_BYTES, MAX_EVENT_BYTES);
  const splitter = new SyslogSplitter(maxBytes, charset);
  let hasWarned = false;

  async function store(frames: SyslogFrame[], whyCut: string): Promise<boolean> {
    if (frames.length === 0) return true;
    if (!hasWarned && frames.some(({ isCut }) => isCut)) {
      hasWarned = true;
      report.warn(`A message from ${sender.name} becomes several events: ${whyCut}.`);
    }
    const sent = frames.map(({ message, isCut }) => ({
      message,
      // Flume gives the status as soon as a message reaches the size that is set.
      isIncomplete: isCut || message.length === eventSize,
      sender,
    }));
    await intake.put(await eventsOf(sent, parse, report));
    return true;
  }

  return {
    get heldBytes(): number {
      return splitter.unfinished.length;
    },
    receive: (bytes, isLast) =>
      store(splitter.push(bytes, isLast), `it is over eventSize (${maxBytes} bytes)`),
    release: () =>
      store(
        splitter.cut(),
        "the unfinished messages of all senders are over their limit, and it is the longest",
      ),
    async end(): Promise<void> {
      if (splitter.unfinished.length === 0) return;
      const rejected = [rejectionOf(splitter.unfinished, sender, TORN)];
      await intake.put({ batch: EventBatch.empty, rejected });
    },
  };
}
