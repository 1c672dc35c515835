import { posix } from "node:path";
import type { EventBatch } from "../../../../flume/events/batch.ts";
import type { Zone } from "../../../../formats/java/dates/zone.ts";
import type { Reason } from "../../../contracts/rejection.ts";
import { splitBatch } from "../split-batch.ts";
import { roundDown, type TimeUnit, timeEscapes } from "./local-time.ts";
import { PathTemplate } from "./path-template.ts";
import { readTimestamp } from "./timestamps.ts";

export interface PathRouterOptions {
  /** The folder and the file prefix, joined by a slash. */
  readonly template: string;
  readonly useLocalTime: boolean;
  readonly zone: Zone;
  readonly rounding: { readonly value: number; readonly unit: TimeUnit } | undefined;
}

const NO_HEADERS: ReadonlyMap<string, string> = new Map();
const BAD_PATH: Reason = {
  code: "ERR_BAD_PATH",
  message: "Its headers give a path that leaves its folder, or cannot be made.",
};
/** HDFS takes 255 bytes in a name. This leaves room for the counter and the suffixes. */
const MAX_NAME_BYTES = 220;
const MAX_CACHED_STEMS = 20_000;
const STEM_CACHE_MS = 600_000;

/** Finds each event's bucket: the start of its file's path, up to the counter. */
export class PathRouter {
  readonly asideFolder: string;
  readonly #options: PathRouterOptions;
  readonly #template: PathTemplate;
  /** The deepest folder that holds every bucket. */
  readonly #root: string;
  /** For each path that the template gave lately, its bucket, or false if it must not be used. */
  readonly #stems = new Map<string, string | false>();
  #stemsExpireAt = 0;
  #second = Number.NaN;
  #letters: Record<string, string> = {};

  constructor(options: PathRouterOptions) {
    this.#options = options;
    this.#template = new PathTemplate(options.template);
    this.#root = this.#template.fixedStart.replace(/[^/]*$/, "");
    this.asideFolder = posix.join(this.#root, "_set-aside");
  }

  /** Splits a batch by bucket, keeping the order within each. `onMissing` hears of each event that lacks a header. */
  route(
    batch: EventBatch,
    now: number,
    onMissing: (header: string) => void,
  ): [string | Reason, EventBatch][] {
    if (now > this.#stemsExpireAt || this.#stems.size > MAX_CACHED_STEMS) {
      this.#stems.clear();
      this.#stemsExpireAt = now + STEM_CACHE_MS;
    }
    const { headers: needed, usesTime } = this.#template;
    if (needed.length === 0 && (!usesTime || this.#options.useLocalTime)) {
      return [[this.#bucketOf(NO_HEADERS, now), batch]];
    }
    let bucket: string | Reason = "";
    let missing: string | undefined;
    return splitBatch(batch, (index) => {
      if (!batch.sameHeadersAsPrevious(index)) {
        const headers = batch.headers(index);
        bucket = this.#bucketOf(headers, now);
        missing = typeof bucket === "string" ? needed.find((name) => !headers.get(name)) : undefined;
      }
      if (missing !== undefined) onMissing(missing);
      return bucket;
    });
  }

  /**
   * Sets a bucket's events aside for a while, if it was their headers that gave a path which cannot be made. With no
   * bucket, it is `asideFolder` that cannot: the fault lies above the headers' part of the path, and can be put right.
   */
  refuse(bucket: string | undefined): void {
    if (this.#template.headers.length === 0) return;
    if (bucket === undefined) this.#stems.clear();
    for (const [path, verdict] of this.#stems) if (verdict === bucket) this.#stems.set(path, false);
  }

  #bucketOf(headers: ReadonlyMap<string, string>, now: number): string | Reason {
    if (this.#template.usesTime) {
      const time = this.#options.useLocalTime ? now : readTimestamp(headers.get("timestamp"));
      if (typeof time !== "number") return time;
      this.#setTime(time);
      this.#letters.t = String(time);
    }
    const path = this.#template.fill(headers, this.#letters);
    let verdict = this.#stems.get(path);
    if (verdict === undefined) {
      // The last name is only the start of a file's, so dots in it must not be taken for a folder.
      verdict = isSafe(path.slice(this.#root.length)) && posix.normalize(`${path}0`).slice(0, -1);
      if (verdict !== false && verdict.startsWith(`${this.asideFolder}/`)) verdict = false;
      this.#stems.set(path, verdict);
    }
    return verdict || BAD_PATH;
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
