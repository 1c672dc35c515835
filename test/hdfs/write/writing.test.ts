import fc from "fast-check";
import { expect, onTestFinished, test, vi } from "vitest";
import { seeded, seededBytes } from "../../../harness/seeded.ts";
import { Leases } from "../../../src/hdfs/lease.ts";
import { findCorruption } from "../../../src/hdfs/transfer/checksum.ts";
import { Packetizer, releaseData } from "../../../src/hdfs/write/packetizer.ts";

const checksum = { type: "CHECKSUM_CRC32C", bytesPerChecksum: 16 };

test("any writes and flushes give packets that rebuild the file in full blocks", () => {
  const step = fc.record({ length: fc.nat(300), sync: fc.option(fc.boolean()) });
  const property = fc.property(fc.array(step), fc.integer({ min: 1, max: 200 }), (steps, packetSize) => {
    const packets = [];
    const layout = { blockSize: 256, packetSize, checksum, syncBlocks: false };
    const packetizer = new Packetizer(layout, (packet) => packets.push(packet));
    const pieces = steps.map(({ length }, index) => seededBytes(length, index));
    for (const [index, { sync }] of steps.entries()) {
      packetizer.write(pieces[index]);
      if (sync !== null) packetizer.flush(sync);
    }
    packetizer.endBlock();

    const blocks = [];
    let block = Buffer.alloc(0);
    for (const [index, { seqno, offsetInBlock, data, sums, last }] of packets.entries()) {
      expect([seqno, findCorruption(checksum, data, sums)]).toEqual([index, -1]);
      expect(offsetInBlock).toBe(data.length > 0 ? block.length - (block.length % 16) : block.length);
      block = Buffer.concat([block.subarray(0, offsetInBlock), data]);
      if (!last) continue;
      blocks.push(block);
      block = Buffer.alloc(0);
    }
    expect(Buffer.concat(blocks).equals(Buffer.concat(pieces))).toBe(true);
    expect(blocks.slice(0, -1).every(({ length }) => length === 256)).toBe(true);
  });
  fc.assert(property, seeded);
});

test("a sync after a flush sends one empty packet that asks for it", () => {
  const packets = [];
  const layout = { blockSize: 256, packetSize: 64, checksum, syncBlocks: true };
  const packetizer = new Packetizer(layout, ({ data, sync, last }) =>
    packets.push([data.length, sync, last]),
  );
  packetizer.write(seededBytes(5));
  for (const sync of [false, true, true]) packetizer.flush(sync);
  packetizer.endBlock();
  expect(packets).toEqual([
    [5, false, false],
    [0, true, false],
    [0, true, true],
  ]);
});

test("from a file's first sync on, each block is synced as it ends", () => {
  const ends = [];
  const layout = { blockSize: 256, packetSize: 64, checksum, syncBlocks: false };
  const packetizer = new Packetizer(layout, ({ sync, last }) => last && ends.push(sync));
  packetizer.write(seededBytes(300));
  packetizer.flush(true);
  packetizer.write(seededBytes(500));
  expect(ends).toEqual([false, true, true]);
});

function fakeLeases() {
  vi.useFakeTimers();
  onTestFinished(() => vi.useRealTimers());
  const renew = vi.fn(() => Promise.reject(new Error("down")));
  const renewedOver = (ms) => {
    renew.mockClear();
    vi.advanceTimersByTime(ms);
    return renew.mock.calls.map(([holder]) => holder);
  };
  return { leases: new Leases(renew), renewedOver };
}

test("the lease is renewed while any file is open, after a failure too", () => {
  const { leases, renewedOver } = fakeLeases();
  const [first, second, { holder }] = [{}, {}, leases];
  leases.add(first, holder);
  leases.add(second, holder);
  expect(renewedOver(20_000)).toEqual([holder]);
  leases.remove(first);
  expect(renewedOver(59_000)).toEqual([holder, holder]);
  leases.remove(second);
  expect(renewedOver(600_000)).toEqual([]);
});

test("a retired name is renewed only for the files that were open under it", () => {
  const { leases, renewedOver } = fakeLeases();
  const [earlier, later, { holder: retired }] = [{}, {}, leases];
  leases.add(earlier, retired);
  leases.retire(retired);
  leases.add(later, leases.holder);
  expect(renewedOver(20_000)).toEqual([retired, leases.holder]);
  leases.remove(earlier);
  expect(renewedOver(20_000)).toEqual([leases.holder]);
});

test("a buffer is used again, by any file, only once all its packets are acknowledged", () => {
  const layout = { blockSize: 2 ** 20, packetSize: 65_536, checksum, syncBlocks: false };
  const source = seededBytes(100_000);
  const step = fc.record({ file: fc.nat(1), length: fc.nat(100_000), flush: fc.boolean(), acks: fc.nat(3) });
  const seen = new Set();
  let reuses = 0;
  const property = fc.property(fc.array(step, { minLength: 20 }), (steps) => {
    const files = [[], []].map((sent) => ({
      sent,
      packetizer: new Packetizer(layout, ({ data }) => sent.push({ data, copy: Buffer.from(data) })),
    }));
    for (const { file, length, flush, acks } of steps) {
      const { sent, packetizer } = files[file];
      packetizer.write(source.subarray(source.length - length));
      if (flush) packetizer.flush(false);
      for (const { data, copy } of sent.splice(0, acks)) {
        expect(data.equals(copy)).toBe(true);
        releaseData(data);
        if (data.length < layout.packetSize) continue;
        if (seen.has(data.buffer)) reuses++;
        seen.add(data.buffer);
      }
    }
  });
  fc.assert(property, { ...seeded, numRuns: 20 });
  expect(reuses).toBeGreaterThan(0);
});

test("a file that is flushed often keeps a small buffer, and one that is not gets whole packets", () => {
  const layout = { blockSize: 2 ** 27, packetSize: 2 ** 18, checksum, syncBlocks: false };
  const lastBufferOf = (isFlushed) => {
    let size = 0;
    const packetizer = new Packetizer(layout, ({ data }) => {
      size = data.buffer.byteLength;
    });
    for (let count = 0; count < 200; count++) {
      packetizer.write(Buffer.alloc(10_000));
      if (isFlushed) packetizer.flush(false);
    }
    return size;
  };
  expect([lastBufferOf(true), lastBufferOf(false)]).toEqual([20_000, 2 ** 18]);
});
