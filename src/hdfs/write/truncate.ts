import { type Abortable, sleep } from "../../base/deadline.ts";
import { backoffMs } from "../../net/retry.ts";
import type { DfsClient } from "../client.ts";
import { during, HdfsError } from "../errors.ts";
import { isFileClosed } from "./lease-recovery.ts";

export interface TruncateOptions extends Abortable {
  /** Default: true. With false, the call does not wait for the DataNodes to cut the last block. */
  wait?: boolean | undefined;
}

const POLL_BACKOFF = { baseMs: 10, maxMs: 1000 };
const MOST_POLLS = 600;

/** True means that the file is closed again. A cut inside a block keeps it open until the DataNodes have made it. */
export async function truncate(
  client: DfsClient,
  path: string,
  newLength: number,
  { wait = true, signal }: TruncateOptions,
): Promise<boolean> {
  const operation = { syscall: "truncate", path };
  if (!Number.isSafeInteger(newLength) || newLength < 0) {
    throw new HdfsError("EINVAL", operation, `${newLength} is not a length in bytes`);
  }
  const request = { src: path, newLength, clientName: client.name };
  let isClosed = (await during(operation, client.namenode.truncate(request, { signal }))).result;
  for (let polls = 0; wait && !isClosed; polls++) {
    if (polls === MOST_POLLS) {
      throw new HdfsError("EIO", operation, "The last block was not cut in 10 minutes. Check its DataNodes");
    }
    await sleep(backoffMs(POLL_BACKOFF, polls), { signal });
    isClosed = await isFileClosed(client, path, { signal });
  }
  return isClosed;
}
