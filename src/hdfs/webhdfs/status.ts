import type { Abortable } from "../../base/deadline.ts";
import { isRemote } from "../../ipc/errors.ts";
import type { HdfsFileStatus } from "../proto/hdfs.gen.ts";
import type { WebHdfsClient } from "./client.ts";
import { type StatusJson, statusFromJson } from "./json.ts";

export const NOT_FOUND = "java.io.FileNotFoundException";

/** Undefined only if HDFS says that there is no such file. A gateway's own 404 is an error. */
export async function statusOf(
  client: WebHdfsClient,
  path: string,
  { signal }: Abortable,
): Promise<HdfsFileStatus | undefined> {
  try {
    const convert = ({ FileStatus }: { FileStatus: StatusJson }): HdfsFileStatus =>
      statusFromJson(FileStatus);
    return await client.call({ method: "GET", op: "GETFILESTATUS", path, signal }, convert);
  } catch (error) {
    if (isRemote(error, NOT_FOUND)) return undefined;
    throw error;
  }
}
