import { names } from "../config/keys.ts";
import { defineSelector } from "../contracts/component.ts";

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
