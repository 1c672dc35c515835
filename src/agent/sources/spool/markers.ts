/**
 * Under `trackingPolicy = tracker_dir` a finished file stays where it is, and a marker holds its size and time.
 *
 * A name with no marker is new, which two listings show. A name that has one may have been used again, which
 * takes a look at the file. With many thousands of finished files, doing that at each poll would keep new files
 * waiting. So those that the system has not announced take turns: a few at each poll, and all in quick succession
 * when there is cause for doubt.
 */
import { readdir, readFile } from "node:fs/promises";
import { dirname, join, relative } from "node:path";
import { codeOf } from "../../../base/errors.ts";
import { requireVersion } from "../../../journal/format.ts";
import { replaceText } from "../files/position-store.ts";

const VERSION = 1;
const TURNS_PER_LISTING = { idle: 250, inDoubt: 2000 };

const markerText = (stamp: string): string => `${JSON.stringify({ version: VERSION, stamp })}\n`;

export function unlessMissing(error: unknown): undefined {
  if (codeOf(error) !== "ENOENT") throw error;
}

export class Markers {
  readonly #spoolDir: string;
  readonly #trackerDir: string;
  readonly #suffix: string;
  /** The text of each marker that has been read, by its file's path. */
  readonly #texts = new Map<string, string>();
  /** The paths whose turn is still to come, with the next one last. */
  #round: string[] = [];
  #isInDoubt = false;
  #hasNewDoubt = true;

  constructor(rules: { spoolDir: string; trackerDir: string; fileSuffix: string }) {
    this.#spoolDir = rules.spoolDir;
    this.#trackerDir = rules.trackerDir;
    this.#suffix = rules.fileSuffix;
  }

  /** Whether some finished files should be looked at without a pause. */
  get isInDoubt(): boolean {
    return this.#hasNewDoubt || (this.#isInDoubt && this.#round.length > 0);
  }

  /** Says that any finished file may have been replaced. */
  doubt(): void {
    this.#hasNewDoubt = true;
  }

  /** Tells whether a name in `folder` has a marker. */
  async namesIn(folder: string): Promise<(name: string) => boolean> {
    const names = new Set(await readdir(this.#inTracker(folder)).catch(unlessMissing));
    return (name) => names.has(name + this.#suffix);
  }

  /** Those of the marked paths that are to be looked at now. */
  takeTurns(marked: ReadonlySet<string>): string[] {
    if (this.#round.length === 0 || (this.#hasNewDoubt && !this.#isInDoubt)) {
      this.#round = [...marked];
      [this.#isInDoubt, this.#hasNewDoubt] = [this.#hasNewDoubt, false];
      for (const path of this.#texts.keys()) if (!marked.has(path)) this.#texts.delete(path);
    }
    const count = this.#isInDoubt ? TURNS_PER_LISTING.inDoubt : TURNS_PER_LISTING.idle;
    return this.#round.splice(-count).filter((path) => marked.has(path));
  }

  /** Flume's markers are empty, and stand for any file of that name. */
  async covers(path: string, stamp: string): Promise<boolean> {
    const isMatch = (text: string | undefined): text is string => text === "" || text === markerText(stamp);
    if (isMatch(this.#texts.get(path))) return true;
    const marker = this.#inTracker(path) + this.#suffix;
    const text = await readFile(marker, "utf8").catch(unlessMissing);
    const version = text?.match(/^\{"version":(\d+)/)?.[1];
    if (version) requireVersion(marker, Number(version), VERSION);
    if (isMatch(text)) this.#texts.set(path, text);
    return isMatch(text);
  }

  /** Gives the marker's folder. */
  async write(path: string, stamp: string): Promise<string> {
    const marker = this.#inTracker(path) + this.#suffix;
    this.#texts.delete(path);
    await replaceText(marker, markerText(stamp));
    return dirname(marker);
  }

  #inTracker(path: string): string {
    return join(this.#trackerDir, relative(this.#spoolDir, path));
  }
}
