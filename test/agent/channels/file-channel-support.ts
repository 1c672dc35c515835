import { FileChannel } from "../../../src/agent/channels/file/file-channel.ts";
import { Reporter } from "../../../src/agent/contracts/reporter.ts";
import { EventBatch } from "../../../src/flume/index.ts";
import { MemoryDisk } from "../../support/memory-disk.ts";
import { numbered } from "../support.ts";

export const FOLDER = "/channel";
export const forever = { timeoutMs: Infinity };

export function openChannel(files, settings = {}, log = []) {
  return FileChannel.open({
    name: "c",
    folder: FOLDER,
    files,
    capacity: 1_000_000,
    transactionCapacity: 10_000,
    "keep-alive": 0,
    maxFileSize: 400,
    minimumRequiredSpace: 0,
    report: new Reporter("channel c", ({ message }) => log.push(message)),
    ...settings,
  });
}

export const batchOf = (count, from = 0) => EventBatch.from(numbered(count, from).map((body) => ({ body })));
export const bodiesOf = ({ batch }) => [...batch].map(({ body }) => body.toString());

/** A disk with a closed channel that holds `count` events, to be copied with `afterPowerCut`. */
export async function diskWithEvents(count) {
  const disk = new MemoryDisk();
  const channel = await openChannel(disk);
  await channel.put(batchOf(count));
  await channel.close();
  // It is large, and would be copied at every crash.
  await disk.remove(`${FOLDER}/reserve`);
  await disk.syncFolder(FOLDER);
  return disk;
}

/** Takes and commits everything, and gives the bodies. */
export async function drain(channel, batchSize = 100) {
  const bodies = [];
  while (channel.size > 0) {
    const take = await channel.take(batchSize, forever);
    bodies.push(...bodiesOf(take));
    await take.commit();
  }
  return bodies;
}
