import { posix } from "node:path";
import type { Abortable } from "../../base/deadline.ts";
import { HdfsError } from "../errors.ts";
import { isWithin } from "../paths.ts";
import type { Names } from "./names.ts";

export interface ExpungeOptions extends Abortable {
  /** Deletes all that is in the trash, however new. */
  immediate?: boolean | undefined;
}

/** Where a file system keeps the caller's trash, and for how long. */
export interface TrashSite {
  /** The folder that holds `Current` for this path. */
  rootFor(path: string, options: Abortable): Promise<string>;
  /** Every such folder, whether or not it exists. */
  roots(options: Abortable): Promise<string[]>;
  /** The NameNode's setting, unless that is 0, and then the client's. `path` is for the error. */
  retentionMs(path: string, options: Abortable): Promise<number>;
  /** A rename that replaces nothing, and that needs the right to delete `from` where the server can check that. */
  move(from: string, to: string, options: Abortable): Promise<void>;
}

/** Gives the new path, or undefined when the trash is off or the path is in it already. */
export async function moveToTrash(
  fs: Names,
  site: TrashSite,
  path: string,
  { signal }: Abortable,
): Promise<string | undefined> {
  const operation = { syscall: "trash", path };
  if ((await site.retentionMs(path, { signal })) <= 0) return undefined;
  const root = await site.rootFor(path, { signal });
  if (isWithin(path, root)) return undefined;
  if (isWithin(root, path))
    throw new HdfsError("EINVAL", operation, `Cannot move "${path}" to the trash, as it contains the trash`);
  if (!(await fs.find(path, { signal }))) throw new HdfsError("ENOENT", operation);

  // Where something trashed earlier is in the way, the newcomer's name gets the time added, as in Java.
  let target = posix.join(root, "Current");
  const names = path.slice(1).split("/");
  for (const [index, name] of names.entries()) {
    const existing = await fs.find(`${target}/${name}`, { signal });
    const isFree = !existing || (existing.isDirectory() && index < names.length - 1);
    target += isFree ? `/${name}` : `/${name}${Date.now()}`;
  }
  await fs.mkdir(posix.dirname(target), { recursive: true, mode: 0o700, signal });
  await site.move(path, target, { signal });
  return target;
}

/** Deletes the checkpoints that have had their time, and makes one of what was trashed since the last. */
export async function expungeTrash(fs: Names, site: TrashSite, options: ExpungeOptions): Promise<void> {
  for (const root of await site.roots(options)) await expunge(fs, site, root, options);
}

async function expunge(
  fs: Names,
  site: TrashSite,
  root: string,
  { immediate, signal }: ExpungeOptions,
): Promise<void> {
  if (!(await fs.find(root, { signal }))) return;
  const cutoff = immediate ? Infinity : Date.now() - (await site.retentionMs(root, { signal }));
  for await (const page of fs.listPages(root, { signal })) {
    for (const { name, path } of page) {
      const isDue = name === "Current" ? immediate : timeOfCheckpoint(name) < cutoff;
      if (isDue) await fs.rm(path, { recursive: true, force: true, signal });
    }
  }
  if (!(await fs.find(`${root}/Current`, { signal }))) return;
  const first = `${root}/${nameOfCheckpoint(new Date())}`;
  let checkpoint = first;
  for (let count = 1; await fs.find(checkpoint, { signal }); count++) checkpoint = `${first}-${count}`;
  await fs.rename(`${root}/Current`, checkpoint, { overwrite: false, signal });
}

/** `yyMMddHHmmss`, in local time. */
function nameOfCheckpoint(date: Date): string {
  const local = new Date(date.getTime() - date.getTimezoneOffset() * 60_000);
  return local.toISOString().replace(/\D/g, "").slice(2, 14);
}

/** NaN for a name that is not a checkpoint's. Old ones have no seconds. */
function timeOfCheckpoint(name: string): number {
  const [, year, month, day, hour, minute, second = "00"] =
    /^(\d\d)(\d\d)(\d\d)(\d\d)(\d\d)(\d\d)?(?:-\d+)?$/.exec(name) ?? [];
  return year ? Date.parse(`20${year}-${month}-${day}T${hour}:${minute}:${second}`) : Number.NaN;
}
