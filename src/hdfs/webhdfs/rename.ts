/**
 * A NameNode takes `renameoptions`, and renames as the RPC call does. HttpFS ignores them and does the older rename,
 * which replaces nothing, gives no reason when it fails, and moves a source into a target that is a folder. A client
 * cannot tell which of the two it has until the answer comes, so it never names a folder as the target.
 */
import { posix } from "node:path";
import type { Abortable } from "../../base/deadline.ts";
import { JavaClass, RemoteError } from "../../ipc/errors.ts";
import type { WebHdfsClient } from "./client.ts";
import { NOT_FOUND, statusOf } from "./status.ts";

interface Renaming {
  readonly src: string;
  readonly dst: string;
  readonly overwriteDest: boolean;
  readonly moveToTrash?: boolean | undefined;
}

export async function rename(client: WebHdfsClient, renaming: Renaming, options: Abortable): Promise<void> {
  const { src, dst, overwriteDest, moveToTrash } = renaming;
  const { signal } = options;
  const query = {
    destination: dst,
    renameoptions: overwriteDest ? "OVERWRITE" : moveToTrash ? "TO_TRASH" : "NONE",
  };
  const attempt = (): Promise<boolean> =>
    client.call(
      { method: "PUT", op: "RENAME", path: src, query, once: true, signal },
      (json: { boolean: boolean } | undefined) => json === undefined || json.boolean === true,
    );

  const target = await statusOf(client, dst, options);
  if ((!target || (overwriteDest && target.fileType !== "IS_DIR")) && (await attempt())) return;
  if (await requirePossible(client, renaming, options))
    await client.call(
      { method: "DELETE", op: "DELETE", path: dst, query: { recursive: false }, once: true, signal },
      () => {},
    );
  if (!(await attempt()))
    throw new RemoteError(JavaClass.io, `The server did not rename it to ${dst}, and gave no reason`);
}

/** Throws what the NameNode would. True if there is a target to be replaced. */
async function requirePossible(
  client: WebHdfsClient,
  { src, dst, overwriteDest }: Renaming,
  options: Abortable,
): Promise<boolean> {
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
  if (!target) return false;
  if (source.fileType !== target.fileType)
    throw new RemoteError(JavaClass.io, `Source ${src} and destination ${dst} must both be directories`);
  if (overwriteDest) return true;
  throw new RemoteError(
    "org.apache.hadoop.fs.FileAlreadyExistsException",
    `rename destination ${dst} already exists`,
  );
}
