import { posix } from "node:path";
import type { EventBatch } from "../../../../flume/events/batch.ts";
import type { Zone } from "../../../../formats/java/dates/zone.ts";
import type { Reason } from "../../../contracts/rejection.ts";
import { splitBatch } from "../split-batch.ts";
import { type Rounding, roundDown, timeEscapes } from "./local-time.ts";
import { PathTemplate } from "./path-template.ts";
import { type CalendarUnit, type TimeRange, timeRangeAt, unitOf } from "./time-range.ts";
import { readTimestamp } from "./timestamps.ts";

export interface PathRouterOptions {
  /** The folder and the file prefix, joined by a slash. */
  readonly template: string;
  readonly useLocalTime: boolean;
  readonly zone: Zone;
  readonly rounding: Rounding | undefined;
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

/** Fills in the path's escapes for each event. That gives its stem: its file's path, up to the counter. */
export class PathRouter {
  readonly asideFolder: string;
  readonly stagingFolder: string;
  readonly #options: PathRouterOptions;
  readonly #template: PathTemplate;
  /** The headers on which a stem depends. */
  readonly #headerNames: Buffer[];
  /** The header on whose second it depends. */
  readonly #timeName: Buffer | undefined;
  /** The deepest folder that holds every bucket. */
  readonly #root: string;
  /** For each path that the template gave lately, its stem, or false if it must not be used. */
  readonly #stems = new Map<string, string | false>();
  /** By stem. */
  readonly #timeRanges = new Map<string, TimeRange>();
  readonly #unit: CalendarUnit | undefined;
  #stemsExpireAt = 0;
  #second = Number.NaN;
  /** Of `#second`, once a new stem has needed it. */
  #timeRange: TimeRange | undefined;
  #letters: Record<string, string> = {};

  constructor(options: PathRouterOptions) {
    this.#options = options;
    this.#template = new PathTemplate(options.template);
    const { headers, usesTime, letters } = this.#template;
    const time = usesTime && !options.useLocalTime ? "timestamp" : undefined;
    const names = time && letters.includes("t") ? [...headers, time] : headers;
    this.#headerNames = names.map((name) => Buffer.from(name));
    this.#timeName = time && Buffer.from(time);
    this.#unit = unitOf(this.#template.letters);
    this.#root = this.#template.fixedStart.replace(/[^/]*$/, "");
    this.asideFolder = posix.join(this.#root, "_set-aside");
    this.stagingFolder = posix.join(this.#root, "_staging");
  }

  /** Splits a batch by stem, keeping the order within each. `onMissing` is called for each event that lacks a header. */
  route(
    batch: EventBatch,
    now: number,
    onMissing: (header: string) => void,
  ): [string | Reason, EventBatch][] {
    if (now > this.#stemsExpireAt || this.#stems.size > MAX_CACHED_STEMS) {
      this.#stems.clear();
      this.#timeRanges.clear();
      this.#stemsExpireAt = now + STEM_CACHE_MS;
    }
    const { headers: needed, usesTime } = this.#template;
    if (needed.length === 0 && (!usesTime || this.#options.useLocalTime)) {
      return [[this.#stemOf(NO_HEADERS, now), batch]];
    }
    let stem: string | Reason = "";
    let missing: string | undefined;
    let runEnd = 0;
    return splitBatch(batch, (index) => {
      if (index === runEnd) {
        runEnd = batch.endOfRun(index, this.#headerNames, this.#timeName);
        const headers = batch.headers(index);
        stem = this.#stemOf(headers, now);
        missing = typeof stem === "string" ? needed.find((name) => !headers.get(name)) : undefined;
      }
      if (missing !== undefined) onMissing(missing);
      return stem;
    });
  }

  /** For a stem that the latest `route` gave. */
  timeRangeOf(stem: string): TimeRange | undefined {
    return this.#timeRanges.get(stem);
  }

  /**
   * Called when the store rejects a stem as a path. If headers are part of it, its events are set aside for a while.
   * No stem means that `asideFolder` was rejected too. Then the fault is in the configured part of the path, which the
   * operator can put right, so no stem stays refused.
   */
  refuse(stem: string | undefined): void {
    if (this.#template.headers.length === 0) return;
    if (stem === undefined) this.#stems.clear();
    for (const [path, cached] of this.#stems) if (cached === stem) this.#stems.set(path, false);
  }

  #stemOf(headers: ReadonlyMap<string, string>, now: number): string | Reason {
    if (this.#template.usesTime) {
      const time = this.#options.useLocalTime ? now : readTimestamp(headers.get("timestamp"));
      if (typeof time !== "number") return time;
      this.#setTime(time);
      this.#letters.t = String(time);
    }
    const path = this.#template.fill(headers, this.#letters);
    let stem = this.#stems.get(path);
    if (stem === undefined) {
      // The last name is only the start of a file's, so dots in it must not be taken for a folder.
      stem = isSafe(path.slice(this.#root.length)) && posix.normalize(`${path}0`).slice(0, -1);
      for (const reserved of [this.asideFolder, this.stagingFolder])
        if (stem !== false && stem.startsWith(`${reserved}/`)) stem = false;
      this.#stems.set(path, stem);
      if (stem && this.#unit) {
        const { zone, rounding } = this.#options;
        this.#timeRange ??= timeRangeAt(this.#second, this.#unit, zone, rounding);
        this.#timeRanges.set(stem, this.#timeRange);
      }
    }
    return stem || BAD_PATH;
  }

  /** Events come in bursts from one second, so the calendar is worked out once for each. */
  #setTime(time: number): void {
    const second = time - (time % 1000);
    if (second === this.#second) return;
    const { rounding, zone } = this.#options;
    this.#second = second;
    this.#timeRange = undefined;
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
