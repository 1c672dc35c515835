/** The operations that move a file's bytes. The first request is redirected, and the second does the work. */
import type { DfsClient } from "../../hdfs/client.ts";
import { fileChecksum } from "../../hdfs/read/file-checksum.ts";
import { FileReader } from "../../hdfs/read/file-reader.ts";
import { openSource } from "../../hdfs/read/open.ts";
import { encodePath } from "../../hdfs/webhdfs/json.ts";
import type { FileWriter } from "../../hdfs/write/file-writer.ts";
import { type CreateOptions, openWriter } from "../../hdfs/write/open.ts";
import { refusal } from "../refusals.ts";
import { BYTES_TYPE, type HttpCall, type HttpMethod, JSON_TYPE, send, sendStream } from "./call.ts";

export interface DataOperation {
  readonly method: HttpMethod;
  /** Refuses what Hadoop's NameNode does before it redirects. */
  check(call: HttpCall): Promise<unknown>;
  run(call: HttpCall, client: DfsClient): Promise<void>;
}

const CREATE_FLAGS = [
  "CREATE",
  "OVERWRITE",
  "SYNC_BLOCK",
  "LAZY_PERSIST",
  "NO_LOCAL_WRITE",
  "NO_LOCAL_RACK",
  "IGNORE_CLIENT_LOCALITY",
  "SHOULD_REPLICATE",
] as const;

export const DATA_OPERATIONS: Readonly<Record<string, DataOperation>> = {
  CREATE: {
    method: "PUT",
    async check(call) {
      createOptions(call);
      // A standby says so here, while the client can still turn to its partner.
      await call.namenode.getServerDefaults({});
    },
    async run(call, client) {
      const options = createOptions(call);
      await receive(call, await openWriter(client, call.path, options.overwrite ? "w" : "wx", options));
      send(call.response, 201, { location: client.uri + encodePath(call.path) });
    },
  },

  APPEND: {
    method: "POST",
    check: sizeOf,
    async run(call, client) {
      // The client would make a file that is missing.
      await sizeOf({ ...call, namenode: client.namenode });
      await receive(call, await openWriter(client, call.path, "a", {}));
      send(call.response, 200, {});
    },
  },

  OPEN: {
    method: "GET",
    async check(call) {
      const { start } = rangeOf(call);
      const size = await sizeOf(call);
      if (start >= size && size > 0) throw outOfRange(call, start, size);
    },
    async run(call, client) {
      const { signal } = call.caller;
      const { start, length } = rangeOf(call);
      const file = new FileReader(call.path, await openSource(client, call.path, { signal }));
      if (start > file.size) throw outOfRange(call, start, file.size);
      const count = Math.min(length, file.size - start);
      const name = encodeURIComponent(call.path.replace(/.*\//s, "")).replaceAll("'", "%27");
      const headers = {
        "content-length": count,
        "content-disposition": `attachment; filename*=UTF-8''${name}`,
      };
      await sendStream(
        call,
        { ...BYTES_TYPE, ...headers },
        file.chunks({ start, end: start + count - 1, signal }),
      );
    },
  },

  GETFILECHECKSUM: {
    method: "GET",
    check: sizeOf,
    async run({ path, response, caller: { signal } }, client) {
      const sum = await fileChecksum(client, path, { signal });
      // Hadoop sends the whole of a buffer of 32 bytes.
      const bytes = sum?.bytes.toString("hex").padEnd(64, "0");
      const FileChecksum = sum ? { algorithm: sum.algorithm, bytes, length: sum.bytes.length } : null;
      send(response, 200, JSON_TYPE, JSON.stringify({ FileChecksum }));
    },
  },
};

function createOptions({ query }: HttpCall): CreateOptions & { overwrite: boolean } {
  const flags = query.flags("createflag", CREATE_FLAGS);
  return {
    overwrite: query.boolean("overwrite") || flags.includes("OVERWRITE"),
    mode: query.permission() ?? 0o644,
    replication: query.integer("replication", 1, 32_767),
    blockSize: query.integer("blocksize", 1),
    createParents: query.boolean("createparent") ?? true,
    syncBlocks: flags.includes("SYNC_BLOCK"),
  };
}

function rangeOf({ query }: HttpCall): { start: number; length: number } {
  return { start: query.integer("offset", 0) ?? 0, length: query.length() };
}

function outOfRange({ path }: HttpCall, offset: number, size: number): Error {
  return refusal("io", `Offset=${offset} out of the range [0, ${size}); OPEN, path=${path}`);
}

async function sizeOf({ namenode, path }: HttpCall): Promise<number> {
  const { fs } = await namenode.getFileInfo({ src: path });
  if (!fs) throw refusal("notFound", `File ${path} not found.`);
  if (fs.fileType === "IS_DIR") throw refusal("notFound", `Path is not a file: ${path}`);
  return fs.length;
}

/** As on Hadoop, an upload that is cut off leaves a closed file with what had arrived, and no lease. */
async function receive({ request, response }: HttpCall, file: FileWriter): Promise<void> {
  if (request.headers.expect) response.writeContinue();
  try {
    // The connection must outlive a failed write, to carry the answer.
    for await (const chunk of request.iterator({ destroyOnReturn: false })) await file.write(chunk);
  } finally {
    await file.close();
  }
}
