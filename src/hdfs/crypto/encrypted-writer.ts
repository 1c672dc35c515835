import type { Cipher } from "node:crypto";
import type { Abortable } from "../../base/deadline.ts";
import { codeOf, HowdahError, messageOf } from "../../base/errors.ts";
import type { DfsClient } from "../client.ts";
import { find, rm } from "../namespace/entries.ts";
import type { FileEncryptionInfo } from "../proto/hdfs.gen.ts";
import { freeBuffers } from "../transfer/free-buffers.ts";
import type { BlockWriter, BlockWriterFactory } from "../write/block-writer.ts";
import { DfsFileWriter } from "../write/dfs-file-writer.ts";
import type { OpenedFile } from "../write/file-blocks.ts";
import type { FileWriter } from "../write/file-writer.ts";
import { inBatches } from "./file-cipher.ts";

const UNDO_MS = 5000;

/**
 * A file's key can be asked for only once the file is open. If the KMS then gives none, the open is undone, or
 * each try of a caller who keeps trying would leave an empty file or a held lease.
 */
export async function encryptedWriter(
  client: DfsClient,
  file: OpenedFile,
  info: FileEncryptionInfo,
  stored: BlockWriterFactory,
  options: Abortable & { isNew: boolean },
): Promise<FileWriter> {
  try {
    const cipher = await client.keys.cipherOf(info, { syscall: "open", path: file.path }, options);
    return new DfsFileWriter(client, file, (blocks, life) =>
      encrypting(stored(blocks, life), cipher.startAt(file.length)),
    );
  } catch (error) {
    const inTime = { signal: AbortSignal.timeout(UNDO_MS) };
    try {
      if (!options.isNew) await new DfsFileWriter(client, file, stored).close(inTime);
      else if ((await find(client, file.path, inTime))?.ino === file.fileId)
        await rm(client, file.path, inTime);
    } catch {
      // Not an HdfsError, which would say that nothing was done.
      const message = `${messageOf(error)} ${file.path} is left open.`;
      throw new HowdahError(codeOf(error) ?? "EIO", message, { cause: error });
    }
    throw error;
  }
}

export function encrypting(stored: BlockWriter, cipher: Cipher): BlockWriter {
  return {
    get acknowledgedLength() {
      return stored.acknowledgedLength;
    },
    get blockOffset() {
      return stored.blockOffset;
    },
    get replicas() {
      return stored.replicas;
    },
    write(bytes) {
      for (const sealed of inBatches(cipher, [bytes])) {
        for (const piece of sealed) stored.write(piece);
        freeBuffers(sealed);
      }
    },
    hasRoom: (options) => stored.hasRoom(options),
    flush: (sync, options) => stored.flush(sync, options),
    end: () => stored.end(),
  };
}
