import { randomInt } from "node:crypto";
import { subset } from "../common/subset.ts";
import { defineSelector } from "../contracts/selector.ts";
import { choice } from "../keys/keys.ts";

export default defineSelector({
  summary: "Gives each event to one of the channels.",
  keys: { policy: choice("How the channel is chosen.", ["round_robin", "random"]).default("round_robin") },
  open({ policy }, { channels }) {
    let turn = 0;
    const pick = (): number => (policy === "random" ? randomInt(channels.length) : turn++ % channels.length);
    return {
      isRepeatable: false,
      share(batch) {
        const picks = Array.from({ length: batch.length }, pick);
        return channels.map((_, channel) => ({
          required: subset(batch, (index) => picks[index] === channel),
        }));
      },
    };
  },
});
