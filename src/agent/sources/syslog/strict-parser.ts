/** The parser of `multiport_syslogtcp`: a message that lacks a time or a host is invalid, and times are UTC. */
import type { Charset } from "../../config/charset.ts";
import { bodyOf, type KeptFields, priorityHeaders, STATUS, type SyslogParser } from "./message.ts";
import { isoTime, yearlessTime } from "./times.ts";

const MESSAGE = /^<(\d{1,5})>(?:(1) )?(?:(-).|([A-Z].{14}).|(\d{4}-[^ ]{15,}) )([^ ]*) (.*)$/s;

export function strictParser(charset: Charset, keepFields: KeptFields): SyslogParser {
  return (message, isCut) => {
    const groups = MESSAGE.exec(charset.decodeStrictly(message) ?? "") ?? [];
    const [, priority = "", version, nil, yearless, iso, hostname = "", text = ""] = groups;
    const time = nil ? Date.now() : yearless ? (yearlessTime(yearless, "UTC") ?? 0) : iso && utcTime(iso);
    if (typeof time !== "number") return { headers: new Map([[STATUS, "Invalid"]]), body: message };
    const headers = priorityHeaders(Number(priority));
    headers.set("Priority", priority).set("timestamp", String(time)).set("host", hostname);
    if (version) headers.set("Version", version);
    if (isCut) headers.set(STATUS, "Incomplete");
    if (keepFields === "all" || text === "") return { headers, body: message };
    const fields = { priority, version, timestamp: nil ?? yearless ?? iso, hostname, text };
    return { headers, body: charset.encode(bodyOf(fields, keepFields)) };
  };
}

function utcTime(text: string): number | undefined {
  return isoTime(/(Z|[+-]\d\d:\d\d)$/.test(text) ? text : `${text}Z`);
}
