/**
 * A `_set-aside/` in an object store, as `howdah aside` needs it. A replay takes a file by renaming it, which only one
 * replay can do. A copy and a delete would let two succeed, and would leave both names after a kill. So a rename
 * creates one small object, `.renamed-OLD`, which holds the new name. It counts while the old object exists.
 */
import { posix } from "node:path";
import { codeOf, HowdahError } from "../../../../base/errors.ts";
import type { SinkFolder } from "../../../aside/sink-folder.ts";
import type { ObjectStore } from "./object-store.ts";

const RENAMED = ".renamed-";

export function objectFolder(store: ObjectStore, folder: string): Omit<SinkFolder, "bareFormat" | "isInUse"> {
  const pathOf = (name: string): string => posix.join(folder, name);
  const noteOf = (name: string): string => pathOf(RENAMED + name);

  /** The names of the objects, and the new name of each that was renamed. */
  async function listing(): Promise<{ stored: string[]; renames: Map<string, string> }> {
    const names = (await store.list(`${folder}/`)).map(({ path }) => path.slice(folder.length + 1));
    const renames = new Map<string, string>();
    for (const name of names.filter((each) => each.startsWith(RENAMED)))
      renames.set(name.slice(RENAMED.length), String(await store.read(pathOf(name))));
    return { stored: names.filter((name) => /^[^/]+$/.test(name) && !name.startsWith(RENAMED)), renames };
  }

  return {
    uri: store.uri + folder,
    exists: async () => (await store.list(`${folder}/`)).length > 0,
    async names(): Promise<string[]> {
      const { stored, renames } = await listing();
      return stored.map((name) => renames.get(name) ?? name);
    },
    async *read(name): AsyncGenerator<Buffer> {
      yield await store.read(pathOf(name));
    },
    async rename(from, to): Promise<void> {
      const taken = new HowdahError("ENOENT", `Another replay has taken ${store.uri}${pathOf(from)}.`);
      await store.create(noteOf(from), Buffer.from(to)).catch(async (error: unknown) => {
        if (codeOf(error) !== "EEXIST") throw error;
        if (String(await store.read(noteOf(from))) !== to) throw taken;
      });
      if (await store.exists(pathOf(from))) return;
      await store.remove(noteOf(from));
      throw taken;
    },
    async remove(name): Promise<void> {
      const [old] = [...(await listing()).renames].find(([, to]) => to === name) ?? [];
      await store.remove(pathOf(old ?? name));
      if (old !== undefined) await store.remove(noteOf(old));
    },
    close: () => store.close(),
  };
}
