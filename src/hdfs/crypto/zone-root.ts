import { posix } from "node:path";
import type { Abortable } from "../../base/deadline.ts";
import type { DfsClient } from "../client.ts";
import { during, HdfsError } from "../errors.ts";
import { isWithin } from "../paths.ts";
import type { EncryptionZone } from "../proto/client-namenode.gen.ts";

/** The root of the encryption zone that `folder` is in. Undefined if it is in none, or the caller may not ask. */
export async function zoneRootOf(
  client: DfsClient,
  folder: string,
  options: Abortable,
): Promise<string | undefined> {
  const zoneOf = async (src: string): Promise<EncryptionZone | undefined> =>
    (await unlessRefused(src, client.namenode.getEZForPath({ src }, { signal: options.signal })))?.zone;
  const zone = await zoneOf(folder);
  if (!zone || isWithin(folder, zone.path)) return zone?.path;
  // A router gives the path that the NameNode has, which is not the caller's.
  let root = folder;
  while (root !== "/" && (await zoneOf(posix.dirname(root)))?.id === zone.id) root = posix.dirname(root);
  return root;
}

/** Only the superuser is told of any. */
export async function zoneRoots(client: DfsClient, { signal }: Abortable): Promise<string[]> {
  const roots: string[] = [];
  for (let id = 0; ; ) {
    const page = await unlessRefused("/", client.namenode.listEncryptionZones({ id }, { signal }));
    roots.push(...(page?.zones.map(({ path }) => path) ?? []));
    const last = page?.zones.at(-1);
    if (!page?.hasMore || !last || last.id <= id) return roots;
    id = last.id;
  }
}

function unlessRefused<T>(path: string, call: Promise<T>): Promise<T | undefined> {
  return during({ syscall: "trash", path }, call).catch((error: unknown) => {
    if (error instanceof HdfsError) return undefined;
    throw error;
  });
}
