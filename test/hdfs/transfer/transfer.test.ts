import fc from "fast-check";
import { expect, test } from "vitest";
import { inPieces, seeded, seededBytes } from "../../../harness/seeded.ts";
import { ByteQueue } from "../../../src/base/byte-queue.ts";
import { PipelineAck } from "../../../src/hdfs/proto/data-transfer.gen.ts";
import { computeSums, findCorruption } from "../../../src/hdfs/transfer/checksum.ts";
import { encodeDelimited, encodeOp, takeDelimited, takeOp } from "../../../src/hdfs/transfer/ops.ts";
import { encodePacketHead, HEARTBEAT, takePacket } from "../../../src/hdfs/transfer/packet.ts";

const checksum = { type: "CHECKSUM_CRC32C", bytesPerChecksum: 512 };

function decodeAll(take, bytes, sizes = [1]) {
  const queue = new ByteQueue();
  const values = [];
  for (const piece of inPieces(bytes, sizes)) {
    queue.push(piece);
    for (let value = take(queue); value; value = take(queue)) values.push(value);
  }
  return values;
}

test("a heartbeat has Hadoop's layout", () => {
  expect(encodePacketHead(HEARTBEAT).toString("hex")).toBe(
    ["00000004", "0019", "090000000000000000", "11ffffffffffffffff", "1800", "2500000000"].join(""),
  );
});

test("packets survive any cutting of the stream", () => {
  const packet = fc
    .record({ offsetInBlock: fc.maxSafeNat(), seqno: fc.nat(), last: fc.boolean(), sync: fc.boolean() })
    .chain((header) => fc.nat(1200).map((length) => ({ ...header, data: seededBytes(length) })))
    .map((fields) => ({ ...fields, sums: computeSums(checksum, fields.data) }));
  const sizes = fc.array(fc.integer({ min: 1, max: 900 }), { minLength: 1 });
  const property = fc.property(fc.array(packet, { maxLength: 3 }), sizes, (packets, sizes) => {
    const bytes = Buffer.concat(packets.flatMap((packet) => [encodePacketHead(packet), packet.data]));
    expect(decodeAll(takePacket, bytes, sizes)).toEqual(packets);
  });
  fc.assert(property, { ...seeded, numRuns: 50 });
});

test("requests and acks are read byte by byte", () => {
  const block = { poolId: "p".repeat(200), blockId: -(2n ** 62n) - 1n, generationStamp: 1001 };
  const request = { header: { baseHeader: { block }, clientName: "c" }, offset: 5, len: 2 ** 33 };
  expect(decodeAll(takeOp, encodeOp("readBlock", request))).toEqual([{ name: "readBlock", request }]);
  const ack = { seqno: -1, reply: ["SUCCESS", "ERROR"], flag: [] };
  expect(decodeAll((queue) => takeDelimited(queue, PipelineAck), encodeDelimited(PipelineAck, ack))).toEqual([
    ack,
  ]);
});

test.each([
  [takeOp, "474554202f", "ERR_WRONG_PROTOCOL"],
  [takeOp, "001c63", "ERR_UNSUPPORTED"],
  [takeOp, "001c50ffffff", "ERR_TOO_LARGE"],
  [takePacket, "7fffffff0019", "ERR_TOO_LARGE"],
  [takePacket, "000000000019", "ERR_MALFORMED"],
  [takePacket, "00000004001909000000000000000011000000000000000018002501000000", "ERR_MALFORMED"],
])("bad input %# is refused", (take, hex, code) => {
  expect(() => decodeAll(take, Buffer.from(hex, "hex"))).toThrow(expect.objectContaining({ code }));
});

test("damage is located, and so are missing checksums", () => {
  const data = seededBytes(2000);
  const sums = computeSums(checksum, data);
  expect(findCorruption(checksum, data, sums)).toBe(-1);
  expect(findCorruption(checksum, data, sums.subarray(0, 12))).toBe(1536);
  data[1100] ^= 1;
  expect(findCorruption(checksum, data, sums)).toBe(1024);
  expect(computeSums({ ...checksum, type: "CHECKSUM_NULL" }, data)).toHaveLength(0);
});
