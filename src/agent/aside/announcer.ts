import { bodyOf, type EventInput } from "../../flume/events/event.ts";
import { type Reporter, sentence } from "../contracts/reporter.ts";
import { type AsideEntry, describeOrigin, describeRejecter } from "./record.ts";

const QUIET_MS = 60_000;
const MOST_REMEMBERED = 1000;

/** Counts the events that a component sets aside, and logs each reason once a minute for each file. */
export class AsideAnnouncer {
  readonly #report: Reporter;
  readonly #loggedAt = new Map<string, number>();

  constructor(report: Reporter) {
    this.#report = report;
  }

  /** `folder` is where the record went. */
  announce({ component, reason, origin }: Omit<AsideEntry, "event">, folder: string, count = 1): void {
    this.#report.count("EventSetAsideCount", count);
    const key = [component.name, reason.code, origin && "file" in origin ? origin.file : ""].join();
    const now = performance.now();
    if (now < (this.#loggedAt.get(key) ?? -Infinity) + QUIET_MS) return;
    if (this.#loggedAt.size >= MOST_REMEMBERED) this.#loggedAt.clear();
    this.#loggedAt.set(key, now);
    const from = origin ? ` from ${describeOrigin(origin)}` : "";
    const by = component.kind === "interceptor" ? ` by ${describeRejecter(component)}` : "";
    this.#report.warn(
      `An event${from} is set aside${by}, in ${folder}: ${sentence(reason.message)} Others like it are counted in EventSetAsideCount.`,
    );
  }
}

/** A module's error, fit for the log. It may quote the very text that the module was meant to mask. */
export function withoutContent(message: string, event: EventInput): string {
  const { headers = {} } = event;
  const body = bodyOf(event);
  const values = headers instanceof Map ? [...headers.values()] : Object.values(headers);
  const content = [Buffer.from(body.buffer, body.byteOffset, body.length).toString(), ...values].join("\n");
  return message
    .slice(0, 300)
    .replace(/[\p{L}\p{N}]{3,}|\p{N}+/gu, (word) => (content.includes(word) ? "…" : word));
}
