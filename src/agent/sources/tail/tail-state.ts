import { createHash } from "node:crypto";
import { mkdir, readdir, readFile, rename, rm } from "node:fs/promises";
import { basename, dirname, join } from "node:path";
import { codeOf, HowdahError, messageOf } from "../../../base/errors.ts";
import { diskFiles } from "../../../journal/files.ts";
import { requireVersion } from "../../../journal/format.ts";
import { replaceText } from "../files/position-store.ts";
import { FollowedLog, type LogNote } from "./followed-log.ts";
import { OpenLogFiles } from "./open-files.ts";
import { MAX_LINE_MARKS } from "./trail.ts";

const VERSION = 1;
const NOTES = "logs.json";
/** The lines that get a mark in one save, shared among the logs that have grown. */
const MARKS_PER_SAVE = 16_384;

interface Notes {
  readonly version: number;
  readonly reread?: string | undefined;
  readonly since: Record<string, number>;
  readonly logs: readonly LogNote[];
}

/**
 * What a `taildir` source knows and has open, apart from its positions. It is in no channel, so that it is kept up
 * to date while they are full. A reload hands it on as it is.
 */
export class TailState {
  /** Beside the position file, and named after the source. */
  folder: string;
  readonly logs = new Map<string, FollowedLog>();
  readonly open = new OpenLogFiles();
  /** When each group was first followed, by its path. */
  since = new Map<string, number>();
  /** The value of that key when the files were last read from their start. */
  reread: string | undefined;
  #saving: Promise<unknown> = Promise.resolve();
  #saved = "";

  private constructor(folder: string) {
    this.folder = folder;
  }

  static async load(folder: string): Promise<TailState> {
    const state = new TailState(folder);
    const file = join(folder, NOTES);
    try {
      const notes: Notes = JSON.parse(await readFile(file, "utf8"));
      requireVersion(file, notes.version, VERSION);
      const names = new Set((await readdir(folder)).map((name) => join(folder, name)));
      state.since = new Map(Object.entries(notes.since));
      state.reread = notes.reread;
      for (const log of notes.logs.map((note) => new FollowedLog(note))) {
        if (names.has(state.keepingPlaceOf(log))) log.keptAt = state.keepingPlaceOf(log);
        state.logs.set(log.id, log);
      }
    } catch (cause) {
      if (codeOf(cause) === "ERR_FORMAT_VERSION") throw cause;
      const problem =
        cause instanceof TypeError ? "a part is missing, or of the wrong kind" : messageOf(cause);
      const message = `Cannot read ${file} (${problem}). Mend it, or delete it and accept that rotated files may be missed.`;
      if (codeOf(cause) !== "ENOENT") throw new HowdahError("ERR_POSITION_FILE", message, { cause });
    }
    return state;
  }

  /** The same, but a source that has no folder yet takes that of a former source whose logs are its own now. */
  static async loadOrTakeOver(
    folder: string,
    isFormer: (name: string) => boolean,
    isOurs: (path: string) => boolean,
  ): Promise<TailState> {
    const root = dirname(folder);
    const names = await readdir(root).catch((): string[] => []);
    for (const name of names.includes(basename(folder)) ? [] : names.filter(isFormer)) {
      const former = await TailState.load(join(root, name)).catch(() => undefined);
      if (![...(former?.logs.values() ?? [])].some((log) => isOurs(log.name.path))) continue;
      await rename(join(root, name), folder);
      break;
    }
    return TailState.load(folder);
  }

  /** Goes on in another folder. Kept files stay open, and are copied there at a stop. */
  async moveTo(folder: string): Promise<void> {
    if (folder !== this.folder) await rm(join(this.folder, NOTES), { force: true });
    this.folder = folder;
  }

  /** Where a stop keeps the unread bytes of a log whose file is deleted. */
  keepingPlaceOf({ id }: FollowedLog): string {
    return join(this.folder, `${createHash("sha256").update(id).digest("hex").slice(0, 32)}.kept`);
  }

  /** Lets go of a log's file. */
  async vacate(log: FollowedLog): Promise<void> {
    if (log.file) await this.open.close(log.file);
    if (log.keptAt) await rm(log.keptAt, { force: true });
    Object.assign(log, { file: undefined, keptAt: undefined, isAway: false, isDeleted: false });
  }

  /** Forgets all but the logs that exist nowhere else. */
  startOver(): void {
    this.since.clear();
    for (const [id, log] of this.logs) if (!log.keptAt && !log.isDeleted) this.logs.delete(id);
  }

  /** Saves run in turn, and one that would change nothing is left out. */
  save(): Promise<void> {
    const saved = this.#saving.then(() => this.#write());
    this.#saving = saved.catch(() => {});
    return saved;
  }

  async #write(): Promise<void> {
    const logs = [...this.logs.values()];
    const grown = logs.filter(({ trail }) => trail.hasNews).length;
    const lines = Math.min(Math.ceil(MARKS_PER_SAVE / grown), MAX_LINE_MARKS);
    const notes: Notes = {
      version: VERSION,
      reread: this.reread,
      since: Object.fromEntries(this.since),
      logs: logs.map((log) => log.note(lines)),
    };
    const text = `${JSON.stringify(notes)}\n`;
    if (this.#saved === this.folder + text) return;
    await diskFiles.makeFolder(dirname(dirname(this.folder)));
    await mkdir(this.folder, { recursive: true, mode: 0o700 });
    await replaceText(join(this.folder, NOTES), text);
    this.#saved = this.folder + text;
  }
}
