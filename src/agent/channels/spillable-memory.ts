import { defineChannel } from "../contracts/channel.ts";
import { integer, type Keys, limit, noEffect, type Settings } from "../keys/keys.ts";
import fileChannel from "./file.ts";

const allOnDisk = noEffect("every event is on disk");

const ownKeys = {
  memoryCapacity: integer("It holds this many events more than `overflowCapacity`.", {
    orDefault: true,
  }).default(10_000),
  overflowCapacity: limit("It holds this many events more than `memoryCapacity`.").default(100_000_000),
  overflowTimeout: limit("Seconds that a sender's batch waits for room before it is refused.").default(3),
  overflowDeactivationThreshold: allOnDisk,
  byteCapacity: allOnDisk,
  byteCapacityBufferPercentage: allOnDisk,
  avgEventSize: allOnDisk,
  capacity: noEffect("as in Flume, `memoryCapacity` and `overflowCapacity` take its place"),
  "keep-alive": noEffect("as in Flume, `overflowTimeout` takes its place"),
};

function asFileChannel(settings: Settings<typeof ownKeys> & Settings<Keys>): Settings<Keys> {
  // As in Flume, a channel with no room at all gets the default overflow.
  const capacity = settings.memoryCapacity + settings.overflowCapacity || 100_000_000;
  const transactionCapacity = Math.min(settings.transactionCapacity as number, capacity);
  return { ...settings, capacity, transactionCapacity, "keep-alive": settings.overflowTimeout };
}

export default defineChannel({
  summary:
    "A file channel under the keys of Flume's spillable memory channel. Unlike that one, it loses nothing in a crash.",
  keys: { ...fileChannel.keys, ...ownKeys } as Keys & typeof ownKeys,
  batchSizeKey: "transactionCapacity",
  check: (settings, section, context) => fileChannel.check?.(asFileChannel(settings), section, context),
  claims: (settings) => fileChannel.claims?.(settings) ?? [],
  open: (settings, context) => fileChannel.open(asFileChannel(settings), context),
});
