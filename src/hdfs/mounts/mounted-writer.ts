import type { FileWriter } from "../write/file-writer.ts";

/** A target's open file, under the names that it has in the view. */
export function mountedWriter(file: FileWriter, path: string, inodePath: string): FileWriter {
  return {
    path,
    inodePath,
    get ino() {
      return file.ino;
    },
    isUnleased: file.isUnleased,
    replication: file.replication,
    get bytesWritten() {
      return file.bytesWritten;
    },
    get size() {
      return file.size;
    },
    get acknowledgedLength() {
      return file.acknowledgedLength;
    },
    get replicas() {
      return file.replicas;
    },
    write: file.write.bind(file),
    hflush: file.hflush.bind(file),
    hsync: file.hsync.bind(file),
    close: file.close.bind(file),
    abandon: file.abandon.bind(file),
    [Symbol.asyncDispose]: file[Symbol.asyncDispose].bind(file),
  };
}
