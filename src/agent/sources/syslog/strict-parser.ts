/** The parser of `multiport_syslogtcp`: a message that lacks a time or a host is invalid, and times are UTC. */
import type { Charset } from "../../keys/charset.ts";
import {
  bodyOf,
  type KeptFields,
  priorityHeaders,
  STATUS,
  type SyslogEvent,
  type SyslogParser,
} from "./message.ts";
import { ISO_TIME, isoTime, YEARLESS_TIME, yearlessTime } from "./times.ts";

/** As in Flume, any one character may follow RFC 3164's time, and any word RFC 5424's. */
const TIME = `(-).|(${YEARLESS_TIME})\\D|(${ISO_TIME})(?:[^ \\d.+-][^ ]*)? `;
const MESSAGE = new RegExp(`^<([+-]?\\d{1,5})>(?:(1) )?(?:${TIME})([^ ]*) (.*)$`, "s");

export function strictParser(charset: Charset, keepFields: KeptFields): SyslogParser {
  function parse(message: Buffer): SyslogEvent {
    const groups = MESSAGE.exec(charset.decodeStrictly(message) ?? "") ?? [];
    const [, priority = "", version, nil, yearless, iso, hostname = "", text = ""] = groups;
    const time = nil ? Date.now() : yearless ? yearlessTime(yearless, "UTC") : iso && isoTime(iso, "UTC");
    if (typeof time !== "number") return { headers: new Map([[STATUS, "Invalid"]]), body: message };
    const headers = priorityHeaders(Number(priority));
    headers.set("Priority", priority).set("timestamp", String(time)).set("host", hostname);
    if (version) headers.set("Version", version);
    if (keepFields === "all" || text === "") return { headers, body: message };
    const fields = { priority, version, timestamp: nil ?? yearless ?? iso, hostname, text };
    return { headers, body: charset.encode(bodyOf(fields, keepFields)) };
  }
  return async (messages) => (index) => parse(messages[index] as Buffer);
}
