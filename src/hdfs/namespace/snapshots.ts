import type { Abortable } from "../../base/deadline.ts";
import type { DfsClient } from "../client.ts";
import { during } from "../errors.ts";

export async function permitSnapshots(
  client: DfsClient,
  syscall: "allowSnapshot" | "disallowSnapshot",
  path: string,
  { signal }: Abortable,
): Promise<void> {
  await during({ syscall, path }, client.namenode[syscall]({ snapshotRoot: path }, { signal }));
}

export async function createSnapshot(
  client: DfsClient,
  path: string,
  name: string | undefined,
  { signal }: Abortable,
): Promise<string> {
  const call = client.namenode.createSnapshot({ snapshotRoot: path, snapshotName: name }, { signal });
  return (await during({ syscall: "createSnapshot", path }, call)).snapshotPath;
}

export async function renameSnapshot(
  client: DfsClient,
  path: string,
  from: string,
  to: string,
  { signal }: Abortable,
): Promise<void> {
  const request = { snapshotRoot: path, snapshotOldName: from, snapshotNewName: to };
  await during({ syscall: "renameSnapshot", path }, client.namenode.renameSnapshot(request, { signal }));
}

export async function deleteSnapshot(
  client: DfsClient,
  path: string,
  name: string,
  { signal }: Abortable,
): Promise<void> {
  const call = client.namenode.deleteSnapshot({ snapshotRoot: path, snapshotName: name }, { signal });
  await during({ syscall: "deleteSnapshot", path }, call);
}
