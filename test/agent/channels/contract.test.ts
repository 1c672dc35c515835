import { describe } from "vitest";
import memory from "../../../src/agent/channels/memory.ts";
import { MemoryDisk } from "../../support/memory-disk.ts";
import { behavesAsQueue, keepsCursors } from "./contract.ts";
import { openChannel } from "./file-channel-support.ts";

const defaults = { capacity: 10, transactionCapacity: 10, "keep-alive": 0 };
const inMemory = (settings) => memory.open({ ...defaults, byteCapacity: 0, ...settings }, { name: "c" });
const onDisk = (settings) =>
  openChannel(new MemoryDisk(), { ...defaults, maxFileSize: 2 ** 25, ...settings });

describe.each([
  ["memory", inMemory],
  ["file", onDisk],
])("%s", (_, open) => {
  behavesAsQueue(open);
  keepsCursors(open);
});
