import { posix } from "node:path";
import type { EventBatch } from "../../../flume/event-batch.ts";
import type { Zone } from "../../../formats/java-dates/zone.ts";
import { shareOut } from "../files/share-out.ts";
import { roundDown, type TimeUnit, timeEscapes } from "./local-time.ts";
import { PathTemplate } from "./path-template.ts";

export interface RouterOptions {
  /** The folder and the file prefix, joined by a slash. */
  readonly template: string;
  readonly useLocalTime: boolean;
  readonly zone: Zone;
  readonly rounding: { readonly value: number; readonly unit: TimeUnit } | undefined;
  /** Hears of each run of events that is set aside, with the folder that they go to. */
  onSetAside(reason: string, folder: string): void;
}

const NO_HEADERS: ReadonlyMap<string, string> = new Map();
/** The last moment with a year of four digits. */
const LATEST_TIME = Date.UTC(10_000, 0) - 1;
/** HDFS takes 255 bytes in a name. This leaves room for the counter and the suffixes. */
const MAX_NAME_BYTES = 220;
const MOST_VERDICTS = 20_000;
const VERDICT_LIFE_MS = 600_000;

/** Finds each event's bucket: the start of its file's path, up to the counter. */
export class Router {
  readonly #options: RouterOptions;
  readonly #template: PathTemplate;
  /** The deepest folder that holds every bucket. */
  readonly #root: string;
  readonly #asideFolder: string;
  /** For each path that the template gave lately, its bucket, or false if it must not be used. */
  readonly #verdicts = new Map<string, string | false>();
  #verdictsExpire = 0;
  #second = Number.NaN;
  #letters: Record<string, string> = {};

  constructor(options: RouterOptions) {
    this.#options = options;
    this.#template = new PathTemplate(options.template);
    this.#root = this.#template.fixedStart.replace(/[^/]*$/, "");
    this.#asideFolder = posix.join(this.#root, "_set-aside");
  }

  /** Splits a batch by bucket, keeping the order within each. */
  route(batch: EventBatch, now: number): [bucket: string, events: EventBatch][] {
    if (now > this.#verdictsExpire || this.#verdicts.size > MOST_VERDICTS) {
      this.#verdicts.clear();
      this.#verdictsExpire = now + VERDICT_LIFE_MS;
    }
    const { usesHeaders, usesTime } = this.#template;
    if (!usesHeaders && (!usesTime || this.#options.useLocalTime)) {
      return [[this.#bucketOf(NO_HEADERS, now), batch]];
    }
    let bucket = "";
    return shareOut(batch, (index) => {
      if (!batch.sameHeadersAsPrevious(index)) bucket = this.#bucketOf(batch.headers(index), now);
      return bucket;
    });
  }

  /** Sets a bucket's events aside for a while, if it was their headers that gave a path which cannot be made. */
  refuse(bucket: string): void {
    if (!this.#template.usesHeaders) return;
    // Then the fault lies above the headers' part of the path, and it can be put right.
    if (this.isSetAside(bucket)) this.#verdicts.clear();
    for (const [path, verdict] of this.#verdicts) if (verdict === bucket) this.#verdicts.set(path, false);
  }

  /** The bucket for events that cannot go to their own. `reason` completes "because …". */
  setAside(reason: string): string {
    this.#options.onSetAside(reason, this.#asideFolder);
    return `${this.#asideFolder}/FlumeData`;
  }

  isSetAside(bucket: string): boolean {
    return bucket.startsWith(`${this.#asideFolder}/`);
  }

  #bucketOf(headers: ReadonlyMap<string, string>, now: number): string {
    if (this.#template.usesTime) {
      const stamp = this.#options.useLocalTime ? String(now) : (headers.get("timestamp") ?? "");
      if (!/^\d+$/.test(stamp) || Number(stamp) > LATEST_TIME) {
        return this.setAside(
          "they have no timestamp header in milliseconds. Add one, or set hdfs.useLocalTimeStamp",
        );
      }
      this.#setTime(Number(stamp));
      this.#letters.t = stamp;
    }
    const path = this.#template.fill(headers, this.#letters);
    let verdict = this.#verdicts.get(path);
    if (verdict === undefined) {
      // The last name is only the start of a file's, so dots in it must not be taken for a folder.
      verdict = isSafe(path.slice(this.#root.length)) && posix.normalize(`${path}0`).slice(0, -1);
      this.#verdicts.set(path, verdict);
    }
    return verdict || this.setAside("their headers give a path that leaves its folder, or cannot be made");
  }

  /** Events come in bursts from one second, so the calendar is worked out once for each. */
  #setTime(time: number): void {
    const second = time - (time % 1000);
    if (second === this.#second) return;
    const { rounding, zone } = this.#options;
    this.#second = second;
    this.#letters = timeEscapes(
      rounding ? roundDown(second, rounding.value, rounding.unit, zone) : second,
      zone,
    );
  }
}

function isSafe(path: string): boolean {
  if (path.length > 4000 || /[:\p{Cc}]|(^|\/)\.(\.|snapshot|reserved)?\//u.test(path)) return false;
  const names = path.split("/");
  return names.length < 100 && names.every((name) => Buffer.byteLength(name) <= MAX_NAME_BYTES);
}
