/**
 * The files that wait to be replayed, in `replay/` of the local store. `howdah aside replay` moves them there, and
 * whichever process runs the flow takes them from there, so the two need no other way to talk.
 */
import { readFile, rename, rm } from "node:fs/promises";
import { basename, join } from "node:path";
import { diskFiles } from "../../journal/files.ts";
import { makePrivateFolder, namesIn, replayFolderIn, unlessMissing, writePrivateFile } from "./folder.ts";
import { RECORDS_SUFFIX } from "./record.ts";

const REFUSAL_SUFFIX = ".refused";
const THROUGH = "@";

export interface QueuedFile {
  readonly path: string;
  /** Never the same for two files. */
  readonly id: string;
  /** The source whose interceptors a sink's events are to go through first. */
  readonly through: string | undefined;
  readonly isRefused: boolean;
}

export class ReplayQueue {
  readonly folder: string;

  constructor(storeFolder: string) {
    this.folder = replayFolderIn(storeFolder);
  }

  /** Oldest first. */
  async files(): Promise<QueuedFile[]> {
    const names = new Set(await namesIn(this.folder));
    return [...names]
      .filter((name) => name.endsWith(RECORDS_SUFFIX))
      .map((name) => {
        const [id = "", through] = basename(name, RECORDS_SUFFIX).split(THROUGH);
        const isRefused = names.has(name + REFUSAL_SUFFIX);
        return {
          path: join(this.folder, name),
          id,
          through: through && decodeURIComponent(through),
          isRefused,
        };
      });
  }

  async waiting(): Promise<QueuedFile[]> {
    return (await this.files()).filter(({ isRefused }) => !isRefused);
  }

  /** Moves files in, from the store or the queue itself. */
  async add(files: readonly Pick<QueuedFile, "path" | "id">[], through: string | undefined): Promise<void> {
    await makePrivateFolder(this.folder);
    const mark = through === undefined ? "" : THROUGH + encodeURIComponent(through);
    for (const { path, id } of files) {
      const name = id.replaceAll(THROUGH, "-") + mark + RECORDS_SUFFIX;
      await rename(path, join(this.folder, name)).catch(unlessMissing(undefined));
      await rm(path + REFUSAL_SUFFIX, { force: true });
    }
    await diskFiles.syncFolder(this.folder);
  }

  async remove(files: readonly QueuedFile[]): Promise<void> {
    for (const { path } of files) await rm(path, { force: true });
    await diskFiles.syncFolder(this.folder);
  }

  /** The file stays, and is passed over until it is added again. */
  refuse({ path }: QueuedFile, why: string): Promise<void> {
    return writePrivateFile(path + REFUSAL_SUFFIX, [Buffer.from(why)]);
  }

  refusalOf({ path }: QueuedFile): Promise<string> {
    return readFile(path + REFUSAL_SUFFIX, "utf8");
  }
}
