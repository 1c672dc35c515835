import type { OnReadOpts } from "node:net";

/** All sockets share it, since each read is copied out before the next. */
const scratch = Buffer.allocUnsafeSlow(256 * 1024);

/** Node's own reads allocate 64 KiB and pass through a stream, which costs more than decoding a small reply. */
export function smallReads(onBytes: (bytes: Buffer) => void): OnReadOpts {
  return {
    buffer: scratch,
    callback(count): boolean {
      const bytes = Buffer.allocUnsafe(count);
      scratch.copy(bytes, 0, 0, count);
      onBytes(bytes);
      return true;
    },
  };
}
