import type { ExtendedBlock } from "../../hdfs/proto/hdfs.gen.ts";
import type { DataNodeContext } from "./context.ts";
import { chunkEnd } from "./replica.ts";

const STEP_BYTES = 1024 * 1024;

/** Reads a replica against its checksums. The NameNode hears of it either way: as damaged, or as received. */
export async function checkBlock(context: DataNodeContext, block: ExtendedBlock): Promise<void> {
  await context.read(block, async (reader, seen) => {
    const step = chunkEnd(reader.checksum, STEP_BYTES);
    for (let offset = 0; offset < reader.length; offset += step) {
      context.signal.throwIfAborted();
      await reader.readVerified(offset, Math.min(step, reader.length - offset));
    }
    const replica = context.store.replicas.get(seen.id);
    if (replica?.stamp === seen.stamp) context.store.onChange(replica, false);
  });
}
