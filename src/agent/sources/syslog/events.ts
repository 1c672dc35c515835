import { BatchBuilder, encodeHeaders } from "../../../flume/events/batch.ts";
import { isWithinEventLimit, MAX_EVENT_BYTES } from "../../../flume/events/event.ts";
import type { Reason, Rejection } from "../../contracts/rejection.ts";
import type { Reporter } from "../../contracts/reporter.ts";
import type { Received } from "../streams/intake.ts";
import { STATUS, type SyslogParser } from "./message.ts";

export interface SyslogSender {
  /** Its address and port. */
  readonly name: string;
  /** Added to each event. */
  readonly headers: readonly [string, string][];
}

export interface SentMessage {
  readonly message: Buffer;
  readonly isIncomplete: boolean;
  readonly sender: SyslogSender;
}

const TOO_LARGE: Reason = {
  code: "ERR_TOO_LARGE",
  message: `With its headers, the message is over the ${MAX_EVENT_BYTES} bytes that an event may have. Lower eventSize.`,
};

const events = new BatchBuilder();

export async function eventsOf(
  sent: readonly SentMessage[],
  parse: SyslogParser,
  report: Pick<Reporter, "count">,
): Promise<Received> {
  const senders: string[] = [];
  const rejected: Rejection[] = [];
  const eventAt = await parse(sent.map(({ message }) => message));
  for (const [index, { message, isIncomplete, sender }] of sent.entries()) {
    const event = eventAt(index);
    if (event instanceof Error) {
      rejected.push(rejectionOf(message, sender, event));
      continue;
    }
    if (event.headers.has(STATUS)) report.count("EventReadFail");
    else if (isIncomplete) event.headers.set(STATUS, "Incomplete");
    for (const [name, value] of sender.headers) event.headers.set(name, value);
    const headers = encodeHeaders(event.headers);
    if (isWithinEventLimit(headers, event.body.length)) {
      events.append(headers, event.body);
      senders.push(sender.name);
    } else rejected.push(rejectionOf(message, sender, TOO_LARGE));
  }
  return { batch: events.build(), originOf: (index) => ({ sender: senders[index] as string }), rejected };
}

export function rejectionOf(body: Buffer, { name, headers }: SyslogSender, reason: Reason): Rejection {
  return { event: { headers: new Map(headers), body }, reason, origin: { sender: name } };
}
