import { existsSync, type Stats } from "node:fs";
import { readFile, rename, rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { HowdahError } from "../../flume/index.ts";

const VERSION = 1;

/** Notes, in a folder, how many lines of the file that is being sent were accepted. */
export class SentNote {
  readonly #path: string;
  readonly #file: { name: string; size: number; mtimeMs: number };

  constructor(folder: string, name: string, { size, mtimeMs }: Pick<Stats, "size" | "mtimeMs">) {
    this.#path = join(folder, ".howdah-avro-client");
    this.#file = { name, size, mtimeMs };
  }

  /** Gives 0 for a note of another file, or of this one before it changed. */
  async read(): Promise<number> {
    const note = await this.#load();
    return note && this.#isOfFile(note) ? Number(note.lines) : 0;
  }

  async write(lines: number): Promise<void> {
    const text = `${JSON.stringify({ version: VERSION, ...this.#file, lines })}\n`;
    await writeFile(`${this.#path}.tmp`, text, { mode: 0o600 });
    await rename(`${this.#path}.tmp`, this.#path);
  }

  remove(): Promise<void> {
    return rm(this.#path, { force: true });
  }

  #isOfFile(note: Record<string, unknown>): boolean {
    return Object.entries(this.#file).every(([key, value]) => note[key] === value);
  }

  async #load(): Promise<Record<string, unknown> | undefined> {
    if (!existsSync(this.#path)) return undefined;
    // A power cut may leave it empty, which repeats lines and loses none.
    const note = await readFile(this.#path, "utf8")
      .then(JSON.parse)
      .catch(() => undefined);
    if (!note || note.version === VERSION) return note;
    const message = `${this.#path} has version ${note.version}, which this howdah does not know. Use a later release.`;
    throw new HowdahError("ERR_FORMAT_VERSION", message);
  }
}
