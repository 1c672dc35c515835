import { defineSelector } from "../contracts/selector.ts";
import { names } from "../keys/keys.ts";

export default defineSelector({
  summary: "Gives every event to every channel.",
  keys: { optional: names("Channels whose copy is dropped when they are full.").optional() },
  channelsNamed: ({ optional = [] }) => [["optional", optional]],
  open: ({ optional = [] }, { channels }) => ({
    isRepeatable: true,
    share: (batch) =>
      channels.map((name) => (optional.includes(name) ? { optional: batch } : { required: batch })),
  }),
});
