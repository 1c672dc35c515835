import { setTimeout } from "node:timers/promises";
import { expect } from "vitest";
import { seededBytes } from "../../harness/seeded.ts";

/** Reads a new file over one connection, in turn keeping the pieces and letting their buffers be used again. */
export async function mixReads(fs, path) {
  const bytes = seededBytes(7_000_000);
  await fs.writeFile(path, bytes);
  await using file = await fs.open(path);
  const kept = [[], []];
  for (const pieces of kept) {
    for await (const piece of file.chunks({ end: 2_345_677 })) pieces.push(piece);
    const copies = [];
    for await (const piece of file.chunks({ reuse: true })) {
      if (copies.length % 8 === 0) await setTimeout(0);
      copies.push(Buffer.from(piece));
    }
    expect(Buffer.concat(copies).equals(bytes)).toBe(true);
  }
  for (const pieces of kept) expect(Buffer.concat(pieces).equals(bytes.subarray(0, 2_345_678))).toBe(true);
}
