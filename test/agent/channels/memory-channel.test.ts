import { expect, test } from "vitest";
import memory from "../../../src/agent/channels/memory.ts";
import { batchOf } from "./file-channel-support.ts";

test("byteCapacity refuses a put that the capacity has room for", async () => {
  const settings = { capacity: 10, transactionCapacity: 10, "keep-alive": 0, byteCapacity: 20 };
  const channel = memory.open(settings, { name: "c" });
  await channel.put(batchOf(3));
  await expect(channel.put(batchOf(1))).rejects.toThrow(/c is full/);
});
