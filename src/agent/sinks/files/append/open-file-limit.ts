import { readFileSync } from "node:fs";
import { messageOf } from "../../../../base/errors.ts";
import { Semaphore } from "../../../../base/semaphore.ts";
import type { Reporter } from "../../../contracts/reporter.ts";

/** Of the process's descriptors. The rest are for sources, channels and connections. */
const SHARE_FOR_FILES = 0.6;
const MIN_FILES = 8;
const SHORTAGE_LASTS_MS = 600_000;

const limits = new Set<OpenFileLimit>();
let descriptors: number | undefined;

/** Where the system does not tell, the limit is learned by running into it. */
function readDescriptorLimit(): number {
  try {
    return Number(/^Max open files +(\d+)/m.exec(readFileSync("/proc/self/limits", "utf8"))?.[1] ?? Infinity);
  } catch {
    return Infinity;
  }
}

/** How many files a sink may have open: `maxOpenFiles`, or fewer if the process is short of descriptors. */
export class OpenFileLimit {
  /** One is held for as long as a file is open. */
  readonly slots: Semaphore;
  readonly #configured: number;
  readonly #countOpen: () => number;
  readonly #report: Reporter;
  #most: number;
  #shortage = { most: Infinity, until: 0 };
  #hasWarned = false;

  constructor(configured: number, countOpen: () => number, report: Reporter) {
    this.slots = new Semaphore(configured);
    this.#configured = configured;
    this.#most = configured;
    this.#countOpen = countOpen;
    this.#report = report;
    limits.add(this);
  }

  /** Works out the limit before a file is opened. The caller must close the files that are over it. */
  update(): number {
    descriptors ??= readDescriptorLimit();
    const budget = descriptors * SHARE_FOR_FILES;
    let left = budget;
    for (const other of limits) if (other !== this) left -= other.#countOpen();
    const share = Math.floor(Math.max(left, budget / limits.size));
    const learned = performance.now() < this.#shortage.until ? this.#shortage.most : Infinity;
    const most = Math.min(this.#configured, Math.max(MIN_FILES, Math.min(share, learned)));
    this.slots.resizeBy(most - this.#most);
    this.#most = most;
    if (most < this.#configured && this.#countOpen() >= most) this.#warn();
    return most;
  }

  /** Halves the limit for a while, if a batch failed for want of descriptors. */
  noteFailure(error: unknown): void {
    if (!isOutOfDescriptors(error)) return;
    const now = performance.now();
    const most = Math.floor(Math.min(this.#most, this.#countOpen()) / 2);
    // Batches that fail together count once.
    if (now < this.#shortage.until && this.#most > this.#shortage.most) return;
    this.#shortage = { most, until: now + SHORTAGE_LASTS_MS };
  }

  close(): void {
    limits.delete(this);
  }

  #warn(): void {
    if (this.#hasWarned) return;
    this.#hasWarned = true;
    this.#report.warn(
      `The process has descriptors for only ${this.#most} of its files, so the idlest are closed early. Raise ulimit -n for fewer and larger files.`,
    );
  }
}

/** A DataNode in this process has the same shortage, and only its message tells. */
function isOutOfDescriptors(error: unknown): boolean {
  if (!(error instanceof Error)) return false;
  return /\bE[MN]FILE\b/.test(messageOf(error)) || isOutOfDescriptors(error.cause);
}
