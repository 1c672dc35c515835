import { formatSize } from "../format.ts";
import { CLEAR_LINE } from "../shell.ts";
import type { Bytes } from "./place.ts";

const REDRAW_MS = 250;
const BAR_WIDTH = 24;

/** A line on standard error, if that is a terminal, that says how far a copy has come. It is erased at the end. */
export class ProgressBar {
  readonly #startMs = performance.now();
  readonly #terminal: NodeJS.WriteStream;
  readonly #timer: NodeJS.Timeout | undefined;
  readonly #done = { files: 0, bytes: 0 };
  readonly #expected = { files: 0, bytes: 0 };

  constructor(terminal: NodeJS.WriteStream = process.stderr) {
    this.#terminal = terminal;
    if (terminal.isTTY) this.#timer = setInterval(() => this.#draw(), REDRAW_MS).unref();
  }

  /** One more file has been found. */
  expect(size: number): void {
    this.#expected.files++;
    this.#expected.bytes += size;
  }

  async *count(file: Bytes): Bytes {
    for await (const piece of file) {
      this.#done.bytes += piece.length;
      yield piece;
    }
    this.#done.files++;
  }

  [Symbol.dispose](): void {
    clearInterval(this.#timer);
    if (this.#timer) this.#terminal.write(CLEAR_LINE);
  }

  #draw(): void {
    const [done, expected] = [this.#done, this.#expected];
    const rate = Math.round((1000 * done.bytes) / (performance.now() - this.#startMs));
    const parts = [formatSize(done.bytes), `${formatSize(rate)}/s`];
    if (expected.bytes > 0) {
      const filled = Math.floor(BAR_WIDTH * Math.min(1, done.bytes / expected.bytes));
      parts[0] = `[${"#".repeat(filled).padEnd(BAR_WIDTH)}] ${parts[0]} of ${formatSize(expected.bytes)}`;
    }
    if (expected.files > 1) parts.push(`${done.files} of ${expected.files} files`);
    this.#terminal.write(CLEAR_LINE + parts.join(", ").slice(0, (this.#terminal.columns || 80) - 1));
  }
}
