import { lookupService } from "node:dns/promises";
import type { HowdahError } from "../../../base/errors.ts";
import { Key, refuse, type Settings, text } from "../../keys/keys.ts";
import { addressKey } from "../streams/keys.ts";

const FIELDS = ["priority", "version", "timestamp", "hostname"] as const;
const MAX_HOST_NAMES = 10_000;

export const STATUS = "flume.syslog.status";

export type KeptFields = "all" | ReadonlySet<(typeof FIELDS)[number]>;

/** The parts of a message, as they were written. */
export type Fields = Record<(typeof FIELDS)[number], string | undefined> & { readonly text: string };

export interface SyslogEvent {
  readonly headers: Map<string, string>;
  readonly body: Buffer;
}

export interface SyslogFrame {
  readonly message: Buffer;
  /** Whether its rest is the next frame. */
  readonly isCut: boolean;
}

/**
 * Gives a function for the event of each message, or the error of a pattern that ran out of time on it. Patterns
 * are cheapest on many texts at once, and events when each is garbage before the next is made.
 */
export type SyslogParser = (
  messages: readonly Buffer[],
) => Promise<(index: number) => SyslogEvent | HowdahError>;

function parseKeptFields(value: string): KeptFields {
  const words = value
    .toLowerCase()
    .split(/[\s,]+/)
    .filter(Boolean);
  if (/^(all|true)$/i.test(value)) return "all";
  const kept = new Set(FIELDS.filter((field) => words.includes(field)));
  if (kept.size === new Set(words).size || /^(none|false)$/i.test(value)) return kept;
  return refuse(`but must be none, all, or some of ${FIELDS.join(" ")}`);
}

/** What the three syslog sources have in common. */
export const syslogKeys = {
  host: addressKey.default("0.0.0.0"),
  keepFields: new Key({
    help: "The parts of a message's header that stay in the body.",
    expects: `none, all, or some of ${FIELDS.join(" ")}`,
    parse: parseKeptFields,
  }).default("none"),
  clientIPHeader: text("The name of a header for the sender's address.").optional(),
  clientHostnameHeader: text(
    "The name of a header for the sender's host name, which is looked up.",
  ).optional(),
};

/** Senders end a message with any mix of LF, CR and NUL, and so some of those may come before the next one. */
const isTerminator = (byte: number | undefined): boolean => byte === 0x0a || byte === 0x0d || byte === 0;

export function startOfText(bytes: Buffer, from = 0): number {
  let start = from;
  while (start < bytes.length && isTerminator(bytes[start])) start++;
  return start;
}

export function endOfText(bytes: Buffer, from = 0, to: number = bytes.length): number {
  let end = to;
  while (end > from && isTerminator(bytes[end - 1])) end--;
  return end;
}

/** A message's text, after the fields that are kept. */
export function bodyOf(
  { priority, version, timestamp, hostname, text }: Fields,
  kept: Exclude<KeptFields, "all">,
): string {
  return (
    (kept.has("priority") ? `<${priority}>` : "") +
    (kept.has("version") && version ? `${version} ` : "") +
    (kept.has("timestamp") ? `${timestamp ?? "-"} ` : "") +
    (kept.has("hostname") ? `${hostname ?? "-"} ` : "") +
    text
  );
}

export function priorityHeaders(priority: number): Map<string, string> {
  return new Map().set("Facility", String(Math.trunc(priority / 8))).set("Severity", String(priority % 8));
}

/** Gives a function for the headers that name a sender. It looks each address up once. */
export function senderHeaders(
  settings: Settings<typeof syslogKeys>,
): (address: string) => Promise<[string, string][]> {
  const { clientIPHeader, clientHostnameHeader } = settings;
  const names = new Map<string, Promise<string>>();
  return async (written) => {
    const address = written.replace(/^::ffff:(?=.*\.)/, "");
    const headers: [string, string][] = clientIPHeader === undefined ? [] : [[clientIPHeader, address]];
    if (clientHostnameHeader === undefined) return headers;
    if (names.size === MAX_HOST_NAMES) names.clear();
    const name = names.get(address) ?? hostNameOf(address);
    names.set(address, name);
    return [...headers, [clientHostnameHeader, await name]];
  };
}

async function hostNameOf(address: string): Promise<string> {
  try {
    return (await lookupService(address, 0)).hostname;
  } catch {
    return address;
  }
}
