/**
 * Reads a file by ranges. Each request looks the path up anew, so each is checked to have found the file that was
 * opened: otherwise a file that is replaced while it is read would give bytes of both.
 */
import type { Abortable } from "../../base/deadline.ts";
import { TransportError } from "../../base/errors.ts";
import { during, HdfsError, type Operation, toHdfsError } from "../errors.ts";
import type { HdfsFileStatus } from "../proto/hdfs.gen.ts";
import type { ByteRange, ByteSource } from "../read/byte-source.ts";
import type { WebHdfsClient } from "./client.ts";
import { statusOf } from "./status.ts";

/** How many requests in a row may break off without a byte. */
const MOST_FAILURES = 3;

export async function openWebSource(
  client: WebHdfsClient,
  path: string,
  options: Abortable,
): Promise<ByteSource> {
  const operation = { syscall: "open", path };
  try {
    const file = await statusOf(client, path, options);
    if (!file) throw new HdfsError("ENOENT", operation);
    if (file.fileType === "IS_DIR") throw new HdfsError("EISDIR", operation);
    return {
      size: await visibleLength(client, path, file, options),
      read: (range) => read(client, { syscall: "read", path }, file, range),
    };
  } catch (error) {
    throw toHdfsError(error, operation);
  }
}

/** A status leaves out what has been flushed to a block that is still being written. Only a read finds that. */
async function visibleLength(
  client: WebHdfsClient,
  path: string,
  file: HdfsFileStatus,
  { signal }: Abortable,
): Promise<number> {
  // The NameNode refuses an offset at the end.
  const offset = Math.max(file.length - 1, 0);
  const { exchange, answer } = await client.download({
    method: "GET",
    op: "OPEN",
    path,
    query: { offset },
    signal,
  });
  const announced = Number(answer.headers["content-length"]);
  if (announced > 1) {
    exchange.destroy();
    return offset + announced;
  }
  let length = offset;
  for await (const chunk of exchange.body()) length += chunk.length;
  return length;
}

async function* read(
  client: WebHdfsClient,
  operation: Operation,
  file: HdfsFileStatus,
  range: ByteRange,
): AsyncGenerator<Buffer[]> {
  const { end, verify, signal } = range;
  if (!verify) throw new HdfsError("ENOTSUP", operation, "WebHDFS gives only bytes whose checksum is right");
  for (let at = range.start, failures = 0; at < end; ) {
    // Past the length that the NameNode knows, only the DataNode can skip.
    let position = Math.min(at, Math.max(file.length - 1, 0));
    const query = { offset: position, length: end - position };
    const { exchange } = await during(
      operation,
      client.download({ method: "GET", op: "OPEN", path: operation.path, query, signal }),
    );
    try {
      if ((await during(operation, statusOf(client, operation.path, range)))?.fileId !== file.fileId)
        throw new HdfsError("ENOENT", operation, "The file was moved or replaced while it was being read");
      for await (const chunk of exchange.body()) {
        const wanted = chunk.subarray(at - position, end - position);
        position += chunk.length;
        if (wanted.length === 0) continue;
        at += wanted.length;
        failures = 0;
        yield [wanted];
      }
      if (at < end && ++failures > MOST_FAILURES)
        throw new HdfsError("EIO", operation, `The file now ends at ${at} bytes`);
    } catch (error) {
      if (!(error instanceof TransportError) || ++failures > MOST_FAILURES) throw error;
    } finally {
      exchange.destroy();
    }
  }
}
