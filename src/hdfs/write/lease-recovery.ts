import type { Abortable } from "../../base/deadline.ts";
import type { DfsClient } from "../client.ts";
import { during } from "../errors.ts";

export async function recoverLease(client: DfsClient, path: string, { signal }: Abortable): Promise<boolean> {
  const call = client.namenode.recoverLease({ src: path, clientName: client.name }, { signal });
  return (await during({ syscall: "recoverLease", path }, call)).result;
}

export async function isFileClosed(client: DfsClient, path: string, { signal }: Abortable): Promise<boolean> {
  const call = client.namenode.isFileClosed({ src: path }, { signal });
  return (await during({ syscall: "isFileClosed", path }, call)).result;
}
