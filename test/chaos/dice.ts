import { setTimeout } from "node:timers/promises";
import { seededBytes } from "../../harness/seeded.ts";

export type Dice = ReturnType<typeof diceOf>;

/** Choices that are the same for the same seed. */
export function diceOf(seed: number) {
  const bytes = seededBytes(1 << 20, seed);
  let calls = 0;
  const fraction = () => bytes.readUInt32BE((4 * calls++) % bytes.length) / 2 ** 32;
  const below = (limit: number) => Math.floor(fraction() * limit);
  return {
    below,
    chance: (share: number) => fraction() < share,
    pick: <T>(choices: readonly T[]): T => choices[below(choices.length)],
    shuffle: <T>(items: readonly T[]): T[] =>
      items
        .map((item) => ({ item, order: fraction() }))
        .sort((a, b) => a.order - b.order)
        .map(({ item }) => item),
    pause: (maxMs: number) => setTimeout(fraction() * maxMs),
  };
}
