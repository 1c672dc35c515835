import { renameSync, writeFileSync } from "node:fs";
import { join } from "node:path";

/** After each this many numbered lines comes one that an interceptor drops. */
const NOISE_EVERY = 50;

/** Writes numbered lines to a spool folder. */
export class Spooler {
  written = 0;
  readonly #folder: string;

  constructor(folder: string) {
    this.#folder = folder;
  }

  write(count: number) {
    let text = "";
    const name = `${String(this.written).padStart(12, "0")}.log`;
    for (const end = this.written + count; this.written < end; this.written++)
      text += `line ${this.written} end\n${this.written % NOISE_EVERY === 0 ? "noise\n" : ""}`;
    if (count <= 0) return;
    writeFileSync(join(this.#folder, ".incoming"), text);
    renameSync(join(this.#folder, ".incoming"), join(this.#folder, name));
  }
}

/** How often each numbered line is in some output. */
export class Tally {
  torn = 0;
  readonly counts: Uint8Array;
  readonly #isIntercepted: boolean;

  constructor(lines: number, { isIntercepted = false } = {}) {
    this.counts = new Uint8Array(lines);
    this.#isIntercepted = isIntercepted;
  }

  add(file: Buffer) {
    const form = this.#isIntercepted ? /^LINE (\d+) end$/ : /^line (\d+) end$/;
    const lines = file.toString("latin1").split("\n");
    if (lines.pop() !== "") this.torn++;
    for (const line of lines) {
      const number = Number(form.exec(line)?.[1]);
      if (number < this.counts.length) this.counts[number]++;
      else if (line !== "noise" || this.#isIntercepted) this.torn++;
    }
  }

  /** Beside what went in, which is each line once unless `input` says otherwise. */
  verdict(input?: Tally) {
    let [lost, duplicated] = [0, 0];
    for (let number = 0; number < this.counts.length; number++) {
      const [found, wanted] = [this.counts[number], input?.counts[number] ?? 1];
      if (found < wanted) lost += wanted - found;
      else duplicated += found - wanted;
    }
    return { lost, duplicated, torn: this.torn };
  }
}
