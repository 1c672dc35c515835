import { chmod, readFile, rm, stat } from "node:fs/promises";
import { dirname } from "node:path";
import { codeOf, HowdahError, messageOf } from "../../../base/errors.ts";
import { diskFiles, privateFiles, replaceFile } from "../../../journal/files.ts";
import { requireVersion } from "../../../journal/format.ts";
import type { Reporter } from "../../contracts/reporter.ts";
import type { Position } from "./position.ts";

const VERSION = 1;

export type Positions = [id: string, position: Position][];

export interface PositionFormat {
  load(): Promise<Positions>;
  save(positions: Positions): Promise<void>;
}

/** The positions up to which events are safe in every channel. It writes them out soon after they change. */
export class PositionStore {
  readonly #positions: Map<string, Position>;
  readonly #format: PositionFormat;
  readonly #timer: NodeJS.Timeout;
  readonly #report: Reporter;
  #hasChanged = false;
  #hasFailed = false;
  #saving: Promise<void> | undefined;

  constructor(format: PositionFormat, positions: Positions, intervalMs: number, report: Reporter) {
    this.#format = format;
    this.#positions = new Map(positions);
    this.#report = report;
    this.#timer = setInterval(() => {
      if (this.#hasChanged) this.#saving ??= this.#saveOrComplain();
    }, intervalMs).unref();
  }

  get positions(): ReadonlyMap<string, Position> {
    return this.#positions;
  }

  set(id: string, position: Position): void {
    this.#positions.set(id, position);
    this.#hasChanged = true;
  }

  delete(id: string): void {
    if (this.#positions.delete(id)) this.#hasChanged = true;
  }

  /** Writes the positions now, also if there are none. */
  async flush(): Promise<void> {
    while (this.#saving) await this.#saving;
    this.#hasChanged = true;
    const saved = this.#save();
    this.#saving = saved.catch(() => {}).then(() => (this.#saving = undefined));
    await saved;
  }

  async close(): Promise<void> {
    clearInterval(this.#timer);
    await this.#saving;
    await this.#save();
  }

  async #saveOrComplain(): Promise<void> {
    try {
      await this.#save();
      if (this.#hasFailed) this.#report.working("Saving positions again.");
      this.#hasFailed = false;
    } catch (error) {
      this.#hasFailed = true;
      this.#report.count("GenericProcessingFail");
      this.#report.failing(error, "Until positions can be saved, a restart may repeat lines.");
    }
    this.#saving = undefined;
  }

  async #save(): Promise<void> {
    if (!this.#hasChanged) return;
    this.#hasChanged = false;
    await this.#format.save([...this.#positions]).catch((error: unknown) => {
      this.#hasChanged = true;
      throw error;
    });
  }
}

/** howdah's own format. With no positions, there is no file. */
export function positionsIn(file: string): PositionFormat {
  function parse(text: string): Positions {
    const { version, positions } = JSON.parse(text) ?? {};
    requireVersion(file, version, VERSION);
    return entriesIn<Position & { id: string }>(positions).map(({ id, ...position }) => [
      id,
      checked(position),
    ]);
  }
  return {
    load: () => readPositions(file, parse),
    save(entries): Promise<void> {
      if (entries.length === 0) return rm(file, { force: true });
      const positions = entries.map(([id, position]) => ({ id, ...position }));
      return replaceText(file, `${JSON.stringify({ version: VERSION, positions })}\n`);
    },
  };
}

export function entriesIn<Entry>(list: unknown): Entry[] {
  if (Array.isArray(list) && !list.includes(null)) return list;
  throw new Error("it holds no list of entries");
}

export function checked(position: Position): Position {
  const { path, offset } = position;
  if (typeof path === "string" && Number.isSafeInteger(offset) && offset >= 0) return position;
  throw new Error("an entry lacks its file or its offset");
}

export async function readPositions(file: string, parse: (text: string) => Positions): Promise<Positions> {
  try {
    const text = (await readFile(file, "utf8")).trim();
    await restrictToOwner(file);
    return text === "" ? [] : parse(text);
  } catch (cause) {
    if (codeOf(cause) === "ENOENT") return [];
    if (codeOf(cause) === "ERR_FORMAT_VERSION") throw cause;
    const message = `Cannot read ${file} (${messageOf(cause)}). Mend it, or delete it and accept that lines may be repeated.`;
    throw new HowdahError("ERR_POSITION_FILE", message, { cause });
  }
}

/** For a file that Flume or an earlier release has made. One of another user's is replaced at the next save. */
async function restrictToOwner(file: string): Promise<void> {
  if ((await stat(file)).isFile()) await chmod(file, 0o600).catch(() => {});
}

/** A crash leaves the old text or the new. Only its owner can read it. */
export async function replaceText(file: string, text: string): Promise<void> {
  await diskFiles.makeFolder(dirname(file));
  // A draft that a crash has left would keep its mode.
  await rm(`${file}.tmp`, { force: true });
  await replaceFile(privateFiles, file, [Buffer.from(text)]);
}
