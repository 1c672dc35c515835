/** Events that are staged in an object store: backpressure, and sinks that are lost with their disks. */
import { expect, onTestFinished, test, vi } from "vitest";
import memoryChannel from "../../../../../src/agent/channels/memory.ts";
import { batchOf, forever } from "../../../channels/file-channel-support.ts";
import { text } from "../../support.ts";
import { Bucket, failure } from "./support.ts";

const { signal } = new AbortController();
const until = (read) => expect.poll(read, { timeout: 30_000, interval: 5 });

async function started(bucket, options = {}) {
  const channel = memoryChannel.open({ capacity: 1000, transactionCapacity: 1000 }, { name: "c" });
  await channel.put(batchOf(100));
  const troubles = [];
  const sink = bucket.sink(channel, { ...options, log: (message) => troubles.push(message) });
  async function deliver(count) {
    const take = await channel.take(count, forever);
    await sink.deliver(take, signal).finally(take.rollback);
  }
  const close = () => sink.close(signal);
  onTestFinished(close);
  const stagedBytes = () => sink.report.readings().gauges.get("StagedBytes");
  return { channel, troubles, deliver, close, stagedBytes };
}

const textsIn = (bucket) => bucket.published().map(([, content]) => content);

function hoursPass(hours) {
  vi.setSystemTime(Date.now() + hours * 3_600_000);
  onTestFinished(() => vi.useRealTimers());
}

test("events leave the channel long before their file is published", async () => {
  const bucket = new Bucket();
  const { channel, deliver, close, stagedBytes } = await started(bucket);
  await deliver(10);
  expect([channel.size, bucket.published(), stagedBytes() > 0]).toEqual([90, [], true]);
  await close();
  expect([textsIn(bucket), bucket.staged(), stagedBytes()]).toEqual([[text(10)], [], 0]);
});

test("while nothing can be published, staging stops at its bound, and then goes on", async () => {
  const bucket = new Bucket();
  let isRefusing = true;
  const step = (call, path) => {
    if (isRefusing && call === "create" && !path.includes("_staging")) throw failure("EACCES");
  };
  const { channel, deliver, close, stagedBytes } = await started(bucket, { step, maxStagedBytes: 400 });
  const deliverAll = async () => {
    while (channel.size > 0) await deliver(5);
  };
  await expect(deliverAll()).rejects.toMatchObject({
    code: "ERR_BACKLOG",
    message: expect.stringMatching(/EACCES/),
  });
  expect(stagedBytes()).toBeLessThan(800);
  expect(channel.size).toBeGreaterThan(50);
  isRefusing = false;
  await until(() =>
    deliverAll().then(
      () => true,
      () => false,
    ),
  ).toBe(true);
  await close();
  expect([textsIn(bucket).join(""), bucket.staged()]).toEqual([text(100), []]);
});

test("a batch waits for room while files are being published", async () => {
  const bucket = new Bucket();
  const { channel, deliver, close, troubles } = await started(bucket, { maxStagedBytes: 1 });
  while (channel.size > 0) await Promise.all([deliver(5), deliver(5)]);
  await close();
  expect([textsIn(bucket).join(""), troubles]).toEqual([text(100), []]);
});

test("a sink publishes what another has staged once its time is up, and shuts that one out", async () => {
  const bucket = new Bucket();
  const frozen = await started(bucket);
  await frozen.deliver(10);
  await (await started(bucket)).close();
  expect(bucket.published()).toEqual([]);

  hoursPass(2);
  await Promise.all([started(bucket), started(bucket)]);
  await until(() => textsIn(bucket)).toEqual([text(10)]);
  await expect(frozen.deliver(10)).rejects.toMatchObject({ code: "ERR_FILE_MOVED" });
  await frozen.deliver(10);
  await frozen.close();
  await until(() => bucket.staged()).toEqual([]);
  expect([textsIn(bucket), frozen.troubles]).toEqual([[text(10), text(10, 10)], []]);
});

test("a file that is moved once it is published is not published again", async () => {
  const bucket = new Bucket();
  const moved = [];
  function step(call) {
    if (call !== "remove" || moved.length > 0) return;
    moved.push(...bucket.published());
    bucket.objects.delete(moved[0][0]);
    throw failure("EIO");
  }
  const { deliver } = await started(bucket, { step, maxEvents: 10 });
  await deliver(10);
  await until(() => bucket.staged()).toEqual([]);
  expect([moved.map(([, content]) => content), bucket.published()]).toEqual([[text(10)], []]);
});
