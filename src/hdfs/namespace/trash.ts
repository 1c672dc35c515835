import { posix } from "node:path";
import type { Abortable } from "../../base/deadline.ts";
import type { DfsClient } from "../client.ts";
import { during, HdfsError } from "../errors.ts";
import { find, listPages, mkdir, rename, rm, stat } from "./entries.ts";

export interface ExpungeOptions extends Abortable {
  /** Deletes all that is in the trash, however new. */
  immediate?: boolean | undefined;
}

/** Gives the new path, or undefined when the trash is off or the path is in it already. */
export async function moveToTrash(
  client: DfsClient,
  path: string,
  { signal }: Abortable,
): Promise<string | undefined> {
  const operation = { syscall: "trash", path };
  const root = trashOf(client);
  if (isWithin(path, root) || (await retentionMs(client, path, signal)) <= 0) return undefined;
  if (isWithin(root, path))
    throw new HdfsError("EINVAL", operation, `Cannot move "${path}" to the trash, as it contains the trash`);
  await stat(client, path, { signal }, "trash");

  // Where something trashed earlier is in the way, the newcomer's name gets the time added, as in Java.
  let target = posix.join(root, "Current");
  const names = path.slice(1).split("/");
  for (const [index, name] of names.entries()) {
    const existing = await find(client, `${target}/${name}`, { signal }, "trash");
    const isFree = !existing || (existing.isDirectory() && index < names.length - 1);
    target += isFree ? `/${name}` : `/${name}${Date.now()}`;
  }
  await mkdir(client, posix.dirname(target), { recursive: true, mode: 0o700, signal });
  const request = { src: path, dst: target, overwriteDest: false, moveToTrash: true };
  await during(operation, client.namenode.rename2(request, { signal }));
  return target;
}

/** Deletes the checkpoints that have had their time, and makes one of what was trashed since the last. */
export async function expungeTrash(client: DfsClient, { immediate, signal }: ExpungeOptions): Promise<void> {
  const root = trashOf(client);
  if (!(await find(client, root, { signal }, "trash"))) return;
  const cutoff = immediate ? Infinity : Date.now() - (await retentionMs(client, root, signal));
  for await (const page of listPages(client, root, { signal })) {
    for (const { name, path } of page) {
      const isDue = name === "Current" ? immediate : timeOfCheckpoint(name) < cutoff;
      if (isDue) await rm(client, path, { recursive: true, force: true, signal });
    }
  }
  if (!(await find(client, `${root}/Current`, { signal }, "trash"))) return;
  const first = `${root}/${nameOfCheckpoint(new Date())}`;
  let checkpoint = first;
  for (let count = 1; await find(client, checkpoint, { signal }, "trash"); count++)
    checkpoint = `${first}-${count}`;
  await rename(client, `${root}/Current`, checkpoint, { overwrite: false, signal });
}

function trashOf(client: DfsClient): string {
  return posix.join(client.home, ".Trash");
}

/** The NameNode's setting wins unless it is 0. */
async function retentionMs(
  client: DfsClient,
  path: string,
  signal: AbortSignal | undefined,
): Promise<number> {
  const { trashInterval } = await during({ syscall: "trash", path }, client.serverDefaults(signal));
  return (trashInterval || client.settings.trashMinutes) * 60_000;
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

function isWithin(path: string, folder: string): boolean {
  return path === folder || path.startsWith(posix.join(folder, "/"));
}
