/** Encodes records until V8 has optimized that, and prints how many have a checksum that zlib would not give. */
import { setTimeout } from "node:timers/promises";
import { crc32 } from "node:zlib";

async function main() {
  const { encodeGroup, encodeSegmentHeader } = await import("../../src/journal/format.ts");
  const marker = 0xef2b24e8;
  let wrong = 0;
  encodeSegmentHeader({ start: 0, marker });
  for (let group = 0; group < 40; group++) {
    const [records, eventBytes] = group < 2 ? [1, 0] : [512, 84];
    const payloads = Array.from({ length: records }, (_, index) => [
      Buffer.alloc(4, 1),
      Buffer.alloc(202, index),
      Buffer.alloc(eventBytes, group),
    ]);
    const bytes = Buffer.concat(encodeGroup(marker, payloads));
    const size = bytes.length / records;
    for (let at = 0; at < bytes.length; at += size)
      if (crc32(bytes.subarray(at + 8, at + size)) !== bytes.readUInt32BE(at + 4)) wrong++;
    await setTimeout(10);
  }
  console.log(wrong);
}

void main();
