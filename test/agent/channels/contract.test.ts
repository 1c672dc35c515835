import { describe } from "vitest";
import memory from "../../../src/agent/channels/memory.ts";
import { withCursors } from "../../../src/agent/channels/memory-cursors.ts";
import { MemoryDisk } from "../../support/memory-disk.ts";
import { behavesAsQueue, keepsCursors } from "./contract.ts";
import { openChannel } from "./file-channel-support.ts";

const defaults = { capacity: 10, transactionCapacity: 10, "keep-alive": 0 };
const inMemory = (settings) => memory.open({ ...defaults, byteCapacity: 0, ...settings }, { name: "c" });

/** A channel that is a queue and no more. */
function plainQueue(settings) {
  const channel = inMemory(settings);
  return {
    get size() {
      return channel.size;
    },
    put: (batch, { signal, timeoutMs }) => channel.put(batch, { signal, timeoutMs }),
    async take(...request) {
      const take = await channel.take(...request);
      return take && { batch: take.batch, commit: () => take.commit(), rollback: take.rollback };
    },
    emptied: (options) => channel.emptied(options),
  };
}

describe.each([
  ["memory", inMemory, {}],
  [
    "file",
    (settings) => openChannel(new MemoryDisk(), { ...defaults, maxFileSize: 2 ** 25, ...settings }),
    {},
  ],
  [
    "a plain queue with cursors added",
    (settings) => withCursors(plainQueue(settings), "c"),
    { fillsTakes: false },
  ],
])("%s", (_, open, options) => {
  behavesAsQueue(open);
  keepsCursors(open, options);
});
