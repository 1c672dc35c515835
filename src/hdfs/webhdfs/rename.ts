/**
 * A NameNode takes `renameoptions`, and renames as the RPC call does. HttpFS ignores them and does the older rename,
 * which replaces nothing, gives no reason when it fails, and moves a source into a target that is a folder. A client
 * cannot tell which of the two it has until the answer comes, so it never names a folder as the target.
 */
import { randomUUID } from "node:crypto";
import { posix } from "node:path";
import type { Abortable } from "../../base/deadline.ts";
import { JavaClass, RemoteError } from "../../ipc/errors.ts";
import type { HdfsFileStatus } from "../proto/hdfs.gen.ts";
import type { WebHdfsClient } from "./client.ts";
import { NOT_FOUND, statusOf } from "./status.ts";

interface Renaming {
  readonly src: string;
  readonly dst: string;
  readonly overwriteDest: boolean;
  readonly moveToTrash?: boolean | undefined;
}

const UNDO_MS = 5000;

export async function rename(client: WebHdfsClient, renaming: Renaming, options: Abortable): Promise<void> {
  const { dst, overwriteDest } = renaming;
  const found = await statusOf(client, dst, options);
  const mayTry = !found || (overwriteDest && found.fileType !== "IS_DIR");
  if (mayTry && (await tryRename(client, renaming, options))) return;
  const target = await requirePossible(client, renaming, options);
  if (target && target.fileType !== "IS_DIR") return replaceFile(client, renaming, options);
  if (target) await remove(client, dst, options);
  await requireRename(client, renaming, options);
}

/**
 * The older rename looks for a target before it looks at zones and quotas, so it may still fail once the target is out
 * of the way. The target is therefore kept, under a hidden name, until the source has taken its place.
 */
async function replaceFile(client: WebHdfsClient, renaming: Renaming, options: Abortable): Promise<void> {
  const { dst } = renaming;
  const kept = posix.join(posix.dirname(dst), `_${randomUUID()}.replaced`);
  try {
    await requireRename(client, { src: dst, dst: kept, overwriteDest: false }, options);
    await requireRename(client, renaming, options);
  } catch (error) {
    // This replaces nothing, so it does no harm if the rename has run after all.
    const undoing = { src: kept, dst, overwriteDest: false };
    await tryRename(client, undoing, { signal: AbortSignal.timeout(UNDO_MS) }).catch(() => {});
    throw error;
  }
  await remove(client, kept, options);
}

function tryRename(
  client: WebHdfsClient,
  { src, dst, overwriteDest, moveToTrash }: Renaming,
  { signal }: Abortable,
): Promise<boolean> {
  const query = {
    destination: dst,
    renameoptions: overwriteDest ? "OVERWRITE" : moveToTrash ? "TO_TRASH" : "NONE",
  };
  return client.call(
    { method: "PUT", op: "RENAME", path: src, query, once: true, signal },
    (json: { boolean: boolean } | undefined) => json === undefined || json.boolean === true,
  );
}

async function requireRename(client: WebHdfsClient, renaming: Renaming, options: Abortable): Promise<void> {
  if (await tryRename(client, renaming, options)) return;
  const { src, dst } = renaming;
  throw new RemoteError(JavaClass.io, `The server did not rename ${src} to ${dst}, and gave no reason`);
}

function remove(client: WebHdfsClient, path: string, { signal }: Abortable): Promise<void> {
  return client.call(
    { method: "DELETE", op: "DELETE", path, query: { recursive: false }, once: true, signal },
    () => {},
  );
}

/** Throws what the NameNode would. Gives the target, if there is one to be replaced. */
async function requirePossible(
  client: WebHdfsClient,
  { src, dst, overwriteDest }: Renaming,
  options: Abortable,
): Promise<HdfsFileStatus | undefined> {
  const [source, target, folder] = await Promise.all(
    [src, dst, posix.dirname(dst)].map((path) => statusOf(client, path, options)),
  );
  if (!source) throw new RemoteError(NOT_FOUND, `rename source ${src} is not found.`);
  if (!folder) throw new RemoteError(NOT_FOUND, `rename destination parent ${posix.dirname(dst)} not found.`);
  if (folder.fileType !== "IS_DIR")
    throw new RemoteError(
      "org.apache.hadoop.fs.ParentNotDirectoryException",
      `${posix.dirname(dst)} is not a directory`,
    );
  if (dst.startsWith(posix.join(src, "/")))
    throw new RemoteError(
      JavaClass.io,
      `Rename destination ${dst} is a directory or file under source ${src}`,
    );
  if (!target) return undefined;
  if (source.fileType !== target.fileType)
    throw new RemoteError(JavaClass.io, `Source ${src} and destination ${dst} must both be directories`);
  if (overwriteDest) return target;
  throw new RemoteError(
    "org.apache.hadoop.fs.FileAlreadyExistsException",
    `rename destination ${dst} already exists`,
  );
}
