/** What a file or folder has beside its name and bytes: mode, owner, times and replication. */
import type { Abortable } from "../../base/deadline.ts";
import type { DfsClient } from "../client.ts";
import { during, HdfsError, type Operation } from "../errors.ts";
import { type Mode, parseMode } from "../mode.ts";
import { actionOf } from "./acl.ts";
import { stat } from "./entries.ts";

/** A number counts seconds, as in `node:fs`. Undefined leaves the time as it is. */
export type Time = Date | number | undefined;

const KEEP_TIME = -1;

export async function access(
  client: DfsClient,
  path: string,
  mode: number,
  { signal }: Abortable,
): Promise<void> {
  const operation = { syscall: "access", path };
  await during(operation, client.namenode.checkAccess({ path, mode: actionOf(mode, operation) }, { signal }));
}

export async function chmod(
  client: DfsClient,
  path: string,
  mode: Mode,
  { signal }: Abortable,
): Promise<void> {
  const operation = { syscall: "chmod", path };
  const perm = parseMode(mode, operation);
  if (perm !== (perm & 0o1777)) {
    throw new HdfsError("EINVAL", operation, "A mode is from 0 to 0o1777: HDFS has no setuid or setgid bit");
  }
  await during(operation, client.namenode.setPermission({ src: path, permission: { perm } }, { signal }));
}

export async function chown(
  client: DfsClient,
  path: string,
  owner: string | undefined,
  group: string | undefined,
  { signal }: Abortable,
): Promise<void> {
  const operation = { syscall: "chown", path };
  const names = [owner, group].filter((name) => name !== undefined);
  if (names.length === 0 || names.some((name) => typeof name !== "string" || name === "")) {
    throw new HdfsError("EINVAL", operation, "Give the name of an owner, of a group or of both");
  }
  await during(
    operation,
    client.namenode.setOwner({ src: path, username: owner, groupname: group }, { signal }),
  );
}

export async function utimes(
  client: DfsClient,
  path: string,
  atime: Time,
  mtime: Time,
  { signal }: Abortable,
): Promise<void> {
  const operation = { syscall: "utime", path };
  const request = { src: path, atime: toMillis(atime, operation), mtime: toMillis(mtime, operation) };
  await during(operation, client.namenode.setTimes(request, { signal }));
}

export async function setReplication(
  client: DfsClient,
  path: string,
  replication: number,
  { signal }: Abortable,
): Promise<void> {
  const operation = { syscall: "setReplication", path };
  if (!Number.isInteger(replication) || replication < 1 || replication > 32_767) {
    throw new HdfsError("EINVAL", operation, `${replication} is not a number of replicas`);
  }
  const { result } = await during(
    operation,
    client.namenode.setReplication({ src: path, replication }, { signal }),
  );
  if (result) return;
  // The NameNode does not say why not.
  const stats = await stat(client, path, { signal }, operation.syscall);
  if (stats.isDirectory()) throw new HdfsError("EISDIR", operation);
  throw new HdfsError("ENOTSUP", operation, "An erasure-coded file has no replicas");
}

function toMillis(time: Time, operation: Operation): number {
  if (time === undefined) return KEEP_TIME;
  const millis = time instanceof Date ? time.getTime() : Math.round(time * 1000);
  if (Number.isSafeInteger(millis) && millis >= 0) return millis;
  throw new HdfsError("EINVAL", operation, `${time} is not a time from 1970 on`);
}
