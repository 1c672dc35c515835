import { Readable } from "node:stream";
import { constants, gunzipSync } from "node:zlib";
import { asText } from "../../src/formats/containers/as-text.ts";
import { type Mix, storedAs } from "./events.ts";

export interface Verdict {
  lost: number;
  duplicated: number;
  torn: number;
  outOfOrder: number;
  tmpFiles: number;
}

/** Judges stored text against the events that were written. Give it the files oldest first. */
export class Checker {
  readonly #mix: Mix;
  readonly #fileOf: ((number: number) => number) | undefined;
  #seen: boolean[] = [];
  #duplicates: number[] = [];
  #excused = new Set<number>();
  #latest = new Map<number, number>();
  #faults = { duplicated: 0, torn: 0, outOfOrder: 0, tmpFiles: 0 };

  /** Order is judged only if `fileOf` says which events were in the same log file. */
  constructor(mix: Mix, fileOf?: (number: number) => number) {
    this.#mix = mix;
    this.#fileOf = fileOf;
  }

  copy(): Checker {
    const copy = new Checker(this.#mix, this.#fileOf);
    [copy.#seen, copy.#duplicates, copy.#excused, copy.#latest, copy.#faults] = structuredClone([
      this.#seen,
      this.#duplicates,
      this.#excused,
      this.#latest,
      this.#faults,
    ]);
    return copy;
  }

  verdict(written: number): Verdict {
    return { lost: this.#lost(written).length, ...this.#faults };
  }

  /** Which events were lost or duplicated, to find them in the agents' logs. Those of one log are `step` apart. */
  describe(written: number, step: number): string {
    return `Lost: ${inRuns(this.#lost(written), step)}. Duplicated: ${inRuns(this.#duplicates, step)}.`;
  }

  #lost(written: number): number[] {
    const lost = [];
    for (let number = 0; number < written; number++)
      if (!this.#seen[number] && !this.#excused.has(number)) lost.push(number);
    return lost;
  }

  /** A file that was never finished counts against the agent, and its lines count as stored. */
  async read(name: string, content: Buffer) {
    if (name.endsWith(".tmp")) this.#faults.tmpFiles++;
    if (!(await eachLine(name, content, (line) => this.judge(line)))) this.#faults.torn++;
  }

  /**
   * For a file in use that is about to be taken from under its sink. Its committed lines go with it, and the rest
   * are written again. Nobody outside can tell which is which, so each of its lines may turn up once or never.
   */
  async excuse(name: string, content: Buffer) {
    await eachLine(name, content, (line) => this.#excused.add(Number.parseInt(line, 10)));
  }

  /** For open or staged files and uploads that are still there. */
  countLeftovers(count: number) {
    this.#faults.tmpFiles += count;
  }

  judge(line: string) {
    const number = Number.parseInt(line, 10);
    if (!(number >= 0) || line !== storedAs(number, this.#mix)) this.#faults.torn++;
    else if (this.#seen[number]) this.#faults.duplicated = this.#duplicates.push(number);
    else {
      // An array with no holes stays small and fast.
      while (this.#seen.length < number) this.#seen.push(false);
      this.#seen[number] = true;
      const file = this.#fileOf?.(number);
      if (file === undefined) return;
      if (number < this.#latest.get(file)) this.#faults.outOfOrder++;
      this.#latest.set(file, number);
    }
  }
}

/** Tells whether the file ends on a whole line and a whole block. */
async function eachLine(name: string, content: Buffer, onLine: (line: string) => void) {
  let rest = "";
  try {
    for await (const chunk of textOf(name.replace(/\.tmp$/, ""), content)) {
      const lines = (rest + Buffer.from(chunk).toString("latin1")).split("\n");
      rest = lines.pop();
      lines.forEach(onLine);
    }
  } catch {
    return false;
  }
  return rest === "";
}

/** What comes before a torn end is given before the error. For gzip, zlib is the judge. */
async function* textOf(name: string, content: Buffer) {
  if (!name.endsWith(".gz")) return yield* asText(name, Readable.from([content]));
  yield gunzipSync(content, { finishFlush: constants.Z_SYNC_FLUSH });
  gunzipSync(content);
}

function inRuns(numbers: number[], step: number): string {
  const all = new Set(numbers);
  const starts = [...all].filter((number) => !all.has(number - step)).sort((a, b) => a - b);
  const runs = starts.slice(0, 40).map((first) => {
    let last = first;
    while (all.has(last + step)) last += step;
    return `${first}–${last} of log ${first % step}`;
  });
  return runs.join(", ") || "none";
}
